import io
import json
import random

import pytest

from stretto import UsageError
from stretto.teams.review import from_git, from_paths, from_stream
from stretto.teams.review.change import Former, SourceFile
from stretto.teams.review.sources.gather import stream_origin
from stretto.teams.review.sources.lines import passages_between
from tests.support.changes import added, unread

ONE_SIDED = {"file_2.txt"}, {"file_3.txt"}
CUT_SHORT = "godiff__sample_multi_file_new_win.diff"
REFUSED_OR_UNLISTED = {
    "unidiff__git_no_prefix.diff": [["0", "3", "file1"], ["6", "0", "file2"], ["3", "0", "file3"]],
    "own__crlf_throughout.diff": [["1", "1", "win.py"]],
}
TEN = "".join(f"line_{n} = {n}\n" for n in range(1, 11))


def read(data):
    return from_stream(io.BytesIO(data))


def edited(text, rng):
    lines = text.splitlines()
    for _ in range(rng.randint(1, 4)):
        at = rng.choice([0, len(lines), rng.randint(0, len(lines))])
        new = [
            rng.choice(["", "}", "--", f"值 = {rng.random()}"]) for _ in range(rng.randint(0, 3))
        ]
        lines[at : at + rng.randint(0, 3)] = new
    return "\n".join(lines) + rng.choice(["\n", "\n", ""])


def same_but_for_a_last_newline(one, other):
    return one in (other, other + "\n") or one + "\n" == other


def test_public_diffs_give_the_files_and_lines_that_git_sees(shared_data, folder):
    expected = json.loads((shared_data / "diffs" / "git_numstat.json").read_text("utf-8"))
    for path in (shared_data / "diffs").glob("*__*"):
        if path.name == CUT_SHORT:
            with pytest.raises(UsageError, match=r"cut short.*syslist_test\.go.*fewer lines"):
                from_paths([path])
            continue
        change, stats = from_paths([path]), (expected | REFUSED_OR_UNLISTED)[path.name]
        marks = {file.path: "".join(p.marks for p in file.passages) for file in change.files}
        assert [[str(m.count("+")), str(m.count("-")), name] for name, m in marks.items()] == [
            row for row in stats if row[0] not in "0-"
        ]
        # Git passes over the files that `diff -r` only names.
        gone, added_unseen = ONE_SIDED if b"Only in " in path.read_bytes() else (set(), set())
        skipped = {entry.file for entry in change.unread if entry.state == "skipped"}
        assert skipped == {row[2] for row in stats if row[0] in "0-"} | gone
        assert set(unread(change)) - skipped == added_unseen


@pytest.mark.parametrize("cut_before", [b"--- a/", b"+++ b/", b"@@ -", b"+b"])
def test_a_diff_that_is_cut_anywhere_is_refused(repository, cut_before):
    repository.commit({"a.py": "a\n"})
    repository.write("a.py", "b\n")
    with pytest.raises(UsageError, match=r"cut short or damaged at a\.py"):
        read(repository.git("diff").partition(cut_before)[0])


@pytest.mark.parametrize(
    "command",
    [
        "show --color=always",
        "show --no-prefix",
        "-c diff.mnemonicPrefix=true diff HEAD~",
        "-c core.quotePath=false show --stat --patch --src-prefix=old/ --dst-prefix=newer/",
        "format-patch -1 --stdout --attach",
    ],
)
def test_awkward_names_survive_every_form_of_diff(repository, command):
    names = ["a/x.py", "with space/b b/y.py", "中 文.py"]
    repository.commit(dict.fromkeys(names, "x = 1\n") | {"old.py": TEN, "gone.py": "z = 0\n"})
    repository.git("mv", "old.py", "new name.py")
    repository.git("rm", "gone.py")
    repository.commit(dict.fromkeys(names, "x = 2\n") | {"logo.png": b"\x89PNG\0\1\xff"})
    data = repository.git(*command.split())
    for change in (read(data), read(data.decode().replace("\n", "\r\n").encode("utf-16"))):
        assert added(change) == {name: [(1, "x = 2")] for name in names}
        assert unread(change) == {
            "gone.py": "skipped: deleted",
            "logo.png": "skipped: binary",
            "new name.py": "skipped: renamed, with no other change",
        }
        assert set(change.former) == {Former("gone.py", "z = 0\n"), Former("old.py", TEN)}


def test_a_line_of_a_file_cannot_pass_for_a_header(repository):
    repository.commit({"a.py": "a = 1\n"})
    repository.write("a.py", "a = 1\n# \r@@ -1 +1 @@\rhidden()\n")
    assert "hidden()" in added(read(repository.git("diff")))["a.py"][0][1]
    assert added(from_git())["a.py"][-1] == (4, "hidden()")


@pytest.mark.parametrize("line", [1, 4])
def test_a_removal_without_context_is_placed_at_the_line_that_follows(repository, folder, line):
    repository.commit({"a.py": TEN})
    repository.write("a.py", TEN.replace(f"line_{line} = {line}\n", ""))
    data = repository.git("diff", "-U0")
    (file,) = read(data).files
    assert (file.edits()[0].start, file.lines_under_review(), file.before()) == (line, {line}, TEN)
    (folder / "a.py").unlink()
    assert "beside a removal" in unread(read(data))["a.py"]


