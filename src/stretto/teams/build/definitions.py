"""Puts whole Python definitions into a file, for a small model, which cannot quote old text."""

import ast
import re
import sys
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from stretto.documents.python import parse
from stretto.documents.text import with_plain_ends
from stretto.workspace.edits import InvalidEdit

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

CLOSING_FENCE = "\n```\n"
_FENCE = re.compile(r"^ *`{3,}[\w+-]* *$", re.MULTILINE)
_MOST_FENCES = 40
_MAIN = "__main__"


def code_in(reply: str) -> str:
    """The first code block. A fence inside a string does not end it, as that would not parse."""
    reply = with_plain_ends(reply)
    fences = list(_FENCE.finditer(reply + CLOSING_FENCE))[:_MOST_FENCES]
    blocks = [reply[fences[0].end() : closing.start()] for closing in fences[1:]]
    for code in map(textwrap.dedent, [reply, *blocks]):
        if (module := parse(code)) and module.body:
            return code.strip("\n") + "\n"
    raise InvalidEdit("the reply has no complete block of valid Python")


def place_definitions(
    code: str, source: str, wanted: Collection[str], foreign: Collection[str]
) -> str:
    """`source` with each definition of `code` in place of its namesake, or else added to it.

    What `code` does not mention stays. Its demonstrations, such as calls of `print`, are left out,
    and so are its own versions and imports of `foreign` names, which tidying imports rightly.
    """
    names = set(map(_statement_name, _parse_module(code).body))
    code, source = _one_to_a_line(code, names), _one_to_a_line(source, names)
    new, old = _parse_module(code), _parse_module(source)
    lines, offered = source.split("\n"), code.split("\n")
    kept = [
        node
        for node in new.body
        if _belongs(node, new, wanted) and not _is_foreign(node, wanted, foreign)
    ]
    if not source.strip():
        return "\n\n".join("\n".join(_source_lines(node, offered)) for node in kept) + "\n"
    splices = sorted(_splices(kept, offered, old, lines), key=lambda each: each.position)
    # From the end, so that no splice moves the position of another.
    for splice in reversed(splices):
        lines[splice.start : splice.end] = splice.lines
    if not parse(placed := "\n".join(lines).rstrip("\n") + "\n"):
        raise InvalidEdit("the code does not fit into the file. Indent it as the file is indented")
    return placed


@dataclass(frozen=True)
class _Splice:
    start: int
    end: int
    lines: list[str]
    indent: str

    @property
    def position(self) -> tuple[int, int, int]:
        """Where a class ends, its new members come before what is added after it."""
        return self.start, self.end, -len(self.indent)


def _parse_module(source: str) -> ast.Module:
    if not (module := parse(source)):
        raise InvalidEdit("definitions can be placed only in valid Python")
    return module


def _one_to_a_line(source: str, names: Collection[str]) -> str:
    """Splices are of whole lines, so `a = 1; b = 2` and `class A: pass` are taken apart first."""
    module, lines = _parse_module(source), source.split("\n")
    named = {
        at for node in module.body if _statement_name(node) in names for at in range(*_span(node))
    }
    for node, indent in reversed(list(_members(module, lines, ""))):
        line = lines[at := node.lineno - 1].encode()
        head, rest = line[: node.col_offset].decode(), line[node.col_offset :].decode()
        if at in named and head.strip():
            lines[at : at + 1] = head.rstrip().removesuffix(";"), indent + rest
    return "\n".join(lines)


def _members(
    holder: ast.Module | ast.ClassDef, lines: list[str], indent: str
) -> Iterator[tuple[ast.stmt, str]]:
    """Its statements and those of its classes, each with the indent that it has or would have."""
    for node in holder.body:
        yield node, indent
        if isinstance(node, ast.ClassDef):
            inner = _indent(node.body[0], lines)
            yield from _members(node, lines, inner if inner != indent else f"{indent}    ")


