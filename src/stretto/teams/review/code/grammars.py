"""The languages that can be parsed, and what their tree-sitter grammars call a definition."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

MAX_NESTING = 250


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
