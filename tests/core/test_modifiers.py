import threading

import stretto
from stretto import Failed, parallel, step
from tests.support.steps import FOREVER, Probe, broken, records_of


def test_optional_gives_a_failed_and_degrades_the_run():
    result = stretto.run(parallel(Probe("a").step, broken().optional()), 1)
    assert result.output == (1, Failed("broken", "RuntimeError: broken broke"))
    assert (result.status, [p.step for p in result.problems]) == ("degraded", ["broken"])


def test_a_step_that_does_not_take_a_failed_never_runs_on_it():
    @step
    def shout(text: str) -> str:
        raise AssertionError

    result = stretto.run(broken().optional() >> shout, 1)
    assert result.status == "failed"
    assert "it is missing, as broken failed" in result.problems[-1].reason


def test_a_fallback_degrades_the_run_and_is_listed():
    result = stretto.run(broken().fallback(Probe("spare", lambda n: -n).step), 1)
    assert (result.status, result.output) == ("degraded", -1)
    assert [p.step for p in result.problems] == ["broken"]


def test_an_unneeded_fallback_does_not_run():
    spare = Probe("spare")
    assert stretto.run(Probe("a").step.fallback(spare.step), 1).status == "ok"
    assert spare.calls == []


def test_both_failures_are_listed_when_the_fallback_fails_too():
    result = stretto.run(broken("a").fallback(broken("b")), 1)
    assert (result.status, [p.step for p in result.problems]) == ("failed", ["a", "b"])


def test_a_timeout_cancels_the_step_and_says_why():
    slow = Probe("slow", seconds=FOREVER)
    result = stretto.run(slow.step.timeout(0.05), 1)
    assert [str(p) for p in result.problems] == ["slow failed: it timed out after 0.05 s"]
    ending = records_of(result)["slow"].end
    assert (slow.cancelled, ending.status) == (1, "cancelled")
    assert ending.reason == "it timed out after 0.05 s"


def test_an_outer_timeout_is_not_caught_inside():
    slow = Probe("slow", seconds=FOREVER)
    result = stretto.run(slow.step.timeout(1000).retry(3).optional().timeout(0.05), 1)
    assert (result.status, len(slow.calls)) == ("failed", 1)


def test_a_stuck_thread_holds_up_nothing():
    release = threading.Event()
    result = stretto.run(step(lambda _: release.wait(), name="stuck").timeout(0.05), 1)
    release.set()
    assert result.status == "failed"


def test_a_retry_that_succeeds_leaves_the_run_ok():
    flaky = Probe("flaky", failures=2)
    result = stretto.run(flaky.step.retry(2), 1)
    assert (result.status, result.problems, len(flaky.calls)) == ("ok", [], 3)


def test_a_retry_gives_up_at_its_bound():
    flaky = Probe("flaky", failures=3)
    result = stretto.run(flaky.step.retry(2), 1)
    assert (result.status, len(result.problems), len(flaky.calls)) == ("failed", 1, 3)


def test_a_check_fails_a_bad_output_with_its_reason():
    def is_long(text):
        return len(text) > 3

    async def explains(text):
        raise ValueError("too short")

    echo = Probe("echo").step
    assert stretto.run(echo.check(is_long), "long enough").output == "long enough"
    assert stretto.run(echo.check(is_long), "no").problems[0].reason.endswith("check is_long")
    assert [p.reason for p in stretto.run(echo.check(explains), "no").problems] == [
        "its output did not pass the check: ValueError: too short"
    ]


def test_a_rejected_output_is_made_anew_by_a_retry_and_by_a_resume():
    counter = Probe("count", lambda _: len(counter.calls))
    flow = counter.step.check(lambda n: n > 2).retry(1)
    assert stretto.run(flow, 0, id="r").status == "failed"
    assert stretto.run(flow, 0, id="r").output == 3


def test_a_named_pattern_shows_in_paths():
    flow = (Probe("a").step >> broken()).named("stage") >> Probe("b").step
    assert stretto.run(flow, 1).problems[0].step == "stage/broken"
