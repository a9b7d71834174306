import doctest
import re
import venv

import pytest

pytestmark = pytest.mark.usefixtures("sandbox")

DOUBLE = '''def double(x):
    """Twice `x`.

    >>> double(3)
    6
    """
    return x * 2
'''
MEAN = """def mean(xs: list):
    if not xs:
        return 0
    return sum(xs) / len(xs)
"""
UNGUARDED = MEAN.replace("    if not xs:\n        return 0\n", "")
TEST = "from pkg.maths import mean\n\n\ndef test_mean():\n    assert mean([2, 4]) == 3\n"


@pytest.fixture(scope="session")
def bare_environment(tmp_path_factory):
    """In the tests' own, each start of pytest would load every plugin that is installed."""
    venv.create(environment := tmp_path_factory.mktemp("environment"), symlinks=True)
    return environment


@pytest.fixture
def prove(stretto, reviewer, repository, monkeypatch, bare_environment):
    monkeypatch.setenv("VIRTUAL_ENV", str(bare_environment))

    def run(before, after, *options, others=None, path="maths.py"):
        repository.commit({"README": "x", **(others or {}), **({path: before} if before else {})})
        repository.write(path, after)
        return stretto("review", "--prove", "--format", "json", *options)

    return run


def proofs(printed):
    return [(f["line"], *f["proof"].values()) for f in printed.json["findings"] if f["proof"]]


def outcomes(printed):
    return {trial["subject"]: trial["outcome"] for trial in printed.json["trials"]}


def apply(repository, finding):
    repository.write(".git/fix.patch", finding["fix"]["patch"])
    repository.git("apply", ".git/fix.patch")


def test_a_broken_example_is_reproduced_with_a_patch_that_mends_it(prove, repository, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):  # So that Stretto's own Python is tried too.
        monkeypatch.delenv(name, raising=False)
    printed = prove(DOUBLE, DOUBLE.replace("x * 2", "x + 2"))
    assert proofs(printed) == [(7, "example", "double(3)", "6", "5", "6")]
    (finding,) = printed.json["findings"]
    assert (printed.code, printed.json["verdict"]) == (1, "REQUEST_CHANGES")
    assert (finding["evidence"], finding["fix"]["is_tested"]) == ("reproduced", True)
    apply(repository, finding)
    assert (repository.root / "maths.py").read_text() == DOUBLE


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
def test_a_file_as_windows_saves_it_is_proved_and_patched(prove, repository, encoding):
    header = "# coding: gbk\n" * (encoding == "gbk") + "# 把一个数加倍，返回计算结果\n"
    before = (header + DOUBLE).replace("\n", "\r\n").encode(encoding)
    printed = prove(before, before.replace(b"x * 2", b"x + 2"), path="数学 库.py")
    apply(repository, printed.json["findings"][0])
    assert (repository.root / "数学 库.py").read_bytes() == before


def test_the_project_runs_on_the_python_that_has_its_dependencies(prove, tmp_path):
    venv.create(environment := tmp_path / "environment", symlinks=True)
    next(environment.glob("lib/*/site-packages")).joinpath("only_here.py").touch()
    others = {"pkg/__init__.py": "", "tests/test_maths.py": f"import only_here\n{TEST}"}
    after, python = MEAN.replace("/ len", "* len"), environment / "bin" / "python"
    printed = prove(MEAN, after, "--python", python, others=others, path="pkg/maths.py")
    assert [proof[:2] for proof in proofs(printed)] == [(4, "test")]


def test_the_text_report_shows_the_input_and_both_results(prove, stretto):
    prove(MEAN, UNGUARDED)
    text = stretto("review", "--prove").out
    assert all(part in text for part in ("mean([])", "ZeroDivisionError", "+    if not xs:"))


def test_a_crash_on_an_input_that_worked_is_reproduced(prove):
    printed = prove(MEAN, UNGUARDED)
    error = "raises ZeroDivisionError: division by zero"
    assert proofs(printed) == [(2, "crash", "mean([])", "0", error, None)]


