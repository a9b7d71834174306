"""Every example in the docs runs, against a stand-in model.

A page's Python blocks share one namespace, and a `# => text` line is what the code prints.
A `$ stretto …` line must be a command that the command line accepts. A block whose first
line is `# team.yaml` or `# logic.py` is saved under that name, and a saved team file must load.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

from stretto.cli.main import run
from stretto.teamfile import load_team
from tests.support.chat_server import completion
from tests.support.samples import sample

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console|yaml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w.-]+\.(?:ya?ml|py))\n")
BAD_USAGE = 2


@pytest.fixture
def stand_in(server, monkeypatch, folder):
    def respond(seen):
        schema = seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return completion(sample(schema) if schema else "Some text.")

    server.respond = respond
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(ROOT / "examples", folder / "examples")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, stand_in, capsys, monkeypatch):
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if saved := FILE_NAME.match(code):
            Path(saved[1]).write_text(code, "utf-8")
            if language == "yaml" and re.search(r"^flow:", code, re.MULTILINE):
                load_team(saved[1])
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
            expected = re.findall(r"^ *# => (.*)$", code, re.MULTILINE)
            assert capsys.readouterr().out.splitlines() == expected
        for command in re.findall(r"^\$ stretto (.*)$", code, re.MULTILINE):
            exit_code, printed = run(shlex.split(command)), capsys.readouterr()
            assert exit_code != BAD_USAGE, printed.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
