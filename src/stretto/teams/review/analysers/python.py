"""Type errors in Python, from ty.

It reads a copy of the project's Python files and nothing else. What comes from a third-party
package has no known type, and so is never wrong.
"""

import ast
import asyncio
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from stretto.documents.python import parse, statements
from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.analysers.faults import (
    WORD,
    Fault,
    Layout,
    all_paths,
    changed_files,
    mentioning,
)
from stretto.teams.review.analysers.programs import reports_of
from stretto.teams.review.sources.repository import is_inside
from stretto.teams.review.versions import Versions
from stretto.workspace.tree import Overlay

_NO_MODULE, _NO_MEMBER = "import-not-found", "missing-module-member"
_IMPORT = N_("This import fails: {detail} (ty)."), N_("Import it from where it is, or restore it.")
_CALL = N_("This call fails: {detail} (ty)."), N_("Make the call and the definition agree.")
_USE = N_("The value does not allow this: {detail} (ty)."), N_("Use what the value's type has.")
# Its other rules judge annotations, and on real changes are nearly always false alarms.
_RULES = {
    _NO_MODULE: _IMPORT,
    _NO_MEMBER: _IMPORT,
    "missing-argument": _CALL,
    "unknown-argument": _CALL,
    "too-many-positional-arguments": _CALL,
    "parameter-already-assigned": _CALL,
    "positional-only-parameter-as-kwarg": _CALL,
    "missing-attribute": _USE,
}
# The newest syntax, so that every valid file is understood.
_OPTIONS = ["--python-version=3.14", "--python-platform=all", "--no-respect-ignore-files"]
# Stands in for a module that is ignored or cannot be read, and so may hold any name.
_UNREAD = "def __getattr__(name): ..."
_UNSEEN_NAMES = re.compile(
    r"(?m)^[ \t]*from \w[\w.]* import \*|\b(globals|locals)\(\)|sys\.modules"
)
_EXPECTED_ERROR = re.compile(r"(Import|ModuleNotFound|Attribute|Type)Error")


async def check_types(versions: Versions, language: Language) -> tuple[list[Fault], list[Fault]]:
    """The faults of the head that the change could have caused, and those of the base."""
    gone = _modules(versions.base) - _modules(versions.head)
    suspects = await asyncio.to_thread(_suspects, versions, gone)
    now = await _faults(versions.head, suspects, versions, language)
    # A fault may have moved here from any changed file.
    origins = {fault.path for fault in now} | set(changed_files(versions)) | gone
    return now, await _faults(versions.base, origins, versions, language) if now else []


