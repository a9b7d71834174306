"""Keeps each effect to one occurrence, across retries, resumes and changes to the flow.

An effect is known by its identity, which no retry or modifier changes. A finished one gives its
stored result whenever the flow comes to it again. Until the flow has come back to every earlier
effect, no other starts without a person's consent: it could be the same payment under a new name.
"""

from __future__ import annotations

import asyncio
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from stretto.core.concurrency import cancel_and_wait
from stretto.core.errors import Rejected
from stretto.core.execution import execute
from stretto.core.journal import CONSENT, QUESTION, History, StepEnded, StepRecord
from stretto.core.outcome import Problem, Verdict
from stretto.core.scope import Activity, Scope, current_scope
from stretto.core.steps import Operation
from stretto.core.values import Schema, digest, shown

MAX_EFFECTS_SHOWN = 5
MAX_INPUT_SHOWN = 200
# When a step beside it fails, how long an effect that is under way gets to end.
SPARE_SECONDS = 10.0

_ABANDONED = "The flow has not come back to what run {} did earlier"
_UNSEEN = "This turn does not know what run {}, in the same conversation, has done since"

_IDENTITIES: Schema[list[str]] = Schema(list[str])


class OtherTurns(ABC):
    """Lent to a run of a conversation, in which the user may ask twice for one thing."""

    @abstractmethod
    async def unseen_effects(self) -> Sequence[tuple[str, StepRecord]]:
        """Those that other turns have started since this one began, each with its run's id."""


async def wait_for_consent() -> None:
    """Return once the current step's effect may start. Raises if a person forbids it."""
    scope = current_scope()
    effects, name = scope.run.effects, scope.name

    async def ask(about: Sequence[_KnownEffect], why: str, branch: int) -> None:
        asking = Operation(CONSENT, CONSENT, _IDENTITIES, partial(_ask, scope, about, why))
        if allowed := await execute(asking, name, branch, 0):
            effects.consent(name, allowed)
        else:
            effects.refused.add(name)

    try:
        if name not in effects.refused and (abandoned := await effects.abandoned_before(scope)):
            await ask(abandoned, _ABANDONED, len(abandoned))
        if name not in effects.refused and (unseen := await effects.in_other_turns(scope)):
            await ask(unseen, _UNSEEN, int(digest(*(each.identity for each in unseen)), 16))
    finally:
        effects.end_turn(scope)
    if name in effects.refused:
        # As `Rejected`, so that a resume asks again and does not replay the refusal.
        raise Rejected("a person would not have it start in place of an earlier effect")


@dataclass(eq=False)
class _KnownEffect:
    """An effect that has finished, or whose outcome is unknown."""

    identity: str
    key: str
    """That of its first try."""
    name: str
    title: str
    input: str
    run_id: str
    within: set[str] = field(default_factory=set)
    """The keys of its step and of the steps around that."""
    outer: Sequence[str] = ()
    """The identities of the effects that it is a part of."""
    end: StepEnded | None = None
    has_returned: bool = False
    """With no `end`: it did its work, and then its output was refused."""
    position: int = 0
    is_presumed: bool = False
    """Format 7 does not mark effects, so there any function or tool may be one."""

    def __str__(self) -> str:
        doubt = " (its output was refused)" if self.has_returned else " (outcome unknown)"
        return _describe(self.title, self.input) + ("" if self.end else doubt)


