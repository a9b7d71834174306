"""Every kind of damage, as a program meets it."""

import asyncio
import shutil
from random import Random

import pytest

from faults.damage import DAMAGE, fold_in_log
from faults.evidence import files_of
from stretto import Runtime, StoreError, each, step
from stretto.store.store import Store

WORDS = [f"word {number} " * 60 for number in range(5)]
# These can fall on a part of the file that the run does not use.
MAY_BE_HARMLESS = {"zeroed pages", "garbled pages", "garbled log", "bad log header"}
calls = []


@step
def shout(text: str) -> str:
    calls.append(text)
    return text.upper()


flow = each(shout, limit=1)


@pytest.fixture(scope="module")
def left_by_a_crash(tmp_path_factory):
    """A store's files, copied while it was open, so that its log still holds the run."""
    live, copies = tmp_path_factory.mktemp("live") / "runs.db", tmp_path_factory.mktemp("copies")

    async def run():
        async with Runtime(store=live) as runtime:
            await runtime.run(flow, WORDS, id="r")
            for file in files_of(live):
                shutil.copy(file, copies)

    asyncio.run(run())
    return copies


async def resume(store):
    async with Store(store) as opened:
        await opened.input("r")
    async with Runtime(store=store) as runtime:
        return (await runtime.run(flow, WORDS, id="r")).output


@pytest.mark.parametrize("damage", DAMAGE)
async def test_damage_is_reported_and_left_as_it_is(left_by_a_crash, tmp_path, damage):
    reports = []
    for seed in range(4):
        store = shutil.copytree(left_by_a_crash, tmp_path / str(seed)) / "runs.db"
        if not DAMAGE[damage].needs_log:
            fold_in_log(store)
        is_still_there = DAMAGE[damage].inflict(store, Random(seed))
        calls.clear()
        try:
            assert await resume(store) == [word.upper() for word in WORDS]
        except StoreError as error:
            reports.append(error)
            assert f"{store} is damaged" in str(error) and is_still_there()
        assert not calls

    assert len(reports) >= (1 if damage in MAY_BE_HARMLESS else 4)


async def test_text_that_is_no_longer_utf8_is_reported_and_not_quoted(left_by_a_crash, tmp_path):
    store = shutil.copytree(left_by_a_crash, tmp_path / "copy") / "runs.db"
    fold_in_log(store)
    store.write_bytes(store.read_bytes().replace(b"WORD 3", b"\xffORD 3"))
    with pytest.raises(StoreError, match="is damaged: stored text cannot be read"):
        await resume(store)
