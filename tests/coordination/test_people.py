import asyncio
import io
import math
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

import stretto
from stretto import Budget, Runtime, UsageError, ask, each, parallel, person, race, step
from tests.support.steps import FOREVER, Probe, broken, until
from tests.support.stores import on_both_engines


@step
async def approve(_: object) -> bool:
    return await ask("Deploy?", bool)


class Release(BaseModel):
    tag: str

    @field_validator("tag")
    @classmethod
    def _starts_with_v(cls, tag):
        if not tag.startswith("v"):
            raise ValueError("a tag starts with v")
        return tag


async def answer_once_asked(runtime, value, question="q1"):
    async with asyncio.timeout(30):
        while True:
            try:
                return await runtime.answer("r", question, value)
            except UsageError:
                await asyncio.sleep(0.01)


def held_until(event):
    async def busy(_: object) -> None:
        await event.wait()

    return step(busy)


async def test_a_run_parks_on_a_question_and_goes_on_with_its_answer(runtime):
    before, after = Probe("before"), Probe("after")
    flow = before.step >> approve >> after.step
    for _ in range(2):
        parked = await runtime.run(flow, 1, id="r")
        assert (parked.status, parked.problems) == ("waiting", [])
        assert parked.questions == [stretto.Question("q1", "Deploy?", {"type": "boolean"})]
    with pytest.raises(stretto.NoOutput, match=r"It asks \(q1\): Deploy\?"):
        _ = parked.output
    await runtime.answer("r", "q1", True)
    for _ in range(2):
        assert (await runtime.run(flow, 1, id="r")).output is True
    assert (before.calls, after.calls) == ([1], [True])


async def test_other_branches_finish_before_the_run_parks(runtime):
    slow = Probe("slow", seconds=0.3)
    flow = parallel(approve, slow.step, limit=1)
    assert (await runtime.run(flow, 1, id="r")).status == "waiting"
    assert (slow.calls, slow.cancelled) == ([1], 0)
    await runtime.answer("r", "q1", False)
    assert (await runtime.run(flow, 1, id="r")).output == (False, 1)
    assert slow.calls == [1]


async def test_a_run_that_is_still_busy_takes_up_an_answer_from_elsewhere(runtime):
    answered = asyncio.Event()

    @step
    async def release(yes: bool) -> bool:
        answered.set()
        return yes

    flow = parallel(approve >> release, held_until(answered))
    running = asyncio.create_task(runtime.run(flow, None, id="r"))
    async with Runtime() as elsewhere:
        await answer_once_asked(elsewhere, True)
    assert (await asyncio.wait_for(running, 30)).output == (True, None)


async def test_each_question_gets_its_own_answer_in_any_order(runtime):
    flow, cities = each(person("How many?", int), limit=1), ["Oslo", "Lima", "Oslo"]
    questions = (await runtime.run(flow, cities, id="r")).questions
    assert [q.text for q in questions] == [f"How many?\n\n{city}" for city in cities]
    await runtime.answer("r", questions[2].id, 3)
    still_open = (await runtime.run(flow, cities, id="r")).questions
    assert sorted(q.id for q in still_open) == [q.id for q in questions[:2]]
    await runtime.answer("r", questions[1].id, 2)
    await runtime.answer("r", questions[0].id, 1)
    assert (await runtime.run(flow, cities, id="r")).output == [1, 2, 3]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda s: s.optional(),
        lambda s: s.retry(2),
        lambda s: s.fallback(broken()),
        lambda s: s.default(False),
        lambda s: s.timeout(30),
        lambda s: s.within_budget().optional(),
    ],
    ids=["optional", "retry", "fallback", "default", "timeout", "within_budget"],
)
async def test_no_modifier_takes_parking_for_a_failure(runtime, wrap):
    parked = await runtime.run(wrap(approve), None, id="r")
    assert (parked.status, parked.problems, len(parked.questions)) == ("waiting", [], 1)
    await runtime.answer("r", "q1", True)
    result = await runtime.run(wrap(approve), None, id="r")
    assert (result.status, result.output) == ("ok", True)


def test_except_exception_does_not_catch_parking():
    @step
    async def careless(_: object) -> bool:
        try:
            return await ask("Deploy?", bool)
        except Exception:  # noqa: BLE001
            return True

    assert stretto.run(careless, None).status == "waiting"


