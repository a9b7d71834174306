"""The nodes of a team file's flow: a name, a list, or a pattern with options and modifiers."""

import graphlib
import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import rshift
from typing import Annotated, Any, ClassVar, get_args

from pydantic import Field, WithJsonSchema

from stretto.coordination import Arbitration, Rule, confine, person
from stretto.core import Budget, Step, step
from stretto.documents.yaml_file import likely
from stretto.patterns.blackboard import Expert, blackboard
from stretto.patterns.dag import INPUT, Needs, dag, read_needs
from stretto.patterns.debate import debate
from stretto.patterns.each import each
from stretto.patterns.loop import loop
from stretto.patterns.map_reduce import map_reduce
from stretto.patterns.parallel import arbiter, concatenate, parallel, vote
from stretto.patterns.plan import plan
from stretto.patterns.race import race
from stretto.patterns.route import Case, route
from stretto.patterns.supervisor import supervisor
from stretto.patterns.swarm import swarm
from stretto.teamfile.schemas import WrittenSchema, type_of
from stretto.teamfile.sections import (
    Amount,
    Count,
    CountOrZero,
    Location,
    Seconds,
    Section,
    Text,
    is_reference,
    unknown_key,
    wrong_type,
)

AnyStep = Step[Any, Any]

NODE_MARK = {"title": "Node"}
PATTERNS: dict[str, type["Pattern"]] = {}


def build(node: object, where: Location) -> AnyStep:
    match node:
        case str() if is_reference(node):
            found = where.function(node)
            with where.locating_errors():
                return found if isinstance(found, Step) else step(found)
        case str():
            return where.agent(node)
        case [_, *_]:
            return reduce(rshift, _build_all(node, where))
        case []:
            raise where.error("a pipeline needs at least one step.")
        case dict():
            pattern = where.read(_pattern_of(node, where), node)
            with where.at(pattern.kind).locating_errors():
                return pattern.around(pattern.build(where), where)
    raise where.error(wrong_type(node, "an agent's name", "a list", "a pattern"))


def _build_all(nodes: Sequence[object], where: Location) -> list[AnyStep]:
    return [build(node, where.at(position)) for position, node in enumerate(nodes)]


def _build_named(nodes: Sequence[object], where: Location) -> list[AnyStep]:
    """Steps that a model tells apart by their names."""
    steps = _build_all(nodes, where)
    [(name, times)] = Counter(step.name for step in steps).most_common(1)
    if times > 1:
        raise where.error(f"{times} are called {name!r}. Rename one: {{step: {name}, name: other}}")
    return steps


def _pattern_of(node: dict[str, Any], where: Location) -> "type[Pattern]":
    match [key for key in node if key in PATTERNS]:
        case [key]:
            return PATTERNS[key]
        case [first, second, *_]:
            fault = f"this node is a {first} already. For one after the other, write a list."
            raise where.at(second).error(fault)
    options = {key for pattern in PATTERNS.values() for key in pattern.model_fields}
    for key, value in node.items():
        if key in where.declared.agents or is_reference(key):
            fix = f"Write {{step: {key}, …}}, and no space after the colon of file.py:name."
            raise where.at(key).error(f"a step's name is no key here. {fix}")
        if key not in options:
            raise where.at(key).error(unknown_key(key, value, Modifiers, *PATTERNS))
    raise where.error(f"this does not say what runs. Add one of: {', '.join(PATTERNS)}.")


@dataclass(frozen=True)
class _Reader:
    """Marks a field's type with how its written value becomes the pattern's argument."""

    read: Callable[[Any, Location], Any]


Node = Annotated[Any, WithJsonSchema(NODE_MARK), _Reader(build)]
"""Validated by `build`, one level at a time, so that an error is about the one pattern meant."""
Nodes = Annotated[list[Node], Field(min_length=1), _Reader(_build_all)]
NamedNodes = Annotated[list[Node], Field(min_length=1), _Reader(_build_named)]
Function = Annotated[Text, _Reader(lambda reference, where: where.function(reference))]
InlineSchema = Annotated[WrittenSchema, _Reader(type_of)]


class BudgetSection(Section):
    seconds: Amount | None = None
    calls: CountOrZero | None = Budget().calls
    """Model calls."""
    tokens: CountOrZero | None = None
    cost: Amount | None = None
    """US dollars."""

    def build(self) -> Budget:
        return Budget(**self.model_dump())


class RuleSection(Section):
    name: Text
    wins: Text
    """A source, or a file.py:function of the dispute that gives one."""
    topic: Text | None = None
    """Without one, the rule applies to every topic."""

    def build(self, where: Location) -> Rule:
        wins = where.at("wins").function(self.wins) if is_reference(self.wins) else self.wins
        return Rule(self.name, wins, self.topic)


