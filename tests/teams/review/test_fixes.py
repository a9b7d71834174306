from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.teams.review.change import Edit
from stretto.teams.review.fixes import apply_edit, fix_of
from stretto.teams.review.sources.files import from_bytes

LINES = st.lists(st.sampled_from(["a = 1", "b = '中'", "", "# note"]), max_size=9)


@given(
    lines=LINES,
    added=LINES,
    place=st.tuples(st.integers(0, 9), st.integers(0, 3)),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    has_last_end=st.booleans(),
    name=st.sampled_from(["a.py", "my 文件.py", 'q"t.py']),
)
def test_git_applies_every_patch(
    repository, lines, added, place, end, encoding, has_last_end, name
):
    lines = ["first = 0", *lines, "last = 0"]
    data = (end.join(lines) + end * has_last_end).encode(encoding)
    file, start = from_bytes(name, data, None), place[0] % len(lines)
    edit = Edit(start + 1, tuple(lines[start : start + place[1]]), (*added, "new = 0"))
    fix = fix_of(file, edit)
    repository.write(name, data)
    repository.write("fix.patch", fix.patch)
    repository.git("apply", "--whitespace=nowarn", "fix.patch")
    mended = apply_edit(file, edit)
    assert (repository.root / name).read_bytes() == mended.replace("\n", end).encode(encoding)
    lines[fix.line - 1 : fix.last_line] = fix.text.splitlines()
    assert lines == mended.splitlines()


@pytest.mark.parametrize(
    ("name", "text", "is_offered"),
    [("a.py", "f(", False), ("a.js", "f(;", False), ("a.js", "g()", True), ("a.xyz", "g()", False)],
)
def test_a_fix_is_offered_only_if_the_file_then_parses(name, text, is_offered):
    file = from_bytes(name, b"f()\n", None)
    assert bool(fix_of(file, Edit(1, ("f()",), (text,)))) == is_offered


def test_no_patch_is_offered_that_could_not_apply_to_the_files_bytes():
    file = replace(from_bytes("a.py", "a = '中'\n".encode(), None), encoding="gbk")
    assert fix_of(file, Edit(1, ("a = '中'",), ("a = 1",))) is None
