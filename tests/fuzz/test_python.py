"""What is read of Python and about it: examples, a model's code, requirements and test reports."""

import ast
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from stretto.core import canonical
from stretto.documents import python
from stretto.documents.examples import Case, case_of, examples_in
from stretto.documents.python import parse, statements
from stretto.teams.build.definitions import code_in, place_definitions
from stretto.teams.build.tester import as_tests
from stretto.teams.review import SourceFile
from stretto.teams.review.proof.experiments import docstring_examples
from stretto.teams.review.proof.functions import changed_functions
from stretto.teams.review.sources.lines import passages_between
from stretto.workspace import results
from stretto.workspace.edits import InvalidEdit, inside
from stretto.workspace.snapshot import in_form_of, plain_text
from stretto.workspace.tree import TextTree
from tests.fuzz.inputs import AWKWARD, damaged, json_values, strung, texts

WORDS = strung("a", " ", ")", "==", "'", '"', "`", "#", ". ", "\\", "，", "\n", most=4)
LITERALS = json_values(st.none() | st.booleans() | st.integers(-999, 999) | WORDS, WORDS)
PROSE = """Write f. For example, `f([1, 2], k=3)` returns 2.5, and f("a") raises ValueError.
f({1: 2}) -> {3}
>>> import math
>>> x = f(1)
>>> print(f(x))
ok
>>> f(0)
Traceback (most recent call last):
KeyError: 0
"""
EXPRESSIONS = (
    "1e999",
    "{[]}",
    "await ",
    ">>> from shop import *\n",
    "yield ",
    "*",
    "(x:=1)",
    "lambda: ",
    "0x" + "f" * 5000,
)
STATEMENTS = [
    '"""About it."""',
    "import os",
    "from a import (\n    b,\n)",
    "MAX = {n}",
    "MIN = 0; TOP = {n}",
    "def f(x):\n    return {n}",
    "@cached\ndef g():\n\treturn '''\n\t{n}'''",
    "class A:\n    def f(self):\n        return {n}",
    "class A:\n  size = {n}\n  def h(self):\n    return '''\n  {n}'''",
    "class A: pass",
    "class A: size = {n}",
    "if __name__ == '__main__':\n    f({n})",
    "# A comment\fon two pages.",
]


def modules(number):
    statements = st.lists(st.sampled_from(STATEMENTS), max_size=4, unique_by=lambda text: text[:7])
    return statements.map(lambda each: "".join(f"{text}\n" for text in each).format(n=number))


@given(LITERALS, LITERALS, st.sampled_from([">>> {}\n{}", "{} == {}", "So `{}` returns `{}`."]))
def test_an_example_is_read_as_it_was_written(argument, result, form):
    call, expected = f"f({argument!r})", repr(result)
    assert examples_in(form.format(call, expected)) == [case_of(call, expected)]


@given(damaged(st.just(PROSE), EXPRESSIONS))
def test_the_examples_in_damaged_prose_make_a_test_file_that_compiles(text):
    cases = examples_in(text)
    canonical(cases)
    tests = as_tests(
        {f"test_{n}": case for n, case in enumerate(cases)}, {"f": "shop.py"}, TextTree({})
    )
    assert sum(isinstance(node, ast.FunctionDef) for node in parse(tests).body) == len(cases)
    compile(tests, "test_shop.py", "exec")
    for example in docstring_examples(f"def f():\n    {text!r}"):
        assert isinstance(parse(example.source).body[-1], ast.Expr)
    assert Case("f(1234)", "5").is_quoted_in(f"{text} f(1234) is 5.")


@given(damaged(st.just(PROSE), EXPRESSIONS))
def test_the_literals_of_damaged_prose_make_calls_of_its_function(text):
    source = f"def f(x, y):\n    {text!r}\n    return 1\n"
    after = source.removesuffix("1\n") + "2\n"
    (function,) = changed_functions(SourceFile("a.py", passages_between(source, after), after))
    for call in function.calls_in_prose:
        assert ast.unparse(parse(call).body[0].value.func) == "f"


