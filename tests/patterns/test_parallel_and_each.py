import asyncio

import pytest

import stretto
from stretto import Failed, UsageError, each, parallel, step
from tests.patterns.players import gives, problems_of
from tests.support.steps import FOREVER, Probe, broken, records_of, statuses_of


def test_parallel_members_run_at_once():
    everyone = asyncio.Barrier(3)

    @step
    async def meet(value: int) -> int:
        await everyone.wait()
        return value

    assert stretto.run(parallel(meet, meet, meet).timeout(30), 1).output == (1, 1, 1)


def test_a_failure_cancels_the_other_members():
    slow = Probe("slow", seconds=FOREVER)
    result = stretto.run(parallel(slow.step, broken()), 1)
    assert statuses_of(result) == {"slow": "cancelled", "broken": "failed"}
    assert records_of(result)["slow"].end.reason == "broken failed"


def test_each_keeps_the_order_and_the_limit():
    running, peak = set(), []

    @step
    async def work(number: int) -> int:
        running.add(number)
        peak.append(len(running))
        await asyncio.sleep((20 - number) / 1000)
        running.remove(number)
        return -number

    assert stretto.run(each(work, limit=3), list(range(20))).output == [-n for n in range(20)]
    assert max(peak) == 3


def test_equal_items_are_worked_on_separately():
    sample = Probe("sample", lambda _: len(sample.calls))
    assert stretto.run(each(sample.step, limit=1), [0, 0, 0]).output == [1, 2, 3]


def test_items_after_a_failure_are_skipped():
    result = stretto.run(each(Probe("invert", lambda n: 1 / n).step, limit=1), [1, 0, 2])
    assert list(statuses_of(result).items()) == [
        ("invert[0]", "ok"),
        ("invert[1]", "failed"),
        ("invert[2]", "skipped"),
    ]


def test_each_takes_an_empty_list_but_not_a_string():
    assert stretto.run(each(broken()), []).output == []
    assert "needs a list" in stretto.run(each(broken()), "abc").problems[0].reason


def test_parallel_fills_its_limit_and_never_exceeds_it():
    pair, running, peak = asyncio.Barrier(2), [], []

    @step
    async def meet(value: int) -> int:
        running.append(value)
        peak.append(len(running))
        await pair.wait()
        return running.pop()

    assert stretto.run(parallel(*[meet] * 6, limit=2).timeout(30), 1).output == (1,) * 6
    assert max(peak) == 2


def test_an_optional_member_may_fail():
    result = stretto.run(parallel(gives("a", 1), broken().optional()), 0)
    assert result.status == "degraded"
    assert result.output == (1, Failed("broken", "RuntimeError: broken broke"))


def test_enough_successes_give_a_degraded_result():
    result = stretto.run(parallel(gives("a", 1), broken(), gives("c", 3), at_least=2), 0)
    assert (result.status, result.output[::2]) == ("degraded", (1, 3))
    assert isinstance(result.output[1], Failed)


def test_it_stops_as_soon_as_too_few_can_succeed():
    slow = Probe("slow", seconds=FOREVER).step
    result = stretto.run(parallel(broken("a"), broken("b").optional(), slow, at_least=2), 0)
    assert (result.status, statuses_of(result)["slow"]) == ("failed", "cancelled")
    assert "parallel failed: 2 of its 3 members must succeed, and 2 failed" in problems_of(result)


@pytest.mark.parametrize("at_least", [1, 2])
def test_resume_runs_only_the_member_that_failed(at_least):
    steady, flaky = Probe("steady"), Probe("flaky", failures=1)
    flow = parallel(steady.step, flaky.step, at_least=at_least, limit=1)
    assert stretto.run(flow, 7, id="r").status != "ok"
    result = stretto.run(flow, 7, id="r")
    assert (result.status, result.output, steady.calls) == ("ok", (7, 7), [7])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: parallel(), "at least one step"),
        (lambda: parallel(len), r"step\(len\)"),
        (lambda: parallel([broken(), broken()]), r"\*steps"),
        (lambda: parallel(broken(), at_least=2), "at_least must be from 1 to 1"),
        (lambda: parallel(broken(), at_least=0), "at_least"),
        (lambda: parallel(broken(), broken(), at_least=1.5), "at_least"),
        (lambda: parallel(broken(), limit=0), "limit"),
        (lambda: parallel(broken(), limit="2"), "limit"),
        (lambda: each(broken(), limit=0), "limit"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
