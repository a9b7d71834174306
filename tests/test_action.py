"""The GitHub Action's scripts run as a runner runs them, with stand-ins for the programs."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
URL = "https://github.com/acme/shop/pull/7"


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def review(folder, tmp_path):
    """Gives the exit code, the arguments that `stretto` got, and what was printed."""
    given = tmp_path / "arguments"

    def review(then="", is_fork=False, **inputs):
        program(tmp_path / "bin" / "stretto", f"printf '%s\\0' \"$@\" > '{given}'\n{then}")
        values = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        values |= {"pr": URL, "token": "t"} | {k.replace("_", "-"): v for k, v in inputs.items()}
        env = {
            name: values[found[1]]
            for name, text in STEPS["review"]["env"].items()
            if (found := re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", text))
        }
        env |= {
            "IS_READ_ONLY": str(is_fork).lower(),
            "PATH": f"{tmp_path / 'bin'}:{os.defpath}",
            "RUNNER_TEMP": str(tmp_path / "runner temp"),
            "GITHUB_OUTPUT": str(tmp_path / "output"),
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS["review"]["run"]]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        arguments = given.read_text().split("\0")[:-1] if given.exists() else None
        return done.returncode, arguments, done.stdout

    return review


def test_by_default_it_reviews_the_pull_request_and_posts(review):
    assert review()[:2] == (0, ["review", f"--pr={URL}", "--format=github", "--post"])


def test_each_input_becomes_its_option(review):
    _, arguments, _ = review(
        model="m",
        base_url="u",
        fail_on="high",
        baseline="known findings.json",
        lang="zh",
        sarif="out.sarif",
        analysis="a b.sarif\r\n\nc.sarif\n",
        prove="True",
        post="false",
        args="--ignore '*.md'\n--context \"two words\"",
    )
    assert arguments[2:] == shlex.split(
        "--model=m --base-url=u --fail-on=high '--baseline=known findings.json' --lang=zh "
        "--format=github --sarif=out.sarif '--analysis=a b.sarif' --analysis=c.sarif --prove "
        "--ignore *.md --context 'two words'"
    )


def test_no_input_is_run_or_expanded(review, folder):
    (folder / "file").touch()
    _, arguments, _ = review(model='"; touch ran; "', args="* $HOME `id` '$(touch ran)' ;")
    assert '--model="; touch ran; "' in arguments
    assert arguments[-5:] == ["*", "$HOME", "`id`", "$(touch ran)", ";"]
    assert not (folder / "ran").exists()
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.parametrize("inputs", [{"pr": ""}, {"post": "yes"}, {"args": "--context 'open"}])
def test_a_wrong_input_stops_it_before_the_review(review, inputs):
    code, arguments, printed = review(**inputs)
    assert (code, arguments) == (2, None)
    assert printed.startswith("::error::")


def test_a_report_that_quotes_the_code_cannot_command_the_runner(review):
    _, _, printed = review(then="echo ::error::quoted", format="text")
    assert re.fullmatch(r"::stop-commands::(\w{32})\n::error::quoted\n\n::\1::\n", printed)
    assert review(then="echo ::error::ours")[2] == "::error::ours\n"


def test_a_fork_is_reviewed_without_posting(review):
    code, arguments, printed = review(is_fork=True)
    assert (code, "--post" in arguments) == (0, False)
    assert printed.startswith("::notice::")


def test_a_failing_review_fails_the_step_and_its_model_is_still_kept(review, tmp_path):
    code, _, _ = review(then='mkdir -p "$STRETTO_CACHE"; touch "$STRETTO_CACHE/a.gguf"; exit 3')
    assert code == 3
    assert (tmp_path / "output").read_text() == "has-model=true\n"


def test_a_review_that_finds_a_bug_is_still_complete(review, tmp_path):
    assert review(then="exit 1")[0] == 1
    assert (tmp_path / "output").read_text() == "complete=true\n"


def test_it_installs_its_own_checkout_and_imports_nothing_from_the_project(folder, tmp_path):
    for path in (tmp_path / "python", tmp_path / "stretto" / "venv" / "bin" / "python"):
        program(path, 'echo "$@"')
    env = {"PYTHON": tmp_path / "python", "RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": ROOT}
    printed = subprocess.check_output(["bash", "-ec", STEPS["install"]["run"]], env=env, text=True)
    venv, pip = printed.splitlines()
    assert venv.startswith("-I -m venv")
    assert pip.startswith("-I -m pip install")
    assert pip.endswith(f"--constraint {ROOT}/constraints.txt {ROOT}")


def test_the_hook_reviews_the_staged_changes_once():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    assert (hook["entry"], hook["pass_filenames"]) == ("stretto review --staged", False)