def test_a_hang_is_reproduced(prove, monkeypatch):
    monkeypatch.setattr("stretto.teams.review.proof.experiments.CALL_SECONDS", 1)
    source = "def halve(n):\n    while n > 0:\n        n //= 2\n    return n\n"
    printed = prove(source, source.replace(">", ">="))
    assert proofs(printed) == [(2, "hang", "halve(0)", "0", "no result after 1 s", None)]


@pytest.mark.parametrize("after", ["return None", "raise ValueError('empty')"])
def test_a_difference_alone_is_no_bug(prove, after):
    printed = prove(MEAN, MEAN.replace("return 0", after))
    assert (printed.code, proofs(printed), outcomes(printed)) == (0, [], {"mean": "differs"})


SEARCH = """def search(items, wanted):
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low
"""
POWER = "def power(n):\n    return 1 if n <= 0 else 2 * power(n - 1)\n"


def changes(printed):
    return [trial["detail"] for trial in printed.json["trials"] if trial["outcome"] == "differs"]


def test_the_smallest_input_that_differs_is_shown_with_no_annotation_or_example(prove, stretto):
    printed = prove(SEARCH, SEARCH.replace("] < wanted", "] <= wanted"))
    (change,) = changes(printed)
    assert re.fullmatch(r"search\(\[(\d)\], \1\): was 0, now 1", change)
    assert (printed.code, printed.json["findings"]) == (0, [])
    assert change in stretto("review", "--prove").out.partition("Behaviour changes")[2]


def test_endless_recursion_is_reproduced(prove):
    ((_, kind, call, _, after, _),) = proofs(prove(POWER, POWER.replace("n - 1", "n")))
    assert (kind, call, "RecursionError" in after) == ("crash", "power(1)", True)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (POWER, POWER.replace("<=", "=="), "power(-1): was 1, now raises RecursionError"),
        (MEAN.replace("mean", "_mean"), UNGUARDED.replace("mean", "_mean"), "_mean([]): was 0"),
        ("def f(x):\n    return x\n", "def f(x):\n    return x.strip()\n", "f(0): was 0"),
        (
            "def f(xs: list[int]):\n    xs.append(1)\n",
            "def f(xs: list[int]):\n    xs.append(2)\n",
            "it = []; f(it); it: was [1], now [2]",
        ),
    ],
    ids=["negative", "private", "guessed type", "in place"],
)
def test_what_may_be_no_bug_is_only_a_behaviour_change(prove, before, after, change):
    printed = prove(before, after)
    assert (proofs(printed), [text[: len(change)] for text in changes(printed)]) == ([], [change])


def test_a_private_function_is_proved_through_its_caller(prove):
    source = (
        MEAN.replace("mean", "_mean") + "\n\ndef report(xs: list[int]):\n    return _mean(xs)\n"
    )
    printed = prove(source, source.replace("not xs", "xs is None"))
    assert [proof[:3] for proof in proofs(printed)] == [(2, "crash", "report([])")]


def test_a_result_that_varies_by_itself_is_no_difference(prove):
    source = "import os\n\n\ndef token(n: int):\n    return os.urandom(8).hex() + str(n)\n"
    assert outcomes(prove(source, source.replace("str(n)", "f'{n}'"))) == {"token": "held"}


def test_the_objects_that_the_tests_pass_are_replayed_and_varied(prove):
    source = (
        "class Cart:\n    def __init__(self, rows):\n        self.rows = rows\n\n\n"
        "def dearest(cart):\n    return max((row['price'] for row in cart.rows), default=0)\n"
    )
    test = "from maths import *\n\n\ndef test_it():\n    assert dearest(Cart([{'price': 2}]))\n"
    printed = prove(source, source.replace(", default=0", ""), others={"test_it.py": test})
    assert [proof[:3] for proof in proofs(printed)] == [(7, "crash", "dearest(Cart([]))")]


def test_a_generated_input_writes_no_file_even_without_the_sandbox(prove, tmp_path):
    made = tmp_path / "made"
    source = f"def save(text: str):\n    return open({str(made)!r}, 'w').write(text)\n"
    printed = prove(source, source.replace("(text)", "(text * 2)"), "--no-sandbox")
    assert (outcomes(printed), made.exists()) == ({"save": "not run"}, False)


