"""The prover: an agent that writes inputs. Code accepts only those that cannot fake a failure."""

import ast
from dataclasses import dataclass

from pydantic import BaseModel, Field

from stretto import Step
from stretto.documents.python import parse_snippet
from stretto.teams.review.agents import agent, prompt
from stretto.teams.review.proof.functions import Function, matches_signature
from stretto.teams.settings import Adjustment

MAX_INPUTS = 8
MAX_INPUT_CHARACTERS = 2000
SMALL_MODEL_TOKENS = 200

# No loop, branch, comparison or subscript: with those, the input itself could fail on a difference.
_PLAIN = (
    *(ast.Module, ast.Expr, ast.Assign, ast.Call, ast.keyword, ast.Name, ast.Attribute),
    *(ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.expr_context),
    *(ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Import, ast.ImportFrom, ast.alias),
)
_VALUE_MODULES = frozenset("collections datetime decimal fractions io math pathlib uuid".split())
_UNSAFE_NAMES = frozenset(
    """
    eval exec compile open input globals locals vars getattr setattr delattr breakpoint exit quit
    """.split()
)


@dataclass(frozen=True)
class ProverInput:
    name: str
    code: str
    suspicions: tuple[str, ...]
    had_examples_run: bool


class Inputs(BaseModel):
    calls: list[str] = Field(description="Python, such as f([1, 2], 0)")


class FewInputs(Inputs):
    calls: list[str] = Field(max_length=MAX_INPUTS // 2)


def prover(adjustment: Adjustment, *, is_small: bool) -> Step[ProverInput, Inputs]:
    role, task = adjustment.brief(prompt("prover")), prompt("suspect")
    output, limit = (FewInputs, SMALL_MODEL_TOKENS) if is_small else (Inputs, None)
    return agent(
        "prover", adjustment, role, task, input=ProverInput, output=output, max_tokens=limit
    )


def valid_calls(reply: Inputs, function: Function) -> list[str]:
    """The inputs that are valid calls of the function, normalised and without duplicates."""
    modules = (parse_snippet(t.strip()) for t in reply.calls if len(t) <= MAX_INPUT_CHARACTERS)
    valid = (
        ast.unparse(m)
        for m in map(_without_assertion, filter(None, modules))
        if _is_valid(m, function)
    )
    return list(dict.fromkeys(valid))[:MAX_INPUTS]


def _without_assertion(module: ast.Module) -> ast.Module:
    """Strips the result that the model expects, which is only its opinion."""
    while module.body:
        match module.body[-1]:
            case (
                ast.Assert(test=inner)
                | ast.Expr(ast.Compare(left=inner))
                | ast.Expr(ast.Call(func=ast.Name("print"), args=[inner]))
            ):
                module.body[-1] = ast.Expr(inner)
            case _:
                break
    return module


def _is_valid(module: ast.Module, function: Function) -> bool:
    owner, _, own_name = function.name.rpartition(".")
    nodes = list(ast.walk(module))
    match module.body[-1:]:
        case [ast.Expr(ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) as call)]:
            is_static = "staticmethod" in map(ast.unparse, function.new.decorator_list)
            if name == (owner if own_name == "__init__" else own_name):
                is_target = matches_signature(
                    call, function.new, is_bound=bool(owner) and not is_static
                )
            else:  # A constructor, an operator or a private method is reached through its class.
                is_target = bool(owner) and own_name.startswith("_")
        case [ast.Expr(ast.Attribute(attr=name))]:
            is_target = name == own_name
        case _:
            return False
    # Fed its own result, it would get another input after the change than before.
    uses = sum(isinstance(node, ast.Name) and node.id == own_name for node in nodes)
    return is_target and uses <= 1 and all(map(_is_plain, nodes))


def _is_plain(node: ast.AST) -> bool:
    match node:
        case ast.Name(name):
            return name not in _UNSAFE_NAMES and not name.startswith("__")
        case ast.Attribute(attr=name, ctx=use):
            return not name.startswith("__") and isinstance(use, ast.Load)
        case ast.Assign(targets=[ast.Name(name)]):
            return name.islower()
        case ast.Assign():
            return False
        case ast.Import(names):
            return all(alias.name in _VALUE_MODULES for alias in names)
        case ast.ImportFrom(module):
            return module in _VALUE_MODULES
    return isinstance(node, _PLAIN)
