import sys

import pytest

TEAM = """\
agents:
  triage:
    instructions: Triage.
    output:
      properties:
        customer: {properties: {name: {type: string}}, required: [name]}
        note: {type: string}
      required: [customer]
  reply: {instructions: "Answer {{ VARIABLE }}."}
  spare: {instructions: Idle.}
flow: {pipeline: [triage, reply]}
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_sound_team_file_exits_0_and_says_what_failures_do(stretto, folder):
    (folder / "团队.YAML").write_text(TEAM.replace("VARIABLE", "customer.name"), "utf-16")
    printed = stretto("check", "团队.YAML")
    assert printed.code == 0, printed.out + printed.err
    assert "triage: failed; skipped reply" in printed.out
    assert "Agents never reached: spare" in printed.out


@pytest.mark.parametrize(
    ("variable", "words"),
    [("customer.nme", "customer has no field 'nme'"), ("note", "note may be absent")],
)
def test_a_template_is_checked_against_an_inline_schema(stretto, folder, variable, words):
    (folder / "team.yaml").write_text(TEAM.replace("VARIABLE", variable))
    printed = stretto("check", "team.yaml")
    assert printed.code == 1
    assert f"triage -> reply: its template uses {variable}, but {words}" in printed.out


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing.yaml"],
        ["team.py:nothing"],
        ["team.py:flow", "--input", "no number"],
        ["team.py:flow", "--timeout", "0"],
    ],
    ids=" ".join,
)
def test_bad_usage_exits_2(stretto, folder, arguments):
    (folder / "team.py").write_text("import stretto\nflow = stretto.Agent('a', 'Go.', input=int)")
    printed = stretto("check", *arguments)
    assert (printed.code, printed.out) == (2, "")
    assert printed.err


def test_a_name_stays_text_in_the_terminal(stretto, folder):
    source = r"import stretto; flow = stretto.Agent('[red]\x1b[2J\nx', 'Go.')"
    (folder / "team.py").write_text(source)
    assert r"[red]\x1b[2J x: failed" in stretto("check", "team.py:flow").out