def test_an_example_in_prose_counts_if_the_docstring_has_its_input_and_old_result(prove):
    source = 'def total(xs):\n    """For [10, 20] the answer is 30."""\n    return sum(xs)\n'
    printed = prove(source, source.replace("sum(", "max("))
    assert proofs(printed) == [(3, "example", "total([10, 20])", "30", "20", "30")]


def test_an_example_in_the_readme_counts(prove):
    readme = {"README.md": "```python\n>>> mean([2, 4])\n3.0\n```\n"}
    printed = prove(MEAN, MEAN.replace("/ len", "* len"), others=readme)
    assert proofs(printed) == [(4, "example", "mean([2, 4])", "3.0", "12", "3.0")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (DOUBLE, DOUBLE.replace("* 2", "* 3").replace("    6", "    9")),
        (DOUBLE.replace("* 2", "* 3"), DOUBLE.replace("* 2", "* 4")),
        (DOUBLE, DOUBLE.replace("x * 2", "x + x")),
    ],
    ids=["meant", "wrong already", "kept"],
)
def test_an_example_proves_nothing_unless_the_change_breaks_it(prove, before, after):
    printed = prove(before, after)
    assert (printed.code, proofs(printed)) == (0, [])


def test_new_code_is_held_to_its_own_examples_and_a_models_fix_to_the_run(
    prove, reviewer, repository, stretto
):
    reviewer.repair = {"first_line": 7, "last_line": 7, "code": "    return x * 9"}
    printed = prove(None, DOUBLE.replace("x * 2", "x + 2"))
    assert proofs(printed) == [(1, "example", "double(3)", None, "5", "6")]
    assert printed.json["findings"][0]["fix"] is None

    reviewer.repair["code"] = "    return x + x"
    apply(repository, stretto("review", "--prove", "--format=json").json["findings"][0])
    space = {}
    exec((repository.root / "maths.py").read_text(), space)
    test = doctest.DocTestFinder().find(space["double"], globs=space, module=False)[0]
    assert doctest.DocTestRunner().run(test)[:2] == (0, 1)


def test_a_broken_test_is_blamed_on_the_edit_that_broke_it(prove):
    others = {"src/pkg/__init__.py": "", "tests/test_maths.py": TEST}
    others["tests/test_stale.py"] = "def test_that_failed_before():\n    assert False\n"
    others["pytest.ini"] = "[pytest]\naddopts = -x --no-such-plugin\n"
    after = MEAN.replace("not xs", "xs == []").replace("/ len", "* len")
    printed = prove(MEAN, after, others=others, path="src/pkg/maths.py")
    name, error = "tests/test_maths.py::test_mean", "raises AssertionError: assert 12 == 3"
    assert proofs(printed) == [(4, "test", name, "passes", error, None)]


def test_a_rename_that_breaks_a_tests_import_is_reproduced(prove):
    others = {"pkg/__init__.py": "", "tests/test_maths.py": TEST}
    printed = prove(MEAN, MEAN.replace("mean", "average"), others=others, path="pkg/maths.py")
    ((line, kind, _, _, after, _),) = proofs(printed)
    assert (line, kind, after.startswith("raises ImportError")) == (1, "test", True)


def test_a_test_that_needs_a_missing_package_proves_nothing(prove):
    others = {"pkg/__init__.py": "", "tests/test_maths.py": TEST}
    printed = prove(MEAN, f"import not_installed\n{MEAN}", others=others, path="pkg/maths.py")
    assert (proofs(printed), outcomes(printed)["examples"]) == ([], "not run")
    assert "not_installed" in printed.json["trials"][-1]["detail"]


def test_tests_that_cannot_start_are_said_not_to_have_run(prove):
    others = {"tests/conftest.py": "import not_installed\n", "tests/test_maths.py": TEST}
    assert outcomes(prove(MEAN, UNGUARDED, others=others))["tests"] == "not run"


def test_a_method_is_reached_through_its_object(prove):
    source = "class Box:\n    items = ()\n\n    def top(self):\n        return self.items[:1]\n"
    printed = prove(source, source.replace(":1", "0"))
    assert [proof[:3] for proof in proofs(printed)] == [(5, "crash", "it = Box(); it.top()")]