def _is_module(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def _modules(tree: Overlay) -> set[str]:
    return set(filter(_is_module, all_paths(tree)))


def _suspects(versions: Versions, gone: set[str]) -> set[str]:
    """The changed files, and those that mention a name whose meaning may have changed."""
    added = _modules(versions.head) - _modules(versions.base)
    changed = set(changed_files(versions)) | added
    names = {word for path in gone for word in _module_path(path).parts[-1:]}
    for path, old in versions.base.texts(filter(_is_module, changed)):
        names |= _changed_names(old, versions.head.text(path) or "")
    return changed | mentioning(versions.head, names, _is_module)


def _changed_names(old: str, new: str) -> set[str]:
    """Those that other files can use, and that are gone or are declared differently."""
    try:
        before, after = (set(_declarations(statements(source))) for source in (old, new))
    except (SyntaxError, RecursionError):
        return set(WORD.findall(old))  # Its syntax may be newer than this Python's.
    return {name for name, _ in before - after if not name.startswith("__")}


def _declarations(body: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name, with what is said of it outside the bodies of functions."""
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                parts = [node.args, *node.decorator_list, *filter(None, [node.returns])]
                yield node.name, " ".join(map(ast.dump, parts))
                yield from ((name, "") for name in _stored_attributes(node))
            case ast.ClassDef():
                members = list(_declarations(node.body))
                yield from ((name, f"{node.name} {said}") for name, said in members)
                # These decide how it is called.
                calls = [said for name, said in members if name.startswith("__")]
                fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
                heading = [*node.bases, *node.decorator_list, *fields]
                yield node.name, " ".join([*map(ast.dump, heading), *calls])
            case ast.ImportFrom() if node.level or node.module not in sys.stdlib_module_names:
                yield from ((name.asname or name.name, node.module or "") for name in node.names)
            case ast.Assign() | ast.AnnAssign():
                names = (n for n in ast.walk(node) if isinstance(n, ast.Name))
                yield from ((n.id, ast.dump(node)) for n in names if isinstance(n.ctx, ast.Store))
            case ast.If() | ast.Try() | ast.ExceptHandler() | ast.With():
                yield from _declarations(ast.iter_child_nodes(node))


def _stored_attributes(node: ast.AST) -> Iterator[str]:
    """Values are passed over, as they are most of the code and store nothing."""
    match node:
        case ast.Attribute(attr=name, ctx=ast.Store()):
            yield name
        case ast.Assign(parts) | ast.Tuple(parts, ast.Store()) | ast.List(parts, ast.Store()):
            for part in parts:
                yield from _stored_attributes(part)
        case ast.AugAssign(part) | ast.AnnAssign(part) | ast.Starred(part):
            yield from _stored_attributes(part)
        case _ if not isinstance(node, ast.expr):
            for child in ast.iter_child_nodes(node):
                yield from _stored_attributes(child)


def _module_path(path: str) -> PurePosixPath:
    file = PurePosixPath(path)
    return file.parent if file.stem == "__init__" else file.with_suffix("")


async def _faults(
    tree: Overlay, paths: Collection[str], versions: Versions, language: Language
) -> list[Fault]:
    from ty import find_ty_bin

    if not (checked := sorted(_modules(tree).intersection(paths, tree.paths))):
        return []
    with tempfile.TemporaryDirectory(prefix="stretto-ty-") as folder:
        arguments = await asyncio.to_thread(_prepare, Path(folder), tree, checked)
        reports = await reports_of(find_ty_bin(), *arguments, folder=Path(folder, "project"))
    return await asyncio.to_thread(lambda: list(_certain(reports, tree, versions, language)))


def _prepare(folder: Path, tree: Overlay, checked: Iterable[str]) -> list[str]:
    """Writes the files, and gives ty's arguments."""
    project, written = folder / "project", set()
    project.mkdir()
    modules = sorted(filter(is_inside, _modules(tree)))
    for path, text in (dict.fromkeys(modules, _UNREAD) | dict(tree.texts(modules))).items():
        with suppress(OSError):  # A diff can name a file as a folder, or give too long a name.
            (file := project / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8", errors="replace")
            written.add(path)
    # Or ty would look for settings and packages in the folders above, and in a `.venv`.
    (folder / "ty.toml").touch()
    (folder / "python/lib/python3.14/site-packages").mkdir(parents=True)
    (folder / "python/Lib/site-packages").mkdir(parents=True, exist_ok=True)
    roots = {found[1] for path in written if (found := re.match(r"(.+/src)/\w+/__init__", path))}
    arguments = [
        *["--config-file=../ty.toml", "--python=../python", *_OPTIONS],
        *["--exit-zero", "--output-format=gitlab", "--ignore=all"],
        *(f"--error={rule}" for rule in _RULES),
        *(f"--extra-search-path=./{root}" for root in sorted(roots)),
        *(f"./{path}" for path in checked if path in written),
    ]
    # In a file, as there may be more of them than a command line holds.
    lines = (argument for argument in arguments if argument.isprintable())
    (folder / "arguments").write_text("\n".join(lines), "utf-8")
    return ["check", "@../arguments"]


def _certain(
    reports: Iterable[dict[str, Any]], tree: Overlay, versions: Versions, language: Language
) -> Iterator[Fault]:
    imports = _Imports(tree, versions)
    guarded = cache(lambda path: _guarded_lines(tree.text(path) or ""))
    for report in reports:
        rule, location = report["check_name"], report["location"]
        path, line = Path(location["path"]).as_posix(), location["positions"]["begin"]["line"]
        detail = report["description"].removeprefix(f"{rule}: ")
        if rule in _RULES and imports.is_certain(path, rule, detail) and line not in guarded(path):
            message, suggestion = _RULES[rule]
            yield Fault(
                path=path,
                line=line,
                rule=f"ty/{rule}",
                cause=re.sub(r"(?i)(module `)[\w.]*\.(?=\w)", r"\1", detail),
                message=gettext(language, message, detail=detail),
                suggestion=suggestion,
                # A subclass or a `setattr` may give `self` the attribute.
                severity="medium" if "`Self@" in detail else "high",
            )


class _Imports:
    """To ty, a third-party, compiled or generated module is missing too."""

    def __init__(self, tree: Overlay, versions: Versions) -> None:
        self._tree, self._has_repository = tree, versions.has_repository
        self._layout = Layout(tree, versions.base)
        self._places: defaultdict[str, set[PurePosixPath]] = defaultdict(set)
        """Where each name that the project can import at the top level is, or was."""
        paths = _modules(tree) | _modules(versions.base)
        for module in map(_module_path, paths):
            if module.name and f"{module.parent}/__init__.py" not in paths:
                self._places[module.name].add(module)

    def is_certain(self, path: str, rule: str, detail: str) -> bool:
        member = re.match(r"Module `([\w.]+)` has no member `(\w+)`", detail)
        if not member and rule != _NO_MODULE:
            return "of type `object`" not in detail
        if not self._has_repository:
            return False
        if not member:
            places = self._locate(path, detail.split("`")[1])
            return bool(places) and all(self._lacks(each) for each in places)
        places = self._locate(path, member[1])
        files = [f"{each}{ending}" for each in places for ending in (".py", "/__init__.py")]
        if any(_UNSEEN_NAMES.search(text) for _, text in self._tree.texts(files)):
            return False
        packages = filter(self._layout.has_folder, places)
        return bool(places) and all(self._lacks(each / member[2]) for each in packages)

    def _lacks(self, module: PurePosixPath) -> bool:
        # In `a.b.c`, it may be `a.b` that is missing.
        return any(map(self._layout.lacks, [module, *module.parents[:-1]]))

    def _locate(self, path: str, module: str) -> list[PurePosixPath]:
        """Where the project would have it. Nowhere, if it is not the project's."""
        name, folders = module.lstrip("."), PurePosixPath(path).parents
        if not name:
            return []
        if level := len(module) - len(name):
            return [folders[level - 1].joinpath(*name.split("."))] if level <= len(folders) else []
        first, *rest = name.split(".")
        tops = self._places.get(first, ())
        visible = (top for top in tops if top.parent in folders or top.parent.name == "src")
        return [top.joinpath(*rest) for top in visible]


def _guarded_lines(source: str) -> set[int]:
    """Those under a `try`, `suppress` or `raises` that expects such an error."""
    lines: set[int] = set()
    for node in ast.walk(parse(source) or ast.Pass()):
        if isinstance(node, ast.Try):
            expected = [handler.type for handler in node.handlers if handler.type]
        elif isinstance(node, ast.With):
            expected = [item.context_expr for item in node.items]
        else:
            continue
        names = (n.id for each in expected for n in ast.walk(each) if isinstance(n, ast.Name))
        if any(map(_EXPECTED_ERROR.fullmatch, names)):
            lines.update(range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1))
    return lines
