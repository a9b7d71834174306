"""Wrong code is not called passed, and right code is not failed, however the tests are run."""

import pytest

from stretto.teams.build import Commands
from tests.support.developers import (
    DOUBLE,
    SQUARE,
    STANDS,
    analysis,
    both,
    checks,
    create,
    edit,
    task,
)

OLD_FAILURE = "\n\ndef test_old():\n    assert 1 == 2\n"
OF_SUBTRACT = """import unittest

from signs import subtract


class Signs(unittest.TestCase):
    def test_subtract(self):
        self.assertEqual(subtract(3, 1), 2)
"""
WITHDRAWN = {"reasoning": "It is mine.", "wrong": ["test_0", "tests/test_double.py"]}


def test_an_old_failure_does_not_excuse_breaking_the_rest_of_its_file(team):
    tests = team.repository.root / "tests" / "test_calc.py"
    team.repository.commit({"tests/test_calc.py": tests.read_text() + OLD_FAILURE})
    renaming = both(create("double.py", DOUBLE), edit("calc.py", "def add", "def plus"))

    assert team(coder=[renaming], rounds=0).output.tasks[0].state == "failed"


def test_a_module_that_is_skipped_whole_is_no_pass_if_it_bears_on_the_change(team):
    skip = "import pytest\n\npytest.importorskip('absent')\n"
    uses = "from double import double\n"
    team.repository.commit({"tests/test_near.py": skip + uses, "tests/test_far.py": skip})
    team.repository.commit({"tests/db/conftest.py": skip, "tests/db/test_db.py": uses})

    report = team().output

    files = [problem.split()[0] for problem in report.open_problems]
    assert not report.passed and files == ["tests/db", "tests/test_near.py"]


@pytest.mark.parametrize(
    "files",
    [
        {"shop/tests.py": OF_SUBTRACT},
        {"tests/testSubtract.py": OF_SUBTRACT},
        {
            "pytest.ini": "[pytest]\ntestpaths = tests\n",
            "shop/setup.cfg": "",
            "shop/test_shop.py": OF_SUBTRACT,
        },
    ],
    ids=lambda files: [*files][-1],
)
def test_a_test_that_pytest_would_pass_by_is_run_too(team, files):
    team.repository.commit(files | {"signs.py": "def subtract(a, b):\n    return a - b\n"})
    breaking = both(create("double.py", DOUBLE), edit("signs.py", "a - b", "b - a"))

    report = team(coder=[breaking], rounds=0).output

    assert not report.passed and "test_subtract" in str(report.tasks[0])


def test_an_old_failure_may_hide_a_new_one_in_a_longer_command(team):
    team.repository.commit({"tests/test_old.py": OLD_FAILURE})

    report = team(commands=Commands(test="pytest && test ! -e double.py")).output

    assert not report.passed and "may hide a new one" in report.open_problems[0]


@pytest.mark.parametrize("command", ["pytest tests/test_calc.py", "python tests/test_calc.py"])
def test_the_users_examples_run_even_if_the_test_command_passes_them_by(team, command):
    report = team(
        "Add double. double(3) == 6",
        commands=Commands(test=command),
        coder=[create("double.py", SQUARE)],
        rounds=0,
    ).output

    assert [failure.headline for failure in report.tasks[0].failures] == ["assert 9 == 6"]


@pytest.mark.parametrize(
    ("member", "requirement"),
    [("def total(self):\n        return 1", "Fix the total."), ("pass", "Add Cart.total.")],
)
def test_an_example_that_calls_a_method_by_its_bare_name_is_left_out(team, member, requirement):
    team.repository.commit({"cart.py": f"class Cart:\n    {member}\n"})

    report = team(
        f"{requirement} total() returns 0",
        analyst=[analysis(task("total", "cart.py"))],
        coder=[edit("cart.py", member, "def total(self):\n        return 0")],
        tester=[checks("Cart().total() == 0", name="Cart", module="cart")],
        rounds=0,
    ).output

    assert report.passed


def test_a_lint_failure_overrules_no_test(team):
    report = team(
        commands=Commands(lint="! grep -r UGLY *.py"),
        coder=[create("double.py", f"{DOUBLE}\n\nUGLY = 1\n")],
        tester=[checks("double(3) == 6"), STANDS],
        fixer=[edit("double.py", "2 * n\n\n\nUGLY = 1", "n * n")],
        rounds=1,
    ).output

    assert not report.passed and report.tasks[0].overruled == ()


def test_lint_in_a_generated_test_is_the_testers_to_mend(team):
    tester = [checks("double(3) == 6, 'UGLY'"), WITHDRAWN, checks("double(3) == 6")]

    assert team(commands=Commands(lint="! grep -r UGLY tests"), tester=tester).output.passed


def test_a_generated_test_is_known_as_such_in_a_subfolder(team):
    team.repository.commit({"api/tests/test_api.py": "def test_api():\n    pass\n"})
    wrong, right = (
        checks(f"double(3) == {n}") | {"path": "api/tests/test_double.py"} for n in (7, 6)
    )

    report = team(
        commands=Commands(test="cd api && python -m pytest"),
        analyst=[analysis(task(file="api/double.py"))],
        coder=[create("api/double.py", DOUBLE)],
        tester=[wrong, WITHDRAWN, right],
    ).output

    assert report.passed and len(report.tasks[0].overruled) == 1


def test_a_test_may_be_renamed_on_request_and_an_export_is_not_tidied_away(team):
    files = ["double.py", "calc.py", "tests/test_calc.py"]
    patch = both(
        create("double.py", DOUBLE),
        edit("calc.py", "def add", "from double import double\n\n\ndef add"),
        edit("tests/test_calc.py", "test_add", "test_sum"),
    )

    report = team(
        "Export double from calc, and rename test_add in test_calc.py.",
        analyst=[analysis(task() | {"files": files})],
        coder=[patch],
        tester=[checks("double(3) == 6", module="calc")],
    ).output

    assert (
        report.passed and "are gone, such as tests.test_calc::test_add" in report.open_problems[0]
    )


def test_a_functions_size_alone_is_reported_and_costs_no_round(team):
    branches = "".join(f"    if n == {n}:\n        return {2 * n}\n" for n in range(40))

    report = team(coder=[create("double.py", f"def double(n):\n{branches}")], fixer=[]).output

    assert report.passed and "(lizard)" in report.open_problems[0] and not team.asked("fixer")
