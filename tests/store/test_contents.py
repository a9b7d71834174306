import random

from hypothesis import given
from hypothesis import strategies as st

from stretto import Runtime, step
from stretto.core.values import digest, to_json
from stretto.store import database
from stretto.store.store import Store
from tests.support.stores import on_both_engines

texts = st.builds(
    lambda text, times: text * times, st.text('"\\\x01\x02a文'), st.sampled_from([1, 200, 3000])
)
values = st.recursive(
    texts | st.integers(), lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=8
)


def turn(number):
    return random.Random(number).randbytes(250).hex()


@given(values, st.sampled_from([1, 40]))
def test_packing_loses_nothing_and_cuts_no_reference(value, times):
    kept, text = {}, to_json([value] * times)
    packed = database.pack(text, kept)
    assert database.unpack(packed, kept.__getitem__) == text
    named = {key for part in (packed, *kept.values()) for key in database.references(part)}
    assert named == kept.keys()


def test_a_value_that_was_migrated_into_format_7_is_read():
    text = '"long"'
    whole = f"[\x01{digest(text)}]"
    kept = {digest(text): text, digest(whole): whole}
    assert database.unpack(f"\x02{digest(whole)}", kept.__getitem__) == '["long"]'


def test_a_list_or_a_text_that_is_passed_on_after_each_turn_does_not_grow_as_a_square():
    def stored(turns, join):
        kept, said = {}, [turn(number) for number in range(turns)]
        rows = [database.pack(to_json(join(said[:count])), kept) for count in range(turns)]
        return sum(map(len, [*rows, *kept.values()]))

    for join in (list, "\n".join):
        assert stored(200, join) < 6 * stored(50, join)


@on_both_engines
async def test_pruning_keeps_the_pieces_that_another_run_shares():
    talk = ["".join(map(turn, range(number, number + 30))) for number in range(40)]
    length = step(len, name="length")
    async with Runtime() as runtime:
        await runtime.run(length, talk[:35], id="earlier")
        await runtime.run(length, talk, id="later")
    async with Store() as store:
        await store.prune(["earlier"], 0, False)
        assert await store.input("later") == to_json(talk)
