"""Imports that cannot work, in JavaScript and TypeScript.

Only relative imports are followed. Nothing is said of a module whose exports are not all plain
to see.
"""

import asyncio
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.analysers.faults import (
    WORD,
    Fault,
    Layout,
    all_paths,
    changed_files,
    mentioning,
)
from stretto.teams.review.versions import Versions
from stretto.workspace.syntax import grammar_of
from stretto.workspace.tree import Overlay

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# Longer lines are a bundle's, and make each position slow to find.
MAX_LINE_LENGTH = 10_000
_ENDINGS = ".ts .tsx .d.ts .js .jsx .mts .d.mts .mjs .cts .d.cts .cjs".split()
_SOURCES_OF = {
    ".js": [".ts", ".tsx", ".d.ts", ".js", ".jsx"],
    ".jsx": [".tsx", ".jsx"],
    ".mjs": [".mts", ".d.mts", ".mjs"],
    ".cjs": [".cts", ".d.cts", ".cjs"],
}
_RELATIVE = re.compile(r"\.\.?(/[^?#!*\\]*)?")
_EXPECTS_ERROR = re.compile(r"@ts-(ignore|expect-error|nocheck)")
_BOUND_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_PLAIN_KEYS = ("property_identifier", "property_identifier_pattern", "string")
_ASSET = re.compile(r"\.\w{1,4}|\.(svelte|astro|graphql|woff2)")
_ADVICE = N_("Import it from where it is, or restore it.")


@dataclass(frozen=True)
class _Import:
    specifier: str
    line: int
    name: str | None = None
    """None for the module as a whole."""


@dataclass
class _Module:
    imports: list[_Import] = field(default_factory=list)
    exports: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    """The modules that it takes `export *` from."""
    is_open: bool = False
    """Whether it may export more than can be seen."""


def is_javascript(path: str) -> bool:
    return path.endswith(tuple(_ENDINGS))


async def check_imports(versions: Versions, language: Language) -> tuple[list[Fault], list[Fault]]:
    """The faults of the head that the change could have caused, and those of the base."""
    return await asyncio.to_thread(_check, versions, language)


def _check(versions: Versions, language: Language) -> tuple[list[Fault], list[Fault]]:
    head, base = _Project(versions.head, versions), _Project(versions.base, versions)
    gone = base.paths - head.paths
    changed = set(changed_files(versions)) | gone | (head.paths - base.paths)
    words = set()
    for path in changed & base.paths:
        lost = base.exports(path)[0] - head.exports(path)[0] if path in head.paths else set()
        words |= lost - {"default"}
        if path in gone or "default" in lost:
            file = PurePosixPath(path)
            name = file.name.partition(".")[0]
            words.update(WORD.findall(name)[-1:])
            if name == "index":  # It is imported by its folder's name, or as `.` or `..`.
                words.update(WORD.findall(file.parent.name)[-1:])
                changed = changed | {
                    p for p in head.paths if file.parent in PurePosixPath(p).parents
                }
    now = head.faults(changed | mentioning(versions.head, words, is_javascript), language)
    return now, base.faults(changed | {fault.path for fault in now}, language) if now else []


class _Project:
    def __init__(self, tree: Overlay, versions: Versions) -> None:
        self.paths = set(filter(is_javascript, all_paths(tree)))
        self._layout = Layout(tree, versions.base) if versions.has_repository else None
        self._module = cache(lambda path: _read(path, tree.text(path)))
        self.exports = cache(self._exports)

    def faults(self, paths: Iterable[str], language: Language) -> list[Fault]:
        return [
            fault
            for path in sorted(self.paths.intersection(paths))
            for imported in self._module(path).imports
            if (fault := self._fault(path, imported, language))
        ]

    def _exports(self, path: str) -> tuple[set[str], bool]:
        """The names that it exports, and whether those are all."""
        module = self._module(path)
        names, is_all, seen, waiting = set(module.exports), True, {path}, [path]
        while waiting:
            module = self._module(current := waiting.pop())
            names |= module.exports - {"default"}
            targets = [self._resolve(current, star) for star in module.stars]
            is_all = is_all and not module.is_open and all(targets)
            waiting += (unseen := {path for files in targets for path in files} - seen)
            seen |= unseen
        return names, is_all

    def _fault(self, path: str, imported: _Import, language: Language) -> Fault | None:
        if not (target := _target(path, imported.specifier)):
            return None
        if files := self._resolve(path, imported.specifier):
            exports = map(self.exports, files)
            if not imported.name or any(imported.name in n or not is_all for n, is_all in exports):
                return None
            rule, module = "missing-export", files[0]
            message = N_("`{module}` does not export `{name}`.")
        elif not imported.name and self._is_missing(PurePosixPath(target)):
            rule, module = "missing-file", re.sub(r"\.[cm]?[jt]sx?$", "", target)
            message = N_("`{module}` is imported, but there is no such file.")
        else:
            return None
        return Fault(
            path=path,
            line=imported.line,
            rule=f"imports/{rule}",
            cause=f"{module} {imported.name}",
            message=gettext(language, message, module=module, name=imported.name),
            suggestion=_ADVICE,
        )

    def _resolve(self, path: str, specifier: str) -> list[str]:
        """Every file that it may mean. Which one it does is up to the project's tools."""
        if not (target := _target(path, specifier)):
            return []
        stem, ending = posixpath.splitext(target)
        files = [stem + each for each in _SOURCES_OF.get(ending, [ending])]
        for name in (target, posixpath.normpath(f"{target}/index")):
            files += [name + each for each in _ENDINGS]
        return [file for file in files if file in self.paths]

    def _is_missing(self, target: PurePosixPath) -> bool:
        # Frameworks generate modules such as `./$types`.
        if not (self._layout and target.name) or target.name.startswith("$"):
            return False
        # `a.service` has no ending, and a loader may make `a.css` or `a.svg` from anything.
        is_script = target.suffix in _ENDINGS or not _ASSET.fullmatch(target.suffix)
        file = target if target.suffix in _ENDINGS else target.with_name(f"{target.name}.js")
        return is_script and self._layout.lacks(file)


