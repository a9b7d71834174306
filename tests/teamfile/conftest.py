import sys
from pathlib import Path
from textwrap import dedent

import pytest

from stretto.teamfile import load_team

LOGIC = """
from pydantic import BaseModel
from stretto import context, step

class Verdict(BaseModel):
    go: bool

LIMIT = 3

def yes(value): return True
def no(value): return False
def is_upper(text): return text.isupper()
def length(value) -> int: return len(value)
def words(text: str) -> list[str]: return text.split()
def broken(value): raise RuntimeError("it broke")
def last(dispute): return dispute.positions[-1].source

@step
def shout(text: str) -> str: return text.upper()

async def note(text: str) -> str:
    await context().board.set("note", text)
    return text
"""


@pytest.fixture
def load(folder, monkeypatch):
    """Loads a team from a folder that is not the working one, with logic.py beside it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("team").mkdir()
    Path("team/logic.py").write_text(LOGIC)

    def write_and_load(text):
        Path("team/team.yaml").write_text(dedent(text).lstrip("\n"), "utf-8")
        return load_team("team/team.yaml")

    return write_and_load
