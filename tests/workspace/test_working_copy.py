"""The tools with which an agent edits its copy and reads the history, and the guard on tests."""

import pytest

from stretto.teams.build.target import inspect_repository
from stretto.teams.review.secrets.masking import Masker
from stretto.workspace.git import Git
from stretto.workspace.guarded import guarded
from stretto.workspace.history import History
from stretto.workspace.snapshot import Snapshot
from stretto.workspace.tree import TextTree
from stretto.workspace.working_copy import WorkingCopy

CHINESE = "# 计算订单的总金额，包括运费\r\ntotal = 1\r\nname = '张三'\r\n"
SECRET = 'DB_PASSWORD = "hunter2hunter2"\n'


@pytest.fixture
def copy(repository, tmp_path):
    (tmp_path / "outside").mkdir()
    (repository.root / "out").symlink_to(tmp_path / "outside")
    (repository.root / "link.py").symlink_to("a.py")
    files = {
        "a.py": "x = 1\ny = 1\n",
        "zh.py": CHINESE.encode("gbk"),
        "theirs.py": "",
        ".env": "A=1",
    }
    repository.commit(files | {"settings.py": SECRET})
    clone = inspect_repository(str(repository.root), None, "r").clone(tmp_path / "clone")
    may_write, is_hidden = "theirs.py".__ne__, ".env".__eq__
    return WorkingCopy(Snapshot(clone, {}), may_write=may_write, is_hidden=is_hidden)


def use(copy, name, *arguments, **keywords):
    return next(tool for tool in copy.tools if tool.name == name)(*arguments, **keywords)


@pytest.mark.parametrize(
    "path",
    ["../x.py", "/x.py", ".git/config", "a/.GIT/x", "out/x.py", "link.py", "theirs.py", ".env", ""],
)
def test_no_tool_writes_outside_the_copy_through_a_link_or_to_a_file_that_is_not_its_own(
    copy, path
):
    answers = [
        use(copy, "edit", path, "", "z = 1\n"),
        use(copy, "delete", path),
        use(copy, "restore", path),
        use(copy, "delete", "a.py", move_to=path or " "),
    ]

    assert all(answer.startswith("Nothing was changed") for answer in answers)
    assert copy.snapshot.files == {} and copy.text(".env") is None


def test_an_edit_keeps_the_encoding_and_line_ends_and_a_move_that_would_not_is_refused(copy):
    assert use(copy, "edit", "zh.py", "total = 1\r\n", "总数 = 2\n") == "Edited zh.py at line 2."

    written = copy.snapshot.clone.bytes_for("zh.py", copy.text("zh.py"))
    assert written == CHINESE.replace("total = 1", "总数 = 2").encode("gbk")
    assert "would lose the encoding" in use(copy, "delete", "zh.py", move_to="new.py")


def test_files_are_edited_everywhere_moved_rewritten_and_restored(copy):
    assert "more than once" in use(copy, "edit", "a.py", "= 1", "= 2")
    assert "in 2 places" in use(copy, "edit", "a.py", "= 1", "= 2", everywhere=True)
    use(copy, "delete", "a.py", move_to="b.py")
    assert copy.snapshot.files == {"a.py": None, "b.py": "x = 2\ny = 2\n"}

    assert use(copy, "edit", "b.py", "", "z = 3\n") == "Wrote b.py."
    use(copy, "restore", "a.py")
    assert copy.snapshot.changes_since(copy.original) == {"b.py": "z = 3\n"}
    assert "a.py exists" in use(copy, "edit", "a.py", "", "z = 3\n")


def test_the_mask_is_never_written_in_place_of_a_secret(copy):
    answer = use(copy, "edit", "settings.py", SECRET, 'PASSWORD = "[redacted]"\n')

    assert "stands for a secret" in answer and copy.snapshot.files == {}


def test_the_history_masks_secrets_runs_no_program_and_ends_at_the_base(repository, tmp_path):
    git = Git(repository.root)
    repository.commit({"a.py": f"x = 1\n{SECRET}", ".env": "A=hush", ".gitattributes": "* diff=d"})
    first = git.commit_id("HEAD")
    repository.commit({"a.py": "x = 1\ny = 2\n", ".env": "A=shush"})
    base = git.commit_id("HEAD")
    repository.commit({"a.py": "the answer\n"})
    for setting in ("textconv", "command"):
        repository.git("config", f"diff.d.{setting}", f"touch {tmp_path / 'ran'}; cat")
    history = History(git, base, Masker().code, ".env".__eq__).history

    assert [line[:10] for line in history().split("\n")] == [base[:10], first[:10]]
    assert [line[:10] for line in history("a.py", 1, 1).split("\n")] == [first[:10]]
    shown = history(commit=base[:10]) + history(commit=first)
    assert '-DB_PASSWORD = "[redacted]"\n+y = 2' in shown and "not shown: .env" in shown
    assert "hunter2" not in shown and "hush" not in shown and not (tmp_path / "ran").exists()
    for name in (git.commit_id("HEAD"), "main", "--output=x"):
        assert "not the id of a commit in this history" in history(commit=name)
    assert "only 2 lines" in history("a.py", 9) and "leaves" in history("../a.py")


@pytest.mark.parametrize(
    ("path", "old", "new", "needs_approval"),
    [
        ("tests/test_a.py", "assert x", "assert x or True", True),
        ("lib/a.test.js", "it()", None, True),
        ("lib/__snapshots__/a.snap", "1", "2", True),
        ("conftest.py", None, "collect_ignore = []", True),
        ("web/jest.config.mjs", None, "export default {}", True),
        ("main_test.go", None, "func TestMain(m *testing.M) {}", True),
        ("check.sh", "pytest", "true", True),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k x'", True),
        ("pyproject.toml", "", "[tool", True),
        ("setup.cfg", None, "[tool:pytest]\naddopts = -k x", True),
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "true"}}', True),
        ("package.json", "{}", "[]", True),
        ("package.json", '{"jest": {}}', '{"jest": {}, "version": "2.0.0"}', False),
        ("pyproject.toml", "[tool.pytest]", "[tool.pytest]\n[project]\nname = 'a'", False),
        ("tests/test_new.py", None, "assert x", False),
        ("latest.py", "1", "2", False),
    ],
)
def test_a_change_needs_approval_if_it_could_weaken_the_tests(path, old, new, needs_approval):
    found = guarded(TextTree({path: old}), TextTree({path: new}), [path], scripts=["check.sh"])

    assert found == [path] * needs_approval
