"""What the campaign runs: the three teams, and a flow for each pattern."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from faults.flows import FLOWS
from tests.support.developers import PROJECT
from tests.support.repository import Repository

RUN = "trial"
_RUN = "run", "flow.py:flow", "a topic"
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
    weight: int
    """How often it is drawn."""
    status: str = "ok"
    """How it ends when undisturbed."""

    def lay_out(self, folder: Path) -> None:
        """Write the files that its command names."""
        raise NotImplementedError

    def result(self, document: dict, folder: Path) -> dict:
        """What must be the same however the run was disturbed."""
        # Problems are listed as they arise, so their order is a matter of timing.
        return document | {"usage": None, "problems": sorted(document["problems"], key=str)}


class Pattern(Subject):
    def lay_out(self, folder: Path) -> None:
        source = f"from faults.flows import FLOWS\n\nflow = FLOWS[{self.name!r}]\n"
        (folder / "flow.py").write_text(source)


class Review(Subject):
    def lay_out(self, folder: Path) -> None:
        shutil.copy(EXAMPLES / "shop" / "orders.py", folder)
        (folder / "flawed.py").write_text(FLAWED)


class Contract(Subject):
    def lay_out(self, folder: Path) -> None:
        for name in ("services.md", "template.md"):
            shutil.copy(EXAMPLES / "contracts" / name, folder)


class Build(Subject):
    def lay_out(self, folder: Path) -> None:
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
        Review("review", ("review", "orders.py", "flawed.py"), 6),
        Contract("contract", ("contract", "services.md", "--against", "template.md"), 6),
        Build("build", ("build", "Add double and triple."), 2),
        *(Pattern(name, _RUN, 2, "degraded" if name == "modifiers" else "ok") for name in FLOWS),
    ]
}
