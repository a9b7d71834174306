"""`supervisor`: a lead that only delegates and sums up."""

from typing import Annotated, Any, TypeVar, overload

from pydantic import Field, create_model

from stretto.agents import Role
from stretto.core import (
    Branches,
    Failed,
    Step,
    StrettoError,
    UsageError,
    Wire,
    Wiring,
    context,
    list_of,
    one_of,
)
from stretto.patterns.arguments import Members, by_name, require_count
from stretto.patterns.parallel import outcome

Out = TypeVar("Out")

TO_DELEGATE = """\
You lead a team and do none of its work yourself. Give out the tasks that can start now. \
They run at once and cannot see each other's results, so keep a task that needs another's \
result for your next turn. Do not repeat a task that has a report. \
When the reports are enough to reach the goal, say that you are done."""
TO_WORK = "Do only your task. The goal and the earlier reports are there to help you."
TO_SUM_UP = "Write the final answer to the goal from the reports alone."

Report = dict[str, Any]
"""A worker, its task and its result."""


@overload
def supervisor(
    lead: Step[Any, Out], workers: Members, *, max_turns: int = 6, limit: int = 4
) -> Step[object, Out]: ...
@overload
def supervisor(
    lead: Step[Any, Any],
    workers: Members,
    *,
    writer: Step[Any, Out],
    max_turns: int = 6,
    limit: int = 4,
) -> Step[object, Out]: ...
def supervisor(
    lead: Step[Any, Any],
    workers: Members,
    *,
    writer: Step[Any, Any] | None = None,
    max_turns: int = 6,
    limit: int = 4,
) -> Step[object, Any]:
    """Have `lead` give out up to `limit` tasks a turn until it is done, and then sum up.

    `writer` sums up in its place. After `max_turns`, the summary is of what there is, and the run
    is degraded.
    """
    bounds = require_count("max_turns", max_turns), require_count("limit", limit)
    return Supervisor(lead, by_name(workers, "workers"), writer, *bounds)


class Supervisor(Step[object, Out]):
    kind = "supervisor"

    def __init__(
        self,
        lead: Step[Any, Any],
        workers: dict[str, Step[Any, Any]],
        writer: Step[Any, Out] | None,
        max_turns: int,
        limit: int,
    ) -> None:
        assignment = create_model(
            "Assignment",
            worker=one_of(workers),
            task=Annotated[str, Field(min_length=1, description="an order, not its answer")],
        )
        tasks = list_of(assignment)
        opening = create_model("Orders", tasks=(tasks, Field(min_length=1, max_length=limit)))
        later = create_model("Orders", done=bool, tasks=(tasks, Field([], max_length=limit)))
        self._opening, self._later = (Role[Any](lead, o, TO_DELEGATE) for o in (opening, later))
        if writer is None and not self._opening.is_played_by_agent:
            raise UsageError(f"{lead.name} is no agent, so it cannot also sum up. Give a writer.")
        self._writer = Role[Out](writer or lead, None, TO_SUM_UP)
        self._workers, self._max_turns = workers, max_turns
        super().__init__("supervisor", [lead, *workers.values(), self._writer])

    async def perform(self, goal: object, /) -> Out:
        reports: list[Report] = []
        team = {name: worker.description for name, worker in self._workers.items()}
        for turn in range(1, self._max_turns + 1):
            briefing = {"goal": goal, "workers": team, "reports": list(reports)}
            orders = await (self._later if reports else self._opening)(briefing, branch=str(turn))
            if reports and (orders.done or not orders.tasks):
                break
            finished = {(r["worker"], r["task"]) for r in reports if _succeeded(r)}
            asked = dict.fromkeys((task.worker, task.task) for task in orders.tasks)
            if not (new := [job for job in asked if job not in finished]):
                context().warn("the lead asked only for work that was done, so it was stopped")
                break
            reports += await self._delegate(goal, new, reports)
        else:
            context().degrade(f"the lead was not done after {self._max_turns} turn(s)")
        if not any(map(_succeeded, reports)):
            raise StrettoError("every task failed, so there is nothing to sum up")
        return await self._writer({"goal": goal, "reports": reports}, branch="summary")

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        known = {"goal": value.type, "reports": list[Report]}
        with wiring.box(self):
            briefing = value.as_dict(known | {"workers": dict[str, str]}, self.name)
            lead = wiring.send(briefing, self._opening, "lead")
            task = lead.as_dict(known | {"task": str}, self.name).via("task")
            for worker in self._workers.values():
                wiring.connect(wiring.send(task, Role(worker)).via("report", dashed=True), lead)
            return wiring.send(lead.as_dict(known, self.name).via("done"), self._writer, "sums up")

    async def _delegate(
        self, goal: object, jobs: list[tuple[str, str]], earlier: list[Report]
    ) -> list[Report]:
        async with Branches() as branches:
            started = []
            for number, (name, task) in enumerate(jobs, len(earlier) + 1):
                worker = self._workers[name]
                briefing = {"goal": goal, "reports": list(earlier), "task": task}
                role = Role[Any](worker, None, TO_WORK, may_be_missing=True)
                value = task if worker.takes is str else briefing
                started.append((name, task, branches.start(role, value, f"task {number}")))
            async for _ in branches:
                pass
        return [{"worker": w, "task": task, "result": outcome(b)} for w, task, b in started]


def _succeeded(report: Report) -> bool:
    return not isinstance(report["result"], Failed)
