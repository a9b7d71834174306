import json
from pathlib import Path

import pytest

from tests.support.chat_server import completion, tool_calls
from tests.support.developers import DOUBLE, PROJECT, SQUARE, checks


async def test_an_arm_is_scored_by_the_commits_own_tests_and_only_once(
    repository, server, sandbox, tmp_path, monkeypatch, capsys
):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "evals" / "build")
    tasks = __import__("tasks")
    repository.commit(PROJECT)
    repository.commit(
        {"double.py": DOUBLE, "tests/test_double.py": checks("double(3) == 6")["content"]}
    )
    (task := tmp_path / "tasks" / "double").mkdir(parents=True)
    (task / "task.toml").write_text(f"repository = '{repository.root}'\ncommit = 'HEAD'\n")
    (task / "requirement.md").write_text("Add double.")
    written = {"double.py": SQUARE, "tests/test_double.py": checks("double(2) == 4")["content"]}
    edits = [("edit", json.dumps({"path": p, "old": "", "new": t})) for p, t in written.items()]
    server.script(tool_calls(*edits), completion({"passed": True}))
    command = [str(task.parent), "--arm", "plain", "--model", "stand-in", "--base-url", server.url]

    for _ in range(2):
        await tasks.main(command)
        assert "| One plain agent | 0 of 1 | 0 | 1 | 2 |" in capsys.readouterr().out

    assert len(server.seen) == 2 and "test_double" not in server.seen[0].text
    with pytest.raises(tasks.UsageError, match="are: double"):
        await tasks.main([*command, "--task", "triple"])
