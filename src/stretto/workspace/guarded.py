"""Which of a change's files could weaken the project's tests, and so need approval."""

import configparser
import json
import re
import tomllib
from collections.abc import Collection, Iterable

from stretto.workspace.edits import is_test
from stretto.workspace.tree import Tree

# A runner finds these by their names, so even a new one can change how the old tests run.
_SETTINGS = re.compile(
    r"""(^|/)( conftest\.py | \.?pytest\.\w+ | tox\.(ini|toml) | noxfile\.py | \.coveragerc
    | (site|user)customize\.py | (gnu)?makefile | \.?justfile | go\.work | \.mocharc(\.\w+)?
    | (jest|vitest|vite|ava|karma|playwright|cypress)
      [.-](\w+\.)?(config|conf|setup|workspace)\.[\w.]+
    | setuptests\.\w+ | phpunit\.xml(\.dist)? | \.rspec | __mocks__/.* )$""",
    re.IGNORECASE | re.VERBOSE,
)
_EXPECTATIONS = re.compile(r"(^|/)(__snapshots__|(__)?fixtures(__)?)/|\.(snap|golden|test-d\.ts)$")
_GO_MAIN = re.compile(r"^func TestMain\(", re.MULTILINE)
_ABOUT_TESTS = re.compile(r"test|coverage|tox|jest|mocha|^(scripts|ava|nyc|c8)$")


def is_test_file(path: str) -> bool:
    """Whether it holds tests, or what they expect."""
    return is_test(path) or bool(_EXPECTATIONS.search(path))


def configures_tests(path: str, text: str) -> bool:
    is_go_main = path.endswith("_test.go") and _GO_MAIN.search(text)
    return bool(_SETTINGS.search(path) or is_go_main)


def guarded(
    before: Tree, after: Tree, paths: Iterable[str], scripts: Collection[str] = ()
) -> list[str]:
    """Those of the paths that changed so. `scripts` are the files that the test command names.

    A new file of tests is not among them. It blocks.
    """

    def is_guarded(path: str, old: str | None, new: str | None) -> bool:
        if old == new:
            return False
        return (
            (old is not None and (is_test_file(path) or path in scripts))
            or configures_tests(path, new or "")
            or _test_settings(path, old) != _test_settings(path, new)
        )

    return sorted(p for p in set(paths) if is_guarded(p, before.text(p), after.text(p)))


def _test_settings(path: str, text: str | None) -> object:
    """The part of a shared settings file that is about tests. All of it, if it cannot be read."""
    tables: dict[str, object]
    try:
        match path.rpartition("/")[2] if text else None:
            case "pyproject.toml":
                settings = tomllib.loads(text or "")
                plugins = settings.get("project", {}).get("entry-points", {})
                tables = settings.get("tool", {}) | plugins
            case "package.json":
                tables = {} | json.loads(text or "")
            case "setup.cfg":
                (parser := configparser.RawConfigParser()).read_string(text or "")
                tables = {name: dict(section) for name, section in parser.items()}
            case _:
                return {}
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return text
    return {name: table for name, table in tables.items() if _ABOUT_TESTS.search(name)}
