import gc
import weakref
from typing import get_args

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Failed, UsageError, plan, step
from stretto.patterns.plan import plan_type
from stretto.testing import ScriptedModel
from tests.patterns.players import asked_of, gives, problems_of
from tests.support.steps import Probe, broken


class Letter(BaseModel):
    to: str
    body: str


@step
def send(letter: Letter) -> str:
    """Sends a letter."""
    return f"{letter.to}: {letter.body}"


def task(id, agent="work", *needs, **more):
    return {"id": id, "task": f"do {id}", "agent": agent, "needs": needs} | more


def planning(*plans, **script):
    return ScriptedModel({"planner": [{"tasks": tasks} for tasks in plans], **script})


def test_the_planner_reads_the_descriptions_and_tasks_read_what_they_need():
    team = [Agent("finder", "Finds facts."), Agent("writer", "Write.", description="Pens prose")]
    tasks = [task("b", "writer", "a"), task("a", "finder")]
    with planning(tasks, finder=["a fact"], writer=["prose"]) as model:
        result = stretto.run(plan(team), "the aim", model=model)
    assert (result.status, result.output.results) == ("ok", {"b": "prose", "a": "a fact"})
    assert all(t in asked_of(model, "planner")[0] for t in ("the aim", "Finds facts", "Pens prose"))
    assert all(t in asked_of(model, "writer")[0] for t in ("the aim", "a fact", "do b"))


def test_each_agent_gets_its_task_in_the_shape_that_it_takes():
    @step
    def text(value: str) -> str:
        return value

    tasks = [
        task(1, "name"),
        task("any", "work", 1),
        task("text", "text", 1),
        task("fields", "send", inputs={"to": "1", "body": "goal"}),
    ]
    team = [gives("name", "Ann"), Probe("work").step, text, send]
    assert stretto.run(plan(team), "hello", model=planning(tasks)).output.results == {
        "1": "Ann",
        "any": {"goal": "hello", "task": "do any", "1": "Ann"},
        "text": "do text\n\nAnn",
        "fields": "Ann: hello",
    }


@pytest.mark.parametrize(
    ("tasks", "fault"),
    [
        ([task("a", "work", "b"), task("b", "work", "a")], "a -> b -> a"),
        ([task("a", "wizard")], "'work' or 'send'"),
        ([task("a", "work", "ghost")], "a needs 'ghost'"),
        ([task("a"), task("a")], "two tasks have the id 'a'"),
        ([task("a"), task("b", task="do a")], "repeats another"),
        ([task("goal")], "cannot have the id"),
        ([task("a", task=" ")], "does not say what to do"),
        ([task(n) for n in "abcd"], "at most 3"),
        ([], "at least 1"),
        ([task("a", "send", inputs={"to": "goal"})], "lack body"),
        ([task("a", "send", inputs={"cc": "goal"})], "no input 'cc'"),
        ([task("a", "send", inputs={"to": "ghost", "body": "task"})], "a needs 'ghost'"),
    ],
)
def test_a_bad_plan_is_asked_for_again_with_its_fault(tasks, fault):
    work = Probe("work")
    with planning(tasks, [task("good")]) as model:
        result = stretto.run(plan([work.step, send], max_tasks=3), "x", model=model)
    assert fault in model.requests[1].messages[-1].text
    assert (result.status, [call["task"] for call in work.calls]) == ("ok", ["do good"])


def test_nothing_runs_if_the_plan_stays_bad():
    work = Probe("work")
    with planning(*[[task("a"), task("b", "work", "ghost")]] * 3) as model:
        result = stretto.run(plan([work.step]), "x", model=model)
    assert (result.status, work.calls) == ("failed", [])
    assert "ghost" in problems_of(result)[0]


def test_an_optional_task_may_fail_without_a_new_plan():
    with planning([task("a", "broken", optional=True), task("b", "work", "a")]) as model:
        result = stretto.run(plan([broken(), Probe("work").step]), "x", model=model)
    assert result.status == "degraded"
    assert isinstance(result.output.results["b"]["a"], Failed)


def test_a_new_plan_keeps_finished_tasks_and_knows_what_is_left():
    work = Probe("work", lambda value: sorted(value))
    first = [task("a"), task("b", "broken"), task("c", "work", "b")]
    redoing = [task("again", task="do a")]
    with planning(first, redoing, [task("a"), task("c", "work", "a")]) as model:
        result = stretto.run(plan([work.step, broken()]), "x", model=model)
    assert [call["task"] for call in work.calls] == ["do a", "do c"]
    assert (result.status, result.output.results["c"]) == ("degraded", ["a", "goal", "task"])
    assert all(text in asked_of(model, "planner")[1] for text in ("do a", "broken broke", "do c"))


@pytest.mark.parametrize("replans", [0, 2])
def test_replanning_is_bounded(replans):
    with planning(*[[task("a", "broken")]] * (replans + 1)) as model:
        assert stretto.run(plan([broken()], replans=replans), "x", model=model).status == "failed"


@pytest.mark.parametrize("replans", [0, 1])
def test_resume_retries_the_failed_task_of_the_same_plan(replans):
    work, flaky = Probe("work"), Probe("flaky", failures=1)
    flow = plan([work.step, flaky.step], replans=replans)
    with planning([task("a"), task("b", "flaky")], *[[task("c")]] * replans) as model:
        first, second = (stretto.run(flow, "x", id="r", model=model) for _ in range(2))
    assert (first.status, len(work.calls)) == ("degraded" if replans else "failed", 1 + replans)
    assert (second.status, list(second.output.results), second.problems) == ("ok", ["a", "b"], [])


@pytest.mark.parametrize(("approved", "status"), [(True, "ok"), (False, "failed")])
def test_a_plan_waits_for_approval(answer, approved, status):
    work = Probe("work")
    flow = plan([work.step], approve=True)
    with planning([task("a")]) as model:
        waiting = stretto.run(flow, "x", id="r", model=model)
        assert ("a. work: do a" in waiting.questions[0].text, work.calls) == (True, [])
        answer(waiting, approved)
        assert stretto.run(flow, "x", id="r", model=model).status == status
    assert len(work.calls) == approved


def test_a_function_can_plan_and_is_held_to_the_same_checks():
    def run(*tasks):
        return stretto.run(plan([gives("work", 1)], planner=gives("draw", {"tasks": tasks})), "x")

    assert run(task("a")).output.results == {"a": 1}
    [problem] = run(task("a", "work", "a")).problems
    assert (problem.step, "a -> a" in problem.reason) == ("draw", True)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: plan([]), "list of one or more"),
        (lambda: plan(send), "list of one or more"),
        (lambda: plan([send, send]), "2 of the agents are called 'send'"),
        (lambda: plan({1: send}), "name"),
        (lambda: plan([send], planner=len), "not a step"),
        (lambda: plan([send], max_tasks=0), "max_tasks"),
        (lambda: plan([send], replans=-1), "replans"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()


def test_a_new_plan_may_try_the_failed_task_again():
    with planning([task("a")], [task("a")]) as model:
        result = stretto.run(plan([Probe("work", lambda _: 1, failures=1).step]), "x", model=model)
    assert (result.status, result.output.results) == ("degraded", {"a": 1})


def test_the_type_of_a_plan_does_not_outlive_its_use():
    kind = plan_type({"writer": stretto.Agent("writer", "Write.")}, {}, 3)
    task = weakref.ref(get_args(kind.model_fields["tasks"].annotation)[0])
    del kind
    gc.collect()
    gc.collect()  # The first only frees what pydantic's weak caches were keyed by.
    assert task() is None
