import pytest

from stretto import Profile
from tests.support.developers import DOUBLE, PROJECT, analysis, both, checks, create, edit, task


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

    assert report.passed and "````\nUse:\n```sh" in team.asked("coder")[0]
    assert team.delivered("calc.py") == (source + DOUBLE.replace("\n", "\r\n")).encode("gbk")
    assert team.delivered("README.md") == b"Use:\n```sh\nadd\n```\n```\ndouble\n```\n"
    assert team.repository.git("ls-tree", "stretto/r1", "calc.py").startswith(b"100755")


def test_nothing_that_a_model_wrote_is_in_the_commit_message(team):
    musing = "<think>Okay, let me think.</think>"
    plan = analysis(
        task() | {"description": musing}, doubts=[{"question": musing, "assumption": musing}]
    )

    team(
        "Add double. " + "Really. " * 30,
        analyst=[plan],
        coder=[create("double.py", DOUBLE, notes=[musing])],
    )

    assert team.repository.git("log", "-1", "--format=%B", "stretto/r1").decode().strip() == (
        "Add double\n\n- double.py\n- tests/test_double.py\n\nThe tests ran and passed.\n\n"
        "Stretto-Run: r1"
    )


def test_a_large_project_is_described_within_the_models_context(team):
    filler = {f"lib/part{n}.py": f"def part{n}(x):\n    return x\n" * 40 for n in range(300)}
    long = "".join(f"N{n} = {n}\n" for n in range(9000))
    useful = 'def scale_quantity(n, k):\n    """Multiplies."""\n'
    team.repository.commit(
        filler | {"zoo/scaling.py": useful, "double.py": f"{long}double = None\n"}
    )

    report = team(
        "Add double, which scales a quantity.",
        profile=Profile(context_tokens=8000),
        coder=[edit("double.py", "double = None\n", DOUBLE)],
    ).output

    (brief,) = team.asked("coder")
    assert report.passed and len(brief) < 3 * 4000
    assert "scale_quantity(n, k)" in brief and "double = None" in brief and "only parts" in brief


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