def _splices(
    nodes: list[ast.stmt], offered: list[str], holder: ast.Module | ast.ClassDef, lines: list[str]
) -> Iterator[_Splice]:
    existing = {_statement_name(node): node for node in holder.body}
    indent = _indent(holder.body[0], lines) if holder.body else ""
    gap = [""] if isinstance(holder, ast.ClassDef) else ["", ""]
    header = [node for node in holder.body if _is_import(node) or _is_docstring(node)]
    top = max((_span(node)[1] for node in header), default=_first_line(holder))
    others = [node for node in holder.body if _statement_name(node) != _MAIN]
    bottom = max((_span(node)[1] for node in others), default=len(lines))
    for name, node in {_statement_name(node): node for node in nodes}.items():
        text, twin = _source_lines(node, offered, indent), existing.get(name)
        if isinstance(node, ast.ClassDef) and isinstance(twin, ast.ClassDef):
            members = [member for member in node.body if not _is_filler(member)]
            yield from _splices(members, offered, twin, lines)
        elif twin:
            if not (_is_stub(node) or ast.dump(node) == ast.dump(twin)):
                yield _Splice(*_span(twin), text, indent)
        elif _is_import(node):
            yield _Splice(top, top, text, indent)
        elif not _is_docstring(node):
            yield _Splice(bottom, bottom, gap + text, indent)


def _belongs(node: ast.stmt, module: ast.Module, wanted: Collection[str]) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        name = _statement_name(node)
        return name in wanted or name.isupper() or name in _globals_read_in(module)
    if _statement_name(node) == _MAIN:
        return "main" in wanted
    return isinstance(node, Definition) or _is_import(node) or _is_docstring(node)


def _is_foreign(node: ast.stmt, wanted: Collection[str], foreign: Collection[str]) -> bool:
    if isinstance(node, ast.ImportFrom) and node.module not in sys.stdlib_module_names:
        return all(name.name in (*foreign, *wanted) and not name.asname for name in node.names)
    return _statement_name(node) in foreign


def _globals_read_in(module: ast.Module) -> set[str]:
    """The names that its definitions use and do not bind themselves."""
    found: set[str] = set()
    for definition in (node for node in module.body if isinstance(node, Definition)):
        parts = list(ast.walk(definition))
        names = [part for part in parts if isinstance(part, ast.Name)]
        bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        bound |= {part.arg for part in parts if isinstance(part, ast.arg)}
        declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        found |= {name.id for name in names} - bound | declared
    return found


def _statement_name(node: ast.stmt) -> str:
    """What makes two statements versions of each other."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            # A property's setter has the name of its getter.
            marks = (ast.unparse(mark) for mark in node.decorator_list)
            return next((mark for mark in marks if mark.startswith(f"{node.name}.")), node.name)
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return ast.unparse(target)
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return _MAIN
    return ast.unparse(node)


def _source_lines(node: ast.stmt, lines: list[str], indent: str = "") -> list[str]:
    start, end = _span(node)
    if (own := _indent(node, lines)) == indent or not own:
        return lines[start:end]
    # Level by level, since the two may differ in tabs or in width.
    levels = re.compile(f"^(?:{own})+")
    quoted = set(_lines_in_strings(node))
    return [
        line if at in quoted else levels.sub(lambda run: run[0].replace(own, indent), line)
        for at, line in enumerate(lines[start:end], start)
    ]


def _lines_in_strings(node: ast.AST) -> Iterator[int]:
    """Their indent is a part of the value, unless that is a docstring."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Constant | ast.JoinedStr):
            yield from range(child.lineno, child.end_lineno or 0)
        elif not _is_docstring(child):
            yield from _lines_in_strings(child)


def _indent(node: ast.stmt, lines: list[str]) -> str:
    line = lines[node.lineno - 1]
    return line[: len(line) - len(line.lstrip())]


def _span(node: ast.stmt) -> tuple[int, int]:
    marks = node.decorator_list if isinstance(node, Definition) else []
    return min([node.lineno, *(mark.lineno for mark in marks)]) - 1, node.end_lineno or node.lineno


def _first_line(holder: ast.Module | ast.ClassDef) -> int:
    return _span(holder.body[0])[0] if holder.body else 0


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_filler(node: ast.stmt) -> bool:
    return _is_docstring(node) or isinstance(node, ast.Pass)


def _is_stub(node: ast.stmt) -> bool:
    return isinstance(node, Definition) and all(map(_is_filler, node.body))