class ArbitrationSection(Section):
    rules: list[RuleSection] = Field(default=[])
    """The first that applies decides."""
    defaults: bool = True
    """Whether the built-in rules follow these."""

    def build(self, where: Location) -> list[Rule]:
        return [rule.build(where.at("rules", n)) for n, rule in enumerate(self.rules)]


class Modifiers(Section):
    """Listed from the innermost to the outermost, which is the order that they apply in."""

    may_be_empty: ClassVar[tuple[str, ...]] = ("default",)

    name: Text | None = None
    """Shows in paths and problems."""
    description: str = ""
    """For a model that chooses among steps."""
    check: Text | None = None
    """Fail unless this file.py:function is true of the output."""
    reask: bool = False
    """Tell the agent's model why the check failed, and ask it again."""
    timeout: Seconds | None = None
    retry: CountOrZero | None = None
    """Run again after a failure, up to this many more times."""
    retry_delay: Amount = 0
    """Seconds before the first retry. It doubles with each."""
    budget: BudgetSection | None = None
    """Fail once this step has spent this much."""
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

    def around(self, inner: AnyStep, where: Location) -> AnyStep:
        self._require_consistent(where)
        if self.name or self.description:
            inner = inner.named(self.name or inner.name, self.description)
        if self.check:
            accept = where.at("check").function(self.check)
            with where.at("reask" if self.reask else "check").locating_errors():
                inner = inner.check(accept, reask=self.reask)
        if self.timeout:
            inner = inner.timeout(self.timeout)
        if self.retry:
            inner = inner.retry(self.retry, delay=self.retry_delay)
        if self.budget:
            inner = inner.budget(self.budget.build())
        if self.shadow is not None:
            budget = self.shadow_budget.build() if self.shadow_budget else None
            inner = inner.shadow(build(self.shadow, where.at("shadow")), budget=budget)
        if self.within_budget:
            inner = inner.within_budget()
        if self.fallback is not None:
            inner = inner.fallback(build(self.fallback, where.at("fallback")))
        if "default" in self.model_fields_set:
            inner = inner.default(self.default)
        return inner.optional() if self.optional else inner

    def _require_consistent(self, where: Location) -> None:
        written = self.model_fields_set
        if self.optional and "default" in written:
            raise where.at("optional").error(
                "with a default it never fails. Remove one of the two."
            )
        needs = {"reask": "check", "retry_delay": "retry", "shadow_budget": "shadow"}
        for option, modifier in needs.items():
            if option in written and modifier not in written:
                raise where.at(option).error(f"this has no effect alone. Add {modifier}.")


class Pattern(Modifiers):
    """Its first field names the pattern and holds its first argument. The others are options.

    A subclass names the Python function that it `builds`, or else overrides `build`.
    """

    kind: ClassVar[str]
    builds: ClassVar[Any]

    def __init_subclass__(cls, builds: Callable[..., AnyStep] | None = None) -> None:
        cls.builds = builds

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        cls.kind = next(key for key in cls.model_fields if key not in Modifiers.model_fields)
        PATTERNS[cls.kind] = cls

    def build(self, where: Location) -> AnyStep:
        builds: Callable[..., AnyStep] = type(self).builds
        first = self._read(self.kind, where)
        takes_several = inspect.getfullargspec(builds).varargs is not None
        return builds(*(first if takes_several else [first]), **self.options(where))

    def options(self, where: Location) -> dict[str, Any]:
        """Those that are written, so that the defaults are those of the Python function."""
        written = self.model_fields_set - {self.kind, *Modifiers.model_fields}
        return {key: self._read(key, where) for key in type(self).model_fields if key in written}

    def _read(self, key: str, where: Location) -> Any:
        field, value = type(self).model_fields[key], getattr(self, key)
        # Pydantic leaves the marks of `X | None` inside the union.
        inner = (mark for member in get_args(field.annotation) for mark in get_args(member))
        reader = next((m for m in (*field.metadata, *inner) if isinstance(m, _Reader)), None)
        return reader.read(value, where.at(key)) if reader else value


class Member(Modifiers):
    """A node under a name, which is an agent's unless it gives `step`."""

    @classmethod
    def advice_on(cls, key: str) -> str | None:
        is_misplaced = key in PATTERNS and key not in cls.model_fields
        return f"Put a pattern under step: {{step: {{{key}: …}}}}" if is_misplaced else None

    step: Node = None
    """What runs. By default, the agent of this name."""

    def build(self, name: str, where: Location) -> AnyStep:
        inner = build(name, where) if self.step is None else build(self.step, where.at("step"))
        with where.locating_errors():
            return self.around(inner, where)


