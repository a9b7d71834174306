import asyncio
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import stretto
from stretto import Conflict, Key, Runtime, context, each, parallel, step
from stretto.coordination.board import BoardAccess
from tests.support.steps import FOREVER, Probe, interrupt, until

COUNT = Key("count", int)

every_board = pytest.mark.parametrize("keeper", ["run", "sqlite", "redis"], indirect=True)
shared_boards = pytest.mark.parametrize("keeper", ["sqlite", "postgresql", "redis"], indirect=True)
under_test = SimpleNamespace(shared=False)


@pytest.fixture(autouse=True)
def keeper(request, monkeypatch, isolated):
    """What keeps `the_board`. Unless a test is marked, that is the run's own board."""
    kind = getattr(request, "param", "run")
    monkeypatch.setattr(under_test, "shared", kind != "run")
    if kind == "postgresql":
        monkeypatch.setenv("STRETTO_STORE", request.getfixturevalue("postgres_url"))
    if kind == "redis":
        monkeypatch.setenv("STRETTO_REDIS", request.getfixturevalue("redis_url"))


def the_board():
    return context().board.shared("team") if under_test.shared else context().board


@dataclass
class Draft:
    title: str
    tags: list[str]


def writer(name, value, key="k"):
    async def write(_: object) -> None:
        await the_board().set(key, value)

    return step(write, name=name)


def on_a_board(use):
    """The result of a run whose one step awaits `use(board)`."""

    async def user(_: object) -> object:
        return await use(the_board())

    return stretto.run(step(user), None)


@step
async def read_count(_: object) -> int:
    return await the_board().get(COUNT, 0)


@step
async def add_one(_: object) -> None:
    await the_board().update(COUNT, lambda n: n + 1, default=0)


def test_fifty_writers_adding_twenty_times_each_reach_a_thousand():
    @step
    async def add_twenty(_: int) -> None:
        for _ in range(20):
            await the_board().update(COUNT, lambda n: n + 1, default=0)

    flow = each(add_twenty, limit=50) >> read_count
    assert stretto.run(flow, list(range(50))).output == 1000


@shared_boards
async def test_runs_that_add_to_a_shared_board_lose_no_update():
    @step
    async def add_ten(_: int) -> list[int]:
        board = context().board.shared("totals")
        return [await board.update(COUNT, lambda n: n + 1, default=0) for _ in range(10)]

    async with Runtime() as one, Runtime() as other:
        started = ((one, other)[n % 2].run(add_ten, n) for n in range(4))
        results = await asyncio.wait_for(asyncio.gather(*started), 60)
    counts = [n for result in results for n in result.output]
    assert sorted(counts) == list(range(1, 41))


async def plus_one(n: int) -> int:
    return n + 1


@pytest.mark.parametrize(
    ("change", "keeper"),
    [(plus_one, "redis"), (step(plus_one), "sqlite"), (lambda n: plus_one(n), "run")],
    ids=["async", "step", "lambda"],
    indirect=["keeper"],
)
def test_an_async_update_tries_again_after_a_conflict(change):
    @step
    async def add(_: int) -> None:
        await the_board().update(COUNT, change, default=0)

    assert stretto.run(each(add) >> read_count, list(range(5))).output == 5


@every_board
def test_calls_under_gather_are_told_apart():
    async def use(board):
        await asyncio.gather(*(board.update(COUNT, lambda n: n + 1, default=0) for _ in range(5)))
        return await board.get(COUNT)

    assert on_a_board(use).output == 5


def test_a_typed_key_gives_its_type_and_a_copy():
    key = Key("draft", Draft)

    async def use(board):
        draft = Draft("Plan", ["a"])
        await board.set(key, draft)
        draft.tags.append("the writer's")
        (await board.get(key)).tags.append("a reader's")
        return await board.get(key) == Draft("Plan", ["a"])

    assert on_a_board(use).output is True


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda b: b.set(COUNT, "many"), "'count' does not fit its type"),
        (lambda b: b.update(COUNT, lambda _: "many", default=0), "'count' does not fit its type"),
        (lambda b: b.update(COUNT, 1), "needs a function"),
        (lambda b: b.update(COUNT, lambda n: n + 1), "has no value yet"),
        (lambda b: b.set("k", object()), "cannot be stored as JSON"),
        (lambda b: b.set("", 1), "printable text of 1 to 1,000"),
        (lambda b: b.get("k" * 1001), "printable text of 1 to 1,000"),
        (lambda b: b.entries(COUNT), "printable text"),
        (lambda b: b.set("k", 1, author=["me"]), "author must be text"),
        (lambda b: b.set("k", 1, version="1"), "version must be a whole number"),
        (lambda b: b.set("k", 1, ttl_seconds=0), "ttl_seconds must be"),
        (lambda b: b.set("k", 1, ttl_seconds="60"), "ttl_seconds must be"),
    ],
)
def test_a_bad_call_fails_its_step_with_a_reason(use, reason):
    (problem,) = on_a_board(use).problems
    assert reason in problem.reason


