"""What a new user gets wrong is named, and is not paid for."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("reviewer")


def team(agent="instructions: Go.", flow="a"):
    Path("team.yaml").write_text(f"agents:\n  a: {{{agent}}}\nflow: {flow}")


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        (["run", "team.yaml", ""], "The input is empty"),
        (["run", "team.yaml", "two", "words"], "Put quotes"),
        (["eval", "team.yaml", "cases.yaml", "--min-score", "0.9"], "--score file.py:name"),
        (["revew"], "See: stretto --help"),
        (["check", "team.yaml", "--encoding", "nope"], "Try utf-8"),
        (["build", "Add it.", "--id", "a\tb"], "A run's id is printable"),
        (["eval", "team.yaml", "cases.yaml", "--jobs", "0"], "--jobs. Must be >= 1"),
        (["eval", "team.yaml", "cases.yaml", "--save-baseline", "."], "cannot be written"),
    ],
)
def test_a_mistaken_command_is_refused_with_its_fix(stretto, server, words, fix):
    team()
    printed = stretto(*words)
    assert (printed.code, fix in printed.err, server.seen) == (2, True, [])


@pytest.mark.parametrize(
    ("agent", "flow", "fix"),
    [
        ("instructions: 'On {input}.'", "a", "Write {{ input }}"),
        ("instructions: 'On {x}.', input: {properties: {x: {type: string}}}", "a", "Write {{ x }}"),
        ("instructions: Go.", "a >> a", "write a list"),
    ],
)
def test_a_habit_from_elsewhere_is_refused_with_its_fix(stretto, agent, flow, fix):
    team(agent, flow)
    printed = stretto("check", "team.yaml")
    assert (printed.code, fix in printed.err) == (2, True)


@pytest.mark.parametrize("text", ["{{input}}", "{other} ${input}", "{% raw %}{input}{% endraw %}"])
def test_other_braces_are_left_alone(stretto, text):
    team(f"instructions: '{text}'")
    assert stretto("check", "team.yaml").code == 0


@pytest.mark.parametrize("words", [["review"], ["contract"], ["build"], ["run", "../team.yaml"]])
def test_a_closed_standard_input_is_refused_alike(stretto, monkeypatch, folder, words):
    team()
    (folder / "team.yaml").rename("../team.yaml")  # A build needs an empty folder.
    monkeypatch.setattr("sys.stdin", None)
    printed = stretto(*words, "-")
    assert (printed.code, printed.err) == (2, "Standard input is closed.\n")


def test_a_resume_refuses_a_file_that_it_cannot_write_before_it_calls_the_model(stretto, server):
    Path("app.py").write_text("x = 1\n")
    stretto("review", "app.py", "--id", "r", "--max-calls", "0")
    printed = stretto("resume", "r", "--max-calls", "99", "--sarif", "gone/out.sarif")
    assert (printed.code, "cannot be written" in printed.err, server.seen) == (2, True, [])


def test_a_files_name_without_an_at_sign_is_pointed_out(stretto):
    team()
    assert "@team.yaml" in stretto("run", "team.yaml", "team.yaml").err
    assert stretto("run", "team.yaml", "long " * 2000).code == 0


@pytest.mark.parametrize("key", ["instructions", "add"])
def test_a_files_name_is_not_taken_for_a_reviewers_instructions(stretto, key):
    Path("app.py").write_text("x = 1\n")
    Path("stretto.yaml").write_text(f"review: {{agents: {{security: {{{key}: rules.md}}}}}}")
    printed = stretto("review", "app.py")
    assert (printed.code, "only this name" in printed.err) == (2, True)


def test_only_a_run_needs_the_variables_of_an_mcp_server(stretto):
    team("instructions: Go., tools: [{mcp: absent, pass_env: [NEVER_SET]}]")
    assert [stretto(command, "team.yaml").code for command in ("check", "graph")] == [0, 0]
    assert "NEVER_SET is not set" in stretto("run", "team.yaml", "x").err


def test_a_cost_budget_without_a_price_does_not_advise_a_resume(stretto):
    team(flow="[a, a]")
    printed = stretto("run", "team.yaml", "x", "--max-cost", "1", "--id", "r")
    assert ("--reuse r" in printed.err, "stretto resume" in printed.err) == (True, False)


def test_a_mistyped_shadow_gets_the_likely_name(stretto):
    Path("team.yaml").write_text(
        "agents: {clerk: {instructions: Go.}, b: {instructions: Run.}}\n"
        "flow: {step: clerk, shadow: b}"
    )
    stretto("run", "team.yaml", "x")
    assert "Did you mean 'clerk'?" in stretto("shadows", "clerck").err
