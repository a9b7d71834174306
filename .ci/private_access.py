"""Refuses the use of another package's private names. Each team counts as a package.

Ruff's SLF001 would also refuse it between the files of one package, where it is allowed.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path


def package_of(parts: list[str]) -> str:
    """From a module's dotted name, without `stretto`."""
    is_in_a_team = len(parts) > 2 and parts[0] == "teams"
    return ".".join(parts[: 2 if is_in_a_team else 1])


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def defined_in(tree: ast.AST) -> Iterator[str]:
    """To assign to `other._name` is to use it, so that does not count."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def violations(root: Path) -> Iterator[str]:
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(root.rglob("*.py"))}
    packages = {path: package_of([*path.relative_to(root).with_suffix("").parts]) for path in trees}
    own = defaultdict(set)
    for path, tree in trees.items():
        own[packages[path]].update(defined_in(tree))
    ours = {name for names in own.values() for name in names if is_private(name)}
    for path, tree in trees.items():
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(attr=name) if name in ours and name not in own[packages[path]]:
                    yield f"{path}:{node.lineno}: {name} belongs to another package"
                case ast.ImportFrom(module=str(module)) if module.startswith("stretto."):
                    if package_of([*module.split(".")[1:], ""]) != packages[path]:
                        for name in filter(is_private, (alias.name for alias in node.names)):
                            yield f"{path}:{node.lineno}: {name} belongs to {module}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
