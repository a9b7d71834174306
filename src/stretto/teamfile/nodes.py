"""A node of the flow: a name, a list, or one pattern with its options and modifiers."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from operator import rshift
from typing import Annotated, Any, ClassVar

from pydantic import Field, WithJsonSchema

from stretto.core import Step, step
from stretto.teamfile.sections import Seconds, Section, Text, unknown_key, wrong_type
from stretto.teamfile.settings import Allowance, Amount, BudgetSection
from stretto.teamfile.site import Site, is_reference

AnyStep = Step[Any, Any]

NODE_MARK = {"title": "Node"}
Node = Annotated[Any, WithJsonSchema(NODE_MARK)]
"""Read by `build`, one level at a time, so that an error is about the one pattern meant."""
Nodes = Annotated[list[Node], Field(min_length=1)]

PATTERNS: dict[str, type["Pattern"]] = {}


class Modifiers(Section):
    """Listed from the innermost to the outermost, which is the order that they apply in."""

    may_be_empty: ClassVar[tuple[str, ...]] = ("default",)

    name: Text | None = None
    """Shows in paths and problems."""
    description: str = ""
    """For a model that chooses among steps."""
    check: Text | None = None
    """Fail unless this file.py:function is true of the output."""
    timeout: Seconds | None = None
    retry: Allowance | None = None
    """Run again after a failure, up to this many more times."""
    retry_delay: Amount = 0
    """Seconds before the first retry. It doubles with each."""
    shadow: Node = None
    """A candidate that gets the same input, off the critical path."""
    shadow_budget: BudgetSection | None = None
    within_budget: bool = False
    """Fail when the run's budget runs out, instead of stopping the whole run."""
    fallback: Node = None
    """Gets the input if this fails."""
    default: Any = None
    """The output if this fails."""
    optional: bool = False
    """Go on without it if it fails."""

    def around(self, inner: AnyStep, site: Site) -> AnyStep:
        self._require_consistent(site)
        if self.name or self.description:
            inner = inner.named(self.name or inner.name, self.description)
        if self.check:
            inner = inner.check(site.at("check").function(self.check))
        if self.timeout:
            inner = inner.timeout(self.timeout)
        if self.retry:
            inner = inner.retry(self.retry, delay=self.retry_delay)
        if self.shadow is not None:
            budget = self.shadow_budget.build() if self.shadow_budget else None
            inner = inner.shadow(build(self.shadow, site.at("shadow")), budget=budget)
        if self.within_budget:
            inner = inner.within_budget()
        if self.fallback is not None:
            inner = inner.fallback(build(self.fallback, site.at("fallback")))
        if "default" in self.model_fields_set:
            inner = inner.default(self.default)
        return inner.optional() if self.optional else inner

    def _require_consistent(self, site: Site) -> None:
        written = self.model_fields_set
        if self.optional and "default" in written:
            raise site.at("optional").error("with a default it never fails. Remove one of the two.")
        for option, modifier in {"retry_delay": "retry", "shadow_budget": "shadow"}.items():
            if option in written and modifier not in written:
                raise site.at(option).error(f"this has no effect alone. Add {modifier}.")


class Pattern(Modifiers):
    """Its first field names the pattern and holds its first argument. The others are options."""

    kind: ClassVar[str]

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        cls.kind = next(key for key in cls.model_fields if key not in Modifiers.model_fields)
        PATTERNS[cls.kind] = cls

    @abstractmethod
    def build(self, site: Site) -> AnyStep: ...

    def options(self, site: Site, **readers: Callable[[Any, Site], Any]) -> dict[str, Any]:
        """Those that are written, so that the defaults are those of the Python function."""
        keys = [key for key in type(self).model_fields if key in self.model_fields_set]
        written = {
            k: getattr(self, k) for k in keys if k not in (self.kind, *Modifiers.model_fields)
        }
        return {k: readers[k](v, site.at(k)) if k in readers else v for k, v in written.items()}


class Member(Modifiers):
    """A node under a name, which is an agent's unless it gives `step`."""

    @classmethod
    def advice_on(cls, key: str) -> str | None:
        is_misplaced = key in PATTERNS and key not in cls.model_fields
        return f"Put a pattern under step: {{step: {{{key}: …}}}}" if is_misplaced else None

    step: Node = None
    """What runs. By default, the agent of this name."""

    def build(self, name: str, site: Site) -> AnyStep:
        inner = build(name, site) if self.step is None else build(self.step, site.at("step"))
        with site.blamed():
            return self.around(inner, site)


def build(node: object, site: Site) -> AnyStep:
    match node:
        case str() if is_reference(node):
            found = function(node, site)
            with site.blamed():
                return found if isinstance(found, Step) else step(found)
        case str():
            return site.agent(node)
        case [_, *_]:
            return reduce(rshift, build_all(node, site))
        case []:
            raise site.error("a pipeline needs at least one step.")
        case dict():
            pattern = site.read(_pattern_of(node, site), node)
            with site.at(pattern.kind).blamed():
                return pattern.around(pattern.build(site), site)
    raise site.error(wrong_type(node, "an agent's name", "a list", "a pattern"))


def build_all(nodes: Sequence[object], site: Site) -> list[AnyStep]:
    return [build(node, site.at(position)) for position, node in enumerate(nodes)]


def build_team(nodes: Sequence[object], site: Site) -> list[AnyStep]:
    """Steps that a model tells apart by their names."""
    steps = build_all(nodes, site)
    [(name, times)] = Counter(step.name for step in steps).most_common(1)
    if times > 1:
        raise site.error(f"{times} are called {name!r}. Rename one: {{step: {name}, name: other}}")
    return steps


def function(reference: str, site: Site) -> Callable[..., Any]:
    return site.function(reference)


def _pattern_of(node: dict[str, Any], site: Site) -> type[Pattern]:
    match [key for key in node if key in PATTERNS]:
        case [key]:
            return PATTERNS[key]
        case [first, second, *_]:
            fault = f"this node is a {first} already. For one after the other, write a list."
            raise site.at(second).error(fault)
    options = {key for pattern in PATTERNS.values() for key in pattern.model_fields}
    for key, value in node.items():
        if key in site.declared.agents or is_reference(key):
            fix = f"Write {{step: {key}, …}}, and no space after the colon of file.py:name."
            raise site.at(key).error(f"a step's name is no key here. {fix}")
        if key not in options:
            raise site.at(key).error(unknown_key(key, value, Modifiers, *PATTERNS))
    raise site.error(f"this does not say what runs. Add one of: {', '.join(PATTERNS)}.")