def test_a_diff_that_converts_a_file_shows_only_its_real_edit(repository):
    text = "# 检查用户的密码是否正确\nlimit = {}\n"
    repository.commit({"a.py": text.format(1).replace("\n", "\r\n").encode("gbk")})
    repository.write("a.py", text.format(2))
    assert added(read(repository.git("diff"))) == added(from_git()) == {"a.py": [(2, "limit = 2")]}


@pytest.mark.parametrize("context", [0, 3])
def test_any_series_gives_both_texts_whichever_side_is_on_the_disk(repository, context):
    rng = random.Random(context)
    first = {f"f{n}.py": edited(TEN * rng.randint(1, 4), rng) for n in range(60)}
    repository.commit(last := first)
    for _ in range(4):
        last = {name: edited(text, rng) for name, text in last.items()}
        repository.commit(last)
    commands = "diff HEAD~4", "log -p -4", "log -p -4 --reverse", "format-patch -4 --stdout"
    diffs = [repository.git(*command.split(), f"-U{context}") for command in commands]
    changes = [from_git(base="HEAD~4"), *map(read, diffs)]
    repository.git("switch", "--detach", "HEAD~4")
    for change in [*changes, *map(read, diffs)]:
        assert sorted(file.path for file in change.files) == sorted(first)
        new_lines = added(change)
        for file in change.files:
            assert file.whole == last[file.path]
            assert same_but_for_a_last_newline(file.before(), first[file.path])
            lines = file.whole.split("\n")
            assert all(lines[number - 1] == text for number, text in new_lines[file.path])


@pytest.mark.parametrize("copies", [1, 200])
def test_two_texts_are_compared_without_loss(copies):
    rng = random.Random(copies)
    for _ in range(20):
        old = "".join(rng.choice(["}\n", f"n = {n}\n"]) for n in range(10 * copies))
        new = edited(old, rng)
        file = SourceFile("a.py", passages_between(old, new), new)
        assert same_but_for_a_last_newline(file.before() or new, old)
        assert sum(len(edit.added) for edit in file.edits()) <= 12


@pytest.fixture
def series(repository):
    repository.commit({"a.py": TEN})
    signed = "加上第一行\n\nBecause of 1a2b3c4d5e.\n\nSigned-off-by: A <a@example.com>"
    steps = {signed: "kept = 1\nbrief = 2\n", "Drop it": "kept = 1\n"}
    for message, head in steps.items():
        repository.write("a.py", head + TEN)
        repository.git("commit", "--all", "--message", message)
    repository.git("mv", "a.py", "b.py")
    repository.write("b.py", f"kept = 1\n{TEN}last = 3\n")
    repository.git("commit", "--all", "--message", "Rename")
    return repository


@pytest.mark.parametrize("form", ["files", "files backwards", "log", "oneline"])
def test_a_series_is_one_file_under_its_last_name(series, folder, form):
    if form.startswith("files"):
        names = series.git("format-patch", "-3", "--cover-letter").decode().splitlines()
    else:
        names = ["history.txt"]
        series.write(names[0], series.git("log", "-p", "-3", *["--oneline"] * (form != "log")))
    (folder / "b.py").unlink()
    change = from_paths(names[::-1] if "backwards" in form else names)
    assert added(change) == {"b.py": [(1, "kept = 1"), (12, "last = 3")]}
    first = "加上第一行" if form == "oneline" else "加上第一行\n\nBecause of."
    assert [passage.why for passage in change.files[0].passages] == [first, "Rename"]


def test_patches_that_do_not_follow_one_another_are_a_gap(series):
    first, _, third = series.git("format-patch", "-3").decode().splitlines()
    assert unread(from_paths([first, third]))["b.py"].startswith("failed: its patches do not")


def test_the_base_of_a_diff_is_the_tree_with_the_diff_taken_back(repository, folder):
    old = {"edited": TEN.replace("\n", "\r\n"), "gone": "bye\n", "same": "same\n", "lost": "a\n"}
    repository.commit(old)
    repository.git("rm", "gone")
    repository.commit({"edited": old["edited"] + "more\r\n", "new": "hello\n", "lost": "b\n"})
    repository.write("lost", "c\n")
    (folder / "link").symlink_to("same")
    origin = stream_origin(io.BytesIO(repository.git("show")))
    for name in ("edited", "gone", "same"):
        assert origin.read_base(name) == old[name].encode()
    assert {origin.read_base(name) for name in ("new", "lost", "link", "../work/lost")} == {None}


ONE_LINE = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.mark.parametrize(
    "header", ["Subject: =?utf-7?q?+2AA-?=", "Content-Type: multipart/mixed; a*"]
)
def test_a_damaged_mail_header_loses_no_line(header):
    assert added(read(f"From: A\n{header}\n\n{ONE_LINE}".encode())) == {"a.py": [(1, "b")]}


def test_an_endless_line_number_is_refused():
    with pytest.raises(UsageError, match=r"damaged at a\.py: a line's number is far too long"):
        read(ONE_LINE.replace("+1", "+" + "9" * 5000).encode())


def test_no_whole_text_is_made_of_a_new_file_that_has_old_lines():
    change = read(b"--- /dev/null\n+++ b/a.py\n@@ -1 +1,2 @@\n a\n+b\n")
    assert (added(change), change.files[0].whole) == ({"a.py": [(2, "b")]}, None)