class Effects:
    """The effects of one run, and of the runs that it reuses."""

    def __init__(
        self, run_id: str, histories: Iterable[tuple[str, History]], flow_names: Iterable[str]
    ) -> None:
        self._run_id = run_id
        self._known: dict[str, _KnownEffect] = {}
        self._within: defaultdict[str, set[str]] = defaultdict(set)
        """By a step's key, the identities of the effects inside it."""
        self._consents: defaultdict[str, set[str]] = defaultdict(set)
        """By an old effect's identity, the names of the new ones that were allowed in its place."""
        self.approved: dict[str, dict[str, Any] | None] = {}
        """By a call's identity and by its key, the arguments that a person last allowed.

        None stands for the model's own.
        """
        for owner, history in histories:
            self.approved = _approved_calls(history) | self.approved  # The newest run comes first.
            self._read(owner, history)
        self._unreached = set(self._known)
        has_presumed = any(effect.is_presumed for effect in self._known.values())
        self._flow_names = set(flow_names) if has_presumed else set()
        self._redoing: dict[Scope, set[str]] = {}
        """By a step that is making another try, the unreached effects of its earlier ones."""
        self._waiting: dict[Scope, asyncio.Event] = {}
        self._asking: Scope | None = None
        self._has_assumed = False
        self._sparing: set[Scope] = set()
        self._spared: set[Scope] = set()
        self._under_way: dict[object, Scope] = {}
        """By task, its outermost effect."""
        self.refused: set[str] = set()
        """The names of the effects that a person would not have started."""

    def finished(self, identity: str) -> _KnownEffect | None:
        effect = self._known.get(identity)
        return effect if effect and effect.end else None

    def was_tried_elsewhere(self, scope: Scope) -> bool:
        """Whether another try of a retry, or a reused run, left its outcome unknown."""
        effect = self._known.get(scope.identity)
        return effect is not None and effect.key != scope.key

    def record(self, scope: Scope, end: StepEnded | None) -> None:
        """Remember the effect of `scope`. With no `end`, its outcome is unknown."""
        effect = _KnownEffect(
            scope.identity, scope.key, scope.name, scope.title, scope.input, self._run_id, end=end
        )
        effect.has_returned, around = scope.has_returned, list(scope.lineage())
        effect.outer = [s.identity for s in around[1:] if s.is_effect]
        self._add(effect, (outer.key for outer in around))

    def reach(self, scope: Scope) -> None:
        """The flow is back at this effect. One whose output was refused stays in the way."""
        effect = self._known.get(scope.identity)
        if effect and (effect.end or not effect.has_returned):
            self._reach(scope, {effect.identity})

    def reach_presumed(self, scope: Scope) -> None:
        """The flow is back at a step that was cut off, which format 7 knows only by its key."""
        if scope.key in self._unreached:
            self._reach(scope, {scope.key})

    def reach_within(self, scope: Scope) -> None:
        """The flow has come back to this step, and will not look inside it."""
        if identities := self._within.get(scope.key):
            self._reach(scope, identities)

    @contextmanager
    def redoing(self, scope: Scope) -> Iterator[None]:
        """Mark another try within `scope`, which must not repeat the effects of earlier ones."""
        self._redoing[scope] = set(self._within.get(scope.key, ()))
        try:
            yield
        finally:
            del self._redoing[scope]

    async def abandoned_before(self, scope: Scope) -> Sequence[_KnownEffect]:
        """Wait until it is known which earlier effects the flow does not come back to first.

        If there are any, the caller has the turn to ask a person, and must call `end_turn`.
        """
        if not any(self._obstacles(scope)):
            return ()
        released = self._waiting[scope] = asyncio.Event()
        try:
            await scope.idle(Activity.ASKING, f"{scope.title} waits for effects", released.wait)
        except BaseException:
            self.end_turn(scope)
            raise
        finally:
            del self._waiting[scope]
        if self._asking is not scope:
            return ()
        return sorted(set(self._obstacles(scope)), key=lambda e: (e.position, e.identity))

    async def in_other_turns(self, scope: Scope) -> list[_KnownEffect]:
        """The effects of other turns that the one of `scope` may be a repeat of."""
        if not (turns := scope.run.services.get(OtherTurns)):
            return []
        await scope.run.commit()  # First, so that of two turns at once, one sees the other.
        # A model may word the same call in two ways. Code does not, and a person has read it.
        is_deliberate = scope.kind != "tool" or bool(scope.past and approval_questions(scope.past))
        return [
            _KnownEffect(
                *(start.effect or "", start.key, start.name, start.title, start.value or "", owner),
                end=record.end if record.has_finished else None,
            )
            for owner, record in await turns.unseen_effects()
            if (start := record.start).name == scope.name
            and (start.value == scope.input or not is_deliberate)
            and (_approvals(record) or not approval_questions(record))
            and scope.name not in self._consents.get(start.effect or "", ())
        ]

    async def cancel(self, scope: Scope, tasks: set[asyncio.Task[Any]], *, spare: bool) -> None:
        """End the tasks of `scope`'s children.

        An effect that is cut off runs again on a resume. So if `scope` or a step around it can
        `spare` the time, a task is cancelled only once its effect has ended.
        """
        if not (tasks and self._under_way and (spare or self._sparing & set(scope.lineage()))):
            return await cancel_and_wait(tasks)
        self._sparing.add(scope)
        try:
            for task in tasks:
                if (effect := self._under_way.get(task)) and not effect.is_idle:
                    self._spared.add(effect)
                else:
                    task.cancel()
            await asyncio.wait(tasks, timeout=SPARE_SECONDS)
        finally:
            self._sparing.discard(scope)
            await cancel_and_wait(tasks)

    async def begin(self, scope: Scope) -> None:
        """Call it last before the step touches the world."""
        await scope.run.commit()  # So that a resume knows that it was tried.
        self._under_way.setdefault(scope.task, scope)

    def end(self, scope: Scope) -> None:
        if self._under_way.get(scope.task) is scope:
            del self._under_way[scope.task]
        if scope.task and scope in self._spared:
            self._spared.remove(scope)
            scope.task.cancel()

    def end_turn(self, scope: Scope) -> None:
        if self._asking is scope:
            self._asking = None

    def consent(self, name: str, identities: Iterable[str]) -> None:
        for identity in identities:
            self._consents[identity].add(name)

    def on_idle(self) -> bool:
        """Let waiting effects go on, or one of them ask. False if the run stays as it is."""
        waiting = [scope for scope, released in self._waiting.items() if not released.is_set()]
        free = [scope for scope in waiting if self._may_start(scope)]
        if not free and waiting and not self._asking:
            # The same one on every resume, so that it finds its answer.
            self._asking = min(waiting, key=lambda s: (not _has_asked(s), s.identity))
            free = [self._asking]
        for scope in free:
            self._waiting[scope].set()
        return bool(free)

    def problems(self) -> Iterator[Problem]:
        """At the end of a run that has an output: what was done for a flow that has moved on."""
        unreached = self._outermost(self._unreached)
        left = [e for e in unreached if e.run_id == self._run_id and not e.is_presumed]
        if left:
            left.sort(key=lambda effect: effect.position)
            is_unasked = self._has_assumed and any(e.identity not in self._consents for e in left)
            reason = f"it no longer leads to {_listed(left)}. Nothing undoes an effect."
            yield Problem("the flow", reason, "degraded" if is_unasked else "warning")

    def _read(self, owner: str, history: History) -> None:
        for record in history.steps.values():
            start, end = record.start, record.end if record.has_finished else None
            if start.kind == CONSENT and end and owner == self._run_id:
                self.consent(json.loads(start.value or "null"), json.loads(end.value or "[]"))
            if end and owner != self._run_id and _was_refused(record):
                end = None  # It did not happen, and this run asks for itself.
            is_presumed = bool(end or record.is_in_doubt) and history.may_hide_effect(record)
            if is_presumed or (start.effect and (end or record.is_in_doubt or record.has_returned)):
                around = list(record.lineage())
                effect = _KnownEffect(
                    *(start.effect or start.key, start.key, start.name, start.title),
                    *(start.value or "", owner),
                    outer=[r.start.effect for r in around[1:] if r.start.effect],
                    end=end,
                    has_returned=record.has_returned,
                    position=record.position,
                    is_presumed=is_presumed,
                )
                self._add(effect, (outer.start.key for outer in around))

    def _add(self, effect: _KnownEffect, keys: Iterable[str]) -> None:
        known = self._known.setdefault(effect.identity, effect)
        if not known.end and effect.end:
            known.end, known.run_id = effect.end, effect.run_id
        known.has_returned |= effect.has_returned
        for key in keys:
            known.within.add(key)
            self._within[key].add(effect.identity)

    def _reach(self, scope: Scope, identities: set[str]) -> None:
        redone = (self._redoing.get(outer) for outer in scope.lineage()) if self._redoing else ()
        for unreached in filter(None, (self._unreached, *redone)):
            unreached -= identities
            # Only then, or a wide resume would look at every waiting effect for each reached one.
            if not unreached:
                for waiter, released in self._waiting.items():
                    if not any(self._obstacles(waiter)):
                        released.set()

    def _outermost(self, identities: Iterable[str]) -> Iterator[_KnownEffect]:
        """A finished effect stands for those inside it."""
        effects = (self._known[identity] for identity in identities)
        return (effect for effect in effects if not any(map(self.finished, effect.outer)))

    def _obstacles(self, scope: Scope) -> Iterator[_KnownEffect]:
        """The earlier effects that the one of `scope` may be a repeat of."""
        for effect in self._candidates(scope):
            if effect.outer and scope.identity in effect.outer:
                continue  # The only way back to it is through this one.
            allowed = self._consents.get(effect.identity, ())
            # Consent to one new effect does not cover doing the old one itself again.
            if not allowed or (effect.name == scope.name and scope.name not in allowed):
                yield effect

    def _candidates(self, scope: Scope) -> Iterator[_KnownEffect]:
        for effect in self._outermost(self._unreached):
            is_harmless = effect.is_presumed and effect.name in self._flow_names
            if effect.name == scope.name or not is_harmless:
                yield effect
        for outer in scope.lineage() if self._redoing else ():
            # A fallback's own code may well notify again, of something else. A model may not know.
            is_deliberate = outer.kind == "fallback" and scope.kind != "tool"
            for effect in self._outermost(self._redoing.get(outer, ())):
                if effect.name == scope.name and (effect.input == scope.input or not is_deliberate):
                    yield effect

    def _may_start(self, scope: Scope) -> bool:
        if scope.name in self.refused or not any(self._obstacles(scope)):
            return True
        ahead = all(self._lies_ahead(effect, scope) for effect in self._obstacles(scope))
        self._has_assumed |= ahead
        return ahead

    def _lies_ahead(self, effect: _KnownEffect, scope: Scope) -> bool:
        """Whether the flow went on to `effect` without an optional step that `scope` retries."""
        skipped_at = None
        for outer in scope.lineage():
            past = outer.past
            if outer.key in effect.within:
                # A fallback or a model may have chosen the effect in place of what failed.
                is_sequel = outer.kind not in ("fallback", "agent")
                return is_sequel and skipped_at is not None and skipped_at < effect.position
            if outer.kind in ("optional", "default") and past and skipped_at is None:
                skipped_at = past.reopened_at
        return False


