import pytest

from stretto.documents.examples import Case, examples_in
from stretto.teams.build.tester import as_tests
from stretto.workspace.edits import module_of
from stretto.workspace.tree import TextTree


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('>>> f([1,2])\n[2, 1]\n"""', [("f([1, 2])", "[2, 1]")]),
        (">>> f(0)\nTraceback (most recent call last):\nValueError: no", [("f(0)", "ValueError")]),
        (">>> f(1) == 2", [("f(1)", "2")]),
        ('- `f("a) -> b")` returns `"x, y"`, always.', [("f('a) -> b')", "'x, y'")]),
        ("f(1) => true and f(g(2)) ➞ 2.5  # about", [("f(1)", "True"), ("f(g(2))", "2.5")]),
        ("f(-1) raises a ValueError.", [("f(-1)", "ValueError")]),
        ("例如f(3)返回6。", [("f(3)", "6")]),
        ("It’s so: f(“a b”, [‘c’]) returns “a-b”.", [("f('a b', ['c'])", "'a-b'")]),
        (">>> f(‘it’s’)\n‘’", [("f('it’s')", "''")]),
        ("f('“a”') == '“A”'", [("f('“a”')", "'“A”'")]),
        ("例如f(“甲”)返回“乙”。", [("f('甲')", "'乙'")]),
        ("f('now') == 1", [("f('now')", "1")]),
        ("Bug: f(2) returns 5, but f(2) should return 4.", [("f(2)", "4")]),
        ("Fix it: f(3) returns 9, it should return 6.\nf(4) returns 1,000.", []),
        ("f(2) returns 4, but f(-1) raises KeyError", [("f(2)", "4"), ("f(-1)", "KeyError")]),
        (">>> print(f(2))\n4 cm", [("str(f(2))", "'4 cm'")]),
        ("def f(n) -> None:\nf(2) returns the square", []),
    ],
)
def test_examples_are_read_as_people_write_them(text, found):
    assert [(case.call, case.expected) for case in examples_in(text)] == found


def test_a_doctest_keeps_the_state_that_its_earlier_lines_made():
    cases = examples_in(">>> s = list('ab')\n>>> s.pop()\n'b'\n>>> s.pop()\n'a'\n")
    space = {}

    exec(as_tests({f"test_{n}": case for n, case in enumerate(cases)}, {}, TextTree({})), space)

    space["test_0"](), space["test_1"]()


def test_a_case_is_the_users_only_if_the_requirement_has_its_arguments_and_then_its_result():
    text = 'For xs = [1, 2] and s = "ab", the output should be 12.\nFor [3] and "c" it is -4.'
    quoted = [("f([1, 2], 'ab')", "12"), ("f([3], s='c')", "-4")]
    invented = [("f([1, 2], 'ab')", "1"), ("f([1, 2], 'ab')", "-4"), ("f([3], 'c')", "4")]

    assert all(Case(*each).is_quoted_in(text) for each in quoted)
    assert not any(Case(*each).is_quoted_in(text) for each in invented)


def test_an_example_holds_only_what_can_stand_in_a_test():
    text = f">>> from shop import *\n>>> await f(0)\n0\n>>> f(1)\n2\n\nf({'1+' * 450}1) == 3"
    assert examples_in(text) == [Case("f(1)", "2")]


@pytest.mark.parametrize("path", ["my-tool.py", "lambda/handler.py", "my-scripts/tool.py"])
def test_a_file_that_no_import_can_name_has_no_module(path):
    assert module_of(path, TextTree({})) == ""
