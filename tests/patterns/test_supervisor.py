import asyncio

import pytest

import stretto
from stretto import Agent, UsageError, step, supervisor
from stretto.testing import ScriptedModel
from tests.patterns.players import asked_of, gives, in_turn, problems_of
from tests.support.steps import Probe, broken

lead = Agent("lead", "Run the desk.")
DONE = {"done": True}


def orders(*jobs):
    tasks = [dict(zip(("worker", "task"), job.split(), strict=True)) for job in jobs]
    return {"done": False, "tasks": tasks}


def test_the_lead_sends_workers_at_once_and_sums_up_their_reports():
    both = asyncio.Barrier(2)

    @step
    async def shout(task: str) -> str:
        """Makes text loud."""
        await both.wait()
        return task.upper()

    with ScriptedModel({"lead": [orders("shout one", "shout two"), DONE, "Summary"]}) as model:
        result = stretto.run(supervisor(lead, [shout]).timeout(30), "goal", model=model)
    assert (result.status, result.output) == ("ok", "Summary")
    opening, _, summing_up = asked_of(model, "lead")
    assert "Makes text loud." in opening
    assert "ONE" in summing_up and "TWO" in summing_up


@pytest.mark.parametrize("bad", [DONE, orders("ghost a"), orders("work a", "work b")])
def test_the_lead_must_delegate_to_known_workers_within_the_limit(bad):
    work = Probe("work", lambda _: "result")
    with ScriptedModel({"lead": [bad, orders("work c"), DONE, "Summary"]}) as model:
        stretto.run(supervisor(lead, [work.step], limit=1), "goal", model=model)
    assert [call["task"] for call in work.calls] == ["c"]


def test_functions_can_play_every_part():
    boss = in_turn("boss", orders("work a"), orders("work b"), DONE)
    work = Probe("work", lambda briefing: len(briefing["reports"]))
    result = stretto.run(supervisor(boss.step, [work.step], writer=Probe("writer").step), "aim")
    reports = [{"worker": "work", "task": t, "result": n} for n, t in enumerate("ab")]
    assert result.output == {"goal": "aim", "reports": reports}
    assert boss.calls[1] == {"goal": "aim", "workers": {"work": ""}, "reports": reports[:1]}


def test_at_its_turn_limit_it_gives_its_best_answer_as_degraded():
    with ScriptedModel({"lead": [orders("work a"), orders("work b"), 42]}) as model:
        flow = supervisor(Agent("lead", "Lead.", output=int), [gives("work", 1)], max_turns=2)
        result = stretto.run(flow, "goal", model=model)
    assert (result.status, result.output) == ("degraded", 42)
    assert problems_of(result) == ["supervisor: the lead was not done after 2 turn(s)"]


def test_finished_work_is_not_given_out_again():
    work = Probe("work")
    with ScriptedModel({"lead": [orders("work a", "work a"), orders("work a"), "End"]}) as model:
        result = stretto.run(supervisor(lead, [work.step]), "goal", model=model)
    assert (result.output, len(work.calls), result.problems[0].kind) == ("End", 1, "warning")


def test_the_lead_sees_a_failure_and_may_give_the_task_out_again():
    with ScriptedModel({"lead": [orders("work a"), orders("work a"), DONE, "End"]}) as model:
        result = stretto.run(supervisor(lead, [Probe("work", failures=1).step]), "x", model=model)
    assert (result.status, result.output) == ("degraded", "End")
    assert "work broke" in asked_of(model, "lead")[1]


def test_there_is_no_summary_until_a_resume_gets_a_task_done():
    flow = supervisor(lead, [Probe("work", failures=1).step])
    with ScriptedModel({"lead": [orders("work a"), DONE, DONE, "End"]}) as model:
        first, second = (stretto.run(flow, "x", id="r", model=model) for _ in range(2))
    assert "nothing to sum up" in problems_of(first)[-1]
    assert (second.status, second.output, second.problems) == ("ok", "End", [])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: supervisor(lead, []), "workers"),
        (lambda: supervisor(broken(), [lead]), "Give a writer"),
        (lambda: supervisor(lead, [broken()], max_turns=0), "max_turns"),
        (lambda: supervisor(lead, [broken()], limit=0), "limit"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