def test_a_sync_step_is_told_to_be_async():
    result = stretto.run(step(lambda _: the_board().get("k")), None)
    assert "async def" in result.problems[0].reason


@pytest.mark.parametrize("depth", [0, 1, 4])
def test_a_blind_overwrite_is_a_conflict_at_any_depth(depth):
    left, right = writer("left", 1), writer("right", 2)
    for _ in range(depth):
        left, right = parallel(left), parallel(right.timeout(60))
    result = stretto.run(parallel(left, right), None)
    assert result.status == "failed"
    (problem,) = result.problems
    other = "left" if problem.step == "right" else "right"
    assert f"conflict on the board key 'k': {other} wrote version 1" in problem.reason


@every_board
def test_a_parent_has_not_read_what_its_child_wrote():
    async def use(board):
        await writer("child", 1)(None)
        await board.get("other")
        with pytest.raises(Conflict) as caught:
            await board.set("k", 2)
        await board.get("k")
        return caught.value.theirs.author, (await board.set("k", 2)).version

    assert on_a_board(use).output == ("user/child", 2)


@every_board
def test_a_write_over_a_deletion_that_came_after_the_read_says_so():
    @step
    async def remove(_: object) -> None:
        await the_board().clear()

    async def use(board):
        await board.set("k", 1)
        await remove(None)
        await board.set("k", 2)

    assert "user/remove deleted it" in on_a_board(use).problems[0].reason


@every_board
def test_compare_and_set_replaces_only_the_named_version():
    async def use(board):
        await board.set("k", "a", version=0)
        for stale in (0, 2):
            with pytest.raises(Conflict):
                await board.set("k", "b", version=stale)
        await board.set("k", "c", version=1)
        return [entry.value for entry in await board.history("k")]

    assert on_a_board(use).output == ["a", "c"]


@every_board
def test_history_has_every_version_with_its_author():
    async def use(board):
        await writer("first", "a")(None)
        await board.get("k")
        await board.set("k", None, author="editor")
        await board.delete("k")
        return [(e.version, e.value, e.author, e.deleted) for e in await board.history("k")]

    assert on_a_board(use).output == [
        (1, "a", "user/first", False),
        (2, None, "editor", False),
        (3, None, "user", True),
    ]


@every_board
def test_listing_and_clearing_go_by_prefix():
    async def use(board):
        for key in ("notes/b", "notes/a", "notes%", "plan"):
            await board.set(key, 1)
        listed = [entry.key for entry in await board.entries("notes/")]
        await board.clear("notes/")
        return listed, [entry.key for entry in await board.entries()]

    assert on_a_board(use).output == (["notes/a", "notes/b"], ["notes%", "plan"])


def test_an_expired_value_is_gone_and_its_key_is_free(skip_time):
    async def use(board):
        await board.set("k", "fresh", ttl_seconds=60)
        before = await board.get("k")
        skip_time(61)
        after, listed = await board.get("k", "gone"), await board.entries()
        await writer("next", 2)(None)
        return before, after, listed, await board.get("k")

    assert on_a_board(use).output == ("fresh", "gone", [], 2)


@shared_boards
def test_runs_sections_and_shared_boards_keep_their_keys_apart():
    async def use(_):
        board = context().board
        boards = board, board.section("s"), board.shared("s"), board.shared("t")
        found = [await one.get("k") for one in boards]
        for number, one in enumerate(boards):
            await one.set("k", number)
        return found

    assert on_a_board(use).output == [None] * 4
    assert on_a_board(use).output == [None, None, 2, 3]


