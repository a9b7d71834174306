import asyncio

import pytest

import stretto
from stretto import Agent, Budget, Post, Profile, Runtime, ask, context, each, step
from stretto.runtime.shadows import compare_shadows
from stretto.store.store import Store
from stretto.testing import ScriptedModel, fail, slow
from tests.support.reviewer import command
from tests.support.steps import FOREVER, Probe, broken, until

echo = Probe("echo").step


def comparison():
    async def read():
        async with Store() as store:
            return await compare_shadows(store, 100)

    [only] = asyncio.run(read())
    return only


async def test_the_result_does_not_wait_for_the_candidate():
    candidate = Probe("candidate", seconds=FOREVER)
    before = asyncio.all_tasks()
    async with Runtime(drain_seconds=0.01) as runtime:
        result = await runtime.run(echo.shadow(candidate.step), "x")
        await until(lambda: candidate.calls)
        assert (result.status, result.output, candidate.cancelled) == ("ok", "x", 0)
    assert (candidate.calls, candidate.cancelled, asyncio.all_tasks()) == (["x"], 1, before)


def test_a_candidate_that_fails_is_no_problem_of_the_run():
    result = stretto.run(echo.shadow(broken()), "x")
    assert (result.status, result.problems) == ("ok", [])
    assert (comparison().primary.failures, comparison().candidate.failures) == (0, 1)


def test_a_candidate_has_a_budget_of_its_own():
    real, new = Agent("real", "Go."), Agent("new", "Go.")
    flow = real.shadow(new >> new >> new, budget=Budget(calls=2))
    with ScriptedModel({"real": ["a"], "new": ["b", "c"]}) as model:
        result = stretto.run(flow, "x", model=model, budget=Budget(calls=1))
    assert (result.status, result.usage.calls) == ("ok", 1)
    assert "budget of 2 model calls" in comparison().differing[0].candidate.failure


def test_a_candidate_leaves_a_scarce_model_to_the_real_run():
    real = Agent("real", "Go.")
    script = {"real": slow(0.02, "a"), "new": ["b"]}
    model = ScriptedModel(script, profile=Profile(concurrency=1))
    stretto.run(real.shadow(Agent("new", "Go.")) >> real >> real, "x", model=model)
    assert [request.agent for request in model.requests] == ["real", "real", "real", "new"]


def test_a_candidate_takes_no_place_of_the_agent_that_it_may_replace():
    old, new = (Agent("writer", text, max_concurrent_tasks=1) for text in ("Old.", "New."))
    model = ScriptedModel(
        {"writer": lambda asked: slow(FOREVER if "New." in asked.text else 0, "a")}
    )
    flow = old.shadow(new) >> Probe("pause", seconds=0.1).step >> old
    result = stretto.run(flow, "x", model=model, budget=Budget(seconds=5), drain_seconds=0)
    assert (result.status, len(model.requests)) == ("ok", 3)


def test_a_resume_over_a_shadowed_step_has_no_warning():
    for _ in range(2):
        assert stretto.run(echo.shadow(echo), "x", id="r").problems == []


def test_a_candidate_reads_the_boards_and_changes_nothing():
    post, sent, meddled = Post(["real", "shadow"]), [], asyncio.Event()
    send = step(sent.append, name="send", effects=True)

    @step
    async def meddler(_: object) -> list:
        boards = context().board, context().board.shared("team")
        seen = [await board.update("key", lambda value: f"{value}!") for board in boards]
        await post.mailbox("shadow").send("real", "hello")
        await send("mail")
        meddled.set()
        return seen

    @step
    async def flow(_: object) -> list:
        boards = context().board, context().board.shared("team")
        for board in boards:
            await board.set("key", "real")
        await echo.shadow(meddler)("x")
        await meddled.wait()
        message = await post.mailbox("real").receive(seconds=0.01)
        return [message, *[await board.get("key") for board in boards]]

    assert stretto.run(flow.timeout(30), None).output == [None, "real", "real"]
    assert (sent, comparison().differing[0].candidate.output) == ([], ["real!", "real!"])


def test_a_candidate_cannot_ask_a_person():
    stretto.run(echo.shadow(step(lambda _: ask("Well?"))), "x")
    stretto.run(echo.shadow(stretto.person("Well?").named("<lambda>")), "x")
    assert comparison().candidate.failures == 2


def test_a_resume_repeats_no_shadow_and_may_change_the_candidate():
    flaky = Probe("flaky", failures=1).step
    with ScriptedModel({"new": ["once"]}) as model:
        for instructions in ("One.", "Two."):
            flow = echo.shadow(Agent("new", instructions)) >> flaky
            result = stretto.run(flow, "x", id="r", model=model)
    assert (result.status, comparison().trials) == ("ok", 1)


def test_a_candidate_that_was_stopped_is_not_counted_as_failing():
    stretto.run(echo.shadow(Probe("slow", seconds=FOREVER).step), "x", drain_seconds=0.5)
    assert (comparison().trials, comparison().unfinished, comparison().agreement) == (0, 1, None)


@pytest.fixture
def trials():
    def verdict(request):
        number = int(request.messages[-1].text[0])
        if (request.agent, number) == ("new", 3):
            return fail("no luck")
        return {"size": number * (2 if (request.agent, number) == ("new", 2) else 1), "sign": 1}

    real, new = (Agent(name, "Go.", output=dict[str, int]) for name in ("real", "new"))
    model = ScriptedModel({"real": verdict, "new": verdict}, cost_per_call=0.5)
    stretto.run(each(real.shadow(new)), [1, 2], id="first", model=model)
    stretto.run(real.shadow(new), 3, id="second", model=model)


def test_the_report_compares_the_two_over_many_runs(trials):
    found = comparison()
    assert (found.trials, found.agreement) == (3, 0.5)
    assert found.agreement_by_field == {"size": 0.5, "sign": 1}
    assert (found.primary.usage.cost, found.candidate.usage.cost) == (1.5, 1)
    assert sorted((trial.run, trial.input) for trial in found.differing) == [
        ("first", 2),
        ("second", 3),
    ]


def test_the_command_shows_differing_cases_side_by_side(trials, capsys):
    stretto = command(capsys)
    shown = stretto("shadows").out
    assert "agree on 50% (size 50%, sign 100%)" in shown
    assert any('"size": 2' in line and '"size": 4' in line for line in shown.splitlines())
    assert "Failed: no luck" in shown
    assert "No shadow of 'other' has run" in stretto("shadows", "other").err


def test_shadows_are_not_listed_as_runs_and_are_pruned_with_theirs(trials, capsys):
    stretto = command(capsys)
    assert [run["run"] for run in stretto("runs", "--format", "json").json["runs"]] == [
        "second",
        "first",
    ]
    stretto("prune", "first")
    assert comparison().trials == 1
