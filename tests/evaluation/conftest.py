import json
import sys

import pytest

from tests.support.reviewer import command

TARGETS = """
from pydantic import BaseModel
from stretto import File, step

class Order(BaseModel):
    item: str
    count: int = 1

@step
def echo(value: object) -> object:
    return value

@step
def text(value: str) -> str:
    return value

@step
def kind(value: File) -> str:
    return value.media_type

@step
def order(value: Order) -> Order:
    return value
"""


@pytest.fixture
def evaluate(capsys, folder, monkeypatch):
    """Evaluates a target on a file's text or bytes, or on a list of cases as JSON Lines."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (folder / "targets.py").write_text(TARGETS)

    def run(cases, *options, name="cases.jsonl", target="echo"):
        if isinstance(cases, list):
            cases = "\n".join(map(json.dumps, cases))
        (folder / name).write_bytes(cases.encode() if isinstance(cases, str) else cases)
        return command(capsys)("eval", f"targets.py:{target}", name, "--format", "json", *options)

    return run
