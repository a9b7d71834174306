import difflib
import hashlib
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from stretto.core import canonical
from stretto.teams.review.change import Change, Coverage, Edit, SourceFile
from stretto.teams.review.chunks import split
from stretto.teams.review.fixes import apply_edit, fix_of, is_valid_edit
from stretto.teams.review.sources.diffs import read_diff
from stretto.teams.review.sources.files import as_text
from stretto.teams.review.sources.lines import passages_between
from stretto.teams.review.verdict import suppress
from tests.fuzz.inputs import damaged, refusal_names, strung

# Most of these would mean something else at the start of a diff's line.
LINES = st.sampled_from(
    [
        *("a = 1", "b = 2", "    return 总数", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ No"),
        *("diff --git a/x b/x", "From me", "- ", "\fx", "x\u2028y", "Binary files a and b differ"),
    ]
)
NAMES = strung("a", " ", "b/", '"', "\\", "\t", "中", "-", most=4).map("x{}.py".format)
WRAPPINGS = {
    "bare": "{diff}",
    "log": "commit {id}\nAuthor: A <a@example.com>\n\n    Change it\n\n{diff}\n",
    "mail": "From {id} Mon Sep 17 00:00:00 2001\nFrom: A <a@example.com>\n"
    "Subject: [PATCH] Change it\n\n---\n x | 1 +\n\n{diff}-- \n2.43.0\n\n",
}
HEADERS = """\
diff --git a/old.py b/new.py
similarity index 90%
rename from old.py
rename to new.py
diff --git a/run b/run
old mode 100644
new mode 100755
diff --git a/logo.png b/logo.png
index 1111111..2222222 100644
Binary files a/logo.png and b/logo.png differ
diff --git a/gone.py b/gone.py
deleted file mode 100644
--- a/gone.py
+++ /dev/null
@@ -1 +0,0 @@
-a = 1
Index: plain.c
--- plain.c\t2020-01-01 00:00:00
+++ plain.c\t2020-01-02 00:00:00
@@ -1,2 +1,2 @@
 int a;
-int b;
+int c; // stretto: ignore[logic]
"""
SYNTAX = (
    *("@@ -1,2 +1,2 @@\n", "@@ -0,0 +0,0 @@\n", "--- /dev/null\n", "+++ /dev/null\n", "+x\n"),
    *(
        "\\ No newline at end of file\n",
        "new file mode 120000\n",
        "copy to y\n",
        "=?utf-7?q?+2AA-?=",
    ),
    *("Content-Transfer-Encoding: base64\n", "Content-Type: multipart/mixed; boundary=a\n"),
)


@st.composite
def versions(draw, most=4):
    """A file's texts, each a few lines away from the last, and none the same."""
    lines = [f"line_{n} = 0" for n in range(draw(st.integers(1, 20)))]
    found = ["\n".join(lines) + "\n"]
    for step in range(draw(st.integers(1, most))):
        for _ in range(draw(st.integers(0, 2))):
            at = draw(st.integers(0, len(lines)))
            lines[at : at + draw(st.integers(0, 3))] = draw(st.lists(LINES, max_size=3))
        lines.insert(draw(st.integers(0, len(lines))), f"step_{step} = 1")
        found.append("\n".join(lines) + "\n" * (draw(st.booleans()) or not lines[-1]))
    return found


def blob(text):
    return hashlib.sha1(b"blob %d\0%s" % (len(text.encode()), text.encode())).hexdigest()


def quoted(path):
    """As git writes a name."""
    escapes = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\t"): "\\t"}
    spelt = "".join(escapes.get(b) or (chr(b) if b < 128 else f"\\{b:o}") for b in path.encode())
    return path if spelt == path else f'"{spelt}"'


def diff_of(name, old, new, context):
    def lines(text):
        *ended, last = text.split("\n")
        unended = [f"{last}\n\\ No newline at end of file\n"] * bool(last)
        return [f"{line}\n" for line in ended] + unended

    a, b = quoted(f"a/{name}"), quoted(f"b/{name}")
    hunks = difflib.unified_diff(lines(old), lines(new), a, b, n=context)
    return f"diff --git {a} {b}\nindex {blob(old)[:7]}..{blob(new)[:7]} 100644\n{''.join(hunks)}"


@st.composite
def series(draw):
    """A file's name, its versions, and the patches between them as some tool lists them."""
    name, texts, context = draw(NAMES), draw(versions()), draw(st.sampled_from([3, 1, 0]))
    form = draw(st.sampled_from(list(WRAPPINGS)))
    patches = [
        WRAPPINGS[form].format(id=blob(new), diff=diff_of(name, old, new, context))
        for old, new in pairwise(texts)
    ]
    return name, texts, "".join(reversed(patches) if form == "log" else patches)


def read(diff, name=None, on_disk=None):
    def current(path):
        return as_text(path, on_disk.encode(), None) if on_disk and path == name else None

    return read_diff(diff.encode(), "change.diff", None, current)


@given(series(), st.sampled_from([0, -1]), st.sampled_from(["\n", "\r\n"]))
def test_a_series_and_either_end_of_it_give_the_other_end(series, end, line_end):
    name, texts, diff = series
    (file,) = read(diff.replace("\n", line_end), name, texts[end])
    assert (file.path, file.whole) == (name, texts[-1])
    assert file.before().rstrip("\n") == texts[0].rstrip("\n")


@given(series())
def test_a_series_alone_puts_each_new_line_under_review_at_its_number(series):
    name, texts, diff = series
    (file,) = read(diff)
    last = dict(enumerate(texts[-1].split("\n"), 1))
    assert file.path == name
    assert file.known_lines().items() <= last.items()
    new = {n for n, line in last.items() if line.strip() and line not in texts[0].split("\n")}
    assert new <= file.lines_under_review()


@given(versions(most=1), st.integers(20, 400))
def test_two_texts_give_hunks_that_undo_the_change_and_chunks_that_cover_it(texts, size):
    old, new = (text.removesuffix("\n") + "\n" for text in texts)
    file = SourceFile("a.py", passages_between(old, new), new)
    assert file.before() == old
    rows = [row for chunk in split(file, size) for row in chunk.rows if row.under_review]
    assert {row.number for row in rows} == file.lines_under_review()


@given(series(), st.data())
def test_a_damaged_diff_is_refused_or_gives_only_its_own_lines(series, data):
    name, texts, diff = series
    diff = data.draw(damaged(st.sampled_from([diff, HEADERS, diff + HEADERS]), SYNTAX))
    with refusal_names("change.diff"):
        check(read(diff, name, data.draw(st.sampled_from([None, *texts]))), diff + "".join(texts))


@given(st.data())
def test_so_is_a_damaged_diff_from_another_tool(shared_data, data):
    path = data.draw(st.sampled_from(sorted((shared_data / "diffs").glob("*__*"))))
    diff = data.draw(damaged(st.just(path.read_bytes().decode(errors="replace")), SYNTAX))
    with refusal_names("change.diff"):
        check(read(diff), diff)


def check(entries, given):
    change = Change.of(entries)
    canonical(change)
    suppress([], change)
    assert all(entry.reason for entry in entries if isinstance(entry, Coverage))
    is_plain = given.isascii() and "base64" not in given and "\x1b" not in given
    for file in change.files:
        known, reviewed = file.known_lines(), file.lines_under_review()
        assert reviewed and min(reviewed) >= 1 and reviewed <= known.keys()
        assert split(file, 200)
        assert not is_plain or all(known[number] in given for number in reviewed)


PYTHON = """\
\"\"\"Sums.\"\"\"
import math

@wrap
def first(a):
    if a:
        return (a,
1)
class Second:
    b = \'\'\'
def not_one():
\'\'\'
if math: c = 1
def third(): pass
"""
PYTHON_LINES = [
    *PYTHON.splitlines(),
    "else: c = 2",
    "    d = 3",
    "(",
    "from __future__ import annotations",
]


@given(st.integers(1, 14), st.integers(1, 3), st.lists(st.sampled_from(PYTHON_LINES), max_size=2))
def test_a_patch_of_python_is_given_only_if_the_whole_file_then_compiles(start, length, added):
    file = as_text("a.py", PYTHON.encode(), None)
    edit = Edit(start, tuple(PYTHON.splitlines()[start - 1 : start - 1 + length]), tuple(added))
    assert bool(fix_of(file, edit)) == is_valid_edit(file, apply_edit(file, edit))
