"""`plan`: a graph that a model draws."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from pydantic.json_schema import SkipJsonSchema

from stretto.agents import Agent, Role, as_text, field_names
from stretto.coordination import ask
from stretto.core import Rejected, Step, Wire, Wiring, context, list_of, one_of
from stretto.patterns.arguments import Members, by_name, optional_limit, require_count
from stretto.patterns.dag import Need, Node, Traversal, require_valid_graph

GOAL, TASK = "goal", "task"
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


class Task(BaseModel):
    """One piece of a plan: what to do, which agent does it, and what it needs first."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    task: str
    agent: str
    needs: list[str] = []
    inputs: dict[str, str] = {}
    """For each field of the agent's input: a task's id, `goal` or `task`."""
    optional: bool = False

    def __str__(self) -> str:
        after = f" (after {', '.join(self.needs)})" if self.needs else ""
        return f"{self.id}. {self.agent}{', optional' * self.optional}: {self.task}{after}"


@dataclass(frozen=True)
class Plan:
    """What `plan` carried out, and what came of it."""

    tasks: list[Task]
    """Those that ran to their end, in the order of the plan."""
    results: dict[str, Any]
    """By task id. An optional task that failed has a `Failed`."""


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
    return Planned(by_name(agents, "agents"), planner, *bounds, approve, optional_limit(limit))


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

    @cached_property
    def _first_plan(self) -> Any:
        """Built once, because a class for each run would fill the caches of schemas."""
        return plan_type(self._agents, {}, self._max_tasks)

    async def perform(self, goal: object, /) -> Plan:
        done: dict[str, Task] = {}
        results: dict[str, Any] = {}
        failed: list[str] = []
        skipped: list[str] = []
        for _ in range(self._replans + 1):
            tasks = await self._make_plan(goal, done, failed, skipped)
            graph = Traversal({t.id: self._node(t) for t in tasks}, {GOAL: goal, **results})
            await graph.run(self._limit)
            done |= {task.id: task for task in tasks if task.id in graph.outputs}
            results = {name: graph.outputs[name] for name in done}
            broken = [task for task in tasks if task.id in graph.failures]
            if not broken:
                return Plan(list(done.values()), results)
            failed += [f"{task}: {graph.failures[task.id].failed.reason}" for task in broken]
            skipped = [str(task) for task in tasks if task.id not in done and task not in broken]
        raise graph.failures[broken[0].id]

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        later = dict.fromkeys(["finished", "failed", "skipped"], list[str])
        briefing = value.as_dict(
            {GOAL: value.type, "agents": dict[str, str]} | later, self.name, later
        )
        planner = Role[Any](self._planner, self._first_plan)
        wiring.hints.assignees.update(self._agents)
        with wiring.box(self):
            tasks = wiring.send(briefing, planner).via("task", dashed=True)
            results = []
            for agent in self._agents.values():
                # The plan says where each field comes from, and what else a task is given.
                given = object if field_names(agent.takes) else dict[str, Any]
                results.append(wiring.send(tasks.as_type(given, self.name), Role(agent)))
            return wiring.node("results", Wire.any_of(results)).as_type(Plan, self.name)

    async def _make_plan(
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
        shape = plan_type(self._agents, done, self._max_tasks) if done else self._first_plan
        planned = await Role[Any](self._planner, shape, " ".join(guidance))(briefing)
        tasks = [Task(**dict(task)) for task in planned.tasks if task.id not in done]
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
        return Node(step.optional() if task.optional else step, _needs_of(task), assign)


def plan_type(
    agents: Mapping[str, Step[Any, Any]], done: Mapping[str, Task], max_tasks: int
) -> Any:
    """A type that only a valid plan fits, so that a model is shown its mistake and asked again."""
    fields: dict[str, Any] = {
        "agent": one_of(agents),
        "needs": (list[str], Field(default=[], description="ids of other tasks")),
    }
    # A field that no agent has a use for would only invite a small model to misuse it.
    if not any(field_names(agent.takes) for agent in agents.values()):
        fields["inputs"] = (SkipJsonSchema[dict[str, str]], {})
    task = create_model("Task", __base__=Task, **fields)

    def check(tasks: list[Task]) -> list[Task]:
        _require_distinct(tasks, done)
        for task in tasks:
            _require_inputs(task, agents[task.agent])
        require_valid_graph(
            {t.id: [need.source for need in _needs_of(t)] for t in tasks}, [GOAL, *done]
        )
        return tasks

    # Not through `Annotated`, whose cache would keep each run's plan alive.
    checks: dict[str, Any] = {"check": field_validator("tasks")(check)}
    sized = Field(min_length=1, max_length=max_tasks)
    return create_model("Plan", __validators__=checks, tasks=(list_of(task), sized))


def _needs_of(task: Task) -> tuple[Need, ...]:
    named = [Need(name, source) for name, source in task.inputs.items() if source != TASK]
    return (Need(GOAL, GOAL), *(Need(source, source) for source in task.needs), *named)


def _require_distinct(tasks: Sequence[Task], done: Mapping[str, Task]) -> None:
    ids = Counter(task.id for task in tasks)
    work = {_work_of(task): task.id for task in done.values()}
    for task in tasks:
        if task.id in ("", GOAL, TASK) or not task.id.isprintable():
            raise ValueError(f"a task cannot have the id {task.id!r}")
        if ids[task.id] > 1:
            raise ValueError(f"two tasks have the id {task.id!r}")
        if task.id in done and _work_of(task)[:2] != _work_of(done[task.id])[:2]:
            raise ValueError(f"the id {task.id!r} belongs to a finished task; choose another")
        if not task.task:
            raise ValueError(f"the task {task.id} does not say what to do")
        if (first := work.setdefault(_work_of(task), task.id)) != task.id:
            raise ValueError(f"the task {task.id} repeats another, {first}; leave it out")


def _work_of(task: Task) -> tuple[str, str, frozenset[Need]]:
    return task.agent, task.task, frozenset(_needs_of(task))


def _require_inputs(task: Task, agent: Step[Any, Any]) -> None:
    if not (fields := field_names(agent.takes)):
        return
    if unknown := [name for name in task.inputs if name not in fields]:
        raise ValueError(f"{task.agent} has no input {unknown[0]!r}; it has {', '.join(fields)}")
    given = {TASK, *task.inputs, *(need.name for need in _needs_of(task))}
    if missing := [name for name in fields if name not in given]:
        raise ValueError(f"the inputs of the task {task.id} lack {', '.join(missing)}")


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