def test_wait_gives_the_next_version_that_the_step_has_not_read():
    @step
    async def watcher(_: object) -> list[int]:
        board = the_board()
        first = await board.wait(COUNT)
        await board.set("seen", True)
        return [first, await board.wait(COUNT)]

    @step
    async def counter(_: object) -> None:
        board = the_board()
        await board.set(COUNT, 1)
        await board.wait("seen")
        await board.set(COUNT, 2)

    assert stretto.run(parallel(watcher, counter, limit=1), None).output[0] == [1, 2]


@shared_boards
def test_a_wait_on_a_shared_board_passes_over_what_it_has_read_and_deletions():
    @step
    async def watcher(_: object) -> str:
        first = await the_board().wait("k")
        await the_board().set("seen", True)
        return first + await the_board().wait("k")

    @step
    async def speaker(_: object) -> None:
        await the_board().set("k", "a")
        await the_board().wait("seen")
        await the_board().delete("k")
        await the_board().set("k", "b")

    assert stretto.run(parallel(watcher, speaker).timeout(30), None).output[0] == "ab"


@every_board
def test_a_version_that_expired_cannot_replace_a_later_one():
    async def use(board):
        old = await board.set("k", "old", ttl_seconds=0.001)
        await asyncio.sleep(0.002)
        gone = await board.get("k"), await board.entries()
        await board.set("k", "later", version=0)
        with pytest.raises(Conflict):
            await board.set("k", "stale", version=old.version)
        return *gone, [entry.value for entry in await board.history("k")]

    assert on_a_board(use).output == (None, [], ["old", "later"])


@shared_boards
def test_any_text_survives_and_no_names_collide():
    text = 'NUL \0, 合同, \U0001f3bb, \u2028, \x7f, \\u0000 and "/'
    names = ["a", "a:b", "a%3Ab", "b:c", "c", "*", "{a}", "[a", "键", "\U0001f3bb"]
    places = [(board, key) for board in names[:3] for key in names] + [("{键}*", "c")]

    async def use(_):
        shared = context().board.shared
        for board, key in places:
            await shared(board).set(key, [board, key], version=0)
        await shared("text").update("k", lambda _: text)
        signed = await shared("text").set("signed", {text: 1}, author=text)
        listed = [[e.value for e in await shared(board).entries()] for board in names[:3]]
        starred = [entry.key for entry in await shared("a").entries("*")]
        return listed, starred, await shared("text").get("k"), signed.value, signed.author

    listed = [[[board, key] for key in sorted(names)] for board in names[:3]]
    assert on_a_board(use).output == (listed, ["*"], text, {text: 1}, text)


@shared_boards
def test_a_dry_run_changes_only_its_own_copy_of_a_shared_board():
    stretto.run(add_one, None)
    assert stretto.run(each(add_one) >> read_count, [1, 2], dry_run=True).output == 3
    assert stretto.run(read_count, None).output == 1


def test_a_wait_that_nobody_can_end_is_a_deadlock():
    (problem,) = on_a_board(lambda board: board.wait("plan")).problems
    assert problem.reason == "deadlock: user waits for the board key 'plan'"


PUBLISH = """
import stretto
@stretto.step
async def publish(_: object) -> None:
    await stretto.context().board.shared("news").set("k", "out")
stretto.run(publish, None).output
"""


@shared_boards
async def test_a_wait_on_a_shared_board_hears_another_process(runtime):
    @step
    async def subscriber(_: object) -> str:
        return await context().board.shared("news").wait("k")

    waiting = asyncio.create_task(runtime.run(subscriber, None))
    publish = [sys.executable, "-c", PUBLISH]
    await asyncio.to_thread(subprocess.run, publish, check=True, timeout=60)
    assert (await asyncio.wait_for(waiting, 30)).output == "out"


@every_board
async def test_a_resume_replays_reads_and_repeats_no_write(runtime):
    reads, hang = [], [FOREVER, 0]

    @step
    async def work(_: object) -> list[int]:
        board = the_board()
        read = await board.get(COUNT, 0)
        await board.set(COUNT, read + 10)
        await board.update(COUNT, lambda n: n + 1)
        reads.append(read)
        await asyncio.sleep(hang.pop(0))
        return [entry.value for entry in await board.history(COUNT)]

    await interrupt(runtime, work, None, "r", lambda: reads)
    assert (await runtime.run(work, None, id="r")).output == [10, 11]
    assert reads == [0, 0]
    assert (await runtime.run(work, None, id="r")).output == [10, 11]


