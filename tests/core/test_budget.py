import asyncio
import subprocess
import sys

import pytest

import stretto
from stretto import Agent, Budget, Failed, Model, NoOutput, UsageError, each, race, step
from stretto.testing import ScriptedModel, slow
from tests.support.chat_server import DRIP, completion, error
from tests.support.steps import FOREVER, Probe, until

agent = Agent("agent", "Answer.")


def model(**options):
    return ScriptedModel({"agent": lambda request: "fine"}, **options)


def test_an_endless_loop_stops_at_a_thousand_calls():
    @step
    async def endless(value: int) -> None:
        while True:
            try:
                await agent.retry(2).fallback(Probe("spare").step).optional()(value)
            except Exception:  # noqa: BLE001 - even this must not swallow the stop
                continue

    result = stretto.run(endless, 1, model=model())
    assert (result.status, result.usage.calls) == ("failed", 1000)
    assert [str(p) for p in result.problems] == ["the run: the budget of 1,000 model calls ran out"]


@pytest.mark.parametrize(
    ("budget", "named"),
    [(Budget(calls=3), "3 model calls"), (Budget(tokens=13), "13 tokens"), (Budget(cost=3), "$3")],
)
def test_a_run_stops_at_its_budget_and_resumes_with_more(budget, named):
    scripted, flow = model(cost_per_call=1.0), each(agent, limit=1)
    stopped = stretto.run(flow, list(range(8)), id="r", model=scripted, budget=budget)
    assert (stopped.status, stopped.usage.calls) == ("failed", 3)
    assert named in stopped.problems[0].reason

    again = stretto.run(flow, list(range(8)), id="r", model=scripted, budget=budget)
    assert (again.status, len(scripted.requests)) == ("failed", 3)

    resumed = stretto.run(flow, list(range(8)), id="r", model=scripted, budget=Budget())
    assert (resumed.status, resumed.usage.calls, resumed.usage.cost) == ("ok", 8, 8.0)
    assert len(scripted.requests) == 8


def test_calls_under_way_are_kept_when_the_budget_runs_out():
    scripted = ScriptedModel({"agent": slow(0.05, "fine")})
    stretto.run(each(agent), list(range(8)), id="r", model=scripted, budget=Budget(calls=5))
    assert len(scripted.requests) == 5
    resumed = stretto.run(each(agent), list(range(8)), id="r", model=scripted, budget=Budget())
    assert resumed.status == "ok"
    assert len(scripted.requests) == 8


def test_a_run_that_needs_exactly_its_budget_is_ok():
    assert stretto.run(each(agent), [1, 2], model=model(), budget=Budget(calls=2)).status == "ok"


def test_the_seconds_budget_cancels_what_is_running():
    hangs = Probe("hangs", seconds=FOREVER)
    result = stretto.run(hangs.step.optional(), 1, budget=Budget(seconds=0.05))
    assert (result.status, hangs.cancelled) == ("failed", 1)
    assert result.problems[0].reason == "the budget of 0.05 seconds ran out"


def test_an_unknown_price_is_not_taken_for_zero():
    flow, unpriced = each(agent, limit=1), model(cost_per_call=None)
    result = stretto.run(flow, [1, 2], model=unpriced, budget=Budget(cost=5))
    assert (result.status, unpriced.requests) == ("failed", [])
    assert "price is unknown" in result.problems[0].reason


@pytest.mark.parametrize("budget", [Budget(calls=1), Budget(seconds=1)])
def test_a_flow_can_report_on_what_it_could_afford(budget):
    scripted = ScriptedModel({"agent": ["fine", slow(FOREVER, "late")]})
    flow = each(agent.within_budget().optional(), limit=1) >> Probe("report").step
    result = stretto.run(flow, [1, 2, 3], model=scripted, budget=budget)
    assert result.status == "degraded"
    assert [isinstance(item, Failed) for item in result.output] == [False, True, True]
    assert all("budget" in problem.reason for problem in result.problems)


@pytest.mark.parametrize("seconds", [-1, float("nan")])
def test_a_senseless_budget_is_refused(seconds):
    with pytest.raises(UsageError, match="0 or more"):
        Budget(seconds=seconds)


writer = Agent("writer", "Write.", max_tokens=1000)


def priced(server):
    """A full reply of `writer` costs $1."""
    return Model("m", base_url=server.url, price=(0, 1000))


@pytest.mark.parametrize("budget", [Budget(cost=3), Budget(tokens=3000)])
def test_a_wide_fan_out_passes_its_budget_by_one_call_at_most(server, budget):
    server.script(completion("fine", tokens=(5, 1000)))
    result = stretto.run(
        each(writer, limit=40), list(range(40)), model=priced(server), budget=budget
    )
    assert (result.status, len(server.seen), result.usage.cost) == ("failed", 3, 3)


def test_long_replies_with_no_max_tokens_do_not_pass_the_budget(server):
    server.script(completion("fine", tokens=(5, 10_000)))
    flow, budget = each(agent, limit=40), Budget(cost=50)
    assert stretto.run(flow, list(range(40)), model=priced(server), budget=budget).usage.cost == 50