class PersonNode(Pattern):
    may_be_empty: ClassVar = ("default", "otherwise")

    person: Text
    """A question, which is shown above the input."""
    answer: InlineSchema | None = None
    """JSON Schema, or file.py:Model. By default the answer is text."""
    deadline_seconds: Seconds | None = None
    otherwise: Any = None
    """The answer once the deadline has passed."""

    def build(self, where: Location) -> AnyStep:
        options = self.options(where)
        if "otherwise" in options:
            options["default"] = options.pop("otherwise")
        with where.at("otherwise").locating_errors():
            return person(self.person, options.pop("answer", str), **options)


class ArbitrationNode(Pattern):
    may_be_empty: ClassVar = ("default", "arbitration")

    arbitration: ArbitrationSection | None
    """Settles a dispute by these rules, then the file's, then the built-in ones, then a person."""

    def build(self, where: Location) -> AnyStep:
        own, declared = self.arbitration or ArbitrationSection(), where.declared
        defaults = own.defaults if "defaults" in own.model_fields_set else declared.default_rules
        return Arbitration(*own.build(where.at("arbitration")), *declared.rules, defaults=defaults)


class ConfineNode(Pattern):
    confine: Node
    """May write only `keys` of the board. Gives its output and its changes."""
    keys: list[Text] = Field(default=[])
    """Each may hold `*`, or be a file.py:function of the input."""

    def build(self, where: Location) -> AnyStep:
        keys = [where.at("keys").function(key) if is_reference(key) else key for key in self.keys]
        return confine(build(self.confine, where.at("confine")), *keys)


class RoleNode(Pattern):
    role: Text
    """Gives the task to the best free agent of this role."""
    priority: float = 0

    def build(self, where: Location) -> AnyStep:
        return where.declared.registry.role(self.role, priority=self.priority)


class CapabilityNode(Pattern):
    capability: Text
    """Gives the task to the best free agent that has this capability."""
    priority: float = 0

    def build(self, where: Location) -> AnyStep:
        return where.declared.registry.capable(self.capability, priority=self.priority)


class StepNode(Pattern):
    step: Node
    """An agent's name, file.py:name or any other node, to put modifiers on."""

    def build(self, where: Location) -> AnyStep:
        return build(self.step, where.at("step"))


class PipelineNode(Pattern):
    pipeline: Nodes
    """Each step's output is the next one's input."""

    def build(self, where: Location) -> AnyStep:
        return build(self.pipeline, where.at("pipeline"))


class ParallelNode(Pattern, builds=parallel):
    parallel: Nodes
    """Gives the input to all of these at once, and gives their outputs as a list."""
    at_least: Count | None = None
    limit: Count | None = None


class ConcatenateNode(Pattern, builds=concatenate):
    concatenate: Nodes
    """Like parallel, but gives one text."""
    at_least: Count | None = None
    limit: Count | None = None


class VoteNode(Pattern, builds=vote):
    vote: Nodes
    """Like parallel, but counts equal outputs."""
    key: Function | None = None
    """A file.py:function that gives what to compare of an output."""
    at_least: Count | None = None
    limit: Count | None = None


class ArbiterNode(Pattern, builds=arbiter):
    arbiter: Nodes
    """Like parallel, but a model merges the outputs."""
    judge: Node = None
    at_least: Count | None = None
    limit: Count | None = None


class EachNode(Pattern, builds=each):
    each: Node
    """Runs on every item of a list."""
    limit: Count | None = None


class RaceNode(Pattern, builds=race):
    race: Nodes
    """Gives the first acceptable output, and cancels the others."""
    accept: Function | None = None
    """A file.py:function of an output."""
    score: Function | None = None
    """A file.py:function of an output. With it, the best output wins."""
    deadline_seconds: Seconds | None = None
    delay: Amount | None = None


class LoopNode(Pattern, builds=loop):
    loop: Node
    """Runs on its own output."""
    until: Function
    """A file.py:function of the output."""
    max_rounds: Count
    ask_person: bool = False


class MapReduceNode(Pattern, builds=map_reduce):
    map_reduce: Node
    """Runs on each part of a long text."""
    reducer: Node
    """Merges a list of neighbouring results."""
    part_tokens: Count | None = None
    limit: Count | None = None


class DagMember(Member):
    needs: Text | list[Text] | dict[str, Text] = Field(default=[])
    """Other nodes, or `input`. It gets a mapping of their outputs."""
    when: Text | None = None
    """Leave it out unless this file.py:function is true of its input."""
    priority: float = 0


