import io
import os

import pytest

from stretto import UsageError
from stretto.teams.review import from_git, from_paths, from_stream
from stretto.teams.review.sources import files
from stretto.teams.review.sources.files import project_files
from tests.support.changes import added, unread

SOURCE = "# 用户登录，检查密码\ndef login(name):\n    return '欢迎，' + name\n"
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,3 @@\n one = 1\n+two = '二号订单'\n three = 3\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_file_reads_the_same_however_it_was_saved(folder, encoding, newline):
    (folder / "登录.PY").write_bytes(SOURCE.replace("\n", newline).encode(encoding))
    (file,) = from_paths(["登录.PY"]).files
    assert (file.path, file.whole) == ("登录.PY", SOURCE)


def test_an_encoding_can_be_named(folder):
    (folder / "a.py").write_bytes("# Привет\n".encode("koi8-r"))
    assert from_paths(["a.py"], "koi8-r").files[0].whole == "# Привет\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_diff_reads_the_same_however_it_was_saved(folder, encoding, newline):
    data = f"My change\n\n{DIFF}".replace("\n", newline).encode(encoding)
    assert added(from_stream(io.BytesIO(data))) == {"a.py": [(2, "two = '二号订单'")]}


def test_a_folder_accounts_for_every_file(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    (tmp_path / "secret").write_text("private")
    (folder / "link.py").symlink_to(tmp_path / "secret")
    (folder / "node_modules").mkdir()
    contents = {"a.py": b"a = 1", "logo.png": b"\x89PNG\0\0", "empty.py": b"", "yarn.lock": b"x"}
    for name, data in (contents | {"nul.c": b"int\0 a;", "big.py": b"a = 1\n" * 99}).items():
        (folder / name).write_bytes(data)
    change = from_paths([".", "a.py"])
    assert [file.path for file in change.files] == ["a.py"]
    assert {name: state.split()[:2] for name, state in unread(change).items()} == {
        "big.py": ["failed:", "larger"],
        "empty.py": ["skipped:", "empty"],
        "link.py": ["skipped:", "a"],
        "logo.png": ["skipped:", "binary"],
        "node_modules/": ["skipped:", "not"],
        "nul.c": ["failed:", "not"],
        "yarn.lock": ["skipped:", "a"],
    }


def test_a_folder_leaves_out_what_git_ignores(repository):
    repository.commit({".gitignore": ".env\n", ".env": "KEY=1", "a.py": "a = 1"})
    assert set(added(from_paths(["."]))) == {".gitignore", "a.py"}


@pytest.mark.parametrize(
    ("on_disk", "matches"),
    [
        ("one = 1\ntwo = '二号订单'\nthree = 3\n", True),
        ("one = 1\r\ntwo = '二号订单'\r\nthree = 3\r\n", True),
        ("one = 1\nthree = 3\n", True),
        ("one = 1\nfour = 4\n", False),
    ],
)
def test_the_analysers_get_the_working_file_where_it_matches_the_diff(folder, on_disk, matches):
    (folder / "a.py").write_bytes(on_disk.encode())
    after = "one = 1\ntwo = '二号订单'\nthree = 3\n"
    assert from_stream(io.BytesIO(DIFF.encode())).files[0].whole == (after if matches else None)


def test_a_diff_cannot_reach_outside_the_project(folder, tmp_path):
    (tmp_path / "secret.py").write_text("private = 1\n")
    diff = b"--- a/../secret.py\n+++ b/../secret.py\n@@ -1 +1 @@\n-old\n+private = 1\n"
    assert from_stream(io.BytesIO(diff)).files[0].whole is None


def test_a_diff_cannot_pull_in_a_file_by_calling_it_binary(folder):
    (folder / ".env").write_text("KEY=private\n")
    diff = b"diff --git a/.env b/.env\nBinary files a/.env and b/.env differ\n"
    assert from_stream(io.BytesIO(diff)).files == ()


def test_standard_input_may_be_plain_code(folder):
    assert added(from_stream(io.BytesIO(b"run();\n"))) == {"<stdin>": [(1, "run();")]}


@pytest.mark.parametrize(
    ("text", "said"), [(DIFF[:-12], "cut short"), ("hello\n", "not a unified")]
)
def test_a_bad_diff_is_refused_with_its_cause(folder, text, said):
    (folder / "c.patch").write_text(text)
    with pytest.raises(UsageError, match=said):
        from_paths(["c.patch"])


def test_uncommitted_staged_and_branch_changes(repository):
    repository.commit({"old.py": "a = 1\n", "gone.py": "z = 0\n"})
    repository.git("switch", "--create", "topic")
    repository.commit({"committed.py": "b = 2\n"})
    repository.write("old.py", "a = 1\nstaged = 3\n")
    repository.git("add", "old.py")
    repository.git("rm", "gone.py")
    repository.write("old.py", "a = 1\nstaged = 3\nunstaged = 4\n")
    repository.write("新 文件.py", "c = 5\n")

    edits = [(2, "staged = 3"), (3, "unstaged = 4")]
    assert added(from_git()) == {"old.py": edits, "新 文件.py": [(1, "c = 5")]}
    assert unread(from_git()) == {"gone.py": "skipped: deleted"}
    assert added(from_git(staged=True)) == {"old.py": edits[:1]}
    assert from_git(staged=True).files[0].whole == "a = 1\nstaged = 3\n"
    assert added(from_git(base="main")) == {"committed.py": [(1, "b = 2")], "old.py": edits}


def test_an_untouched_file_under_a_clean_filter_is_no_change(repository):
    repository.git("config", "filter.cipher.clean", "tr a-z b-za")
    repository.commit({".gitattributes": "keys.py filter=cipher\n", "keys.py": "key = 1\n"})
    os.utime("keys.py", (0, 0))  # So that git has to compare its contents.
    repository.write("new.py", "a = 1\n")
    assert added(from_git()) == {"new.py": [(1, "a = 1")]}


def test_git_is_read_before_a_first_commit_from_a_subfolder_whatever_its_settings(
    repository, monkeypatch
):
    for setting in (
        "color.ui=always",
        "diff.noprefix=true",
        "diff.relative=true",
        "diff.external=false",
    ):
        repository.git("config", *setting.split("="))
    repository.write("a/中文.py", SOURCE.encode("gbk"))
    repository.write("b/wide.py", SOURCE.encode("utf-16"))
    repository.git("add", "--all")
    monkeypatch.chdir("a")
    assert {f.path: f.whole for f in from_git().files} == {"a/中文.py": SOURCE, "b/wide.py": SOURCE}


def test_git_mistakes_are_explained(folder, request):
    with pytest.raises(UsageError, match="stretto review PATH"):
        from_git()
    request.getfixturevalue("repository").commit({"a.py": "a = 1\n"})
    for ref in ("nowhere", "--output=written"):
        with pytest.raises(UsageError, match="not a branch"):
            from_git(base=ref)


@pytest.mark.parametrize("line_end", ["\r", "  \n"])
def test_a_git_diff_that_an_editor_has_been_over_still_finds_its_file(repository, line_end):
    repository.commit({"a.py": "one = 1\n"})
    repository.write("a.py", "one = 1\ntwo = 2\n")
    data = repository.git("diff").replace(b"\n", line_end.encode())
    (file,) = from_stream(io.BytesIO(data)).files
    assert (file.path, file.whole, file.lines_under_review()) == ("a.py", "one = 1\ntwo = 2\n", {2})


def test_a_file_knows_how_it_was_saved(folder):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk"):
        for newline in ("\n", "\r\n", "\r"):
            data = SOURCE.replace("\n", newline).encode(encoding)
            file = files.from_bytes("a.py", data, None)
            assert file.whole.replace("\n", file.line_end).encode(file.encoding) == data
    assert files.from_bytes("a.py", b"a = 1\r\nb = 2\n", None).line_end is None


def test_huge_data_is_skipped_but_huge_code_is_a_gap(repository, monkeypatch):
    for module in ("files", "diffs", "git"):  # Each of these bytes is searched for secrets.
        monkeypatch.setattr(f"stretto.teams.review.sources.{module}.MAX_FILE_BYTES", 300_000)
    repository.commit({"a.py": "a = 1\n"})
    for name in ("data", "dump.sql", "rows.json", "padded.py"):
        repository.write(name, b"1," * 160_000)
    repository.write("small.json", b"1," * 100_000)
    repository.write("a.py", "a = 2\n")
    untracked = from_git()
    repository.git("add", "--all")
    patch = io.BytesIO(repository.git("diff", "--cached"))
    for change in (untracked, from_git(staged=True), from_stream(patch)):
        assert added(change) == {"a.py": [(1, "a = 2")]}
        assert [e.file for e in change.unread if e.state != "skipped"] == ["data", "padded.py"]
        assert len(change.unread) == 5


@pytest.mark.parametrize(
    ("first_line", "is_generated"),
    [
        ("// Code generated by stringer; DO NOT EDIT.", True),
        ("# Generated by the protocol buffer compiler.  DO NOT EDIT!", True),
        (" * @generated", True),
        ("// <auto-generated>", True),
        ("# This file was automatically generated by SWIG", True),
        ("# The key is auto-generated by the server.", False),
        ('MARKER = "@generated"', False),
    ],
)
def test_a_generated_file_is_known_by_its_header(first_line, is_generated):
    data = f"{first_line}\nx = 1\n".encode()
    assert files.from_bytes("a.go", data, None).is_generated == is_generated


def test_a_projects_files_are_regular_and_its_own(folder, tmp_path, request):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "a.py").write_text("private")
    for name in ("sub/a.py", "node_modules/b.js", "中文.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("x")
    (folder / "link.py").symlink_to("中文.py")
    assert project_files(folder) == ["sub/a.py", "中文.py"]
    request.getfixturevalue("repository").commit({".gitignore": "node_modules\n"})
    (folder / "sub").rename(tmp_path / "moved")
    (folder / "sub").symlink_to(tmp_path / "outside")
    assert project_files(folder) == [".gitignore", "中文.py"]