@pytest.mark.parametrize("write", [add_one, writer("set", 1, COUNT)], ids=["update", "set"])
@every_board
async def test_a_write_that_was_stored_but_not_journaled_is_not_repeated(
    runtime, monkeypatch, write
):
    @step
    async def versions(_: object) -> list[int]:
        return [entry.value for entry in await the_board().history(COUNT)]

    real = BoardAccess.write

    async def write_and_interrupt(*arguments, **options):
        await real(*arguments, **options)
        task.cancel()
        await asyncio.sleep(FOREVER)

    with monkeypatch.context() as patch:
        patch.setattr(BoardAccess, "write", write_and_interrupt)
        task = asyncio.create_task(runtime.run(write >> versions, None, id="r"))
        await until(task.done)
    assert task.cancelled()
    assert (await runtime.run(write >> versions, None, id="r")).output == [1]


@every_board
def test_resuming_a_failed_step_does_not_repeat_its_update():
    flaky = Probe("flaky", failures=1).step

    @step
    async def work(_: object) -> None:
        await the_board().update(COUNT, lambda n: n + 1, default=0)
        await flaky(None)

    assert stretto.run(work >> read_count, None, id="r").status == "failed"
    assert stretto.run(work >> read_count, None, id="r").output == 1


@every_board
def test_an_update_is_made_again_when_a_resume_gives_its_step_another_input():
    @step
    async def add(_: object) -> int:
        return await the_board().update(COUNT, lambda n: n + 1, default=0)

    flow = Probe("flaky", failures=1).step.optional() >> add
    assert [stretto.run(flow, 1, id="r").output for _ in range(2)] == [1, 2]


@every_board
def test_a_retry_applies_an_update_once_and_may_overwrite_its_own_write():
    flaky = Probe("flaky", failures=1).step

    @step
    async def work(_: object) -> None:
        await the_board().set("k", "mine")
        await the_board().update(COUNT, lambda n: n + 1, default=0)
        await flaky(None)

    assert stretto.run(work.retry(1) >> read_count, None).output == 1


@every_board
def test_a_resume_after_a_conflict_reads_again():
    @step
    async def double(_: object) -> int:
        board = the_board()
        count = await board.get(COUNT, 0)
        await add_one(None)
        return (await board.set(COUNT, count * 2)).value

    assert stretto.run(double, None, id="r").status == "failed"
    assert stretto.run(double, None, id="r").output == 2


@every_board
def test_a_recomputed_step_may_overwrite_what_it_wrote_before_the_resume():
    @step
    async def publish(value: object) -> object:
        return (await the_board().set("k", value)).version

    flow = Probe("flaky", failures=1).step.optional() >> publish
    assert stretto.run(flow, "text", id="r").output == 1
    assert stretto.run(flow, "text", id="r").output == 2


@every_board
def test_a_read_of_what_a_failed_child_left_behind_is_made_again_with_its_retry():
    tries = iter([1, 2])

    @step
    async def worker(_: object) -> None:
        await the_board().update(COUNT, lambda _: next(tries), default=0)
        raise stretto.Rejected("no good")

    @step
    async def report(_: object) -> int | None:
        await worker.optional()(None)
        return await the_board().get(COUNT)

    assert [stretto.run(report, None, id="r").output for _ in range(2)] == [1, 2]


async def plus_one(n):
    return n + 1


@every_board
@pytest.mark.parametrize("change", [lambda n: n + 1, plus_one], ids=["sync", "async"])
def test_retried_items_are_each_counted_once_across_a_resume(change):
    tries = []

    @step
    async def count(item: int) -> None:
        await the_board().update(COUNT, change, default=0)
        await the_board().update(COUNT, change, default=0)
        tries.append(item)
        assert tries.count(item) > 2

    flow = each(count.retry(1, delay=0).optional()) >> forget >> read_count
    assert stretto.run(flow, [1, 2, 3], id="r").output == 6
    result = stretto.run(flow, [1, 2, 3], id="r")
    assert (result.status, result.output) == ("ok", 6)


def test_an_update_in_a_task_of_the_steps_own_is_applied_once():
    flaky, first = Probe("flaky", failures=1).step, Probe("first").step

    async def helper():
        await first(None)
        await the_board().update(COUNT, lambda n: n + 1, default=0)

    @step
    async def work(_: object) -> None:
        await asyncio.gather(helper())
        await flaky(None)

    assert stretto.run(work.retry(1, delay=0) >> read_count, None).output == 1


