"""Cases as pytest tests."""

import ast
from collections.abc import Mapping

from stretto.documents.examples import Case, is_exception
from stretto.teams.build.repository.paths import module_of


def as_tests(cases: Mapping[str, Case], homes: Mapping[str, str]) -> str:
    """A pytest file, with a function for each case under its name."""
    needed = sorted({name for case in cases.values() for name in case.names if name in homes})
    imports = [f"from {module_of(homes[name])} import {name}" for name in needed]
    tests = [_test(name, case) for name, case in cases.items()]
    header = ["import pytest", ""] if any("pytest." in test for test in tests) else []
    return "\n\n\n".join(["\n".join([*header, *imports]), *tests]) + "\n"


def _test(name: str, case: Case) -> str:
    if is_exception(case.expected):
        check = [f"with pytest.raises({case.expected}):", f"    {case.call}"]
    elif _is_approximate(ast.literal_eval(case.expected)):
        check = [f"assert {case.call} == pytest.approx({case.expected})"]
    elif case.expected in ("True", "False", "None"):
        check = [f"assert {case.call} is {case.expected}"]
    else:
        check = [f"assert {case.call} == {case.expected}"]
    lines = [line for statement in case.setup for line in statement.split("\n")]
    return "\n    ".join([f"def {name}():", *lines, *check])


def _is_approximate(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    kinds = set(map(type, items))
    return float in kinds and kinds <= {int, float}
