"""What the campaign runs: the three teams, a flow for each pattern, and generated flows."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from faults import desk, streams
from faults.flows import FLOWS
from faults.shapes import Node
from tests.support.developers import PROJECT
from tests.support.repository import Repository

TOPIC = "a topic"
_RUN = "run", "flow.py:flow", TOPIC
_HASH = re.compile(r"\b[0-9a-f]{7,}\b")
EXAMPLES = Path(__file__).parents[1] / "examples"
FLAWED = """\
def find(db, name):
    return db.execute(f"SELECT * FROM {name}")  # FLAG security high


def mean(values):
    return sum(values) / len(values)  # FLAG logic medium
"""


@dataclass(frozen=True)
class Subject:
    name: str
    command: tuple[str, ...]
    status: str = "ok"
    """How it ends when undisturbed."""
    pause: float = 0.02
    """About the most seconds that it works between two calls."""
    program: Callable[[Sequence[str]], int] | None = None
    """If it is not the `stretto` command. Each of its processes is given the same arguments."""

    def write_files(self, folder: Path) -> None:
        """Write the files that its command names."""

    def result(self, document: dict, folder: Path) -> dict:
        """What must be the same however the run was disturbed."""
        # Problems are listed as they arise, so their order is a matter of timing.
        return document | {"usage": None, "problems": sorted(document["problems"], key=str)}


class Pattern(Subject):
    def write_files(self, folder: Path) -> None:
        source = f"from faults.flows import FLOWS\n\nflow = FLOWS[{self.name!r}]\n"
        (folder / "flow.py").write_text(source)


@dataclass(frozen=True, kw_only=True)
class Generated(Subject):
    name: str = "generated"
    command: tuple[str, ...] = _RUN
    shape: Node

    def write_files(self, folder: Path) -> None:
        source = f"from faults.shapes import Node, build\n\nflow = build({self.shape!r})\n"
        (folder / "flow.py").write_text(source)


def watched(shape: Node) -> Generated:
    return Generated(shape=shape, command=(TOPIC,), program=streams.watch)


def support_desk(seed: str) -> Subject:
    return Subject("desk", (seed,), program=desk.serve)


class Review(Subject):
    def write_files(self, folder: Path) -> None:
        shutil.copy(EXAMPLES / "shop" / "orders.py", folder)
        (folder / "flawed.py").write_text(FLAWED)


class Contract(Subject):
    def write_files(self, folder: Path) -> None:
        for name in ("services.md", "template.md"):
            shutil.copy(EXAMPLES / "contracts" / name, folder)


class Build(Subject):
    def write_files(self, folder: Path) -> None:
        # The agents are shown the commit's id, so it must be the same in every trial.
        Repository(folder, date="2026-01-01T00:00:00Z").commit(PROJECT)

    def result(self, document: dict, folder: Path) -> dict:
        # A commit's hash covers its time, so the branch is compared by what it holds.
        commits = Repository(folder).git("log", "--all", "--topo-order", "--format=%T %D").decode()
        summary = _HASH.sub("", document["summary"])
        timeless = {"base": None, "commit": commits, "summary": summary}
        return super().result(document, folder) | timeless


SUBJECTS = {
    subject.name: subject
    for subject in [
        Review("review", ("review", "orders.py", "flawed.py"), pause=0.05),
        Contract("contract", ("contract", "services.md", "--against", "template.md")),
        Build("build", ("build", "Add double and triple."), pause=0.5),
        *(Pattern(name, _RUN, "degraded" if name == "modifiers" else "ok") for name in FLOWS),
    ]
}
