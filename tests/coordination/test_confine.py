import pytest

import stretto
from stretto import Delta, UsageError, ask, confine, context, each, parallel, step


@step
async def write(keys: list[str]) -> int:
    for key in keys:
        await context().board.set(key, key.upper())
    return len(keys)


def test_each_branch_gives_only_its_own_changes():
    branch = confine(write, lambda keys: f"{keys[0][0]}/*")
    assert stretto.run(each(branch), [["a/1", "a/2"], ["b/1"]]).output == [
        Delta(2, {"a/1": "A/1", "a/2": "A/2"}),
        Delta(1, {"b/1": "B/1"}),
    ]


@pytest.mark.parametrize(
    "act",
    [
        lambda board: board.set("theirs", 1),
        lambda board: board.update("theirs", lambda _: 1),
        lambda board: board.delete("theirs"),
        lambda board: board.shared("s").set("theirs", 1),
    ],
)
def test_a_write_outside_its_keys_fails_at_any_depth(act):
    @step
    async def deep(_: object) -> None:
        await act(context().board)

    result = stretto.run(confine(parallel(parallel(deep)), "mine"), None)
    assert result.problems[0].reason == "it may not write 'theirs', as it is confined to mine"


def test_only_a_star_is_special_in_a_key():
    flow = confine(write, "pages/[id]?/*")
    assert stretto.run(flow, ["pages/[id]?/title"]).status == "ok"
    assert stretto.run(flow, ["pages/ix/title"]).status == "failed"


def test_an_inner_confinement_cannot_widen_an_outer_one():
    flow = confine(confine(write, "*"), "a")
    assert stretto.run(flow, ["b"]).status == "failed"
    assert stretto.run(flow, ["a"]).output == Delta(Delta(1, {"a": "A"}), {"a": "A"})


def test_it_reads_any_key_and_reports_last_values_and_deletions():
    @step
    async def edit(_: object) -> str:
        board = context().board
        await board.set("kept", 1)
        await board.set("kept", 2)
        await board.clear("old")
        return await board.get("theirs")

    flow = write >> confine(edit, "kept", "old")
    assert stretto.run(flow, ["old", "theirs"]).output == Delta("THEIRS", {"kept": 2, "old": None})


def test_the_steps_after_it_are_free_again():
    flow = confine(write, "a") >> step(lambda _: ["b"]) >> write
    assert stretto.run(flow, ["a"]).status == "ok"


async def test_the_delta_keeps_the_writes_from_before_a_resume(runtime):
    @step
    async def approve(_: object) -> bool:
        return await ask("Go on?", bool)

    flow = confine(write >> approve, "a")
    await runtime.run(flow, ["a"], id="r")
    await runtime.answer("r", "q1", True)
    for _ in range(2):
        assert (await runtime.run(flow, ["a"], id="r")).output == Delta(True, {"a": "A"})


def test_a_typed_key_can_name_what_may_be_written():
    assert stretto.run(confine(write, stretto.Key("a", str)), ["a"]).output.changes == {"a": "A"}


def test_keys_in_a_list_are_refused_with_the_right_call():
    with pytest.raises(UsageError, match=r'confine\(step, "plan", "notes/\*"\)'):
        confine(write, ["a", "b"])
    assert "printable text" in stretto.run(confine(write, list), ["a"]).problems[0].reason
