"""The real SmolLM2-135M: too weak to be of use, but it takes the same path as the default."""

import json
import os
import subprocess
import sys
import time
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import stretto
from stretto import Agent, Model, StrettoError
from stretto.models.download import choose_gguf
from tests.support.texts import read, written

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FIRST_USE = [
    sys.executable,
    "-c",
    f"from stretto.models.local import model_file; print(model_file({TINY!r}))",
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    environment = os.environ | {"STRETTO_CACHE": str(folder)}
    first = subprocess.run(FIRST_USE, env=environment, capture_output=True, text=True)
    if "cannot be downloaded" in first.stderr:
        pytest.skip(f"{TINY} cannot be downloaded from Hugging Face")
    assert first.returncode == 0, first.stderr
    return folder


@pytest.fixture
def tiny(cache, monkeypatch):
    monkeypatch.setenv("STRETTO_CACHE", str(cache))
    return f"local:{TINY}"


async def test_the_converted_model_makes_sense_and_streams(tiny):
    agent = Agent("a", "Answer briefly.", temperature=0, max_tokens=100)
    async with stretto.Runtime(model=tiny) as runtime:
        run = await runtime.start(agent, "What is the capital of France?")
        pieces, result = [text for _, text in written(await read(run))], await run.result()
    assert (len(pieces) > 1, "".join(pieces)) == (True, result.output)
    assert "Paris" in result.output
    assert (result.usage.cost, result.usage.input_tokens > 10) == (0, True)


def test_a_schema_constrains_a_gguf_file(cache):
    class Mood(BaseModel):
        mood: Literal["glad", "sad"]
        strength: int = Field(ge=1, le=5)

    class Answer(BaseModel):
        found: Mood

    (file,) = cache.glob("*.gguf")
    agent = Agent("a", "Judge the mood.", output=Answer, temperature=0, reasks=0)
    assert 1 <= stretto.run(agent, "Lovely!", model=f"local:{file}").output.found.strength <= 5


def test_a_cut_off_reply_and_an_overflow_are_failures(tiny):
    agent = Agent("a", "Answer at length.", temperature=0, max_tokens=3, reasks=0)
    assert "cut off" in stretto.run(agent, "Tell a story.", model=tiny).problems[0].reason
    narrow = Model(tiny, context_tokens=512)
    assert "does not fit" in stretto.run(agent, "word " * 2000, model=narrow).problems[0].reason


def test_a_review_runs_on_it_offline(tiny, folder):
    (folder / "run.py").write_text("def run(text):\n    return eval(text)\n")
    # No analyser finds this flaw, so the model is asked.
    (folder / "pay.js").write_text("items.forEach(async (item) => {\n  await pay(item);\n});\n")
    done = subprocess.run(
        [sys.executable, "-m", "stretto", "review", ".", "--model", tiny, "--format", "json"],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "nothing")},
        capture_output=True,
    )
    report = json.loads(done.stdout)
    assert (report["verdict"], report["coverage"][0]["state"]) == ("REQUEST_CHANGES", "reviewed")
    assert report["usage"]["output_tokens"] > 0


def test_first_use_survives_a_kill_and_a_rival(cache, tmp_path):
    """`cache` has the download done, which leaves the conversion."""
    mine = tmp_path / "cache"
    with subprocess.Popen(FIRST_USE, stderr=subprocess.DEVNULL) as victim:
        while victim.poll() is None and not list(mine.glob("*.partial")):
            time.sleep(0.001)
        victim.kill()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    outputs = [
        rival.communicate() for rival in [subprocess.Popen(FIRST_USE, **pipes) for _ in "ab"]
    ]

    (made,), (reference,) = mine.glob("*.gguf"), cache.glob("*.gguf")
    assert made.read_bytes() == reference.read_bytes()
    assert [printed.strip() for printed, _ in outputs] == [str(made)] * 2
    assert sum("Converting" in told for _, told in outputs) <= 1
    assert not list(mine.glob("*.partial"))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "neither a GGUF file"),
        (b"text", "not a GGUF file"),
        (b"GGUF\3\0\0\0junk", "cannot be loaded"),
    ],
)
def test_a_file_that_is_no_model_is_explained(folder, content, said):
    if content:
        (folder / "m.gguf").write_bytes(content)
    assert said in stretto.run(Agent("a", "Answer."), 1, model="local:m.gguf").problems[0].reason


def test_a_file_is_chosen_from_a_gguf_repository():
    files = ["README.md", "m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf"]
    assert choose_gguf("o/r", files, "") == "m-Q4_K_M.gguf"
    assert choose_gguf("o/r", files, "q8_0") == "m-Q8_0.gguf"
    assert choose_gguf("o/r", files[:2], "") == "m-F16.gguf"
    with pytest.raises(StrettoError, match=r"It has: m-F16\.gguf"):
        choose_gguf("o/r", files, "Q2")
