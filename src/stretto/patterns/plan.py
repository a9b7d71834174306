"""`plan`: a graph that a model draws."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from stretto.agents import Agent, Role, as_text, field_names
from stretto.coordination import ask
from stretto.core import Rejected, Step, Wire, Wiring, context
from stretto.patterns.arguments import Members, optional_limit, require_count, roster
from stretto.patterns.graph import Node, Traversal
from stretto.patterns.tasks import GOAL, TASK, Task, needs_of, plan_type

PLANNER = Agent("planner", "You plan the work of a team.", temperature=0)
GUIDANCE = """\
Break the goal into as few tasks as will reach it, and give each to the agent that suits it. \
Give each task a short id. Under needs, list the ids of the tasks whose results it must read. \
A task is optional only if the goal can be reached without it."""
ON_INPUTS = f"""\
Where an agent lists inputs, say under the task's inputs where each comes from: another task's id, \
"{GOAL}", or "{TASK}" for the task's own text."""
ON_FAILURE = """\
Part of the last plan failed. Plan only what is left, including what was skipped, and avoid \
what failed if you can. A new task may need a finished one by its id."""
FOR_AN_AGENT = "Do only your task. The goal is there as background."


@dataclass(frozen=True)
class Plan:
    """What `plan` carried out, and what came of it."""

    tasks: list[Task]
    """Those that ran to their end, in the order of the plan."""
    results: dict[str, Any]
    """By task id. An optional task that failed has a `Failed`."""


class Planned(Step[object, Plan]):
    kind = "plan"

    def __init__(
        self,
        agents: dict[str, Step[Any, Any]],
        planner: Step[Any, Any],
        max_tasks: int,
        replans: int,
        approve: bool,
        limit: int | None,
    ) -> None:
        super().__init__("plan", [planner, *agents.values()])
        self._agents, self._planner, self._max_tasks = agents, planner, max_tasks
        self._replans, self._approve, self._limit = replans, approve, limit

    async def perform(self, goal: object, /) -> Plan:
        done: dict[str, Task] = {}
        results: dict[str, Any] = {}
        failed: list[str] = []
        skipped: list[str] = []
        for _ in range(self._replans + 1):
            tasks = await self._draw_up(goal, done, failed, skipped)
            graph = Traversal({t.id: self._node(t) for t in tasks}, {GOAL: goal, **results})
            await graph.run(self._limit)
            done |= {task.id: task for task in tasks if task.id in graph.outputs}
            results = {name: graph.outputs[name] for name in done}
            lost = [task for task in tasks if task.id in graph.failures]
            if not lost:
                return Plan(list(done.values()), results)
            failed += [f"{task}: {graph.failures[task.id].failed.reason}" for task in lost]
            skipped = [str(task) for task in tasks if task.id not in done and task not in lost]
        raise graph.failures[lost[0].id]

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        later = dict.fromkeys(["finished", "failed", "skipped"], list[str])
        briefing = value.as_dict(
            {GOAL: value.type, "agents": dict[str, str]} | later, self.name, later
        )
        planner = Role[Any](self._planner, plan_type(self._agents, {}, self._max_tasks))
        wiring.hints.assignees.update(self._agents)
        with wiring.box(self):
            tasks = wiring.send(briefing, planner).via("task", dashed=True)
            results = []
            for agent in self._agents.values():
                # The plan says where each field comes from, and what else a task is given.
                given = object if field_names(agent.takes) else dict[str, Any]
                results.append(wiring.send(tasks.as_type(given, self.name), Role(agent)))
            return wiring.node("results", Wire.any_of(results)).as_type(Plan, self.name)

    async def _draw_up(
        self, goal: object, done: dict[str, Task], failed: list[str], skipped: list[str]
    ) -> list[Task]:
        """The tasks that are still to do."""
        described = {name: _describe(agent) for name, agent in self._agents.items()}
        briefing = {GOAL: goal, "agents": described}
        guidance = [GUIDANCE]
        if any(field_names(agent.takes) for agent in self._agents.values()):
            guidance.append(ON_INPUTS)
        if failed:
            finished = [str(task) for task in done.values()]
            briefing |= {"finished": finished, "failed": failed, "skipped": skipped}
            guidance.append(ON_FAILURE)
        shape = plan_type(self._agents, done, self._max_tasks)
        drawn = await Role[Any](self._planner, shape, " ".join(guidance))(briefing)
        tasks = [Task(**dict(task)) for task in drawn.tasks if task.id not in done]
        if not tasks:
            raise Rejected("the new plan has nothing in place of what failed")
        text = "\n".join(map(str, tasks))
        await context().note("tasks", tasks, text)
        if self._approve and not await ask(f"Carry out this plan?\n{text}", bool):
            raise Rejected("a person refused the plan")
        return tasks

    def _node(self, task: Task) -> Node:
        agent = self._agents[task.agent]
        step = Role[Any](agent, None, FOR_AN_AGENT, may_be_missing=True)
        assign = partial(_assignment, task, agent.takes)
        return Node(step.optional() if task.optional else step, needs_of(task), assign)


def _describe(agent: Step[Any, Any]) -> str:
    fields = field_names(agent.takes)
    return f"{agent.description} Inputs: {', '.join(fields)}." if fields else agent.description


def _assignment(task: Task, takes: Any, needed: dict[str, Any]) -> Any:
    own = [TASK, *(name for name, source in task.inputs.items() if source == TASK)]
    everything = needed | dict.fromkeys(own, task.task)
    if fields := field_names(takes):
        return {name: everything[name] for name in fields}
    if takes is str:
        results = (value for name, value in needed.items() if name != GOAL)
        return "\n\n".join(map(as_text, [task.task, *results]))
    return everything


def plan(
    agents: Members,
    *,
    planner: Step[Any, Any] = PLANNER,
    max_tasks: int = 12,
    replans: int = 1,
    approve: bool = False,
    limit: int | None = None,
) -> Step[object, Plan]:
    """Have `planner` turn a goal into a graph of tasks for `agents`, and run it.

    After a task fails, it plans what is left, up to `replans` times. With `approve`, a person sees
    each plan first.
    """
    bounds = require_count("max_tasks", max_tasks), require_count("replans", replans, 0)
    return Planned(roster(agents, "agents"), planner, *bounds, approve, optional_limit(limit))