def defined(source):
    """What each name of a module, or of a class in it, is bound to."""
    found = {}

    def collect(body, prefix):
        for node in body:
            if isinstance(node, ast.ClassDef):
                collect(node.body, f"{node.name}.")
            elif isinstance(node, ast.FunctionDef):
                found[prefix + node.name] = ast.dump(node)
            elif isinstance(node, ast.Assign):
                found[prefix + ast.unparse(node.targets[0])] = ast.dump(node)

    collect(ast.parse(source).body, "")
    return found


@given(modules(1), modules(2))
def test_placed_definitions_replace_their_namesakes_and_nothing_else(source, code):
    assert defined(place_definitions(code, source, ["f"], [])) == defined(source) | defined(code)


@given(
    damaged(modules(2).map("Here:\n```python\n{}```\nDone.".format), ["```\n", "    "]), modules(1)
)
def test_a_damaged_reply_is_refused_or_leaves_valid_python(reply, source):
    try:
        placed = place_definitions(code_in(reply), source, ["f"], [])
    except InvalidEdit:
        return
    assert defined(placed).keys() >= defined(source).keys()


@given(strung("a", "/", "..", ".git", ".", "~", "\ud800", *AWKWARD[:-1], most=6))
def test_a_path_is_refused_or_stays_in_the_project(tmp_path, path):
    try:
        plain = inside(path)
    except InvalidEdit:
        return
    assert tmp_path in (tmp_path / plain).resolve().parents
    assert ".git" not in plain.split("/")


@given(
    strung("a = 1", "总数", "é", "\n", "\r\n", "\r", "\f", "\ufeff"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
)
def test_a_file_that_is_not_edited_keeps_its_bytes(text, encoding):
    if (plain := plain_text(data := text.encode(encoding))) is not None:
        assert in_form_of(data, plain) == data


STATES = {"passed": None, "failed": "failure", "skipped": "skipped"}


def junit(states):
    suite = ElementTree.Element("testsuite")
    for name, state in states.items():
        case = ElementTree.SubElement(suite, "testcase", classname="tests", name=name)
        if STATES[state]:
            ElementTree.SubElement(case, STATES[state], message=name)
    return ElementTree.tostring(suite, "unicode", xml_declaration=True)


OUTCOMES = st.dictionaries(WORDS.map("t{}".format), st.sampled_from(list(STATES)), max_size=4)


@given(OUTCOMES, st.data())
def test_a_test_report_is_read_as_written_and_damage_adds_no_test(states, data):
    tests = results.read_junit(junit(states).encode())
    assert {test.name.removeprefix("tests::"): test.state for test in tests} == states
    text = data.draw(damaged(st.just(junit(states)), ["gbk", "utf-7", "&a;", "<!DOCTYPE a>"]))
    assert len(results.read_junit(text.encode()) or ()) <= text.count("<testcase")


@given(texts, st.integers(0, 10**6), st.sampled_from(["{} passed", "Ran {} tests", "# pass {}"]))
def test_the_count_of_tests_is_found_among_other_output(noise, number, form):
    assert results.tests_counted_in(f"{noise}\n{form.format(number)}\n{noise}") == number


TOP_LEVEL = strung(
    "def f(x):\n    return x\n",
    "@wrap\n@wrap\nclass A:\n    y = 1\n\n",
    'text = """\ndef g():\n    pass\n"""\n',
    "z = (a\n@ b)\n",
    "z = a \\\n@ b\n",
    "if a:\n    pass\nelse:\n    pass\n",
    "# class\n\f\n",
)


@given(TOP_LEVEL | damaged(TOP_LEVEL), st.integers(1, 60))
def test_python_is_the_same_parsed_in_pieces_as_whole(monkeypatch, source, size):
    monkeypatch.setattr(python, "PIECE_CHARACTERS", size)
    whole = parse(source)
    try:
        pieces = ast.Module(list(statements(source)), [])
    except SyntaxError:
        assert whole is None
    else:
        assert ast.dump(pieces, include_attributes=True) == ast.dump(whole, include_attributes=True)
