import pytest

import stretto
from stretto import Agent, step
from stretto.testing import ScriptedModel
from tests.patterns.players import gives, in_turn, problems_of
from tests.support.steps import FOREVER, Probe, broken, statuses_of


@pytest.mark.parametrize(
    "stage",
    [
        broken("stage"),
        Probe("stage", seconds=FOREVER).step.timeout(0.01),
        gives("stage", "bad").check(lambda text: text != "bad"),
        gives("stage", " \n"),
    ],
    ids=["failure", "timeout", "check", "empty"],
)
def test_a_bad_stage_gives_its_default_or_else_nothing_flows_on(stage):
    following = Probe("following")
    failed = stretto.run(stage >> following.step, "x")
    assert (failed.status, following.calls) == ("failed", [])
    assert statuses_of(failed)["following"] == "skipped"

    mended = stretto.run(stage.default("spare") >> following.step, "x")
    assert (mended.status, mended.output) == ("degraded", "spare")
    assert [problem.step for problem in mended.problems] == ["stage"]


def test_a_malformed_reply_never_flows_on():
    following = Probe("following")
    flow = Agent("count", "Count.", output=int, reasks=0) >> following.step
    result = stretto.run(flow, "x", model=ScriptedModel({"count": ["many"]}))
    assert (result.status, following.calls) == ("failed", [])


def test_an_output_that_breaks_its_annotation_never_flows_on():
    @step
    def count(text: str) -> int:
        return text

    assert "its output is invalid" in problems_of(stretto.run(count >> broken(), "x"))[0]


def test_the_last_stage_may_give_empty_text():
    assert stretto.run(gives("first", "x") >> gives("last", ""), "x").output == ""


def test_an_empty_output_is_retried():
    flow = in_turn("shy", "", "words").step.retry(1) >> Probe("echo").step
    result = stretto.run(flow, "x")
    assert (result.status, result.output) == ("ok", "words")


def test_resume_replaces_a_default_and_recomputes_what_followed():
    first, shy, last = Probe("first"), in_turn("shy", "", "words"), Probe("last")
    flow = first.step >> shy.step.default("spare") >> last.step
    assert stretto.run(flow, "x", id="r").output == "spare"
    result = stretto.run(flow, "x", id="r")
    assert (result.status, result.output, result.problems) == ("ok", "words", [])
    assert (first.calls, last.calls) == (["x"], ["spare", "words"])
