import math

import pytest

import stretto
from stretto import Agent, Runtime, UsageError, race
from stretto.testing import ScriptedModel
from tests.patterns.players import after, gives, in_turn, problems_of
from tests.support.steps import FOREVER, Probe, broken, interrupt, records_of


def test_losers_are_cancelled_with_their_reason_and_spend_and_do_not_degrade():
    stuck = Probe("stuck", seconds=FOREVER)
    loser = (Agent("draft", "Write.") >> stuck.step).named("loser")
    flow = race(loser, after(lambda: stuck.calls, "winner", "won"))
    result = stretto.run(flow, "x", model=ScriptedModel({"draft": ["words"]}))
    assert (result.status, result.output, result.problems) == ("ok", "won", [])
    record = records_of(result, ("pipeline",))["loser"]
    assert (record.status, record.end.reason) == ("cancelled", "it lost the race to winner")
    assert (stuck.cancelled, record.usage.calls, result.usage.calls) == (1, 1, 1)


@pytest.mark.parametrize("fast", [broken(), broken().optional(), gives("fast", "bad")])
def test_a_fast_bad_runner_does_not_end_the_race_and_starts_the_hedge_at_once(fast):
    flow = race(fast, gives("slow", "good"), accept=lambda text: text != "bad", delay=FOREVER)
    result = stretto.run(flow.timeout(30), "x")
    assert (result.status, result.output, result.problems) == ("ok", "good", [])


def test_a_fast_bad_answer_does_not_cancel_a_running_good_one():
    seen = []
    runners = gives("fast", "bad"), after(lambda: seen, "slow", "good")
    flow = race(*runners, accept=lambda text: seen.append(text) or text == "good")
    assert (stretto.run(flow, "x").output, seen) == ("good", ["bad", "good"])


def test_a_hedge_starts_only_if_the_first_runner_is_late():
    hedge = Probe("hedge")
    assert stretto.run(race(gives("first", 1), hedge.step, delay=FOREVER), 2).output == 1
    assert hedge.calls == []
    stuck = Probe("stuck", seconds=FOREVER).step
    assert stretto.run(race(stuck, hedge.step, delay=0.01), 2).output == 2


def test_the_best_score_wins_and_a_tie_goes_to_the_earlier_runner():
    flow = race(gives("a", "x"), broken(), gives("b", "yy"), gives("c", "zz"), score=len)
    result = stretto.run(flow, 0)
    assert (result.status, result.output) == ("ok", "yy")


def test_a_score_that_is_no_number_never_wins():
    flow = race(gives("a", 1), gives("b", 2), score={1: math.nan, 2: 0}.get, delay=0.01)
    assert stretto.run(flow, 0).output == 2


def test_a_result_that_cannot_be_scored_loses_and_is_reported():
    result = stretto.run(race(gives("a", 0), gives("b", 2), score=lambda n: 1 / n), 0)
    assert (result.status, result.output) == ("degraded", 2)
    assert stretto.run(race(gives("a", 0), score=lambda n: 1 / n), 0).status == "failed"


def test_the_deadline_gives_the_best_so_far():
    stuck = Probe("stuck", seconds=FOREVER).step
    result = stretto.run(race(gives("a", "x"), stuck, score=len, deadline_seconds=1), 0)
    assert (result.status, result.output) == ("ok", "x")
    assert records_of(result)["stuck"].end.reason == "the deadline passed"


def test_a_deadline_with_no_result_fails():
    result = stretto.run(race(Probe("stuck", seconds=FOREVER).step, deadline_seconds=0.01), 0)
    assert problems_of(result) == ["race failed: no runner gave an acceptable result within 0.01 s"]


def test_with_no_winner_every_reason_is_listed_and_a_resume_races_again():
    flow = race(broken(), in_turn("shy", "bad", "good").step, accept=lambda text: text == "good")
    failed = stretto.run(flow, 0, id="r")
    assert {problem.step for problem in failed.problems} == {"broken", "shy", "race"}
    result = stretto.run(flow, 0, id="r")
    assert (result.status, result.output) == ("ok", "good")


async def test_resume_keeps_the_winner_and_does_not_restart_a_loser():
    loser, gate, reached = Probe("loser", seconds=FOREVER), [], Probe("reached")
    flow = race(loser.step, after(lambda: loser.calls, "winner", "won")) >> reached.step
    flow >>= after(lambda: gate, "last", "done")
    async with Runtime() as runtime:
        await interrupt(runtime, flow, 0, "r", lambda: reached.calls)
        gate.append(True)
        assert (await runtime.run(flow, 0, id="r")).status == "ok"
    assert loser.calls == [0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: race(), "at least one"),
        (lambda: race([broken()]), r"\*steps"),
        (lambda: race(len, accept=bool), "not a step"),
        (lambda: race(broken(), deadline_seconds=0), "deadline"),
        (lambda: race(broken(), deadline_seconds="5"), "deadline"),
        (lambda: race(broken(), delay=-1), "delay"),
        (lambda: race(broken(), score=1), "must be a function"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