@every_board
def test_a_resume_after_a_failed_check_applies_no_update_twice():
    verdicts = iter([False, True])
    flow = add_one.check(lambda _: next(verdicts)) >> read_count
    assert stretto.run(flow, None, id="r").status == "failed"
    assert stretto.run(flow, None, id="r").output == 1


@every_board
@pytest.mark.parametrize(
    ("meanwhile", "notes", "warnings"), [(False, ["good"], 0), (True, ["bad", "other", "good"], 1)]
)
def test_a_try_that_updates_differently_replaces_the_earlier_one_or_says_so(
    meanwhile, notes, warnings
):
    drafts = iter(["bad", "good"])

    @step
    async def other(_: object) -> None:
        await the_board().update("notes", lambda notes: [*notes, "other"])

    @step
    async def work(_: object) -> object:
        draft = next(drafts)
        await the_board().update("notes", lambda notes: [*notes, draft], default=[])
        if draft == "bad" and meanwhile:
            await other(None)
        assert draft == "good"
        return await the_board().get("notes")

    result = stretto.run(work.retry(1, delay=0), None)
    assert result.output == notes
    assert sum("Both changes stand" in p.reason for p in result.problems) == warnings


@every_board
def test_a_try_that_starts_by_clearing_the_board_applies_its_updates_again():
    flaky = Probe("flaky", failures=1).step

    @step
    async def work(_: object) -> None:
        await the_board().clear()
        await add_one(None)
        await flaky(None)

    assert stretto.run(work.retry(1, delay=0) >> read_count, None).output == 1


@step
def forget(_: object) -> None:
    pass


def adds_on_resume():
    return (Probe("flaky", failures=1).step >> add_one).optional() >> forget


def outcomes(flow, times):
    results = [stretto.run(flow, None, id="r") for _ in range(times)]
    return [(result.status, result.output) for result in results], results[-1].problems


@every_board
def test_a_resume_recomputes_the_steps_that_depended_only_through_the_board():
    earlier, paid = Probe("earlier"), Probe("paid")

    @step
    async def copy(_: object) -> None:
        await paid.step(None)
        count = await the_board().get(COUNT, 0)
        await the_board().update("copies/all", lambda copies: [*copies, count], default=[])

    @step
    async def listed(_: object) -> object:
        return [entry.value for entry in await the_board().entries("copies/")]

    flow = read_count >> earlier.step >> adds_on_resume() >> copy >> listed
    assert outcomes(flow, 3) == ([("degraded", [[0]]), ("ok", [[1]]), ("ok", [[1]])], [])
    assert (earlier.calls, len(paid.calls)) == ([0], 1)


async def test_a_reader_is_recomputed_after_a_crash_that_followed_the_retry(runtime):
    is_slow = []

    @step
    async def pause(value: object) -> None:
        if value is None and not is_slow:
            is_slow.append(True)
            await asyncio.sleep(FOREVER)

    flow = (Probe("flaky", failures=1).step >> add_one >> forget).optional() >> pause >> read_count
    assert (await runtime.run(flow, None, id="r")).output == 0
    task = asyncio.create_task(runtime.run(flow, None, id="r"))
    await until(lambda: is_slow)
    task.cancel()
    await asyncio.wait([task])
    assert (await runtime.run(flow, None, id="r")).output == 1


def test_a_branch_that_was_replayed_before_the_retry_wrote_keeps_the_run_degraded():
    @step
    async def when_done(_: object) -> None:
        await the_board().wait("done")

    flow = parallel(when_done >> read_count, adds_on_resume() >> writer("done", True, "done"))
    results = [stretto.run(flow, None, id="r") for _ in range(3)]
    assert [(r.status, r.output[0]) for r in results] == [
        ("degraded", 0),
        ("degraded", 0),
        ("ok", 1),
    ]
    assert "Resume the run again" in results[1].problems[0].reason


def test_a_reader_whose_key_a_later_step_changed_is_reported_and_not_given_that_value():
    @step
    async def keep(count: int) -> int:
        await the_board().update(COUNT, lambda n: n + 100, default=0)
        return count

    results, [problem] = outcomes(adds_on_resume() >> read_count >> keep, 2)
    assert results == [("degraded", 0), ("ok", 0)]
    assert (problem.step, "may be out of date" in problem.reason) == ("read_count", True)