def test_a_diff_is_proved_from_a_tree_that_does_not_have_it_yet(prove, stretto, repository):
    prove(DOUBLE, DOUBLE.replace("x * 2", "x + 2"))
    repository.write(".git/change.diff", repository.git("diff"))
    repository.git("restore", ".")
    assert proofs(stretto("review", ".git/change.diff", "--prove", "--format=json"))[0][0] == 7
    assert repository.git("status", "--short") == b""


def test_the_code_runs_only_under_the_flag_and_away_from_the_users_things(
    prove, stretto, folder, monkeypatch
):
    monkeypatch.setenv("SERVICE_KEY", "the-key")
    source = f'''import os
def look():
    """
    >>> look()
    'x'
    """
    if os.path.isdir({str(folder)!r}):
        open({str(folder / "ran")!r}, "w")
    return os.environ.get("SERVICE_KEY"), os.path.exists(".env"), os.path.exists(".git")
look()
'''
    printed = prove(None, source, others={".env": "KEY=1"})
    assert proofs(printed)[0][4] == "(None, False, False)"
    assert stretto("review", "--format=json").json["trials"] == []
    assert not (folder / "ran").exists()


def test_a_missing_python_is_refused_before_any_call(prove, reviewer):
    printed = prove(MEAN, UNGUARDED, "--python", "/no/such/python")
    assert (printed.code, "no such program" in printed.err, reviewer.calls) == (2, True, [])


def documented(lines, body):
    return "\n    ".join(["def f(x):", '"""', *lines, '"""', *body]) + "\n"


@pytest.mark.parametrize(
    "source",
    [
        documented([">>> f(2)", "2", "1"], ["print(x)", "print(x - 1)"]),
        "SEEN = []\n"
        + documented([">>> f(5)", "1", ">>> f(6)", "2"], ["SEEN.append(x)", "return len(SEEN)"]),
        documented(["f(1) -> 3.14"], ["return 3.14159 * x"]),
        documented([">>> f(1)", "<some object>"], ["return object()"]),
        documented([">>> f(1)  # doctest: +SKIP", "9"], ["return x"]),
    ],
    ids=["printed", "state", "rounded", "sketch", "skipped"],
)
def test_new_code_that_keeps_its_word_is_not_blamed(prove, source):
    assert proofs(prove(None, source)) == []


def test_an_example_whose_result_is_no_literal_counts_once_it_has_held(prove):
    source = documented([">>> f(2)", "range(0, 2)"], ["return range(x)"])
    assert proofs(prove(source, source.replace("(x)\n", "(1, x)\n")))[0][4] == "range(1, 2)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            documented(["For 'a_b' it is False."], ["return x.isalpha()"]),
            documented(["For 'a_b' it is True, else False."], ["return x.isidentifier()"]),
        ),
        (
            documented(["A port."], ["return int(x) if x.isdigit() else 0"]),
            documented(["A port. Raises ValueError."], ["return int(x)"]),
        ),
        (
            "def f(x: list[str]):\n    return ''.join(map(str, x or []))\n",
            "def f(x: list[str]):\n    return ''.join(x)\n",
        ),
        (
            "def w(g):\n    return lambda *a: g(*a)\n@w\ndef f(x):\n    return x\n",
            "def w(g):\n    return lambda *a: g(*a)\n@w\ndef f(x, y):\n    return x + y\n",
        ),
    ],
    ids=["redocumented", "documented exception", "wrong types", "new parameter"],
)
def test_an_intended_change_is_not_blamed(prove, before, after):
    assert proofs(prove(before, after)) == []


def test_a_changelog_is_no_documentation_of_today(prove):
    log = {"CHANGELOG.md": "1.0: `mean([])` returns 0\n"}
    assert proofs(prove(MEAN, MEAN.replace("return 0", "return None"), others=log)) == []


