"""What a planner writes, and the checks that it must pass."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from pydantic.json_schema import SkipJsonSchema

from stretto.agents import field_names
from stretto.core import Step, list_of, one_of
from stretto.patterns.graph import Need, require_sound

GOAL, TASK = "goal", "task"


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


def needs_of(task: Task) -> tuple[Need, ...]:
    named = [Need(name, source) for name, source in task.inputs.items() if source != TASK]
    return (Need(GOAL, GOAL), *(Need(source, source) for source in task.needs), *named)


def plan_type(agents: Mapping[str, Step[Any, Any]], done: Mapping[str, Task], most: int) -> Any:
    """A type that only a sound plan fits, so that a model is shown any fault and asked again."""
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
        require_sound({t.id: [need.source for need in needs_of(t)] for t in tasks}, [GOAL, *done])
        return tasks

    # Not through `Annotated`, whose cache would keep each run's plan alive.
    checks: dict[str, Any] = {"check": field_validator("tasks")(check)}
    sized = Field(min_length=1, max_length=most)
    return create_model("Plan", __validators__=checks, tasks=(list_of(task), sized))


def is_same_work(one: Task, other: Task) -> bool:
    return (one.agent, one.task) == (other.agent, other.task)


def _require_distinct(tasks: Sequence[Task], done: Mapping[str, Task]) -> None:
    ids = Counter(task.id for task in tasks)
    work = {_work_of(task): task.id for task in done.values()}
    for task in tasks:
        if task.id in ("", GOAL, TASK) or not task.id.isprintable():
            raise ValueError(f"a task cannot have the id {task.id!r}")
        if ids[task.id] > 1:
            raise ValueError(f"two tasks have the id {task.id!r}")
        if task.id in done and not is_same_work(task, done[task.id]):
            raise ValueError(f"the id {task.id!r} belongs to a finished task; choose another")
        if not task.task:
            raise ValueError(f"the task {task.id} does not say what to do")
        if (first := work.setdefault(_work_of(task), task.id)) != task.id:
            raise ValueError(f"the task {task.id} repeats another, {first}; leave it out")


def _work_of(task: Task) -> object:
    return task.agent, task.task, frozenset(needs_of(task))


def _require_inputs(task: Task, agent: Step[Any, Any]) -> None:
    if not (fields := field_names(agent.takes)):
        return
    if unknown := [name for name in task.inputs if name not in fields]:
        raise ValueError(f"{task.agent} has no input {unknown[0]!r}; it has {', '.join(fields)}")
    given = {TASK, *task.inputs, *(need.name for need in needs_of(task))}
    if missing := [name for name in fields if name not in given]:
        raise ValueError(f"the inputs of the task {task.id} lack {', '.join(missing)}")
