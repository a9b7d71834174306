"""`.budget()`: a budget for one part of a flow."""

import pytest

import stretto
from stretto import Agent, Budget, Failed, Runtime, UsageError, each, step
from stretto.testing import ScriptedModel, fail, slow

searcher, writer = Agent("searcher", "Search."), Agent("writer", "Write.")
TOPICS = list("abcdefgh")


def scripted(search=lambda _: "found", **options):
    return ScriptedModel({"searcher": search, "writer": lambda _: "report"}, **options)


def searches(model):
    return sum(request.agent == "searcher" for request in model.requests)


def test_searchers_cannot_spend_the_writers_share():
    flow, model = each(searcher.optional()).budget(Budget(calls=3)) >> writer, scripted()
    result = stretto.run(flow, TOPICS, model=model, budget=Budget(calls=4))
    assert (result.status, result.output, searches(model)) == ("degraded", "report", 3)
    assert "5 of 8 items were not done, because the budget of 3" in result.problems[0].reason
    assert model.requests[-1].text.count("found") == 3


@pytest.mark.parametrize("budget", [Budget(calls=2), Budget(cost=0.2), Budget(tokens=8)])
def test_a_part_that_has_spent_its_budget_fails_and_the_flow_goes_on(budget):
    part, model = (searcher >> searcher >> searcher).budget(budget), scripted(cost_per_call=0.1)
    result = stretto.run(part.optional() >> writer, "a", model=model)
    assert (result.status, result.output, searches(model)) == ("degraded", "report", 2)


def test_it_counts_over_resumes_and_may_be_added_or_raised():
    three = searcher >> searcher >> searcher
    stretto.run(three, "a", model=scripted(["found", fail()]), id="r")
    model = scripted()
    for _ in range(2):
        result = stretto.run(three.budget(Budget(calls=3)), "a", model=model, id="r")
        assert (result.status, searches(model)) == ("failed", 1)
    result = stretto.run(three.budget(Budget(calls=4)), "a", model=model, id="r")
    assert (result.status, searches(model)) == ("ok", 2)


def test_the_runs_budget_still_stops_the_run():
    part = (searcher >> searcher).budget(Budget(calls=5)).optional()
    result = stretto.run(part, "a", model=scripted(), budget=Budget(calls=1))
    assert (result.status, result.problems[-1].step) == ("failed", "the run")


def test_an_outer_part_holds_the_parts_inside_it():
    inner = searcher.budget(Budget(calls=5)).optional()
    flow, model = (inner >> inner >> inner).budget(Budget(calls=1)).optional(), scripted()
    assert isinstance(stretto.run(flow, "a", model=model).output, Failed)
    assert searches(model) == 1


def test_a_nested_run_is_charged_to_the_part():
    model = scripted()

    @step
    async def nested(topic: str) -> str:
        async with Runtime(model=model) as runtime:
            return (await runtime.run(searcher >> searcher, topic)).output

    assert stretto.run(nested.budget(Budget(calls=1)), "a", model=model).status == "failed"
    assert searches(model) == 1


def test_a_part_runs_out_of_time():
    flow = searcher.budget(Budget(seconds=0.02)).optional() >> writer
    result = stretto.run(flow, "a", model=scripted([slow(60, "late")]))
    assert (result.output, result.problems[0].reason) == (
        "report",
        "the budget of 0.02 seconds ran out",
    )


def test_a_cost_budget_with_no_price_fails_only_the_part():
    flow = searcher.budget(Budget(cost=1)).optional() >> writer
    result = stretto.run(flow, "a", model=scripted(cost_per_call=None))
    assert (result.output, "price is unknown" in result.problems[0].reason) == ("report", True)


def test_anything_but_a_budget_is_refused():
    with pytest.raises(UsageError, match="as Budget"):
        searcher.budget(3)
