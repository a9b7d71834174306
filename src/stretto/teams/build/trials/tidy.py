"""Ruff mends Python before any model reads it, and leaves alone what the change did not touch."""

import json
import re
import subprocess
import sys
import typing
from collections.abc import Mapping
from pathlib import Path

from stretto.teams.build.repository.paths import is_module, module_of
from stretto.workspace.snapshot import Files, Snapshot

RUFF_SECONDS = 60
_CONFIGURATIONS = (".ruff.toml", "ruff.toml", "pyproject.toml")
_DEFAULTS = ["--isolated", "--config=lint.select=['F401', 'F541', 'I', 'W']"]
_RELATIVE_IMPORT = re.compile(r"^from \.", re.MULTILINE)
_HEADER = re.compile(
    r'''(?:\#.*\n|\s*\n|r?"""(?s:.*?)""".*\n|r?\'\'\'(?s:.*?)\'\'\'.*\n|from __future__ .*\n)*'''
)


class Tidier:
    """Ruff reads the project's settings, which are data. It runs no code of the project."""

    def __init__(self, base: Snapshot, folder: Path) -> None:
        folder.mkdir()
        self._folder, self._options = folder, _DEFAULTS
        for name in _CONFIGURATIONS:
            text = base.text(name)
            if text is not None and (name != "pyproject.toml" or "[tool.ruff" in text):
                (folder / name).write_text(text, "utf-8")
                self._options = [f"--config={name}"]
                break

    def tidy(self, files: Files, project: Snapshot, homes: Mapping[str, str]) -> Files:
        """`homes` gives the file that defines each name of the project."""
        roots = {
            module_of(path).partition(".")[0]
            for path in project.plus(files).paths
            if is_module(path)
        }
        packages = json.dumps(sorted(filter(str.isidentifier, roots)))
        # An unused import of the project's own may be there to export a name, or to register one.
        settings = "isort.known-first-party", "pyflakes.allowed-unused-imports"
        own = [f"--config=lint.{setting}={packages}" for setting in settings]
        return {
            path: self._tidy(path, text, project.text(path), homes, own)
            if text and is_module(path)
            else text
            for path, text in files.items()
        }

    def _tidy(
        self, path: str, text: str, before: str | None, homes: Mapping[str, str], own: list[str]
    ) -> str:
        missing = self._undefined(path, text) - self._undefined(path, before or "")
        imports = filter(None, (_import_of(name, path, homes) for name in sorted(missing)))
        top = len(header[0]) if (header := _HEADER.match(text)) else 0
        text = text[:top] + "".join(imports) + text[top:]
        spared = ["--unfixable=F401"] if _RELATIVE_IMPORT.search(text) else []
        for command in (["check", "--fix-only", *own, *spared], ["format"]):
            # What would also change the file as it was, would change lines that nobody edited.
            if not before or self._ruff(path, before, *command, *self._options) == before:
                text = self._ruff(path, text, *command, *self._options) or text
        return text

    def _undefined(self, path: str, text: str) -> set[str]:
        options = "--isolated", "--select=F821", "--exit-zero", "--output-format=concise"
        report = self._ruff(path, text, "check", *options) if text else None
        return set(re.findall(r"Undefined name `(\w+)`", report or ""))

    def _ruff(self, path: str, text: str, *arguments: str) -> str | None:
        """None if ruff cannot read the code or the settings. The tests then say what is wrong."""
        from ruff import find_ruff_bin

        ended = subprocess.run(
            [find_ruff_bin(), *arguments, "--no-cache", f"--stdin-filename={path}"],
            input=text.encode(),
            capture_output=True,
            cwd=self._folder,
            env={},
            timeout=RUFF_SECONDS,
        )
        return None if ended.returncode else ended.stdout.decode()


def _import_of(name: str, path: str, homes: Mapping[str, str]) -> str | None:
    if homes.get(name, path) != path:
        return f"from {module_of(homes[name])} import {name}\n"
    if name in typing.__all__ and name != "Counter":  # That one is meant to be collections'.
        return f"from typing import {name}\n"
    return f"import {name}\n" if name in sys.stdlib_module_names and name != "this" else None
