from hypothesis import given
from hypothesis import strategies as st

from stretto.teams.review.change import Passage, SourceFile
from stretto.teams.review.chunks import split
from stretto.teams.review.sources.lines import passages_between

lines = st.builds(
    lambda text, times: text * times,
    st.text("ab 文\f\u2028", max_size=9),
    st.sampled_from([1, 1, 60]),
)


@given(st.lists(lines, min_size=1, max_size=40), st.integers(50, 400))
def test_splitting_loses_nothing_and_fits(source, size):
    chunks = split(SourceFile("a", (Passage(1, "\n".join(source)),)), size)
    rebuilt = {}
    for chunk in chunks:
        assert sum(len(row.text.encode()) for row in chunk.rows) <= size
        for row in chunk.rows:
            rebuilt[row.number] = rebuilt.get(row.number, "") + row.text
    assert rebuilt == {number: line for number, line in enumerate(source, 1) if line.strip()}


def test_a_split_falls_between_functions():
    function = "def f():\n" + "    work()\n" * 5
    chunks = split(SourceFile("a", (Passage(1, "\n".join([function] * 9)),)), 250)
    assert len(chunks) > 1
    assert {chunk.rows[0].text for chunk in chunks} == {"def f():"}


CODE = st.lists(
    st.sampled_from(["def f():", "    a = 1", "    b = 2", "    return a", "", "c = 3"]),
    max_size=40,
).map(lambda lines: "".join(f"{line}\n" for line in lines))


@given(CODE, CODE, st.integers(60, 600))
def test_each_changed_line_is_read_once_whatever_is_shown_around_it(before, after, size):
    file = SourceFile("a.py", passages_between(before, after), after)
    rows = [row for chunk in split(file, size) for row in chunk.rows]
    assert [row.number for row in rows if row.under_review] == sorted(file.lines_under_review())
    assert all(row.text == file.known_lines()[row.number] for row in rows if row.mark != "-")


def test_a_line_added_at_the_top_of_a_long_file_leaves_most_chunks_alone():
    def listings(top):
        text = top + "".join(f"def f{n}():\n    return {n}\n\n" for n in range(400))
        chunks = split(SourceFile("a.py", (Passage(1, text),)), 1000)
        return {tuple(row.text for row in chunk.rows) for chunk in chunks}

    assert len(listings("import os\n" * 3) - listings("")) <= 3 < len(listings("")) / 4