class DagNode(Pattern):
    dag: Annotated[dict[str, DagMember | None], Field(min_length=1)]
    """Runs each node the moment its needs are met, and gives the outputs by name."""
    limit: Count | None = None

    def build(self, where: Location) -> AnyStep:
        members = {name: member or DagMember() for name, member in self.dag.items()}
        where, known = where.at("dag"), [INPUT, *members]
        for name, member in members.items():
            for source in (need.source for need in read_needs(member.needs)):
                if source not in known:
                    fault = f"no node is called {source!r}. {likely(source, known)}"
                    raise where.at(name, "needs").error(fault)
        nodes = {name: member.build(name, where.at(name)) for name, member in members.items()}
        when = {n: where.at(n, "when").function(m.when) for n, m in members.items() if m.when}
        needs = {name: member.needs for name, member in members.items()}
        priority = {name: member.priority for name, member in members.items()}
        cycle = _first_in_a_cycle(needs)
        with where.at(*cycle).locating_errors("Remove one of these needs." if cycle else ""):
            return dag(nodes, needs, when=when, priority=priority, limit=self.limit)


def _first_in_a_cycle(needs: Mapping[str, Needs]) -> tuple[str, ...]:
    """The keys that lead to one of its needs, or none if there is no cycle."""
    sources = {name: [need.source for need in read_needs(needs[name])] for name in needs}
    try:
        graphlib.TopologicalSorter(sources).prepare()
    except graphlib.CycleError as error:
        return error.args[1][0], "needs"
    return ()


class CaseMember(Member):
    keywords: list[Text] = Field(default=[])
    """Whole words or phrases, in any letter case."""
    pattern: Text | None = None
    """A regular expression to search for."""
    when: Text | None = None
    """A file.py:function of the input, tried only if no keyword or pattern matches."""
    priority: float = 0

    def case(self, name: str, where: Location) -> Case[Any, Any]:
        when = where.at("when").function(self.when) if self.when else None
        step, words = self.build(name, where), self.keywords
        with where.at("pattern").locating_errors():
            return Case(
                step, keywords=words, pattern=self.pattern, when=when, priority=self.priority
            )


class RouteNode(Pattern):
    advice: ClassVar = {"otherwise": "It names the case, or the step, that takes all the rest."}

    route: Annotated[dict[str, CaseMember | None], Field(min_length=1)]
    """Gives the input to the case that rules, then heuristics, then a model choose."""
    otherwise: Node
    """A case's name, or a node, that takes the rest."""
    classifier: bool | Node = True
    """The node that chooses where no rule can, or false to ask no model."""
    several: bool = False
    """Run every case that is chosen, and give the outputs by name."""

    def build(self, where: Location) -> AnyStep:
        cases = {
            n: (m or CaseMember()).case(n, where.at("route", n)) for n, m in self.route.items()
        }
        is_case = isinstance(self.otherwise, str) and self.otherwise in cases
        default = self.otherwise if is_case else build(self.otherwise, where.at("otherwise"))
        options: dict[str, Any] = {"several": self.several}
        if self.classifier is False:
            options["classifier"] = None
        elif self.classifier is not True:
            options["classifier"] = build(self.classifier, where.at("classifier"))
        return route(cases, default=default, **options)


class PlanNode(Pattern, builds=plan):
    plan: NamedNodes
    """The steps that a model plans tasks for."""
    planner: Node = None
    max_tasks: Count | None = None
    replans: CountOrZero | None = None
    approve: bool = False
    """Show each plan to a person first."""
    limit: Count | None = None


class SupervisorNode(Pattern, builds=supervisor):
    supervisor: Node
    """The lead, which gives out tasks until it is done."""
    workers: NamedNodes
    writer: Node = None
    """Sums up in place of the lead."""
    max_turns: Count | None = None
    limit: Count | None = None


class DebateNode(Pattern, builds=debate):
    debate: Node
    """The proposer, which revises until no critic objects."""
    critics: NamedNodes
    judge: Node
    max_rounds: Count | None = None


class SwarmNode(Pattern, builds=swarm):
    swarm: NamedNodes
    """Peers that message each other until they agree or go quiet."""
    start: Text | None = None
    max_moves: Count | None = None


class ExpertMember(Member):
    reads: Text | list[Text]
    """The keys that wake it. It does not wait for one that is written `name?`."""
    writes: Text

    def expert(self, name: str, where: Location) -> Expert:
        with where.at("writes").locating_errors():
            return Expert(self.build(name, where), self.reads, self.writes)


class BlackboardNode(Pattern):
    blackboard: Annotated[dict[str, ExpertMember], Field(min_length=1)]
    """Experts that wake when the keys that they read change."""
    until: Function | None = None
    """A file.py:function of all the keys."""
    max_wakes: Count | None = None

    def build(self, where: Location) -> AnyStep:
        experts = [
            m.expert(name, where.at("blackboard", name)) for name, m in self.blackboard.items()
        ]
        return blackboard(*experts, **self.options(where))