def test_a_run_whose_real_spend_fits_is_not_stopped_by_its_estimates(server):
    server.script(completion("fine", tokens=(5, 10)))
    flow, budget = each(writer, limit=20), Budget(cost=0.25)
    assert stretto.run(flow, list(range(20)), model=priced(server), budget=budget).status == "ok"


def test_a_run_far_from_its_budget_makes_its_calls_at_once():
    everyone = asyncio.Barrier(20)
    scripted = ScriptedModel({"agent": lambda _: everyone.wait()}, cost_per_call=1)
    budget = Budget(cost=20, tokens=400_000, seconds=20)
    result = stretto.run(each(agent, limit=20), list(range(20)), model=scripted, budget=budget)
    assert result.status == "ok"


def test_calls_that_time_out_count_across_resumes():
    scripted = ScriptedModel({"agent": slow(FOREVER, "late")}, cost_per_call=1)
    for _ in range(3):
        flow = agent.timeout(0.01).retry(1)
        result = stretto.run(flow, 1, id="r", model=scripted, budget=Budget(cost=3))
    assert (len(scripted.requests), result.usage.cost, result.problems[-1].kind) == (3, 3, "budget")


def test_the_loser_of_a_race_is_paid_for():
    scripted = ScriptedModel(
        {"agent": slow(0.01, "fine"), "writer": slow(FOREVER, "")}, cost_per_call=1
    )
    usage = stretto.run(race(writer, agent), 1, model=scripted).usage
    assert (usage.calls, usage.cost, usage.output_tokens > 1000) == (2, 2, True)


@pytest.mark.parametrize(("status", "cost"), [(504, 2), (503, 1), (429, 1)])
def test_a_try_counts_if_the_model_may_have_worked_on_it(server, status, cost):
    server.script(error(status), completion("fine", tokens=(5, 1000)))
    usage = stretto.run(writer, 1, model=priced(server)).usage
    assert (usage.calls, usage.cost) == (1, cost)


def test_lost_replies_are_not_asked_for_beyond_the_budget(server):
    server.script(error(504))
    result = stretto.run(writer, 1, model=priced(server), budget=Budget(cost=1))
    assert (len(server.seen), result.problems[0].kind) == (1, "budget")


def test_a_connection_that_was_never_made_costs_nothing(server, monkeypatch):
    monkeypatch.setattr("stretto.models.endpoint.FIRST_BACKOFF", 0)
    server.shutdown()
    server.server_close()
    result = stretto.run(writer, 1, model=priced(server))
    assert (result.status, result.usage.cost) == ("failed", 0)


async def test_a_call_in_flight_at_a_kill_counts(server):
    server.script(DRIP)
    program = f"""
from stretto import *
model = Model("m", base_url="{server.url}", price=(0, 1000))
run(Agent("writer", "Write.", max_tokens=1000), 1, id="r", model=model, budget=Budget(cost=1))
"""
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            await until(lambda: server.seen)
        finally:
            process.kill()
    async with stretto.Runtime(model=priced(server)) as runtime:
        result = await runtime.run(writer, 1, id="r", budget=Budget(cost=1))
    assert (result.status, result.usage.cost, len(server.seen)) == ("failed", 1, 1)


def test_an_unknown_price_stops_a_run_before_its_first_step(server):
    before, unpriced = Probe("before"), Agent("other", "Go.", model=Model("m", base_url=server.url))
    flow = before.step >> writer >> unpriced
    result = stretto.run(flow, 1, model=priced(server), budget=Budget(cost=5))
    assert (result.status, before.calls, server.seen) == ("failed", [], [])


def test_a_hosted_models_price_is_known_before_its_first_call():
    assert Model("openai:gpt-4o").cost_of(1000, 1000) > 0
    assert Model("openai:no-such-model").cost_of(1000, 1000) is None


def test_a_batch_that_the_budget_stops_fails_and_keeps_what_it_finished():
    flow = each(agent >> Probe("after", str.upper, seconds=0.05).step)
    for _ in range(2):
        result = stretto.run(flow, list(range(30)), id="r", model=model(), budget=Budget(calls=11))
        assert (result.status, result.problems[0].kind) == ("failed", "budget")
        assert (result.partial.count("FINE"), len(result.partial)) == (11, 30)
    assert "11 model calls" in result.partial[-1].reason
    with pytest.raises(NoOutput, match="partial"):
        _ = result.output


def test_a_batch_of_optional_items_gives_what_it_could_afford_and_resumes():
    flow, scripted = each(agent.optional()) >> Probe("report").step, model()
    for _ in range(2):
        result = stretto.run(flow, list(range(30)), id="r", model=scripted, budget=Budget(calls=11))
        assert (result.status, result.output.count("fine")) == ("degraded", 11)
        assert [(p.kind, p.reason[:14]) for p in result.problems] == [("budget", "19 of 30 items")]
    result = stretto.run(flow, list(range(30)), id="r", model=scripted, budget=Budget())
    assert (result.status, result.output, len(scripted.requests)) == ("ok", ["fine"] * 30, 30)


def test_an_endless_loop_of_batches_is_stopped():
    @step
    async def endless(items: list[int]) -> None:
        while True:
            await each(agent.optional())(items)

    result = stretto.run(endless, [1, 2], model=model(), budget=Budget(calls=5))
    assert (result.status, result.usage.calls) == ("failed", 5)
