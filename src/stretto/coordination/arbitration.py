"""An ordered table of rules that settles conflicting conclusions and writes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from stretto.agents import as_text
from stretto.coordination.board import Board, Conflict, Entry, Key, context
from stretto.coordination.people import ask
from stretto.core import Rejected, Schema, Step, UsageError, as_step, comparable, explain
from stretto.core.schemas import one_of

T = TypeVar("T")

AGREED, BY_A_PERSON = "they agree", "a person decides"
MAX_RULINGS_FOR_A_WRITE = 100


@dataclass(frozen=True)
class Position(Generic[T]):
    """One side of a dispute."""

    source: str
    """Who or what holds it, such as `reviewer`, `benchmark` or `configuration`."""
    value: T


@dataclass(frozen=True)
class Dispute(Generic[T]):
    """Positions that disagree on one subject, for an `Arbitration` to settle."""

    topic: str
    """Such as `security`, `performance` or `style`."""
    subject: str
    positions: Sequence[Position[T]]


@dataclass(frozen=True)
class Ruling(Generic[T]):
    """The position that stands, the rule that chose it, and those that lost."""

    winner: Position[T]
    rule: str
    dissent: list[Position[T]]


@dataclass(frozen=True)
class Rule:
    """On `topic`, or on any if that is None, a source wins.

    `wins` is its name, or a function that gives its name, or None to leave it to the next rule.
    """

    name: str
    wins: str | Callable[[Dispute[Any]], str | Awaitable[str | None] | None]
    topic: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and (isinstance(self.wins, str) or callable(self.wins))):
            raise UsageError(
                'A rule needs a name, then a source or a function: Rule("law first", "counsel")'
            )


_DISPUTE: Schema[Dispute[Any]] = Schema(Dispute[Any])

DEFAULT_RULES = (
    Rule("on security the reviewer wins", "reviewer", "security"),
    Rule("on performance a benchmark wins", "benchmark", "performance"),
    Rule("on style the project's configuration wins", "configuration", "style"),
)


class Arbitration(Step[Dispute[Any], Ruling[Any]]):
    """Settles a dispute by the first rule that applies: `rules`, the defaults, then a person."""

    kind = "arbitration"

    def __init__(self, *rules: Rule, defaults: bool = True) -> None:
        super().__init__("arbitration")
        if not all(isinstance(rule, Rule) for rule in rules):
            raise UsageError("Give each rule as an argument: Arbitration(Rule(...), Rule(...))")
        self._rules = (*rules, *(DEFAULT_RULES if defaults else ()))

    @property
    def takes(self) -> Any:
        return Dispute[Any]

    async def perform(self, dispute: Dispute[T], /) -> Ruling[T]:
        dispute = _require_dispute(dispute)
        winner, rule = await self._decide(dispute)
        dissent = [p for p in dispute.positions if comparable(p.value) != comparable(winner.value)]
        ruling = Ruling(winner, rule, dissent)
        await context().note("ruling", ruling, f"{dispute.subject}: {winner.source} ({rule})")
        return ruling

    async def write(
        self, key: Key[T] | str, value: T, *, topic: str, source: str, board: Board | None = None
    ) -> Entry[T]:
        """Write to the board as `source`, by a ruling if another source's value is there.

        Gives the entry that stands.
        """
        board = board or context().board
        # From 0, so that having read the other's value does not let a write past the rules.
        version: int | None = 0
        for attempt in range(MAX_RULINGS_FOR_A_WRITE):
            try:
                return await board.set(key, value, version=version, author=source)
            except Conflict as conflict:
                last, theirs = conflict, conflict.theirs
            version = theirs.version if theirs else 0
            if not theirs or theirs.deleted:
                continue
            if theirs.author == source and not attempt:
                version = None  # A source may revise what it wrote, if this step has read that.
                continue
            rivals = [Position(theirs.author, theirs.value), Position(source, value)]
            ruling = await self(Dispute(topic, f"the board key {theirs.key!r}", rivals))
            if comparable(ruling.winner.value) == comparable(theirs.value):
                return theirs
        raise last

    async def _decide(self, dispute: Dispute[T]) -> tuple[Position[T], str]:
        if _are_alike(dispute.positions):
            return dispute.positions[0], AGREED
        for rule in self._rules:
            if rule.topic is None or rule.topic.casefold() == dispute.topic.casefold():
                source = (await _favoured_by(rule, dispute) or "").casefold()
                favoured = [p for p in dispute.positions if p.source.casefold() == source]
                if _are_alike(favoured):
                    return favoured[0], rule.name
        return await _chosen_by_a_person(dispute), BY_A_PERSON


def _require_dispute(value: Dispute[T]) -> Dispute[T]:
    """It may come as JSON, from the command line or from a step without annotations."""
    needs = "it needs a Dispute with at least one Position"
    try:
        dispute = _DISPUTE.check(vars(value) if isinstance(value, Dispute) else value)
    except ValidationError as error:
        raise UsageError(f"{needs}: {explain(error)}") from None
    if not dispute.positions:
        raise UsageError(needs)
    return dispute


def _are_alike(positions: Sequence[Position[Any]]) -> bool:
    return len({comparable(position.value) for position in positions}) == 1


async def _favoured_by(rule: Rule, dispute: Dispute[Any]) -> str | None:
    if isinstance(rule.wins, str):
        return rule.wins
    # As a step, because it may run a benchmark or a model, which a resume must not repeat.
    judged: Step[Dispute[Any], str | None] = as_step(rule.wins, rule.name, str | None)
    source, sources = await judged(dispute), [position.source for position in dispute.positions]
    if source and source.casefold() not in map(str.casefold, sources):
        raise Rejected(
            f"the rule {rule.name!r} chose {source!r}, which is not one of {', '.join(sources)}. "
            "To leave a dispute to the next rule, give None."
        )
    return source


async def _chosen_by_a_person(dispute: Dispute[T]) -> Position[T]:
    sources = [position.source for position in dispute.positions]
    if len(set(sources)) < len(sources):
        sources = [f"{source} {number}" for number, source in enumerate(sources, 1)]
    choices = dict(zip(sources, dispute.positions, strict=True))
    lines = [f"- {source}: {as_text(position.value)}" for source, position in choices.items()]
    heading = f"No rule settles {dispute.subject} ({dispute.topic}). Whose position stands?"
    return choices[await ask("\n".join([heading, *lines]), one_of(choices))]