async def test_time_spent_on_a_person_is_outside_timeouts_and_budgets(monkeypatch):
    typed = asyncio.Event()
    loop = asyncio.get_running_loop()

    class SlowTypist(io.StringIO):
        def readline(self):
            loop.call_soon_threadsafe(typed.set)
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0.05), loop).result()
            return "yes\n"

    monkeypatch.setattr("sys.stdin", SlowTypist())
    async with Runtime(interactive=True) as runtime:
        flow, budget = approve.timeout(60), Budget(seconds=60)
        running = asyncio.create_task(runtime.run(flow, None, budget=budget))
        await typed.wait()
        clock = loop.time
        monkeypatch.setattr(loop, "time", lambda: clock() + 3600)
        assert (await running).output is True


def test_a_running_timer_keeps_the_run_from_parking():
    flow = race(approve, Probe("hedge", lambda _: False).step, delay=0.3)
    assert stretto.run(flow, None).output is False


@on_both_engines
async def test_the_first_answer_wins_and_the_next_step_runs_once():
    deploy = Probe("deploy")
    flow = approve >> deploy.step

    async def answer_and_continue(runtime, value):
        await runtime.answer("r", "q1", value)
        return (await runtime.run(flow, None, id="r")).output

    async with Runtime() as one, Runtime() as other:
        await one.run(flow, None, id="r")
        outcomes = await asyncio.gather(
            answer_and_continue(one, True),
            answer_and_continue(other, False),
            return_exceptions=True,
        )
    (refusal,) = [outcome for outcome in outcomes if isinstance(outcome, UsageError)]
    assert "the first answer stands" in str(refusal)
    assert deploy.calls == [outcome for outcome in outcomes if outcome is not refusal]


async def test_a_bad_answer_is_refused_and_the_question_stays_open(runtime):
    flow = person("Where?", Literal["staging", "production"])
    await runtime.run(flow, "v2", id="r")
    with pytest.raises(UsageError, match="That does not answer q1"):
        await runtime.answer("r", "q1", "the moon")
    with pytest.raises(UsageError, match=r"no question 'q7'\. Open: q1"):
        await runtime.answer("r", "q7", "staging")
    with pytest.raises(UsageError, match="There is no run 'x'"):
        await runtime.answer("x", "q1", "staging")
    await runtime.answer("r", "q1", "staging")
    assert (await runtime.run(flow, "v2", id="r")).output == "staging"


@on_both_engines
async def test_an_answer_that_a_validator_refuses_is_asked_for_again(runtime):
    flow = person("Which release?", Release)
    await runtime.run(flow, None, id="r")
    await runtime.answer("r", "q1", {"tag": "2"})
    (question,) = (await runtime.run(flow, None, id="r")).questions
    assert "a tag starts with v" in question.text
    await runtime.answer("r", "q1", Release(tag="v2"))
    assert (await runtime.run(flow, None, id="r")).output == Release(tag="v2")


async def test_a_deadline_gives_the_default_when_the_run_next_wakes(runtime, skip_time):
    flow = person("Deploy?", bool, deadline_seconds=100, default=False)
    await runtime.run(flow, None, id="r")
    skip_time(60)
    assert (await runtime.run(flow, None, id="r")).status == "waiting"
    skip_time(60)
    with pytest.raises(UsageError, match="past its deadline"):
        await runtime.answer("r", "q1", True)
    result = await runtime.run(flow, None, id="r")
    assert (result.status, result.output) == ("ok", False)
    (warning,) = result.problems
    assert warning.kind == "warning"
    assert warning.reason == "nobody answered q1 within 100 s, so it is false"


async def test_an_answer_in_time_stands_after_the_deadline(runtime, skip_time):
    flow = person("Deploy?", bool, deadline_seconds=100, default=False)
    await runtime.run(flow, None, id="r")
    await runtime.answer("r", "q1", True)
    skip_time(200)
    assert (await runtime.run(flow, None, id="r")).output is True


@on_both_engines
async def test_a_deadline_without_a_default_fails_and_a_resume_asks_again(runtime, skip_time):
    flow = person("Deploy?", bool, deadline_seconds=100)
    await runtime.run(flow, None, id="r")
    skip_time(200)
    result = await runtime.run(flow, None, id="r")
    assert (result.status, result.problems[0].reason) == (
        "failed",
        "nobody answered q1 within 100 s",
    )
    (question,) = (await runtime.run(flow, None, id="r")).questions
    await runtime.answer("r", question.id, True)
    assert (await runtime.run(flow, None, id="r")).output is True


