"""After a change, a result is the new code's, or the run says that it is not."""

import asyncio

import pytest

import stretto
from stretto import Agent, Budget, Model, RunRefused, Runtime, ask, each, parallel, person, step
from stretto.testing import ScriptedModel, call
from tests.support.chat_server import ChatServer, completion
from tests.support.steps import Probe, broken


def then_ask(inner):
    @step
    async def outer(value: object) -> object:
        output = await inner(value)
        await ask("Go?", bool)
        return output

    return outer


async def deploy(old, new, value=5, model=None, **options):
    async with Runtime(model=model) as runtime:
        parked = await runtime.run(old, value, id="r")
        await runtime.answer("r", parked.questions[0].id, True)
        return await runtime.resume(new, "r", **options)


@stretto.tool(approval=True)
def close(account: int) -> str:
    """Close the account."""
    return "closed"


@pytest.mark.parametrize("is_known_beforehand", [True, False])
async def test_a_prompt_can_be_edited_while_a_run_waits(is_known_beforehand):
    def flow(prompt):
        clerk = Agent("clerk", prompt, tools=[close])
        hidden = {"clerk": clerk}
        return clerk if is_known_beforehand else step(lambda text: hidden["clerk"](text))

    with ScriptedModel({"clerk": [call("close", account=7), "Done."]}) as model:
        with pytest.raises(RunRefused, match="accept_changes=True"):
            await deploy(flow("Help."), flow("Be brief."), "x", model)
        async with Runtime(model=model) as runtime:
            result = await runtime.resume(flow("Be brief."), "r", accept_changes=True)
            assert await runtime.resume(flow("Be brief."), "r") == result
    assert (result.output, [p.step for p in result.problems]) == ("Done.", ["clerk"])
    assert ["Be brief." in request.text for request in model.requests] == [False, True]


async def test_a_modifier_around_a_fallback_keeps_the_question_that_it_asked():
    flow = broken().fallback(person("Is it right?", bool))
    assert (await deploy(flow, flow.timeout(60).retry(1))).output is True


async def test_a_tightened_check_applies_although_its_code_is_the_same():
    work, limits = Probe("work"), {"least": 0}
    flow = then_ask(work.step.check(lambda number: number > limits["least"]))
    async with Runtime() as runtime:
        await runtime.run(flow, 5, id="r")
        limits["least"] = 100
        result = await runtime.resume(flow, "r")
    assert (result.status, work.calls) == ("failed", [5])


async def test_a_check_that_is_added_has_its_step_done_anew_on_the_next_resume():
    draft = Probe("draft", lambda _: len(draft.calls))
    new = then_ask(draft.step.check(lambda number: number > 1))
    assert (await deploy(then_ask(draft.step), new)).status == "failed"
    async with Runtime() as runtime:
        assert (await runtime.resume(new, "r")).output == 2


async def test_a_check_that_is_a_step_is_not_paid_for_again():
    judge = Probe("judge")
    flow = then_ask(Probe("work").step.check(judge.step))
    assert ((await deploy(flow, flow)).status, judge.calls) == ("ok", [5])


async def test_swapped_lambdas_are_reported():
    add, double = step(lambda n: n + 1), step(lambda n: n * 2)
    result = await deploy(then_ask(parallel(add, double)), then_ask(parallel(double, add)))
    assert "the code of <lambda> has changed" in result.problems[0].reason


async def test_changed_code_inside_a_finished_step_is_reported():
    def flow(inner):
        return then_ask(step(lambda number: inner(number), name="finished"))

    old, new = step(lambda n: n + 1, name="grow"), step(lambda n: n + 2, name="grow")
    result = await deploy(flow(old), flow(new))
    assert result.output == 6 and "the code of grow has changed" in result.problems[0].reason


async def test_a_comment_or_a_docstring_is_no_change():
    def old(number: int) -> int:
        return number + 1

    def new(number: int) -> int:
        """Add one."""
        # As before.
        return number + 1

    flows = (then_ask(step(function, name="grow")) for function in (old, new))
    assert (await deploy(*flows)).problems == []


@pytest.mark.parametrize("is_pipeline", [True, False])
def test_another_flow_under_the_same_id_is_refused(is_pipeline):
    first, other = broken(), Probe("other")
    flows = [(s >> s if is_pipeline else s) for s in (first, other.step)]
    stretto.run(flows[0], 1, id="r")
    with pytest.raises(RunRefused, match="Choose a new id"):
        stretto.run(flows[1], 1, id="r")
    assert other.calls == []


def test_reuse_takes_no_answer_from_another_server(server):
    speaker = Agent("speaker", "Say.")
    server.respond = lambda _: completion("from A")
    first = stretto.run(speaker, "x", model=Model("m", base_url=server.url))
    with ChatServer() as other:
        other.respond = lambda _: completion("from B")
        result = stretto.run(speaker, "x", model=Model("m", base_url=other.url), reuse=first.id)
    assert (result.output, result.usage.reused_calls) == ("from B", 0)


WORKER = Agent("worker", "Say.")


async def test_a_resume_keeps_the_budget_until_it_is_given_another():
    model, flow = ScriptedModel({"worker": lambda _: "ok"}), each(WORKER, limit=1)
    async with Runtime(model=model) as runtime:
        await runtime.run(flow, list("abcdef"), id="r", budget=Budget(calls=2))
        assert (await runtime.run(flow, list("abcdef"), id="r")).usage.calls == 2
        await runtime.resume(flow, "r", budget=Budget(calls=4))
        assert (await runtime.resume(flow, "r")).usage.calls == 4


@pytest.mark.parametrize("is_async", [True, False])
def test_a_run_inside_a_step_spends_the_outer_budget_over_resumes(is_async):
    model = ScriptedModel({"worker": lambda _: "ok"})

    async def awaited(text: str) -> str:
        async with Runtime(model=model) as runtime:
            return (await runtime.run(WORKER, text)).output

    def blocking(text: str) -> str:
        return stretto.run(WORKER, text, model=model).output

    flow = each(step(awaited if is_async else blocking))
    for budget in (Budget(calls=3), None):
        result = stretto.run(flow, list("abcdef"), id="r", budget=budget)
        assert (result.status, len(model.requests)) == ("failed", 3)


def test_a_run_inside_a_dry_run_is_dry():
    sent = []
    send = step(lambda text: sent.append(text), effects=True)
    stretto.run(step(lambda text: stretto.run(send, text).status.value), "hi", dry_run=True)
    assert sent == []


async def test_a_resume_keeps_a_dry_run_dry():
    sent, flaky = [], Probe("flaky", failures=1)
    flow = flaky.step >> step(lambda text: sent.append(text), effects=True)
    async with Runtime() as runtime:
        await runtime.run(flow, "hi", id="r", dry_run=True)
        assert ((await runtime.resume(flow, "r")).status, sent) == ("ok", [])


async def test_a_run_that_outlives_its_step_counts_in_the_outer_run():
    started, go = [], asyncio.Event()

    @step
    async def later(text: str) -> str:
        await go.wait()
        return await Agent("writer", "Write.")(text)

    @step
    async def launch(text: str) -> None:
        started.append(await runtime.start(later, text))

    @step
    async def join(_: None) -> str:
        go.set()
        return (await started[0].result()).output

    async with Runtime(model=ScriptedModel({"writer": ["Done."]})) as runtime:
        result = await runtime.run(launch >> join, "x")
        assert (await runtime.get(result.id)).usage.calls == result.usage.calls == 1
