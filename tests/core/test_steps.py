import asyncio
import datetime
import functools
import operator
import threading
import time

import pytest
from pydantic import BaseModel, Field

import stretto
from stretto import Failed, NoOutput, StepFailed, UsageError, context, each, parallel, step
from tests.support.steps import FOREVER, Probe, broken, records_of, statuses_of


@step
def double(number: int) -> int:
    return 2 * number


@step(name="as text")
async def spell(number: int) -> str:
    return str(number)


class Order(BaseModel):
    due: datetime.date
    tags: set[str]
    unit_price: float = Field(alias="unitPrice")


def test_a_pipeline_passes_each_output_on():
    result = stretto.run(double >> double >> spell, 3)
    assert (result.status, result.output, result.problems) == ("ok", "12", [])


def test_a_chain_of_ten_thousand_steps_runs_and_replays():
    add = Probe("add", lambda n: n + 1)
    chain = functools.reduce(operator.rshift, [add.step] * 10_000)
    assert stretto.run(chain, 0, id="long").output == 10_000
    assert stretto.run(chain, 0, id="long").output == 10_000
    assert len(add.calls) == 10_000


def test_nothing_runs_on_the_output_of_a_failed_step():
    after = Probe("after")
    result = stretto.run(double >> broken() >> after.step, 1)
    assert after.calls == []
    assert statuses_of(result) == {"double": "ok", "broken": "failed", "after": "skipped"}
    assert records_of(result)["after"].end.reason == "it needs broken, which failed"
    assert [str(p) for p in result.problems] == ["broken failed: RuntimeError: broken broke"]


def test_the_output_of_a_failed_run_raises_with_the_original_error_as_its_cause():
    with pytest.raises(NoOutput, match="broken broke") as caught:
        _ = stretto.run(broken(), 1).output
    assert isinstance(caught.value.__cause__.__cause__, RuntimeError)


def test_input_and_output_are_validated():
    @step
    def liar(value: object) -> int:
        return "many"

    assert "input is invalid" in stretto.run(double, "many").problems[0].reason
    assert "output is invalid" in stretto.run(liar, 1).problems[0].reason


@pytest.mark.parametrize("value", [object(), b"\xff", "\ud800", iter([1])])
def test_a_value_that_is_not_json_is_refused(value):
    with pytest.raises(UsageError, match="cannot be stored as"):
        stretto.run(double, value)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UsageError, match="contains itself"):
        stretto.run(double, loop)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Order, Order(due=datetime.date(2030, 1, 2), tags={"b", "a"}, unitPrice=1.5)),
        (tuple[int, str], (1, "合同\0" * 500)),
        (dict[int, str], {2: "b", 1: "a"}),
        (dict[str, str] | Failed, Failed("critic", "timed out")),
        (list[object], [Failed("critic", "timed out")]),
        (None, None),
    ],
)
def test_a_replayed_output_equals_the_first(annotation, value):
    def give(_):
        return value

    give.__annotations__["return"] = annotation
    outputs = [stretto.run(step(give), 0, id="same").output for _ in range(2)]
    assert outputs == [value, value]


def test_branches_cannot_change_each_others_input():
    @step
    async def spoil(items: object) -> None:
        items.append("spoiled")

    assert stretto.run(parallel(spoil, Probe("look").step), []).output == (None, [])


def test_catching_a_failure_degrades_the_run():
    @step
    async def careful(value: int) -> str:
        try:
            return await broken()(value)
        except StepFailed as error:
            return error.failed.step

    result = stretto.run(careful, 1)
    assert (result.status, result.output) == ("degraded", "careful/broken")
    assert len(result.problems) == 1


def test_a_failure_in_a_task_group_is_reported_as_itself():
    @step
    async def fan(value: int) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(broken()(value))

    assert [p.step for p in stretto.run(fan, 1).problems] == ["fan/broken"]


def test_no_task_outlives_its_step():
    straggler, late, tasks = Probe("straggler", seconds=FOREVER), Probe("late"), []

    @step
    async def hasty(value: int) -> int:
        tasks.append(asyncio.create_task(straggler.step(value)))
        await double(value)
        tasks.append(asyncio.create_task(late.step(value)))
        return value

    result = stretto.run(hasty >> double, 1)
    assert (result.status, straggler.cancelled, late.calls) == ("ok", 1, [])
    assert records_of(result)["hasty/straggler"].end.reason == "hasty ended without it"


def test_a_cancellation_that_nobody_asked_for_is_a_failure():
    @step
    async def confused(value: int) -> int:
        raise asyncio.CancelledError

    assert stretto.run(each(confused), [1]).status == "failed"


def test_sync_functions_run_side_by_side():
    everyone = threading.Barrier(40, timeout=20)
    meet = step(lambda _: everyone.wait(), name="meet")
    assert sorted(stretto.run(each(meet, limit=40), [0] * 40).output) == list(range(40))


def test_endless_nesting_fails_with_the_limit():
    @step
    async def deeper(depth: int) -> int:
        return await deeper(depth + 1)

    assert "nested more than 100 deep" in stretto.run(deeper, 0).problems[0].reason


def test_the_context_describes_the_step():
    @step
    def inner(_: int) -> list[object]:
        here = context()
        here.warn("mind this")
        return [here.run_id, here.caller, here.path, here.deadline - time.time()]

    @step
    async def outer(value: int) -> list[object]:
        return await inner.timeout(1000)(value)

    result = stretto.run(outer, 1, id="mine")
    run_id, caller, path, left = result.output
    assert (run_id, caller, path.partition("@")[0]) == ("mine", "outer", "outer/inner")
    assert 900 < left <= 1000
    assert (result.status, result.problems[0].kind) == ("ok", "warning")


def test_the_idempotency_key_is_unique_to_a_call_and_survives_retry_and_resume():
    keys = []

    @step
    def charge(_: int) -> None:
        keys.append(context().path)
        raise RuntimeError

    for run_id in ("a", "a", "b"):
        stretto.run(each(charge.retry(1).optional()), [7, 7], id=run_id)
    assert (len(keys), len(set(keys[:8])), len(set(keys))) == (12, 2, 4)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: step(lambda a, b: a), "exactly one argument"),
        (lambda: double >> len, r"Wrap it: step\(len\)"),
        (lambda: step("name"), "@step"),
        (lambda: asyncio.run(double(1)), "stretto.run"),
        (lambda: double.timeout(0), "above 0"),
        (lambda: each(double, limit=0), "1 or more"),
        (lambda: stretto.run(double, 1, budget=1), "Budget"),
    ],
)
def test_a_mistake_is_told_with_its_fix(mistake, advice):
    with pytest.raises(UsageError, match=advice):
        mistake()


async def test_the_blocking_run_points_async_code_to_the_runtime():
    with pytest.raises(UsageError, match="async with Runtime"):
        stretto.run(double, 1)
