"""The functions that a change alters, and the examples that a file documents."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from stretto.documents.python import parse
from stretto.teams.review.change import SourceFile

Node = ast.FunctionDef | ast.AsyncFunctionDef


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
    def unchanged_docstring(self) -> str:
        """Empty if the change edits it, since it may then tell of either version."""
        docstring = ast.get_docstring(self.new) or ""
        return docstring if self.old and docstring == ast.get_docstring(self.old) else ""

    def newly_documents(self, exception: str) -> bool:
        was, now = (ast.get_docstring(node) or "" for node in (self.old or self.new, self.new))
        return exception in now and exception not in was

    @property
    def takes_what_it_took(self) -> bool:
        """If its parameters were reordered or retyped, an old input may rightly fail."""
        old, new = parameters(self.old or self.new), parameters(self.new)
        names = [parameter.arg for parameter in new]
        return self.old is not None and not any(
            (was.arg != now.arg and was.arg in names)
            or (was.annotation and now.annotation and _differ(was.annotation, now.annotation))
            for was, now in zip(old, new, strict=False)
        )


def parameters(function: Node) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def changed_functions(file: SourceFile) -> list[Function]:
    """Those whose code differs. In a file that is reviewed whole, all of them."""
    old = dict(_functions(parse(file.before() or "")))
    return [
        Function(name, node, old.get(name))
        for name, node in dict(_functions(parse(file.whole or ""))).items()
        if name not in old or _differ(old[name], node)
    ]


def _functions(
    holder: ast.Module | ast.ClassDef | None, prefix: str = ""
) -> Iterator[tuple[str, Node]]:
    for node in holder.body if holder else ():
        if isinstance(node, Node):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")


def _differ(one: ast.AST, other: ast.AST) -> bool:
    try:
        return ast.dump(one) != ast.dump(other)
    except (RecursionError, ValueError):  # Too deep, or a number too long to print.
        return True
