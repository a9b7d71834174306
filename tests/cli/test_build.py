import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.support.chat_server import tool_calls
from tests.support.developers import (
    DOUBLE,
    PROJECT,
    SQUARE,
    ServedDevelopers,
    analysis,
    both,
    create,
    edit,
    task,
)


@pytest.fixture
def developers(server, repository, sandbox, monkeypatch):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    repository.commit(PROJECT)
    return ServedDevelopers(server)


def test_a_requirement_in_a_file_is_built_with_the_projects_settings(
    stretto, developers, repository
):
    repository.commit({"stretto.yaml": "build:\n  agents:\n    coder: {add: 'Mind {{ this }}.'}\n"})
    repository.write("需求.txt", "实现加倍函数，返回输入的两倍。\r\n".encode("gbk"))
    developers.replies["reviewer"] = {"findings": [], "commit_message": "实现加倍函数"}
    developers.replies["coder"]["notes"] = ["\x1b[2JRestart."]

    printed = stretto("build", "需求.txt", "--branch", "feature/double")

    assert printed.code == 0 and "PASSED" in printed.out and "uncommitted" in printed.err
    assert "2 passed, 0 failed" in printed.out and "4 calls" in printed.out
    assert "\x1b" not in printed.out and "Mind {{ this }}." in developers.texts["coder"]
    subject = repository.git("log", "-1", "--format=%s", "feature/double").decode()
    assert subject == "实现加倍函数\n" and "返回输入的两倍" in developers.texts["coder"]


def test_a_dry_run_prints_a_diff_that_git_applies(stretto, developers, repository):
    printed = stretto("build", "Add double.", "--dry-run")

    assert printed.code == 0 and repository.git("branch") == b"* main\n"
    subprocess.run(["git", "apply"], input=printed.out.encode(), check=True)
    assert (repository.root / "double.py").read_text() == DOUBLE


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [("utf-8", "\x1b[2J \u202e"), ("gb18030", "返回输入的两倍"), ("utf-16", "两倍")],
)
def test_a_printed_diff_is_exact_for_text_that_cannot_be_printed(
    stretto, developers, repository, encoding, comment
):
    notes, before = repository.root / "notes.txt", "这是项目的说明文件，请先阅读。\nTODO\n"
    notes.write_text(before, encoding)
    repository.git("add", ".")
    repository.git("commit", "-m", "Notes")
    edits = create("double.py", DOUBLE), edit("notes.txt", "TODO", comment)
    developers.replies["coder"] = both(*edits)

    printed = stretto("build", "Add double.", "--dry-run")

    assert "\x1b" not in printed.out and "\u202e" not in printed.out
    subprocess.run(["git", "apply"], input=printed.out.encode(), check=True)
    assert notes.read_text(encoding) == before.replace("TODO", comment)
    assert (repository.root / "double.py").read_text() == DOUBLE


def test_a_stuck_build_exits_4_then_1_if_accepted_and_3_with_yes(stretto, developers):
    developers.replies["coder"] = create("double.py", SQUARE)
    command = "build", "Add double.", "--rounds", 0, "--format", "json"

    waiting = stretto(*command, "--id", "r")
    assert waiting.code == 4 and "assert 9 == 6" in waiting.json["questions"][0]["text"]
    accepted = stretto("answer", "r", "q1", "accept", "--format", "json")
    assert (accepted.code, accepted.json["passed"], accepted.json["branch"]) == (
        1,
        False,
        "stretto/r",
    )
    failed = stretto(*command, "--yes")
    assert (failed.code, failed.json["branch"]) == (3, None)


def test_bad_usage_is_refused_before_any_model_call(stretto, developers, repository, tmp_path):
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose" / "notes.py").touch()
    repository.git("branch", "taken/x")
    mistakes = {
        ("",): "is empty",
        ("specs.md",): "cannot be read",
        ("--yess",): "Unknown option",
        ("x", "--repo", tmp_path / "nowhere"): "not a folder",
        ("x", "--repo", tmp_path / "loose"): "Commit its files first",
        ("x", "--branch", "main"): "exists already",
        ("x", "--branch", "taken"): "taken/x exists already",
        ("x", "--branch", "a..b"): "cannot be a branch's name",
        ("x", "--rounds", "-1"): "--rounds",
    }
    for arguments, cause in mistakes.items():
        printed = stretto("build", *arguments)
        assert printed.code == 2 and cause in printed.err, arguments
    assert developers.calls == []


