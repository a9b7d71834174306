"""Parses source files with tree-sitter, to list their definitions and check their syntax."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from stretto.documents.python import compiles

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_NESTING = 250

# A node's position costs its line's length, so minified code would take quadratic time.
MAX_NODES_TIMES_WIDTH = 200_000_000
_NAME_FIELDS = "name declarator left pattern signature key property field method".split()
_NAME_KINDS = ("identifier", "name", "_declarator", "variable_declaration", "_signature")
_NAME = re.compile(r"[#~]?[\w$]+[?!=]?|operator\b.*")


@dataclass(frozen=True)
class Grammar:
    name: str
    """As ast-grep knows it. Any other name makes it panic."""
    family: str
    """Files of one family can use each other's names."""
    functions: str
    """This and the next three are kinds of node, with spaces between them."""
    types: str = ""
    values: str = ""
    """Each binds a name. It is a function if a closure is bound, else a constant or a variable."""
    closures: str = ""
    decorator: str = ""
    """Where it stands before its definition, and not inside it."""


_PYTHON = Grammar(
    "python", "python", "function_definition", "class_definition type_alias_statement",
    "assignment", "lambda", "decorator",
)  # fmt: skip
_JAVASCRIPT = Grammar(
    "javascript", "javascript",
    "function_declaration generator_function_declaration method_definition",
    "class_declaration",
    "variable_declarator assignment_expression pair field_definition",
    "arrow_function function_expression generator_function", "decorator",
)  # fmt: skip
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    name="typescript",
    functions=f"{_JAVASCRIPT.functions} abstract_method_signature",
    types="class_declaration abstract_class_declaration interface_declaration "
    "type_alias_declaration enum_declaration",
    values="variable_declarator assignment_expression pair public_field_definition",
)
_C = Grammar(
    "c", "c", "function_definition preproc_function_def",
    "struct_specifier union_specifier enum_specifier type_definition",
    "preproc_def init_declarator",
)  # fmt: skip
_CPP = replace(
    _C,
    name="cpp",
    types=f"{_C.types} class_specifier alias_declaration",
    closures="lambda_expression",
    decorator="template_parameter_list",
)
_ENDINGS = {
    ".py .pyi .pyw": _PYTHON,
    ".js .jsx .mjs .cjs": _JAVASCRIPT,
    ".ts .mts .cts": _TYPESCRIPT,
    ".tsx": replace(_TYPESCRIPT, name="tsx"),
    ".c": _C,
    ".h .cc .cpp .cxx .hh .hpp .hxx": _CPP,
    ".go": Grammar(
        "go", "go", "function_declaration method_declaration", "type_spec type_alias",
        "const_spec var_spec", "func_literal",
    ),
    ".rs": Grammar(
        "rust", "rust", "function_item function_signature_item macro_definition",
        "struct_item enum_item union_item trait_item type_item", "const_item static_item",
        decorator="attribute_item",
    ),
    ".java": Grammar(
        "java", "jvm", "method_declaration constructor_declaration",
        "class_declaration interface_declaration enum_declaration record_declaration "
        "annotation_type_declaration",
        "variable_declarator", "lambda_expression",
    ),
    ".kt .kts": Grammar(
        "kotlin", "jvm", "function_declaration", "class_declaration object_declaration type_alias",
        "property_declaration", "lambda_literal",
    ),
    ".scala .sc": Grammar(
        "scala", "jvm", "function_definition function_declaration",
        "class_definition object_definition trait_definition enum_definition type_definition",
        "val_definition", "lambda_expression",
    ),
    ".cs": Grammar(
        "csharp", "csharp", "method_declaration constructor_declaration local_function_statement",
        "class_declaration struct_declaration interface_declaration enum_declaration "
        "record_declaration delegate_declaration",
        "variable_declarator", "lambda_expression",
    ),
    ".rb .rake": Grammar(
        "ruby", "ruby", "method singleton_method", "class module", "assignment",
        "lambda block do_block",
    ),
    ".php": Grammar(
        "php", "php", "function_definition method_declaration",
        "class_declaration interface_declaration trait_declaration enum_declaration",
        "const_element",
    ),
    ".swift": Grammar(
        "swift", "swift", "function_declaration init_declaration protocol_function_declaration",
        "class_declaration protocol_declaration typealias_declaration", "property_declaration",
        "lambda_literal",
    ),
    ".dart": Grammar(
        "dart", "dart", "function_declaration method_declaration",
        "class_declaration enum_declaration mixin_declaration",
    ),
    ".sol": Grammar(
        "solidity", "solidity", "function_definition modifier_definition",
        "contract_declaration interface_declaration library_declaration struct_declaration",
    ),
    ".lua": Grammar("lua", "lua", "function_declaration"),
    ".sh .bash": Grammar("bash", "bash", "function_definition"),
}  # fmt: skip
GRAMMARS = {ending: grammar for key, grammar in _ENDINGS.items() for ending in key.split()}


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(PurePosixPath(path).suffix.lower())


