"""Reads Python source for the functions that a change alters, and what inputs they may take."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from stretto.documents.examples import case_of
from stretto.documents.python import parse
from stretto.teams.review.change import SourceFile
from stretto.workspace.probing import MAX_CONSTANTS, constants_in

Node = ast.FunctionDef | ast.AsyncFunctionDef

MAX_PROSE_CHARACTERS = 4000
_LITERAL = re.compile(
    r"""\[(?:[^][]|\[[^][]*\])*\]|(?<!\w)(?:"[^"\n]*"|'[^'\n]*'|-?\d+(?:\.\d+)?)"""
)


@dataclass(frozen=True)
class Function:
    name: str
    """With its class, if it has one."""
    new: Node
    old: Node | None

    @property
    def lines(self) -> range:
        first = min(node.lineno for node in [self.new, *self.new.decorator_list])
        return range(first, (self.new.end_lineno or first) + 1)

    @property
    def calls_in_prose(self) -> list[str]:
        """Calls with the literals of its docstring, unless the change edits that."""
        prose = ast.get_docstring(self.new) or ""
        if "." in self.name or not self.accepts_old_inputs or not (count := _required(self.new)):
            return []
        texts = _LITERAL.findall(prose[:MAX_PROSE_CHARACTERS])
        arguments = (", ".join(texts[n : n + count]) for n in range(len(texts) - count + 1))
        cases = (case_of(f"{self.name}({each})", "None") for each in arguments)
        return list(dict.fromkeys(case.call for case in cases if case))[:MAX_CONSTANTS]

    @property
    def is_public(self) -> bool:
        """The callers of a private function may see to it that some inputs never reach it."""
        return not any(p.startswith("_") and not p.endswith("__") for p in self.name.split("."))

    @property
    def accepts_old_inputs(self) -> bool:
        """If its parameters or its docstring were changed, an old input may rightly fail."""
        if self.old is None or ast.get_docstring(self.old) != ast.get_docstring(self.new):
            return False
        old, new = _parameters(self.old), _parameters(self.new)
        return (
            len(old) <= len(new)
            and _required(self.new) <= _required(self.old)
            and not any(
                was.arg != now.arg or (now.annotation and _differ(was.annotation, now.annotation))
                for was, now in zip(old, new, strict=False)
            )
        )

    @property
    def constants(self) -> list[int | float | str]:
        """Those of both versions."""
        return constants_in(self._nodes)

    @property
    def takes_negatives(self) -> bool:
        """Whether the old code shows that it expects them."""
        for node in ast.walk(self.old or self.new):
            match node:
                case ast.Name("abs") | ast.Compare(ops=[ast.Lt()], comparators=[ast.Constant(0)]):
                    return True
        return False

    @property
    def returns_nothing(self) -> bool:
        return not any(isinstance(node, ast.Return) and node.value for node in self._nodes)

    @property
    def _nodes(self) -> list[ast.AST]:
        return [node for root in (self.old or self.new, self.new) for node in ast.walk(root)]


def _parameters(function: Node) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def _required(function: Node) -> int:
    defaults = [*function.args.defaults, *filter(None, function.args.kw_defaults)]
    return len(_parameters(function)) - len(defaults)


@lru_cache(maxsize=128)
def changed_functions(file: SourceFile) -> list[Function]:
    """Those whose code differs. In a file that is reviewed whole, all of them."""
    old = dict(_functions(parse(file.before() or "")))
    return [
        Function(name, node, old.get(name))
        for name, node in dict(_functions(parse(file.whole or ""))).items()
        if name not in old or _differ(old[name], node)
    ]


@lru_cache(maxsize=128)
def affected_functions(file: SourceFile) -> list[Function]:
    """Those with two versions to compare: the changed ones first.

    The others use a constant or a private function that has changed.
    """
    before, after = parse(file.before() or ""), parse(file.whole or "")
    old, changed = dict(_functions(before)), changed_functions(file)
    affected = {function.name: function for function in changed if function.old}
    was = dict(_constants(before))
    names = {name for name, value in _constants(after) if _differ(was.get(name, value), value)}
    uses = {
        Function(name, node, old[name]): _names_in(node)
        for name, node in dict(_functions(after)).items()
        if name in old
    }
    while True:
        names |= {f.new.name for f in affected.values() if not f.is_public}
        users = {f.name: f for f, used in uses.items() if f.name not in affected and used & names}
        if not users:
            return list(affected.values())
        affected |= users


def _names_in(function: Node) -> set[str]:
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.Name | ast.Attribute))
    return {node.id if isinstance(node, ast.Name) else node.attr for node in nodes}


def _constants(holder: ast.Module | ast.ClassDef | None) -> Iterator[tuple[str, ast.expr]]:
    for node in holder.body if holder else ():
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                yield name, value
            case ast.ClassDef():
                yield from _constants(node)


def _functions(
    holder: ast.Module | ast.ClassDef | None, prefix: str = ""
) -> Iterator[tuple[str, Node]]:
    for node in holder.body if holder else ():
        if isinstance(node, Node):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")


def _differ(one: ast.AST | None, other: ast.AST) -> bool:
    try:
        return one is None or ast.dump(one) != ast.dump(other)
    except (RecursionError, ValueError):  # Too deep, or a number too long to print.
        return True
