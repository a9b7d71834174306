"""The prover: an agent that writes inputs. Code admits only those that cannot fake a failure."""

import ast
from dataclasses import dataclass
from functools import lru_cache

from pydantic import BaseModel, Field

from stretto import Agent, Step
from stretto.documents.python import parse_snippet
from stretto.teams.review.prompts import prompt
from stretto.teams.review.proof.functions import Function, suits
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
_POWERS = frozenset(
    """
    eval exec compile open input globals locals vars getattr setattr delattr breakpoint exit quit
    """.split()
)


@dataclass(frozen=True)
class Suspect:
    name: str
    code: str
    suspicions: tuple[str, ...]
    had_examples_run: bool


class Inputs(BaseModel):
    calls: list[str] = Field(description="Python, such as f([1, 2], 0)")


@lru_cache
def prover(adjustment: Adjustment, *, is_small: bool) -> Step[Suspect, Inputs]:
    class FewInputs(Inputs):
        calls: list[str] = Field(max_length=MAX_INPUTS // 2)

    return Agent(
        "prover",
        adjustment.brief(prompt("prover")),
        input=Suspect,
        output=FewInputs if is_small else Inputs,
        prompt=prompt("suspect"),
        temperature=0,
        max_tokens=SMALL_MODEL_TOKENS if is_small else None,
        **adjustment.options,
    )


def admitted(reply: Inputs, function: Function) -> list[str]:
    """The well-formed inputs, each in one spelling."""
    modules = (parse_snippet(t.strip()) for t in reply.calls if len(t) <= MAX_INPUT_CHARACTERS)
    fair = (ast.unparse(m) for m in map(_bare, filter(None, modules)) if _is_fair(m, function))
    return list(dict.fromkeys(fair))[:MAX_INPUTS]


def _bare(module: ast.Module) -> ast.Module:
    """Without the result that the model expects, which is only its opinion."""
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


def _is_fair(module: ast.Module, function: Function) -> bool:
    owner, _, own_name = function.name.rpartition(".")
    nodes = list(ast.walk(module))
    match module.body[-1:]:
        case [ast.Expr(ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) as call)]:
            is_static = "staticmethod" in map(ast.unparse, function.new.decorator_list)
            if name == (owner if own_name == "__init__" else own_name):
                is_aimed = suits(call, function.new, is_bound=bool(owner) and not is_static)
            else:  # A constructor, an operator or a private method is reached through its class.
                is_aimed = bool(owner) and own_name.startswith("_")
        case [ast.Expr(ast.Attribute(attr=name))]:
            is_aimed = name == own_name
        case _:
            return False
    # Fed its own result, it would get another input after the change than before.
    uses = sum(isinstance(node, ast.Name) and node.id == own_name for node in nodes)
    return is_aimed and uses <= 1 and all(map(_is_plain, nodes))


def _is_plain(node: ast.AST) -> bool:
    match node:
        case ast.Name(name):
            return name not in _POWERS and not name.startswith("__")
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
