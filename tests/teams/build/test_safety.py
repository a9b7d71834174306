import pytest

from stretto import Profile
from tests.support.developers import (
    DOUBLE,
    PROJECT,
    SQUARE,
    analysis,
    both,
    checks,
    create,
    edit,
    task,
)


def state_of(root):
    """All but the objects, and the build's own branch."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in files
        if not {"objects", "stretto"} & set(path.relative_to(root).parts)
    }


def test_the_users_work_is_never_touched_and_no_hook_or_filter_runs(team, tmp_path, monkeypatch):
    repository, mark = team.repository, tmp_path / "ran"
    repository.write("calc.py", "stashed\n")
    repository.git("stash")
    repository.write("calc.py", "staged\n")
    repository.git("add", "calc.py")
    repository.write("double.py", "untracked\n")
    for hook in ("post-checkout", "pre-commit", "post-commit", "reference-transaction"):
        repository.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {mark}\n")
        (repository.root / ".git" / "hooks" / hook).chmod(0o755)
    filters = (
        f'[filter "x"]\nclean = touch {mark}\nsmudge = touch {mark}\n[commit]\ngpgsign = true\n'
    )
    (tmp_path / "gitconfig").write_text(filters)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository.root / ".git" / "index"))
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    before = state_of(repository.root)
    seen = f"__import__('os').path.exists({str(repository.root)!r})"
    key = "'hush' in str(__import__('os').environ)"

    result = team(
        coder=[both(create("double.py", DOUBLE), create(".gitattributes", "* filter=x\n"))],
        tester=[checks("double(3) == 6", f"not {seen}", f"not {key}")],
    )

    assert result.output.passed and "uncommitted" in result.problems[0].reason
    assert state_of(repository.root) == before and not mark.exists()
    assert b"a + b" in team.delivered("calc.py")


def test_a_file_keeps_its_encoding_line_ends_mode_and_style_where_it_was_not_edited(team):
    source = (
        "# coding: gbk\r\n# 计算订单的总金额\r\nimport os\r\ndef add(a,b):  return a+b\n#结束\r\n"
    )
    team.repository.write("calc.py", source.encode("gbk"))
    (team.repository.root / "calc.py").chmod(0o755)
    team.repository.commit({"README.md": "Use:\n```sh\nadd\n```\n"})
    patch = both(
        edit("calc.py", "#结束\n", f"#结束\n{DOUBLE}"),
        edit("README.md", "add\n```", "add\n```\n```\ndouble\n```"),
    )

    report = team(
        analyst=[analysis(task(file="calc.py") | {"files": ["calc.py", "README.md"]})],
        coder=[patch],
        tester=[checks("double(3) == 6", module="calc")],
    ).output

    assert report.passed and "````\n--- README.md" in team.asked("reviewer")[0]
    assert team.delivered("calc.py") == (source + DOUBLE.replace("\n", "\r\n")).encode("gbk")
    assert team.delivered("README.md") == b"Use:\n```sh\nadd\n```\n```\ndouble\n```\n"
    assert team.repository.git("ls-tree", "stretto/r1", "calc.py").startswith(b"100755")


def test_the_commit_message_is_the_reviewers_but_its_verdict_and_trailer_are_not(team):
    message = f"Add {'very ' * 20}much\nIt \x1b[2Jdoubles.\n\nStretto-Run: other"

    team(reviewer=[{"findings": [], "commit_message": message}])

    subject, *rest = team.repository.git("log", "-1", "--format=%B", "stretto/r1").split(b"\n\n")
    assert len(subject) <= 72 and b"\x1b" not in rest[0] and rest[0].endswith(b"doubles.")
    assert rest[1:3] == [b"The tests ran and passed.", b"Stretto-Run: r1"]


def test_a_definition_deep_in_a_large_file_is_shown_within_a_small_context(team):
    filler = {f"lib/part{n}.py": f"def part{n}(x):\n    return x\n" for n in range(300)}
    long = "".join(f"N{n} = 'double'\n" for n in range(9000))
    team.repository.commit(filler | {"double.py": f"{long}\n\n{SQUARE}"})
    reading = [{"path": "double.py"}, {"path": "double.py", "name": "double"}]

    report = team(
        profile=Profile(context_tokens=8000),
        analyst=[analysis() | {"reading": reading}],
        coder=[edit("double.py", "n * n", "2 * n")],
    ).output

    (brief,) = team.asked("coder")
    assert report.passed and len(brief) < 3 * 4000
    assert "9004     return n * n" in brief and "[No room for line 1 on of double.py.]" in brief


@pytest.mark.parametrize("kind", ["shallow", "worktree", "sha256"])
def test_it_builds_from_a_subfolder_of_any_kind_of_checkout(team, tmp_path, kind):
    repository, other = team.repository, tmp_path / "检出 2"
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    repository.git("commit", "--message=a submodule")
    match kind:
        case "shallow":
            repository.git("clone", "--depth=1", repository.root.as_uri(), other)
        case "worktree":
            repository.git("worktree", "add", "--detach", other)
        case "sha256":
            repository.git("init", "--object-format=sha256", other)
    repository.root = other
    if kind == "sha256":
        repository.commit(PROJECT)

    assert team(repository=str(other / "tests")).output.passed
    assert repository.git("diff", "--name-only", "HEAD", "stretto/r1").split() == [
        b"double.py",
        b"tests/test_double.py",
    ]
    repository.git("fsck", "--strict")
