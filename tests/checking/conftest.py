import sys
from textwrap import dedent

import pytest

from tests.support.reviewer import command

PRELUDE = """\
import asyncio
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from stretto import *

class Ticket(BaseModel):
    customer: str
    urgent: bool

class Order(BaseModel):
    number: int

def agent(name, instructions="Work.", **options):
    return Agent(name, instructions, **options)

a, b, c = agent("a"), agent("b"), agent("c")
triage = agent("triage", output=Ticket)
on_ticket = agent("on_ticket", input=Ticket)
on_order = agent("on_order", input=Order)
on_text = agent("on_text", input=str)

def reading(template):
    return agent("reader", template)
"""


@pytest.fixture
def check(capsys, folder, monkeypatch):
    """Checks the `flow` that some Python defines, and gives the JSON report."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(source, *options):
        (folder / "team.py").write_text(PRELUDE + dedent(source), "utf-8")
        printed = command(capsys)("check", "team.py:flow", "--format", "json", *options)
        assert printed.code != 2, printed.err
        assert printed.code == bool(printed.json["problems"]) == (not printed.json["sound"])
        return printed.json

    return run
