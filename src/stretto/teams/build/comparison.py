"""Compares independent implementations on generated inputs, where only weak tests vouch for one.

Nothing here says which is right. A disagreement shows only that the tests have not settled it.
"""

import ast
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from stretto.documents.examples import Case
from stretto.documents.python import parse
from stretto.teams.build.runner import ProbeRequest
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.probing import constants_in
from stretto.workspace.results import shortened
from stretto.workspace.snapshot import Files, Snapshot

_MAX_FUNCTIONS = 10
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Found(BaseModel):
    input: str = ""
    is_telling: bool = False
    results: tuple[str, str] = ("", "")


class _Search(BaseModel):
    data: _Found = _Found()


@dataclass(frozen=True)
class Comparison:
    probe: Callable[[ProbeRequest], Awaitable[list[str]]]
    project: Snapshot
    names: Collection[str]
    """The functions and classes that the task defines."""
    examples: Sequence[Case]
    """Their inputs are varied."""

    def is_possible(self, files: Files) -> bool:
        return any(self._functions(path, files) for path in files)

    async def disagreements(self, ours: Files, rival: Files) -> list[str]:
        """One for each function. An input that the rival cannot take says nothing against ours."""
        found: list[str] = []
        for path in ours if ours != rival else ():
            if targets := list(self._targets(path, ours, rival))[:_MAX_FUNCTIONS]:
                examples = [case.call for case in self.examples]
                job = {"module": path, "modules": [], "targets": targets, "examples": examples}
                files = self.project.files
                lines = await self.probe(ProbeRequest(files | rival, files | ours, job))
                found += _described(lines)
        return found

    def _targets(self, path: str, ours: Files, rival: Files) -> Iterator[dict[str, object]]:
        own = self._functions(path, ours)
        for name, function in self._functions(path, rival).items():
            if name in own:
                yield {
                    "name": name,
                    "lines": [function.lineno, (function.end_lineno or 0) + 1],
                    "constants": constants_in([*ast.walk(function), *ast.walk(own[name])]),
                    "takes_negatives": False,
                    "returns_nothing": False,
                    "recorded": [],
                }

    def _functions(self, path: str, files: Files) -> dict[str, _Function]:
        """The task's own, by their full names."""
        module = parse(files.get(path) or "") if is_module(path) and not is_test(path) else None
        found: dict[str, _Function] = {}
        for node in module.body if module else ():
            if isinstance(node, _Function) and node.name in self.names:
                found[node.name] = node
            elif isinstance(node, ast.ClassDef):
                methods = (each for each in node.body if isinstance(each, _Function))
                found |= {
                    f"{node.name}.{method.name}": method
                    for method in methods
                    if {node.name, method.name} & {*self.names} and method.name[0] != "_"
                }
        return found


def _described(lines: list[str]) -> Iterator[str]:
    for line in lines:
        with suppress(ValidationError):
            if (found := _Search.model_validate_json(line).data).is_telling:
                theirs, ours = (shortened(result, 300) for result in found.results)
                call = shortened(found.input, 600)
                yield f"{call} gives {ours}, and in another implementation {theirs}"