def test_without_a_sandbox_it_refuses_unless_told_otherwise(stretto, developers, monkeypatch):
    monkeypatch.setattr(
        "stretto.sandbox.bubblewrap.why_unavailable", lambda: "bwrap is not installed"
    )

    refused = stretto("build", "Add double.")

    assert refused.code == 2 and "--container" in refused.err and "--no-sandbox" in refused.err
    assert stretto("build", "Add double.", "--no-sandbox").code == 0


def test_kill_9_at_any_stage_then_resume_gives_one_branch_and_one_commit(
    spawn, developers, repository, tmp_path
):
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").write_text(
        f'#!/bin/sh\n{shutil.which("git")} "$@"; code=$?\n'
        'case "$*" in *" $STAGE "*) kill -9 $PPID;; esac\nexit $code\n'
    )
    (programs / "git").chmod(0o755)
    command = "build", "Add double.", "--id", "r"
    stages = ["checkout-index", "analyst", "tester", "hash-object", "reviewer"]

    for stage in [*stages, "commit-tree", "update-ref", "none"]:
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        process = spawn(
            *command, env=os.environ | {"PATH": path, "STAGE": stage, "TMPDIR": str(tmp_path)}
        )
        developers.on_call = lambda agent, at=stage, it=process: agent == at and it.kill()
        _, errors = process.communicate(timeout=120)
        assert process.returncode == (0 if stage == "none" else -signal.SIGKILL), (stage, errors)
        command = "resume", "r"

    assert repository.git("branch", "--format=%(refname:short)").split() == [b"main", b"stretto/r"]
    assert repository.git("rev-list", "--count", "--all") == b"2\n"
    assert b"commit" not in repository.git("fsck", "--unreachable")
    assert (developers.calls.count("analyst"), developers.calls.count("tester")) == (2, 2)


def test_after_kill_9_in_a_coders_loop_its_copy_is_rebuilt_with_no_call_or_test_repeated(
    spawn, developers, repository, tmp_path
):
    counts = tmp_path / "test runs"
    counting = (
        f"from calc import add\n\n\ndef test_it():\n    open({str(counts)!r}, 'a').write('.')\n"
    )
    turns = [
        [("edit", edit("double.py", "", SQUARE)), ("edit", edit("test_try.py", "", counting))],
        [("run_tests", {"files": ["test_try.py"]})],
        [("edit", edit("double.py", "n * n", "2 * n")), ("delete", {"path": "test_try.py"})],
    ]
    asked = []

    def coder(seen):
        asked.append(turn := sum(m["role"] == "assistant" for m in seen.body["messages"]))
        if asked == [0, 1, 2]:
            process.kill()
        calls = turns[turn] if turn < len(turns) else []
        written = [(name, json.dumps(given.get("edits", [given])[0])) for name, given in calls]
        return tool_calls(*written) if written else {}

    developers.replies["coder"] = coder
    process = spawn("build", "Add double.", "--id", "r", "--no-sandbox")
    process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL and counts.read_text() == "."

    resumed = spawn("resume", "r")
    _, errors = resumed.communicate(timeout=120)

    assert resumed.returncode == 0, errors
    assert asked == [0, 1, 2, 2, 3] and counts.read_text() == "."
    assert repository.git("show", "stretto/r:double.py").decode() == DOUBLE


def test_several_questions_are_answered_at_once_and_a_follow_up_adds_to_the_branch(
    stretto, developers, repository
):
    doubts = [{"question": text, "assumption": "No."} for text in ("Floats?", "Text?")]
    developers.replies["analyst"] = analysis(doubts=doubts)

    waiting = stretto("build", "Add double.", "--id", "r", "--format", "json")
    ids = {
        question["text"].partition("?")[0]: question["id"] for question in waiting.json["questions"]
    }
    for mistake in (["q2"], ["q3", "ok"], ["q1", "ok"]):
        assert stretto("answer", "r", "q1", "ok", *mistake).code == 2
    done = stretto("answer", "r", ids["Floats"], "Yes, too.", ids["Text"], "ok", "--format", "json")

    assert [decision["answer"] for decision in done.json["decisions"]] == ["Yes, too.", "No."]

    developers.replies["analyst"] = analysis(task(file="tests/test_double.py"))
    developers.replies["coder"] = edit("tests/test_double.py", "== 6", "== 3 + 3")
    printed = stretto("build", "Spell the six out.", "--continue", "r", "--yes")

    assert "on the branch stretto/r." in printed.out and "by the reviewer" in printed.out
    assert "+    assert double(3) == 3 + 3" in printed.out
    assert repository.git("rev-list", "--count", "main..stretto/r") == b"2\n"
