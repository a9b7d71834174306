import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stretto.documents.splitting import split_text
from stretto.models.protocol import estimate_tokens

PIECES = [
    "word",
    " ",
    "\t",
    ". ",
    ", ",
    "\n",
    "\r\n\r\n",
    "\n# ",
    "\f",
    "合同",
    "。",
    "😀",
    "é",
    "7",
]
runs = st.builds(str.__mul__, st.sampled_from(PIECES), st.integers(1, 40))
texts = st.lists(runs | st.text(max_size=20), max_size=30).map("".join)


@given(texts, st.integers(2, 60))
@example(" " * 1000, 16)
@example("a  " * 100, 16)
def test_parts_fit_and_join_into_the_text(text, limit):
    parts = list(split_text(text, limit, estimate_tokens))
    assert "".join(parts) == text
    assert all(part and estimate_tokens(part) <= limit for part in parts)


@pytest.mark.parametrize(
    ("limit", "parts"),
    [
        (30, ["# A\n\nOne two.\n", "# B\n\nSix.\n\nTen two one."]),
        (20, ["One. Two.\n\n", "Six. Ten and one."]),
        (20, ["One two. ", "Six, ten\nand one."]),
        (8, ["甲方付款。", "乙方，交货。"]),
        (12, ["a = 1\n", "b = 2, 3\n"]),
        (12, ["one, ", "two six ten"]),
        (9, ["one two ", "three"]),
        (20, ["# A\n\nOne two. ", "Six and ten and one."]),
        (99, ["One.\n\nTwo."]),
    ],
)
def test_it_cuts_at_the_most_natural_boundary_that_fits(limit, parts):
    assert list(split_text("".join(parts), limit, len)) == parts
