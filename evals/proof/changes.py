"""Seeded changes to HumanEval's solutions: some break the function, and some keep its behaviour.

The hidden tests decide which is which. No reviewer is shown them.
"""

import ast
import copy
import os
import random
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stretto.sandbox import Limits, Sandbox

PYTHON = shlex.quote(os.path.realpath(sys.executable))
LIMITS = Limits(seconds=10, memory_mb=1024)
MUTATED = {
    **{ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In},
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Mod: ast.FloorDiv},
    **{ast.Div: ast.FloorDiv, ast.FloorDiv: ast.Mod, ast.And: ast.Or, ast.Or: ast.And},
}
MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
MIRRORED |= {ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}

Problem = dict[str, str]
Rewrite = tuple[str, str]
"""Its kind, and the file's new text."""


@dataclass(frozen=True)
class Case:
    name: str
    breaks: bool
    kind: str
    before: str
    after: str


async def cases(problems: list[Problem], seed: int, each: int) -> list[Case]:
    """`each` of both sorts, in turn, and no two of one problem."""
    chance, made = random.Random(seed), []
    for problem in chance.sample(problems, len(problems)):
        if len(made) == 2 * each:
            break
        breaks, source = len(made) % 2 == 0, problem["prompt"] + problem["canonical_solution"]
        rewrites = list((mutations if breaks else refactorings)(source, problem["entry_point"]))
        kinds = sorted({kind for kind, _ in rewrites})
        chance.shuffle(rewrites)
        chance.shuffle(kinds)
        for kind, after in sorted(rewrites, key=lambda rewrite: kinds.index(rewrite[0])):
            if await passes(problem, after) != breaks:
                made.append(Case(problem["task_id"].replace("/", "-"), breaks, kind, source, after))
                break
    return made


async def passes(problem: Problem, source: str) -> bool:
    program = f"{source}\n{problem['test']}\ncheck({problem['entry_point']})"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "judge.py").write_text(program, "utf-8")
        return (await Sandbox().run(f"{PYTHON} judge.py", Path(folder), limits=LIMITS)).ok


def mutations(source: str, function: str) -> Iterator[Rewrite]:
    return _rewrites(source, function, _mutation)


def refactorings(source: str, function: str) -> Iterator[Rewrite]:
    yield from _rewrites(source, function, _refactoring)
    names = [node for node in _nodes(source, function) if isinstance(node, ast.Name)]
    parameters = {node.arg for node in ast.walk(ast.parse(source)) if isinstance(node, ast.arg)}
    for local in sorted({n.id for n in names if isinstance(n.ctx, ast.Store)} - parameters):
        renamed, uses = source, [name for name in names if name.id == local]
        for use in sorted(uses, key=lambda use: (-use.lineno, -use.col_offset)):
            renamed = _replaced(renamed, use, f"{local}_value")
        yield "rename", renamed


def _mutation(node: ast.AST) -> Rewrite | None:
    twin = copy.deepcopy(node)
    match twin:
        case ast.Compare(ops=[operator]) if type(operator) in MUTATED:
            kind, twin.ops = "comparison", [MUTATED[type(operator)]()]
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if type(op) in MUTATED:
            kind, twin.op = "operator", MUTATED[type(op)]()
        case ast.Constant(value=int(value)):
            kind, twin.value = "constant", (not value) if isinstance(value, bool) else value + 1
        case ast.UnaryOp(op=ast.Not(), operand=twin):
            kind = "negation"
        case _:
            return None
    return kind, ast.unparse(twin)


def _refactoring(node: ast.AST) -> Rewrite | None:
    match node:
        case ast.Compare(left, [operator], [right]) if type(operator) in MIRRORED:
            return "mirror", ast.unparse(ast.Compare(right, [MIRRORED[type(operator)]()], [left]))
        case ast.AugAssign(ast.Name(name) as target, operator, value):
            return "spell out", f"{name} = {ast.unparse(ast.BinOp(target, operator, value))}"
        case ast.Return(ast.Call() | ast.BinOp() | ast.ListComp() | ast.Compare() as value):
            return "extract", f"answer = {ast.unparse(value)}\nreturn answer"
        case ast.If(test, body, [_, *_] as otherwise):
            return "invert", ast.unparse(ast.If(ast.UnaryOp(ast.Not(), test), otherwise, body))
    return None


def _rewrites(
    source: str, function: str, rewrite: Callable[[ast.AST], Rewrite | None]
) -> Iterator[Rewrite]:
    for node in _nodes(source, function):
        if made := rewrite(node):
            lead = source.split("\n")[node.lineno - 1][: node.col_offset]
            is_elif = (ast.get_source_segment(source, node) or "").startswith("elif")
            if not is_elif and ("\n" not in made[1] or not lead.strip()):
                yield made[0], _replaced(source, node, made[1].replace("\n", f"\n{lead}"))


def _nodes(source: str, function: str) -> list[ast.AST]:
    (definition,) = (n for n in ast.parse(source).body if getattr(n, "name", "") == function)
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    in_strings = {id(n) for s in nodes if isinstance(s, ast.JoinedStr) for n in ast.walk(s)}
    return [node for node in nodes if id(node) not in in_strings]


def _replaced(source: str, node: ast.AST, text: str) -> str:
    lines = re.findall(rb".*\n|.+", source.encode())
    head = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    tail = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    return head.decode() + text + tail.decode()