@pytest.mark.parametrize(
    ("after", "others"),
    [
        (f"import pkg.misspelt\n{MEAN}", {}),
        (MEAN.replace("mean", "average"), {"tests/conftest.py": "from pkg.maths import mean\n"}),
    ],
    ids=["own module", "conftest"],
)
def test_a_test_that_can_no_longer_load_has_failed(prove, after, others):
    others = {"pkg/__init__.py": "", "tests/test_maths.py": TEST, **others}
    assert (1, "test") in [
        p[:2] for p in proofs(prove(MEAN, after, others=others, path="pkg/maths.py"))
    ]


def test_a_deleted_module_is_blamed_and_not_a_bystander(prove, stretto, repository):
    files = {"pkg/__init__.py": "", "pkg/maths.py": MEAN, "tests/test_maths.py": TEST}
    repository.commit({**files, "a.py": "x = 1\n"})
    repository.git("rm", "pkg/maths.py")
    repository.write("a.py", "x = 2\n")
    (finding,) = stretto("review", "--prove", "--format=json").json["findings"]
    assert (finding["file"], finding["evidence"]) == ("pkg/maths.py", "reproduced")
    assert [place["file"] for place in finding["places"]] == ["tests/test_maths.py"]


def test_a_project_inside_the_repository_is_tested_from_its_own_root(prove):
    others = {"one/pyproject.toml": "", "one/src/pkg/__init__.py": "", "one/tests/test_m.py": TEST}
    printed = prove(
        MEAN, MEAN.replace("/ len", "* len"), others=others, path="one/src/pkg/maths.py"
    )
    assert [proof[:2] for proof in proofs(printed)] == [(4, "test")]


def test_a_test_that_the_change_stops_from_running_is_listed(prove, stretto, repository):
    repository.commit({"pkg/__init__.py": "", "pkg/maths.py": MEAN, "tests/test_maths.py": TEST})
    repository.write(
        "conftest.py", "def pytest_collection_modifyitems(items):\n    items.clear()\n"
    )
    assert outcomes(stretto("review", "--prove", "--format=json")) == {"tests": "differs"}


def test_what_could_not_run_shows_in_ci(prove, stretto):
    prove(MEAN, f"import not_installed\n{MEAN}")
    assert "not_installed" in stretto("review", "--prove", "--format=github").out


def test_tests_are_not_run_on_half_of_a_diff(prove, stretto, repository):
    test = "from m import X\n\n\ndef test_x():\n    assert X == open('want.csv').read()\n"
    repository.commit({"m.py": "X = 'a'\n", "want.csv": "a", "test_m.py": test})
    repository.commit({"m.py": "X = 'b'\n", "want.csv": "b"})
    repository.write(".git/change.diff", repository.git("diff", "HEAD~1"))
    repository.git("reset", "--hard", "HEAD~1")
    printed = stretto("review", ".git/change.diff", "--prove", "--format=json")
    assert (proofs(printed), outcomes(printed)) == ([], {"tests": "not run"})


def test_tests_that_a_limit_cuts_off_are_said_not_to_have_run(prove):
    flood = "import os\n\n\ndef test_flood(capfd):\n    with capfd.disabled():\n"
    flood += "        while True:\n            os.write(1, b'x' * 65536)\n"
    others = {"test_a.py": "def test_a():\n    pass\n", "test_b.py": flood}
    trials = prove(MEAN, UNGUARDED, others=others).json["trials"]
    assert "(the rest): the sandbox's limit on output" in [trial["detail"] for trial in trials]


def test_the_code_runs_with_its_secrets_and_shows_none(prove, server):
    password, other = "Zq7" + "w9Xk2LmP4vB8", "Hj3" + "kT8nW5cR1yQ6"
    before = (
        f'from keys import API_KEY\n\nPASSWORD = "{password}"\n\n\ndef sign(n):\n    return n\n'
    )
    after = before.replace("return n", "return int(f'{PASSWORD} {len(PASSWORD)} {API_KEY}')")
    printed = prove(before, after, others={"keys.py": f'API_KEY = "{other}"\n'})
    ((*_, result, _),) = proofs(printed)
    assert f"[redacted] {len(password)} [redacted]" in result
    everything = printed.out + "".join(seen.text for seen in server.seen)
    assert password not in everything
    assert other not in everything
