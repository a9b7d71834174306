import asyncio

import stretto
from stretto import each, parallel, step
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
