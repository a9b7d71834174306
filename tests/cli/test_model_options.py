"""A model's options on the command line and in team files, and what a resume keeps of them."""

import json

import pytest

import stretto
from stretto import Agent, Model, RunRefused, Runtime
from stretto.cli.main import run
from tests.support.chat_server import completion, error

AGENTS = "agents: {talker: {instructions: Answer.}}\nflow: talker\n"


@pytest.fixture(autouse=True)
def _no_usual_model(monkeypatch):
    monkeypatch.delenv("STRETTO_MODEL")


def test_the_options_are_sent_and_a_resume_keeps_them(server, folder, capsys):
    (folder / "team.yaml").write_text(AGENTS)
    server.script(error(402), completion("fine"))
    options = f"--model m --base-url {server.url} --thinking low --price 1e6,2e6 --model-timeout 50"
    options += " --model-setting top_p=0.5 --model-setting mode=fast"
    assert run(["run", "team.yaml", "it", "--id", "r", *options.split()]) != 0
    capsys.readouterr()
    assert run(["resume", "r", "--model-setting", "seed=7", "--format", "json"]) == 0
    first, second = (seen.body for seen in server.seen)
    assert (first["reasoning_effort"], first["top_p"], first["mode"]) == ("low", 0.5, "fast")
    assert second == first | {"seed": 7}
    assert json.loads(capsys.readouterr().out)["usage"]["cost"] == 20


def test_a_team_files_headers_are_read_again_on_a_resume(
    server, folder, store, monkeypatch, capsys
):
    (folder / "team.yaml").write_text(
        f"model:\n  name: m\n  base_url: {server.url}\n  thinking: off\n  settings: {{seed: 7}}\n"
        f"  headers: {{X-Title: plain-secret, X-Key: {{env: GATEWAY_KEY}}}}\n{AGENTS}"
    )
    assert run(["run", "team.yaml", "it"]) != 0
    assert "export GATEWAY_KEY=" in capsys.readouterr().err
    monkeypatch.setenv("GATEWAY_KEY", "gateway-secret")
    server.script(error(402), completion("fine"))
    assert run(["run", "team.yaml", "it", "--id", "r"]) != 0
    assert run(["resume", "r"]) == 0
    assert [seen.headers["x-key"] for seen in server.seen] == ["gateway-secret"] * 2
    assert (server.seen[1].body["seed"], server.seen[1].body["reasoning_effort"]) == (7, "none")
    assert b"-secret" not in store.read_bytes()


async def test_a_run_does_not_go_on_without_its_headers(server):
    talker, headers = Agent("talker", "Answer."), {"X-Key": "secret"}
    server.script(error(402), completion("fine"))
    async with Runtime() as runtime:
        model = Model("m", base_url=server.url, headers=headers, settings={"seed": 7})
        await runtime.run(talker, "it", id="r", model=model)
    async with Runtime() as runtime:
        with pytest.raises(RunRefused, match="model="):
            await runtime.resume(talker, "r")
    async with Runtime(model=Model("m", base_url=server.url, headers=headers)) as runtime:
        assert (await runtime.resume(talker, "r")).status == "ok"
    assert (server.seen[1].body["seed"], server.seen[1].headers["x-key"]) == (7, "secret")


def test_answers_are_not_reused_across_settings(server):
    talker, plain = Agent("talker", "Answer."), Model("m", base_url=server.url)
    first = stretto.run(talker, "it", model=plain)
    stretto.run(talker, "it", model=Model("m", base_url=server.url, thinking=True), reuse=first.id)
    assert len(server.seen) == 2


def test_a_header_that_the_server_echoes_is_hidden(server, store):
    server.script(error(401, "bad X-Key gateway-secret"))
    model = Model("m", base_url=server.url, headers={"X-Key": "Bearer gateway-secret"})
    assert "bad X-Key" in stretto.run(Agent("a", "Answer."), "it", model=model).problems[0].reason
    assert b"gateway-secret" not in store.read_bytes()


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--price 1", "two amounts"),
        ("--price 1,nan", "two amounts"),
        ("--model-setting seed", "KEY=VALUE"),
        ("--thinking hard", "minimal"),
        ("--model-timeout 0", "model-timeout"),
    ],
)
def test_a_wrong_option_is_refused(folder, capsys, option, said):
    (folder / "team.yaml").write_text(AGENTS)
    assert run(["run", "team.yaml", "it", *option.split()]) == 2
    assert said in capsys.readouterr().err