def _describe(title: str, input: str) -> str:
    cut = "…" if len(input) > MAX_INPUT_SHOWN else ""
    return f"{title} with {input[:MAX_INPUT_SHOWN]}{cut}"


def _listed(effects: Sequence[_KnownEffect]) -> str:
    more = len(effects) - MAX_EFFECTS_SHOWN
    return "; ".join(map(str, effects[:MAX_EFFECTS_SHOWN])) + (f"; and {more} more" * (more > 0))


def _was_refused(record: StepRecord) -> bool:
    """Whether it is a tool's call that a person forbade before any try."""
    is_call = record.start.kind == "tool" and record.start.effect and record.end
    is_refused = is_call and json.loads(shown(record.output or "{}")).get("refused")
    return bool(is_refused and not _approvals(record))


def approval_questions(call: StepRecord) -> list[StepRecord]:
    """Those about a tool's call itself. Its code may have asked others."""
    wording = f" call {call.start.name} with {{"
    asked = (c for c in call.children if call.start.kind == "tool" and c.start.kind == QUESTION)
    return [c for c in asked if wording in json.loads(c.start.value or "")[1][0]]


def _approvals(call: StepRecord) -> list[dict[str, Any] | None]:
    """For each yes that a person gave to a tool's call, the arguments that it came with."""
    ends = (question.end for question in approval_questions(call))
    answers = (json.loads(end.value) for end in ends if end and end.value)
    verdicts = (Verdict(each) if isinstance(each, bool) else Verdict(**each) for each in answers)
    return [verdict.arguments for verdict in verdicts if verdict.approved]


def _approved_calls(history: History) -> dict[str, dict[str, Any] | None]:
    return {
        name: arguments
        for call in history.steps.values()
        if call.start.effect
        for arguments in _approvals(call)
        for name in (call.start.effect, call.start.key)
    }


def _has_asked(scope: Scope) -> bool:
    children: Sequence[StepRecord] = scope.past.children if scope.past else ()
    return any(child.start.kind == CONSENT for child in children)


async def _ask(scope: Scope, earlier: Sequence[_KnownEffect], why: str, _: Scope) -> list[str]:
    """Gives the identities of the old effects that the new one may replace."""
    owners = ", ".join(dict.fromkeys(effect.run_id for effect in earlier))
    question = (
        f"A new effect is about to start: {_describe(scope.title, scope.input)}.\n"
        f"{why.format(owners)}: {_listed(earlier)}.\n"
        f"So {scope.name} may repeat that. "
        f"Allow this and later calls of {scope.name}?"
    )
    return [effect.identity for effect in earlier] if await scope.run.confirm(question) else []
