"""Runs a solution in the sandbox: against the hidden tests, or to see how it behaves."""

import ast
import os
import shlex
import sys
import tempfile
from pathlib import Path

from stretto.documents.examples import examples_in
from stretto.sandbox import Limits, Ran, Sandbox
from stretto.teams.build.definitions import code_in
from stretto.workspace.edits import InvalidEdit

PYTHON = shlex.quote(os.path.realpath(sys.executable))
LIMITS = Limits(seconds=20, memory_mb=1024)
DONE = "the judge is done"
# The prompt runs first, as in HumanEval's own harness, for its imports and helper functions.
LOAD = """\
space = {{"__name__": "solution"}}
exec({prompt!r}, space)
exec({code!r}, space)
"""
OBSERVE = """\
seen = []
for call in {calls!r}:
    try:
        seen.append(repr(eval(call, space)))
    except Exception as error:
        seen.append(type(error).__name__)
print({done!r}, seen)
"""


def code_of(reply: str) -> str:
    """A plain reply's code, without the demonstrations and checks that may follow it."""
    try:
        module = ast.parse(code_in(reply))
    except InvalidEdit:
        return ""
    module.body = [n for n in module.body if not isinstance(n, ast.Expr | ast.Assert | ast.If)]
    return ast.unparse(module)


async def is_right(problem: dict[str, str], code: str) -> bool:
    check = f"{problem['test']}\ncheck({problem['entry_point']})"
    ran = await _run(problem, code, f"exec({check!r}, space)\nprint({DONE!r})")
    return ran.ok and DONE in ran.output


async def behaviour(problem: dict[str, str], code: str) -> str | None:
    """Its results on the inputs of the prompt's examples, or its text if there are none."""
    if not code:
        return None
    calls = [case.call for case in examples_in(problem["prompt"])]
    if not calls:
        return _without_docstrings(code)
    ran = await _run(problem, code, OBSERVE.format(calls=calls, done=DONE))
    return ran.output.partition(DONE)[2] or None


async def _run(problem: dict[str, str], code: str, then: str) -> Ran:
    with tempfile.TemporaryDirectory() as folder:
        program = LOAD.format(prompt=problem["prompt"], code=code) + then
        Path(folder, "judge.py").write_text(program, "utf-8")
        return await Sandbox().run(f"{PYTHON} judge.py", Path(folder), limits=LIMITS)


def _without_docstrings(code: str) -> str:
    module = ast.parse(code)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(module)
