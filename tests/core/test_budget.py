import pytest

import stretto
from stretto import Agent, Budget, Failed, UsageError, each, step
from stretto.testing import ScriptedModel, slow
from tests.support.steps import FOREVER, Probe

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

    resumed = stretto.run(flow, list(range(8)), id="r", model=scripted)
    assert (resumed.status, resumed.usage.calls, resumed.usage.cost) == ("ok", 8, 8.0)
    assert len(scripted.requests) == 8


def test_calls_under_way_are_kept_when_the_budget_runs_out():
    scripted = ScriptedModel({"agent": slow(0.05, "fine")})
    stretto.run(each(agent), list(range(8)), id="r", model=scripted, budget=Budget(calls=5))
    assert len(scripted.requests) == 5
    assert stretto.run(each(agent), list(range(8)), id="r", model=scripted).status == "ok"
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