def _target(path: str, specifier: str) -> str | None:
    """From the project's root. None for a package, an alias, or a path that leaves the project."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
    return target if _RELATIVE.fullmatch(specifier) and not target.startswith("..") else None


def _read(path: str, text: str | None) -> _Module:
    from ast_grep_py import SgRoot

    lines, grammar = (text or "").split("\n"), grammar_of(path)
    if not (text and grammar) or max(map(len, lines)) > MAX_LINE_LENGTH:
        return _Module(is_open=True)
    root = SgRoot(text.encode(errors="replace").decode(), grammar.name).root()
    module, statements = _Module(), root.named_children()
    for statement in statements:
        if statement.kind() == "import_statement":
            module.imports += _imported(statement)
        elif statement.kind() == "export_statement":
            module.imports += _imported(statement)
            _add_exports(statement, module)
    module.imports += _required(root)
    exports = [statement for statement in statements if statement.kind() == "export_statement"]
    # A declaration file exports all that it declares, and a parse error may swallow an export.
    module.is_open |= bool(
        ".d." in posixpath.basename(path)
        or root.find(kind="ERROR")
        or (re.search(r"\bmodule\.exports\b", text) if exports else not _add_commonjs(root, module))
    )
    module.imports = [
        imported
        for imported in module.imports
        if not _EXPECTS_ERROR.search(lines[max(imported.line - 2, 0)])
    ]
    return module


def _name(node: "SgNode") -> str:
    return node.text().strip("'\"")


def _line(node: "SgNode") -> int:
    return node.range().start.line + 1


def _imported(statement: "SgNode") -> Iterator[_Import]:
    if not (source := statement.field("source")):
        return
    yield _Import(specifier := _name(source), _line(statement))
    for clause in statement.named_children():
        if clause.kind() == "import_clause" and clause.named_children()[0].kind() == "identifier":
            yield _Import(specifier, _line(clause), "default")
    for each in statement.find_all(
        any=[{"kind": "import_specifier"}, {"kind": "export_specifier"}]
    ):
        yield _Import(specifier, _line(each), _name(each.field("name") or each))


def _required(root: "SgNode") -> Iterator[_Import]:
    """`require("./a")` and `import("./a")`, unless a `try` expects them to fail."""
    for pattern in ("require($PATH)", "import($PATH)"):
        for call in root.find_all(pattern=pattern):
            around = call.ancestors()
            if call["PATH"].kind() != "string" or any(n.kind() == "try_statement" for n in around):
                continue
            yield _Import(specifier := _name(call["PATH"]), _line(call))
            bound = around[0].field("name") if around[0].kind() == "variable_declarator" else None
            if bound and bound.kind() == "object_pattern" and pattern.startswith("require"):
                for part in bound.named_children():
                    if (key := part.field("key") or part).kind().endswith(_PLAIN_KEYS):
                        yield _Import(specifier, _line(part), _name(key))


def _add_exports(statement: "SgNode", module: _Module) -> None:
    parts = {child.kind(): child for child in statement.children()}
    source, declaration = statement.field("source"), statement.field("declaration")
    if "default" in parts:
        module.exports.add("default")
    elif clause := parts.get("export_clause"):
        for each in clause.named_children():
            module.exports.add(_name(each.field("alias") or each.field("name") or each))
    elif namespace := parts.get("namespace_export"):
        module.exports.add(_name(namespace.children()[-1]))
    elif source:
        module.stars.append(_name(source))
    elif declaration and (names := list(_declared(declaration))):
        module.exports.update(names)
    else:  # Such as `export = value`.
        module.is_open = True


def _declared(declaration: "SgNode") -> Iterator[str]:
    name = declaration.field("name")
    if name and name.kind().endswith("_pattern"):
        bound = name.find_all(any=[{"kind": kind} for kind in _BOUND_NAMES])
        yield from (node.text() for node in bound)
    elif name:
        yield name.text().partition(".")[0]
    elif declaration.kind() in (
        "lexical_declaration",
        "variable_declaration",
        "ambient_declaration",
    ):
        for child in declaration.named_children():
            yield from _declared(child)


def _add_commonjs(root: "SgNode", module: _Module) -> bool:
    """Whether each use of `exports` plainly sets names, so that those are all there are."""
    assignments = 0
    for statement in root.named_children():
        parts = statement.named_children() if statement.kind() == "expression_statement" else []
        if not parts or not (left := parts[0].field("left")):
            continue
        value = parts[0].field("right")
        if named := re.fullmatch(r"(?:module\.)?exports\.([\w$]+)", left.text()):
            module.exports.add(named[1])
            assignments += 1
        elif left.text() == "module.exports" and value and value.kind() == "object":
            members = [each for each in value.named_children() if each.kind() != "comment"]
            keys = [each.field("key") or each.field("name") or each for each in members]
            module.exports.update(map(_name, keys))
            assignments += all(key.kind().endswith(_PLAIN_KEYS) for key in keys)
    module.exports.add("default")
    kinds = ("identifier", "property_identifier", "shorthand_property_identifier")
    uses = root.find_all(any=[{"kind": kind} for kind in kinds], regex="^exports$")
    return 0 < assignments == len(uses)
