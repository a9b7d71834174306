"""A model's profile and its name's standing, from the library, the server or the file."""

import re
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest

import stretto
from stretto import Agent, Model
from stretto.models.discovery import deprecation_of
from stretto.models.providers import PROVIDERS
from tests.support.chat_server import error

ROOT = Path(__file__).parents[2]
NAMED = re.compile(rf"\b(?:{'|'.join(PROVIDERS)}):[a-z][\w./-]*\w")
# These have no entry in the library's table, so they are compared with its list of current names.
UNLISTED_WHEN_RETIRED = ("deepseek",)

talker = Agent("talker", "Answer.")


def is_outdated(name):
    from pydantic_ai.models import known_model_names

    is_gone = name.startswith(UNLISTED_WHEN_RETIRED) and name not in known_model_names()
    return is_gone or bool(deprecation_of(Model(name)))


def test_no_page_example_or_help_names_a_retired_model():
    places = ["docs", "README*", "examples", "action.yml", "src", "deploy"]
    listed = subprocess.check_output(["git", "ls-files", *places], cwd=ROOT, text=True)
    named = {
        (path, name)
        for path in listed.splitlines()
        for name in NAMED.findall((ROOT / path).read_text(errors="replace"))
    }
    assert named
    assert is_outdated("openai-chat:gpt-5-mini") and is_outdated("deepseek:deepseek-chat")
    assert sorted((path, name) for path, name in named if is_outdated(name)) == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("anthropic:claude-sonnet-4-5", "retired on 2026-11-30. Use anthropic:claude-sonnet-5-5."),
        ("anthropic:claude-sonet-5-5", "Current names include claude-sonnet-5-5"),
        ("deepseek:deepseek-chat", "deepseek-flash"),
        ("openai:mine", "use openai-chat:mine"),
        ("gemini:gemini-3.8-flsh", "Current names include gemini-3.8-flash"),
        ("ollama:missing", "ollama pull missing"),
    ],
)
def test_a_name_that_is_not_found_gets_the_one_to_use(server, model, name, said):
    server.script(error(404))
    assert said in stretto.run(talker, "it", model=model(name)).problems[0].reason
    assert len(server.seen) == 1


async def test_a_retirement_is_told_before_the_run(model, capsys):
    await model("openai:gpt-5-mini").prepare()
    assert "retired on 2026-12-11" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "context"),
    [
        ("openai:gpt-4o", 128_000),
        ("anthropic:claude-sonnet-5-5", 1_000_000),
        ("anthropic:unheard-of", 200_000),
        ("bedrock:global.anthropic.claude-sonnet-5-5", 1_000_000),
    ],
)
def test_a_hosted_models_context_comes_from_the_library(name, context):
    assert Model(name).profile.context_tokens == context


@pytest.mark.parametrize(
    ("name", "small"),
    [
        ("local", True),
        ("local:unsloth/Qwen3-30B-A3B-GGUF", False),
        ("local:owner/Mixtral-8x7B:q4.gguf", False),
        ("local:HuggingFaceTB/SmolLM2-135M-Instruct", True),
        ("local:owner/unsaid", True),
        ("ollama:llama3.2:1b", True),
        ("ollama:gemma3n:e4b", True),
        ("ollama:qwen3:30b-a3b", False),
        ("qwen:qwen-turbo-1m", False),
        ("openai:gpt-4o", False),
    ],
)
def test_a_name_says_whether_a_model_is_small(name, small):
    assert Model(name).profile.small is small
    assert Model(name, small=not small).profile.small is not small


@pytest.mark.parametrize(
    ("rows", "small", "context"), [(30_000, False, 16_384), (1000, True, 8192)]
)
def test_a_files_header_says_whether_it_is_small(tmp_path, rows, small, context):
    writer = gguf.GGUFWriter(path := tmp_path / "model.gguf", "llama")
    writer.add_token_list(["a", "b"])
    writer.add_context_length(16_384)
    writer.add_tensor_info("weights", (rows, 10**6), np.dtype("float16"), rows * 2 * 10**6)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    profile = Model(f"local:{path}").profile
    assert (profile.small, profile.context_tokens) == (small, context)
    path.write_bytes(path.read_bytes()[:40])
    assert Model(f"local:{path}").profile == Model("local").profile


@pytest.mark.parametrize("name", ["ollama:tiny", "tiny"])
def test_ollama_is_asked_for_the_context_that_it_chose(server, model, name):
    loaded = []
    server.pages = {
        "/api/ps": lambda: {"models": loaded},
        "/api/generate": lambda: loaded.append({"name": "tiny:latest", "context_length": 20_000}),
        "/api/show": {
            "capabilities": ["completion", "thinking"],
            "model_info": {"general.parameter_count": 10**9, "llama.context_length": 131_072},
        },
    }
    profile = (chosen := model(name)).profile
    assert (profile.context_tokens, profile.small) == (20_000, True)
    assert (profile.native_tools, profile.reasons) == (False, True)
    assert stretto.run(talker, "word " * 5000, model=chosen).status == "ok"


def test_llama_cpp_is_asked_for_its_context_and_size(server, model):
    server.pages = {
        "/props": {"default_generation_settings": {"n_ctx": 2048}},
        "/v1/models": {"data": [{"id": "file.gguf", "meta": {"n_params": 10**9}}]},
    }
    assert (model().profile.context_tokens, model().profile.small) == (2048, True)
    assert model(context_tokens=999).profile.context_tokens == 999


def test_vllm_is_asked_for_its_context(server, model):
    server.pages = {"/v1/models": {"data": [{"id": "stand-in", "max_model_len": 65_536}]}}
    assert model().profile.context_tokens == 65_536


@pytest.mark.parametrize("page", [b"<html>", [], {"data": [7], "models": 1}, {"models": [None]}])
def test_a_server_that_says_nonsense_gets_the_usual_profile(server, model, page):
    server.pages = dict.fromkeys(["/api/ps", "/api/show", "/api/generate", "/props"], page)
    server.pages["/v1/models"] = page
    assert model().profile == stretto.models.protocol.Profile()
