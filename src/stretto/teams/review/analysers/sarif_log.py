"""The part of SARIF 2.1.0 that says what was found, and where."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

T = TypeVar("T")


class _Object(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        # SARIF has none, but many tools write one for what they leave out.
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Message(_Object):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class Reference(_Object):
    index: int = -1
    id: str = ""
    name: str = ""


class RuleReference(Reference):
    tool_component: Reference | None = None


class Configuration(_Object):
    level: str = ""


class Rule(_Object):
    id: str = ""
    short_description: Message | None = None
    message_strings: dict[str, Message] = {}
    default_configuration: Configuration | None = None
    properties: dict[str, Any] = {}


class Component(_Object):
    name: str
    rules: tuple[Rule, ...] = ()
    global_message_strings: dict[str, Message] = {}

    @cached_property
    def rules_by_id(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self.rules}


class Tool(_Object):
    driver: Component
    extensions: tuple[Component, ...] = ()


class ArtifactLocation(_Object):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class Artifact(_Object):
    location: ArtifactLocation | None = None


class Region(_Object):
    start_line: int = 0
    end_line: int = 0
    end_column: int = 0


class PhysicalLocation(_Object):
    artifact_location: ArtifactLocation | None = None
    region: Region | None = None


class Location(_Object):
    physical_location: PhysicalLocation | None = None


class Suppression(_Object):
    status: str = "accepted"


class Fix(_Object):
    description: Message | None = None


class Result(_Object):
    message: Message
    rule_id: str = ""
    rule_index: int = -1
    rule: RuleReference | None = None
    kind: str = "fail"
    level: str = ""
    baseline_state: str = ""
    locations: tuple[Location, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    fixes: tuple[Fix, ...] = ()
    properties: dict[str, Any] = {}


class Notification(_Object):
    level: str = "warning"
    message: Message


class Invocation(_Object):
    execution_successful: bool = True
    tool_execution_notifications: tuple[Notification, ...] = ()
    tool_configuration_notifications: tuple[Notification, ...] = ()


class Run(_Object):
    tool: Tool
    results: tuple[Result, ...] | None = None
    invocations: tuple[Invocation, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    original_uri_base_ids: dict[str, ArtifactLocation] = {}

    def rule_of(self, result: Result) -> tuple[Component, Rule]:
        """The rule, which is only an id if the log does not describe it, and where it is from."""
        reference = result.rule or RuleReference()
        rule_id = result.rule_id or reference.id
        components = [self.tool.driver, *self.tool.extensions]
        if owner := reference.tool_component:
            named = (component for component in components if component.name == owner.name)
            components.insert(
                0, at(self.tool.extensions, owner.index) or next(named, components[0])
            )
        indexed = at(components[0].rules, max(result.rule_index, reference.index))
        if indexed and (not rule_id or f"{rule_id}/".startswith(f"{indexed.id}/")):
            return components[0], indexed
        for component in components:
            if rule := component.rules_by_id.get(rule_id):
                return component, rule
        return components[0], Rule(id=rule_id)


class Log(_Object):
    runs: tuple[Run, ...] = ()


def at(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None
