"""Makes the calls of one conversation, and keeps track of what was repeated and what went wrong."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pydantic_core

from stretto.agents.tools.arguments import Arguments, BadArguments
from stretto.agents.tools.call import Call, Returned
from stretto.agents.tools.corrections import corrects, narrows
from stretto.agents.tools.tool import Tool
from stretto.core import Branch, Branches, StepFailed, canonical, context
from stretto.models.protocol import ToolCall, fitting_start

MAX_CALLS_IN_A_TURN = 32
MAX_TURNS_OF_REPEATS = 2
TRIES_OF_A_FAILING_READ = 2

_Signature = tuple[str, str]


class _TurnedAway(Exception):
    """Says why a call was not made, in words for the model and the user alike."""


class _Repeated(_TurnedAway):
    pass


@dataclass(frozen=True)
class _Started:
    tool: Tool
    signature: _Signature
    branch: Branch[Returned]


@dataclass(frozen=True)
class _Setback:
    """A call that failed, or whose output was too long to be read whole."""

    signature: _Signature
    turn: int
    reason: str
    error: StepFailed | None = None


class Ledger:
    def __init__(self, tools: Sequence[Tool], changers: Collection[Tool]) -> None:
        """`changers` are the tools that may change something, themselves or through a step."""
        self.turns = 0
        self._names = [tool.spec.name for tool in tools]
        self._tools = {name: tool for tool in tools for name in (tool.name, tool.spec.name)}
        self._changers = changers
        self._made: set[_Signature] = set()
        """The calls that would tell nothing new, as nothing has changed since they were made."""
        self._failures: Counter[_Signature] = Counter()
        self._setbacks: list[_Setback] = []
        self._changes = self._turns_of_repeats = 0

    @property
    def is_going_in_circles(self) -> bool:
        return self._turns_of_repeats >= MAX_TURNS_OF_REPEATS

    async def make(self, calls: Sequence[ToolCall], tokens: int) -> list[str]:
        """Make a turn's calls at once. Gives what to tell the model of each, within `tokens`."""
        self.turns += 1
        async with Branches() as branches:
            attempts = [self._attempt(call, index, branches) for index, call in enumerate(calls)]
            async for _ in branches:
                pass
        if all(isinstance(attempt, _Repeated) for attempt in attempts):
            self._turns_of_repeats += 1
        started = [attempt for attempt in attempts if isinstance(attempt, _Started)]
        self._note_changes(started)
        return [
            self._report(attempt, tokens // len(started))
            if isinstance(attempt, _Started)
            else f"The call was not made: {attempt}."
            for attempt in attempts
        ]

    def settle(self) -> None:
        """Degrade the run for what was never made good. A failed call has done so itself."""
        for setback in self._setbacks:
            if not setback.error:
                context().degrade(setback.reason)

    def _attempt(self, call: ToolCall, index: int, branches: Branches) -> _Started | _TurnedAway:
        try:
            if index >= MAX_CALLS_IN_A_TURN:
                raise _TurnedAway(f"a turn may make only {MAX_CALLS_IN_A_TURN} calls")
            return self._start(call, branches)
        except _TurnedAway as error:
            if index <= MAX_CALLS_IN_A_TURN:
                context().warn(f"its call of {call.name:.80} was not made: {error}")
            return error

    def _start(self, call: ToolCall, branches: Branches) -> _Started:
        if not (tool := self._tools.get(call.name)):
            raise _TurnedAway(f"there is no such tool. The tools are: {', '.join(self._names)}")
        try:
            arguments = _parse(call.arguments)
            work = tool.bind(arguments)
        except BadArguments as error:
            raise _TurnedAway(f"its arguments are invalid: {error}") from None
        if (signature := (tool.name, canonical(arguments))) in self._made:
            raise _Repeated("it repeats an earlier call, whose result stands")
        self._made.add(signature)
        # An effect keeps its key whatever came before it, so that no resume repeats it. A read
        # does not: once a resume has retried a failed write, the stored read is out of date.
        label = 0 if tool in self._changers else self._changes
        return _Started(tool, signature, branches.start(Call(tool, work), arguments, label))

    def _note_changes(self, started: Sequence[_Started]) -> None:
        acted = [
            call
            for call in started
            if call.tool in self._changers
            and (call.branch.error or not call.branch.result().refused)
        ]
        if acted:  # Even a call that failed may have changed something.
            self._made = {call.signature for call in acted}
            self._changes += sum(not call.branch.error for call in acted)

    def _report(self, call: _Started, tokens: int) -> str:
        if error := call.branch.error:
            self._failures[call.signature] += 1
            # An effect may have happened all the same, and a new call has a new idempotency key.
            is_read = call.tool not in self._changers
            if is_read and self._failures[call.signature] < TRIES_OF_A_FAILING_READ:
                self._made.discard(call.signature)
            self._setbacks.append(_Setback(call.signature, self.turns, str(error), error))
            return f"The call failed: {error.failed.reason}"
        returned = call.branch.result()
        shown = fitting_start(returned.text, tokens)
        if shown == returned.text:
            if not returned.refused:
                self._make_good(call)
            return shown
        share = f"the first {len(shown):,} of {len(returned.text):,} characters"
        reason = f"the output of {call.tool.name} was too long for the model, which read {share}"
        self._setbacks.append(_Setback(call.signature, self.turns, reason))
        return (
            f"{shown}\n[Cut short: these are only {share}. Ask for less, or say what is missing.]"
        )

    def _make_good(self, call: _Started) -> None:
        """Only the same call makes a setback good, or for a read, one that corrects it."""
        for setback in list(self._setbacks):
            if setback.turn < self.turns and (
                setback.signature == call.signature or self._corrects(call, setback)
            ):
                self._setbacks.remove(setback)
                if setback.error:
                    context().recover(setback.error)
                context().warn(f"{setback.reason} (a later call worked)")

    def _corrects(self, call: _Started, setback: _Setback) -> bool:
        if setback.signature[0] != call.tool.name or call.tool in self._changers:
            return False
        before, after = json.loads(setback.signature[1]), json.loads(call.signature[1])
        if setback.error:
            return corrects(before, after, setback.error.failed.reason)
        return narrows(before, after)


def _parse(text: str) -> Arguments:
    try:
        arguments = pydantic_core.from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise BadArguments(f"they are not valid JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise BadArguments("they must be a JSON object")
    return arguments
