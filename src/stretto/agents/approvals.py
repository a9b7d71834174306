"""A person's say on a tool's call: whether they are asked, and what follows from their answer."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from stretto.agents.tools import Arguments, Tool, apply_rule
from stretto.core import context
from stretto.core.effects import approval_questions
from stretto.core.execution import record
from stretto.core.journal import NOTE
from stretto.core.outcome import Verdict
from stretto.core.scope import Scope

AGAIN = " It was approved and tried before, and its outcome is unknown: it may have worked."
CUT_OFF = " An earlier try was cut off, and its outcome is unknown: it may have worked."
REFUSED = "A person refused this call, so it was not made. Do not try it again."
NOT_AGAIN = "An earlier try of this call may have worked, and a person refused another."


@dataclass(frozen=True)
class Proposal:
    """A call as it is put to a person."""

    tool: str
    arguments: Arguments
    parameters: Arguments | None
    """None if the arguments cannot be edited."""


class Approver(ABC):
    """Lent to each run, since it takes the store to ask a person."""

    @abstractmethod
    async def decide(
        self, text: str, proposal: Proposal, check: Callable[[Arguments], object]
    ) -> Verdict:
        """A journaled question. It is asked again if `check` finds edits to be `BadArguments`."""


class Refused(Exception):
    """Says so, in words for the model."""


async def approved(scope: Scope, tool: Tool, arguments: Arguments) -> Arguments:
    """The arguments with which the call of `scope` may be made. Raises `Refused`."""
    effects, asked = scope.run.effects, approval_questions(scope.past) if scope.past else []
    is_needed = await _is_needed(scope, tool, arguments)
    is_in_doubt = effects.was_tried_elsewhere(scope) or bool(scope.past and scope.past.is_in_doubt)
    is_only_a_retry = is_in_doubt and not (is_needed or tool._heeds_key)
    if not (is_needed or was_asked(scope) or is_only_a_retry):
        return arguments
    # One approval allows one try, so those that a resume replays are used up.
    for number in range(sum(question.succeeded for question in asked) + 1):
        # Under a retry, the earlier try was another step's.
        is_again = number > 0 or is_only_a_retry or effects.was_tried_elsewhere(scope)
        if is_again:
            # The key is the same, so a service would take other arguments for the first ones.
            arguments = _last_approved(scope, arguments)
        shown = json.dumps(arguments, ensure_ascii=False)
        doubt = CUT_OFF if is_only_a_retry else AGAIN * is_again
        text = f"May {context().caller} call {tool.name} with {shown}?{doubt}"
        proposal = Proposal(tool.name, arguments, None if is_again else tool.parameters)
        verdict = await scope.run.services[Approver].decide(text, proposal, tool.bind)
        if not verdict.approved:
            reason = f": {verdict.reason}" if verdict.reason else ""
            what, told = ("to try it again", NOT_AGAIN) if is_again else ("the call", REFUSED)
            context().warn(f"a person refused {what}{reason}")
            raise Refused(f"{told} Their reason{reason}" if reason else told)
        effects.approved[scope.identity] = effects.approved[scope.key] = verdict.arguments
        arguments = _last_approved(scope, arguments)
    return arguments


def was_asked(scope: Scope) -> bool:
    """Whether a person has been asked about the call of `scope`, in this try or an earlier one."""
    asked = scope.past and approval_questions(scope.past)
    return bool(asked) or scope.identity in scope.run.effects.approved


def edit_notice(proposed: str, edited: Arguments | None) -> str | None:
    """For the model, which would otherwise report what it had asked for, as the JSON `proposed`."""
    if edited is None:
        return None
    shown = json.dumps(edited, ensure_ascii=False)
    return f"A person changed the arguments from {proposed}, and the call was made with {shown}."


def _last_approved(scope: Scope, proposed: Arguments) -> Arguments:
    arguments = scope.run.effects.approved.get(scope.identity)
    return proposed if arguments is None else arguments


async def _is_needed(scope: Scope, tool: Tool, arguments: Arguments) -> bool:
    if not callable(tool.approval):
        return tool.approval
    note = scope.child("approval", "", shown=False)
    if note.past and note.past.output:
        return bool(json.loads(note.past.output))
    try:
        answer = await apply_rule(tool, arguments)
        fault = None if isinstance(answer, bool) else f"it gave {answer!r:.80}, not True or False"
    except Exception as error:  # noqa: BLE001 - whatever went wrong, a person can still decide
        answer, fault = True, f"{type(error).__name__}: {error}"
    if fault:
        context().warn(f"a person was asked, because its rule for approval failed: {fault:.300}")
    is_needed = answer is not False
    await record(note, NOTE, note.name, is_needed, "needed" if is_needed else "not needed")
    return is_needed
