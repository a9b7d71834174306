"""Builds stretto-slim from the source and the version bounds of stretto."""

import re
import runpy
import tomllib
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

HERE = Path(__file__).resolve().parent
# An sdist cannot reach above itself, so it carries a copy.
COPY, COPIED = "full", ("LICENSE", "README.md", "pyproject.toml", "src/stretto")
ROOT = HERE / COPY if (HERE / COPY).is_dir() else HERE.parent


def without_bounds(requirement):
    return re.split(r"[<>=!~;]", requirement)[0].strip()


class Metadata(MetadataHookInterface):
    def update(self, metadata):
        full = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        extras = runpy.run_path(str(ROOT / "src/stretto/extras.py"))["EXTRAS"]
        always = {without_bounds(each): each for each in full["dependencies"]}
        optional = full["optional-dependencies"]
        metadata.update({key: full[key] for key in metadata["dynamic"] if key in full})
        metadata["readme"] = {
            "text": (ROOT / full["readme"]).read_text("utf-8"),
            "content-type": "text/markdown",
        }
        metadata["dependencies"] = [
            bounded
            for name, bounded in always.items()
            if not any(name in names for names in extras.values())
        ]
        metadata["optional-dependencies"] = {
            extra: [always[name] for name in names if name in always] + optional.get(extra, [])
            for extra, names in extras.items()
        }


class Source(BuildHookInterface):
    def initialize(self, version, build_data):
        if self.target_name == "sdist":
            files = {ROOT / name: f"{COPY}/{name}" for name in COPIED}
        elif version == "editable":
            raise ValueError("stretto-slim cannot be editable. Use: pip install --editable .")
        else:
            licence = f"stretto_slim-{self.metadata.version}.dist-info/licenses/LICENSE"
            files = {ROOT / "src/stretto": "stretto", ROOT / "LICENSE": licence}
        build_data["force_include"] |= {str(path): place for path, place in files.items()}
