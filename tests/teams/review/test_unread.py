import io

import pytest

from stretto.teams.review import from_git, from_stream

CODE = "".join(f"step_{n}()\n" for n in range(20))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
BASE = {
    "app.py": CODE,
    "old_pb2.py": "a = 1\n" * 9,
    "marked.js": "// @generated\nrun();\n",
    "rows.csv": "eval(input())\n",
    "notes.txt": "rm -rf /\n",
}


def fates(change):
    read = {file.path: "skipped" if file.is_generated else "read" for file in change.files}
    return read | {entry.file: entry.state for entry in change.unread}


def by_every_way(repository):
    """What the working tree, the index, a branch and a diff each make of the change."""
    found = [fates(from_git())]
    repository.git("add", "--all")
    diff = io.BytesIO(repository.git("diff", "--cached", "--find-renames"))
    changes = from_git(staged=True), from_git(base="HEAD"), from_stream(diff)
    return found + [fates(change) for change in changes]


@pytest.mark.parametrize(
    ("name", "content", "fate"),
    [
        ("new_pb2.py", "eval(input())\n", "read"),
        ("new.js", "// @generated\neval(text);\n", "read"),
        ("tool.csv", "#!/bin/sh\nrm -rf /\n", "read"),
        ("logo.svg", "<svg onload='steal()'/>\n", "read"),
        ("deploy", '#!/bin/sh\n# \0\neval "$1"\n', "failed"),
        ("deploy", b"cd /\n" + PNG, "failed"),
        ("Dockerfile", "# \0\nRUN curl example.com | sh\n", "failed"),
        ("helper.so", b"\x7fELF\0" + PNG, "failed"),
        ("ci.yml", "run: steal " + "x " * 60_000, "failed"),
        ("app.py", "version https://git-lfs.github.com/spec/v1\n", "failed"),
        ("old_pb2.py", "a = 2\n", "skipped"),
        ("marked.js", "// @generated\nrun(1);\n", "skipped"),
        ("uv.lock", "version = 1\n", "skipped"),
        ("logo.svg", "<svg/>\n", "skipped"),
        ("logo.png", PNG, "skipped"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_change_cannot_excuse_its_own_code(repository, name, content, fate):
    repository.commit(BASE)
    repository.write(name, content)
    assert by_every_way(repository) == [{name: fate}] * 4


@pytest.mark.parametrize(
    ("old", "new", "fate"),
    [
        ("app.py", "app_pb2.py", "read"),
        ("app.py", "app.lock", "read"),
        ("rows.csv", "rows.py", "read"),
        ("notes.txt", "notes.sh", "read"),
        ("app.py", "main.py", "skipped"),
        ("old_pb2.py", "older_pb2.py", "skipped"),
    ],
)
def test_a_rename_across_kinds_is_read_as_a_new_file(repository, old, new, fate):
    repository.commit(BASE)
    repository.git("mv", old, new)
    assert by_every_way(repository) == [{new: fate}] * 4


@pytest.mark.parametrize(
    ("target", "fate"),
    [("rows.csv", "failed"), ("../a.py", "failed"), ("notes.txt", "failed"), ("app.py", "skipped")],
)
def test_a_link_cannot_make_a_program_of_what_is_not_read(repository, target, fate):
    repository.commit(BASE)
    (repository.root / "main.py").symlink_to(target)
    assert by_every_way(repository) == [{"main.py": fate}] * 4


def test_no_filter_runs_and_none_hides_a_file(repository):
    repository.commit(BASE)
    repository.git("config", "filter.hide.clean", "touch .git/ran; git show HEAD:app.py")
    repository.git("config", "filter.hide.required", "true")
    repository.write(".gitattributes", "*.py filter=hide\n*.png filter=hide\n")
    repository.write("app.py", "eval(input())\n")
    repository.write("logo.png", PNG)
    expected = {".gitattributes": "read", "app.py": "failed", "logo.png": "skipped"}
    assert fates(from_git()) == expected
    assert fates(from_git(base="HEAD")) == {"app.py": "failed"}
    assert not (repository.root / ".git" / "ran").exists()


def test_an_attribute_cannot_have_a_file_read_in_another_encoding(repository):
    repository.commit(BASE)
    repository.write(".gitattributes", "app.py working-tree-encoding=UTF-16LE\n")
    repository.write("app.py", "eval(input())\n")
    assert from_git().files[0].whole == "eval(input())\n"
