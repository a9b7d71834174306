from pathlib import Path

import pytest

from tests.support.chat_server import completion, error

pytestmark = pytest.mark.usefixtures("reviewer")


def pipeline(last="Step five.", top=""):
    prompts = ["Step one.", "Step two.", "Step three.", "Step four.", last]
    agents = "".join(f"  a{n}: {{instructions: {text}}}\n" for n, text in enumerate(prompts))
    Path("team.yaml").write_text(f"{top}\nagents:\n{agents}flow: [a0, a1, a2, a3, a4]")


@pytest.fixture
def no_model_in_the_environment(reviewer, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    monkeypatch.delenv("STRETTO_BASE_URL")


def test_after_the_last_prompt_is_edited_one_call_is_made(stretto, server):
    pipeline()
    assert stretto("run", "team.yaml", "x", "--id", "first").code == 0
    pipeline("Step five in French.")
    server.seen.clear()
    printed = stretto("run", "team.yaml", "x", "--reuse", "first")
    assert ["French" in seen.text for seen in server.seen] == [True]
    assert "1 call," in printed.err
    assert "4 reused" in printed.err


@pytest.mark.usefixtures("no_model_in_the_environment")
def test_the_model_is_the_flags_then_the_environments_then_the_files(stretto, server, monkeypatch):
    def model_used(*flags):
        assert stretto("run", "team.yaml", "x", *flags).code == 0
        return server.seen[-1].body["model"]

    pipeline(top=f"model: {{name: filed, base_url: '{server.url}'}}")
    assert model_used() == "filed"
    monkeypatch.setenv("STRETTO_MODEL", "exported")
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    assert model_used() == "exported"
    assert model_used("--model", "flagged") == "flagged"


def test_a_file_that_asks_for_a_local_model_sends_nothing_away(stretto, server, monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")
    pipeline(top="model: local:absent.gguf")
    assert stretto("run", "team.yaml", "x").code == 2
    assert not server.seen


@pytest.mark.usefixtures("no_model_in_the_environment")
def test_a_resume_keeps_the_files_model_and_its_price(stretto, server):
    pipeline(top=f"model: {{name: m, base_url: '{server.url}', price: [1000000, 0]}}")
    server.script(completion("x"), error(400), completion("y"))
    assert stretto("run", "team.yaml", "x", "--id", "r").code == 3
    printed = stretto("resume", "r", "--format", "json")
    assert (printed.code, printed.json["usage"]["cost"]) == (0, 50)


def test_a_budget_flag_replaces_only_its_own_limit(stretto, server):
    pipeline(top="budget: {calls: 2}")
    assert stretto("run", "team.yaml", "x", "--id", "r", "--max-tokens", "9999").code == 3
    assert len(server.seen) == 2
    assert stretto("resume", "r", "--max-calls", "5").code == 0
    assert len(server.seen) == 5


def test_a_run_that_waits_is_answered_from_another_folder(stretto, monkeypatch, tmp_path):
    Path("团队.YML").write_text("flow: {person: 'Go?', answer: {type: boolean}}")
    waiting = stretto("run", "团队.YML", "x", "--id", "r", "--format", "json")
    assert waiting.code == 4
    monkeypatch.chdir(tmp_path)
    printed = stretto("answer", "r", waiting.json["questions"][0]["id"], "yes")
    assert (printed.code, printed.out) == (0, "true\n")


def test_an_input_that_does_not_fit_an_inline_schema_is_bad_usage(stretto, server):
    schema = "{properties: {n: {type: integer}}, required: [n]}"
    Path("team.yaml").write_text(f"agents: {{a: {{instructions: Go., input: {schema}}}}}\nflow: a")
    printed = stretto("run", "team.yaml", '{"n": "1"}')
    assert (printed.code, "is not of type 'integer'" in printed.err, server.seen) == (2, True, [])
    assert stretto("run", "team.yaml", '{"n": 1}').code == 0


@pytest.mark.usefixtures("no_model_in_the_environment")
def test_a_files_model_can_have_no_native_tools(stretto, server):
    Path("team.yaml").write_text(
        f"model: {{name: m, base_url: '{server.url}', native_tools: false}}\n"
        "agents: {a: {instructions: Go., tools: [b]}, b: {instructions: Help.}}\n"
        "flow: a"
    )
    stretto("run", "team.yaml", "x")
    assert "tools" not in server.seen[0].body
