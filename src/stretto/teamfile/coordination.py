"""The nodes for people, rulings, board keys and the registry."""

from typing import Any, ClassVar

from pydantic import Field

from stretto.coordination import Arbitration, confine, person
from stretto.teamfile.nodes import AnyStep, Node, Pattern, build
from stretto.teamfile.schemas import WrittenSchema, type_of
from stretto.teamfile.sections import Seconds, Text
from stretto.teamfile.settings import ArbitrationSection
from stretto.teamfile.site import Site, is_reference


class PersonNode(Pattern):
    may_be_empty: ClassVar = ("default", "otherwise")

    person: Text
    """A question, which is shown above the input."""
    answer: WrittenSchema | None = None
    """JSON Schema, or file.py:Model. By default the answer is text."""
    deadline_seconds: Seconds | None = None
    otherwise: Any = None
    """The answer once the deadline has passed."""

    def build(self, site: Site) -> AnyStep:
        options = self.options(site, answer=type_of)
        if "otherwise" in options:
            options["default"] = options.pop("otherwise")
        with site.at("otherwise").blamed():
            return person(self.person, options.pop("answer", str), **options)


class ArbitrationNode(Pattern):
    may_be_empty: ClassVar = ("default", "arbitration")

    arbitration: ArbitrationSection | None
    """Settles a dispute by these rules, then the file's, then the built-in ones, then a person."""

    def build(self, site: Site) -> AnyStep:
        own, declared = self.arbitration or ArbitrationSection(), site.declared
        defaults = own.defaults if "defaults" in own.model_fields_set else declared.default_rules
        return Arbitration(*own.build(site.at("arbitration")), *declared.rules, defaults=defaults)


class ConfineNode(Pattern):
    confine: Node
    """May write only `keys` of the board. Gives its output and its changes."""
    keys: list[Text] = Field(default=[])
    """Each may hold `*`, or be a file.py:function of the input."""

    def build(self, site: Site) -> AnyStep:
        keys = [site.at("keys").function(key) if is_reference(key) else key for key in self.keys]
        return confine(build(self.confine, site.at("confine")), *keys)


class RoleNode(Pattern):
    role: Text
    """Gives the task to the best free agent of this role."""
    priority: float = 0

    def build(self, site: Site) -> AnyStep:
        return site.declared.registry.role(self.role, priority=self.priority)


class CapabilityNode(Pattern):
    capability: Text
    """Gives the task to the best free agent that has this capability."""
    priority: float = 0

    def build(self, site: Site) -> AnyStep:
        return site.declared.registry.capable(self.capability, priority=self.priority)
