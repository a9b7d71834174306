import pytest

import stretto
from stretto import Agent, Case, UsageError, route
from stretto.testing import ScriptedModel, fail
from tests.patterns.players import asked_of, gives, notes_of, problems_of
from tests.support.steps import Probe, broken

billing, outage, essay, other = (gives(n, n) for n in ("billing", "outage", "essay", "other"))
CASES = {
    "billing": Case(billing, keywords=["refund", "credit card", "退款"], description="Money"),
    "outage": Case(outage, pattern=r"\b5\d\d\b", priority=1),
    "essay": Case(essay, when=lambda value: len(value) > 30, priority=2),
}
desk = route(CASES, default=other)


@pytest.mark.parametrize(
    ("value", "replies", "taken", "layer"),
    [
        ("A REFUND!", [], "billing", "rule"),
        ("my credit\n card", [], "billing", "rule"),
        ("我要退款了", [], "billing", "rule"),
        ("我要refund了", [], "billing", "rule"),
        ({"body": ["refund"]}, [], "billing", "rule"),
        ("error 503", [], "outage", "rule"),
        ("refund for the 503", [], "outage", "rule"),
        ("refund " * 10, [], "billing", "rule"),
        ("words " * 10, [], "essay", "heuristic"),
        ("nonrefundable", ["outage"], "outage", "model"),
        ({"refund": "hello"}, ["essay"], "essay", "model"),
        ("hello", ["none of these"], "other", "default after model"),
    ],
)
def test_the_first_layer_that_chooses_decides_and_is_journaled(value, replies, taken, layer):
    with ScriptedModel({"router": replies}) as model:
        result = stretto.run(desk, value, model=model)
    assert (result.status, result.output) == ("ok", taken)
    assert [note["layer"] for note in notes_of(result)] == [layer]


@pytest.mark.parametrize("replies", [[fail()], ["sales"] * 3], ids=["fails", "invents a route"])
def test_the_default_stands_in_for_a_bad_model_until_a_resume(replies):
    with ScriptedModel({"router": [*replies, "billing"]}) as model:
        first, second = (stretto.run(desk, "hello", id="r", model=model) for _ in range(2))
    assert (first.status, first.output, first.problems[0].step) == ("degraded", "other", "router")
    assert (second.status, second.output, second.problems) == ("ok", "billing", [])
    assert notes_of(second) == [{"layer": "model", "routes": ["billing"]}]


def test_the_model_reads_the_descriptions():
    cases = CASES | {"sales": Agent("sales", "Quote prices.\n\nBe secretive.")}
    model = ScriptedModel({"router": ["billing"]})
    stretto.run(route(cases, default=other), "hello", model=model)
    [asked] = asked_of(model, "router")
    assert "- billing: Money" in asked and "- sales: Quote prices." in asked
    assert "secretive" not in asked


def test_without_a_classifier_the_default_may_be_a_case():
    result = stretto.run(route(CASES, default="essay", classifier=None), "hello")
    assert notes_of(result) == [{"layer": "default", "routes": ["essay"]}]


@pytest.mark.parametrize(
    ("several", "named", "output"),
    [
        (False, "outage", "outage"),
        (False, None, "other"),
        (True, ["essay"], {"essay": "essay"}),
        (True, [], {"default": "other"}),
    ],
)
def test_a_function_can_classify(several, named, output):
    flow = route(CASES, default=other, classifier=gives("sort", named), several=several)
    result = stretto.run(flow, "hello")
    assert (result.status, result.output) == ("ok", output)


def test_several_routes_run_in_order_of_priority():
    flow = route(CASES, default=other, several=True)
    with ScriptedModel({"router": [["billing", "essay"]]}) as model:
        assert list(stretto.run(flow, "refund 503", model=model).output) == ["outage", "billing"]
        assert list(stretto.run(flow, "hello", model=model).output) == ["essay", "billing"]


def test_a_broken_heuristic_is_reported_and_passed_over():
    cases = {"a": Case(billing, when=lambda _: 1 / 0), "b": Case(outage, when=bool)}
    result = stretto.run(route(cases, default=other, classifier=None), "x")
    assert (result.status, result.output) == ("degraded", "outage")
    assert "ZeroDivisionError" in problems_of(result)[0]


def test_a_failed_case_fails_the_route_and_a_resume_keeps_the_choice():
    flow = route({"a": Probe("a", failures=1).step}, default=broken())
    with ScriptedModel({"router": ["a"]}) as model:
        statuses = [stretto.run(flow, "x", id="r", model=model).status for _ in range(2)]
    assert statuses == ["failed", "ok"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: route([billing], default=other), "as a dict"),
        (lambda: route({1: billing}, default=other), "name"),
        (lambda: route({"none of these": billing}, default=other), "cannot be called"),
        (lambda: route(CASES, default="biling"), "Did you mean 'billing'"),
        (lambda: route(CASES, default=None), "not a step"),
        (lambda: route({"default": billing}, default=other), "Rename it"),
        (lambda: Case(billing, keywords=[" "]), "not a word"),
        (lambda: Case(billing, pattern="("), "pattern of billing is invalid"),
        (lambda: Case(billing, priority="high"), "must be a number"),
        (lambda: route({"a": Case(billing, when="long")}, default=other), "must be a function"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