def overflows(grammar: Grammar, text: str) -> bool:
    """Whether it may nest deeply enough to fill a scanner's stack, which aborts the process."""
    if grammar.name == "python":
        return len(set(re.findall(r"(?m)^[ \t\f]+", text))) > MAX_NESTING
    if grammar.name == "kotlin":
        return len(re.findall(r"""\$\{(?![^"'`/{}]*\})""", text)) > MAX_NESTING
    return False


@dataclass(frozen=True)
class Definition:
    name: str
    """Without its class or module."""
    first: int
    """Counted from 1, with its decorators."""
    last: int
    is_function: bool

    def holds(self, line: int) -> bool:
        return self.first <= line <= self.last


def definitions(path: str, text: str) -> list[Definition]:
    """Its functions, types and constants, in order, each before those that it holds."""
    grammar = grammar_of(path)
    if grammar is None or overflows(grammar, text):
        return []
    functions, closures = grammar.functions.split(), grammar.closures.split()
    values = grammar.values.split()
    kinds = [*functions, *closures, *values, *grammar.types.split(), *grammar.decorator.split()]
    nodes = _tree(grammar, text).find_all(any=[{"kind": kind} for kind in kinds])
    if len(nodes) * sum(n for n in map(len, text.split("\n")) if n > 1000) > MAX_NODES_TIMES_WIDTH:
        return []
    found: list[Definition] = []
    # Asking a node for its parent costs its depth, so the open scopes are kept here.
    scopes: list[tuple[int, bool]] = []
    decorated_from: int | None = None
    decorators_end = (0, 0)
    for node in nodes:
        kind, span = node.kind(), node.range()
        first = span.start.line + 1
        last = max(first, span.end.line + bool(span.end.column))
        if span.start.index < decorators_end[0]:
            continue
        if decorated_from and first <= decorators_end[1] + 1:
            first = decorated_from
        decorated_from = None
        if kind == grammar.decorator:
            decorated_from, decorators_end = first, (span.end.index, last)
            continue
        while scopes and scopes[-1][0] <= span.start.index:
            scopes.pop()
        name = None if kind in closures else _name_of(node)
        is_function = kind in functions or (kind in values and _binds(node, closures))
        if name and (is_function or kind not in values or _is_constant(node, name, scopes)):
            found.append(Definition(name, first, last, is_function))
        is_local = kind in functions or kind in closures or bool(scopes and scopes[-1][1])
        scopes.append((span.end.index, is_local))
    return found


def _tree(grammar: Grammar, text: str) -> "SgNode":
    from ast_grep_py import SgRoot

    return SgRoot(text.encode(errors="replace").decode(), grammar.name).root()


def _name_of(definition: "SgNode") -> str | None:
    if definition.kind().endswith("_specifier") and not definition.field("body"):
        return None  # C's `struct point` is also how the type is used.
    node: SgNode | None = definition
    while node and (children := node.named_children()):
        fields = (child for field in _NAME_FIELDS if (child := node.field(field)))
        named = (child for child in children if child.kind().endswith(_NAME_KINDS))
        node = next(fields, None) or next(named, None)
    return node.text() if node and _NAME.fullmatch(node.text()) else None


def _binds(node: "SgNode", closures: list[str]) -> bool:
    return any(child.kind() in closures for child in node.named_children())


def _is_constant(node: "SgNode", name: str, scopes: list[tuple[int, bool]]) -> bool:
    """Whatever the file's top level binds counts, and in a class what starts with a capital."""
    left = node.field("left")
    if node.kind() in ("pair", "assignment_expression") or (left and not left.is_leaf()):
        return False
    return not scopes or (not scopes[-1][1] and name[0].isupper())


def parses(path: str, text: str) -> bool | None:
    """None if there is no parser for such a file."""
    text, grammar = text.removeprefix("\ufeff"), grammar_of(path)
    if grammar and grammar.name == "python":
        return compiles(text)
    if grammar:
        return None if overflows(grammar, text) else _is_whole(_tree(grammar, text))
    if (read := _READERS.get(PurePosixPath(path).suffix.lower())) is None:
        return None
    try:
        read(text)
    except (ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_whole(root: "SgNode") -> bool:
    # ast-grep does not say which tokens the parser made up, but they have no width.
    empty = root.find_all(regex="^$") if root.text() else []
    missing = (node for node in empty if not node.kind().endswith(("content", "body")))
    return not root.find(kind="ERROR") and not any(missing)


def _read_yaml(text: str) -> None:
    import yaml

    try:
        # Events alone: a tag such as `!Ref` is good syntax, and no alias is expanded.
        for _ in yaml.parse(text, yaml.CSafeLoader):
            pass
    except yaml.YAMLError as error:
        raise ValueError from error


_READERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}
