"""What a running run's agents are writing, and the tools that they call."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from stretto.core.journal import TURN
from stretto.server.dashboard.rendering import of_text
from stretto.server.dashboard.trace import Execution
from stretto.server.dashboard.view import View
from stretto.server.service import Service

MAX_UNDER_WAY = 8
MAX_TEXT, MAX_ARGUMENTS, MAX_RESULT = 1200, 300, 300


@dataclass(frozen=True)
class Line:
    call: Execution
    text: str
    """The end of a reply so far, or the start of a tool's arguments."""
    result: str = ""

    @property
    def is_tool(self) -> bool:
        return self.call.step.kind != TURN


async def activity(view: View, service: Service) -> list[Line]:
    """The latest calls that have ended, and those under way, in the order of their starts."""
    run, trace, store = view.frame.run, view.trace, view.store
    if run.status != "running":
        return []
    working = (n for n in trace.unfinished.values() if n.is_call and n.activity == "work")
    calls = [node.executions[-1] for node in working][:MAX_UNDER_WAY] + list(trace.latest_calls)
    drafts = await store.call(store.overview.drafts, run.id)  # A fleet's workers leave them there.
    drafts |= {draft.of.turn: draft.text for draft in service.drafts.of_run(run.id)}
    # Not a turn's prompt, which may be long.
    arguments = (call.started for call in calls if call.step.kind != TURN)
    values = await view.values([*arguments, *(call.ended for call in calls if call.ended)])
    lines = (_line(call, values, drafts) for call in sorted(calls, key=lambda call: call.started))
    return [line for line in lines if line.text or line.is_tool or not line.call.end]


def _line(call: Execution, values: Mapping[int, str], drafts: Mapping[str, str]) -> Line:
    given = json.loads(values.get(call.ended, "{}"))
    if call.step.kind != TURN:
        result = given.get("text") or (call.end and call.end.reason) or ""
        arguments = values.get(call.started, "")
        return Line(call, _start(arguments, MAX_ARGUMENTS), _start(result, MAX_RESULT))
    text = given.get("text", "") if given.get("shown") is None else given["shown"]
    text = (text if call.end else drafts.get(call.step.key, "")).strip()
    return Line(call, text if len(text) <= MAX_TEXT else f"…{text[-MAX_TEXT:]}")


def _start(text: str, most: int) -> str:
    excerpt = of_text(text, "", most)
    return excerpt.text + "…" * bool(excerpt.left_out)
