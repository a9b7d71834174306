"""Every example in the docs runs, against a stand-in model, and every link leads somewhere.

A page's Python blocks share one namespace, and a `# => text` line is what the code prints.
A block whose first line is `# team.yaml` or `# logic.py` is saved under that name, or added to
that file if the line ends in `, continued`. A saved team file must load.

A `$ stretto …` line must be a command that the command line accepts. The lines below it must be
among those that it prints, where `…` stands for any text. Only the tutorial's other commands run.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote

import pytest

from stretto.cli.main import run
from stretto.teamfile import load_team
from tests.support.chat_server import completion, tool_calls
from tests.support.samples import sample

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "examples/README.md"])
# Their blocks are signatures, which do not run.
GENERATED = (DOCS / "reference/cli.md", DOCS / "reference/python.md")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE_NAME = re.compile(r"# ([\w.-]+\.(?:ya?ml|py))(, continued)?\n")
BAD_USAGE = 2


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if block[0] in ("python", "console", "yaml")]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """The file and the anchor of each relative link."""
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / unquote(path)).resolve() if path else page, unquote(anchor)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def respond(seen):
    """Calls an agent's first tool once, and gives the simplest answer that fits."""
    if seen.body.get("tools") and seen.body["messages"][-1]["role"] != "tool":
        tool = seen.body["tools"][0]["function"]
        return tool_calls((tool["name"], json.dumps(sample(tool["parameters"]))))
    schema = seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
    return completion(sample(schema) if schema else "Some text.")


class Reader:
    """Follows a page, as someone at a terminal would."""

    def __init__(self, capsys):
        self.module = ModuleType("page")
        self._capsys = capsys
        self._exit_code = 0

    def follow(self, page):
        for language, code in examples(page):
            if file := FILE_NAME.match(code):
                self._save(Path(file[1]), code, append=bool(file[2]))
            elif language == "python":
                exec(compile(code, page.name, "exec"), vars(self.module))
                expected = re.findall(r"^ *# => (.*)$", code, re.MULTILINE)
                assert self._capsys.readouterr().out.splitlines() == expected
            for command, shown in COMMAND.findall(code):
                if command.startswith("stretto "):
                    self._compare(shown, self._stretto(command))
                elif page.name == "tutorial.md":
                    self._compare(shown, self._shell(command))

    def _save(self, file, code, append):
        file.write_text((file.read_text("utf-8") if append else "") + code, "utf-8")
        if file.suffix != ".py" and re.search(r"^flow:", code, re.MULTILINE):
            load_team(file)

    def _stretto(self, command):
        self._exit_code, printed = run(shlex.split(command)[1:]), self._capsys.readouterr()
        assert self._exit_code != BAD_USAGE, printed.err
        return printed.out + printed.err

    def _shell(self, command):
        script = f"(exit {self._exit_code}); {command}"  # So that `$?` is the last command's.
        ended = subprocess.run(script, shell=True, input="", capture_output=True, text=True)
        self._exit_code = ended.returncode
        return ended.stdout + ended.stderr

    def _compare(self, shown, printed):
        for line in filter(None, shown.splitlines()):
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(f"^{pattern} *$", printed, re.MULTILINE), f"No {line!r} in:\n{printed}"


@pytest.fixture
def reader(server, monkeypatch, folder, capsys, tmp_path):
    server.respond = respond
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # Other tests leave folders to prune.
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Ours take seconds to import.
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(ROOT / "examples", folder / "examples")
    reader = Reader(capsys)
    monkeypatch.setitem(sys.modules, "page", reader.module)
    return reader


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p not in GENERATED and examples(p)], ids=name_of
)
def test_the_examples_run(page, reader):
    reader.follow(page)


async def test_the_fleets_example_runs_on_a_real_fleet(reader, temporal_address, tmp_path):
    reader.follow(DOCS / "fleet.md")
    page = reader.module
    place = page.Fleet(temporal_address, queue="manual"), str(tmp_path / "fleet.db")
    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        worker = tasks.create_task(page.work(*place))
        assert await page.decide(*place, "A monorepo") == "Some text."
        worker.cancel()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_leads_to_every_guide_and_a_guide_to_every_reference():
    references = {page for page in PAGES if page.parent.name == "reference"}
    guides = set(PAGES) - references
    from_readme = {target for target, _ in links(ROOT / "README.md")}
    from_guides = {target for guide in guides for target, _ in links(guide)}
    assert guides - from_readme <= {ROOT / "README.md"}
    assert references - from_guides == set()


def test_the_pages_that_the_source_names_exist():
    files = [
        file
        for folder in ("src", "benchmarks", "evals", "examples", "faults")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".py", ".toml", ".lua", ".html", ".yaml")
    ]
    named = {p for file in files for p in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