def test_a_deadline_passes_while_another_branch_works():
    late = person("Deploy?", bool, deadline_seconds=0.05, default=False)
    assert stretto.run(race(late, Probe("busy", seconds=FOREVER).step), None).output is False


async def test_a_step_that_times_out_is_handed_to_a_person(runtime):
    stuck = Probe("stuck", seconds=FOREVER)
    flow = stuck.step.timeout(0.05).retry(1).fallback(person("Translate this."))
    (question,) = (await runtime.run(flow, "hej", id="r")).questions
    assert question.text == "Translate this.\n\nhej"
    await runtime.answer("r", question.id, "hello")
    result = await runtime.run(flow, "hej", id="r")
    assert (result.status, result.output) == ("degraded", "hello")
    assert "timed out" in result.problems[0].reason
    assert len(stuck.calls) == 2


async def test_a_resume_keeps_an_answer_and_a_retry_asks_again(runtime):
    flow = approve >> Probe("flaky", failures=1).step
    await runtime.run(flow, None, id="r")
    await runtime.answer("r", "q1", True)
    assert (await runtime.run(flow, None, id="r")).status == "failed"
    assert (await runtime.run(flow, None, id="r")).output is True

    flow = (approve >> broken()).retry(1)
    await runtime.run(flow, None, id="again")
    await runtime.answer("again", "q1", True)
    assert [q.id for q in (await runtime.run(flow, None, id="again")).questions] == ["q2"]


@on_both_engines
async def test_a_question_is_withdrawn_when_its_branch_loses(runtime):
    flow = race(approve, Probe("quick", seconds=0.2).step) >> person("And now?")
    (question,) = (await runtime.run(flow, 1, id="r")).questions
    assert question.text.startswith("And now?")
    with pytest.raises(UsageError, match="no longer being asked"):
        await runtime.answer("r", "q1", True)


async def test_cancelling_a_parked_run_closes_its_questions_until_it_is_resumed(runtime):
    await runtime.run(approve, None, id="r")
    assert await runtime.cancel("r") == "cancelled"
    with pytest.raises(UsageError, match="no longer being asked"):
        await runtime.answer("r", "q1", True)
    await runtime.run(approve, None, id="r")
    await runtime.answer("r", "q1", True)
    assert (await runtime.run(approve, None, id="r")).output is True
    assert await runtime.cancel("r") == "ok"


@on_both_engines
async def test_a_running_run_is_cancelled_from_elsewhere(runtime):
    busy = Probe("busy", seconds=FOREVER)
    running = asyncio.create_task(runtime.run(parallel(approve, busy.step.optional()), 1, id="r"))
    await until(lambda: busy.calls)
    async with Runtime() as elsewhere:
        assert await elsewhere.cancel("r") == "cancelled"
    result = await running
    assert (result.status, result.questions, busy.cancelled) == ("cancelled", [], 1)


def test_a_prompt_insists_on_a_valid_answer(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("maybe\ny\n"))
    assert stretto.run(approve, None, interactive=True).output is True
    said = capsys.readouterr().err
    assert "Deploy?" in said
    assert "Give yes or no." in said


def test_ending_the_input_at_a_prompt_parks_the_run(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert stretto.run(approve, None, interactive=True).status == "waiting"


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: person(bool), "comes first"),
        (lambda: person(" "), "comes first"),
        (lambda: person("Where?", ["here", "there"]), r"Literal\["),
        (lambda: person("Go?", "yes"), r"Literal\["),
        (lambda: person("Go?", bool, default=True), "Give deadline_seconds too"),
        (lambda: person("Go?", int, deadline_seconds=1, default="x"), "not a valid answer"),
        (lambda: person("Go?", deadline_seconds=0), "deadline_seconds must be"),
        (lambda: person("Go?", deadline_seconds=math.inf), "deadline_seconds must be"),
        (lambda: ask("Go?"), "only inside a run"),
    ],
)
def test_a_bad_question_is_refused_at_once(build, reason):
    with pytest.raises(UsageError, match=reason):
        build()
