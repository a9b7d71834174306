"""A failure is blamed on the change only if the change causes it."""

import asyncio

import pytest

from stretto.teams.build import expectations
from stretto.teams.build.confirmation import Confirmation
from stretto.teams.build.expectations import Expectations
from stretto.teams.build.runner import TestRequest as Request
from stretto.workspace import results
from tests.support.developers import DOUBLE, analysis, checks, edit, task

CHANGE = {"a.py": ""}


def run_of(**states):
    tests = (results.TestResult(name, state, "test_a.py") for name, state in states.items())
    return expectations.TestRun(autofixed={}, errors={}, tests=tuple(tests))


@pytest.mark.parametrize(
    ("changed", "base", "is_blamed"),
    [
        pytest.param("fail fail", "pass", True, id="broken"),
        pytest.param("fail pass pass", "", False, id="by chance"),
        pytest.param("fail fail", "fail fail", False, id="fails on the base too"),
        pytest.param("fail pass fail", "pass", True, id="broken only after other tests"),
        pytest.param("fail fail", "fail pass", True, id="on the base it fails only alone"),
    ],
)
def test_a_new_failure_is_run_again_and_compared_with_the_base(changed, base, is_blamed):
    outcomes, before = {True: changed.split(), False: base.split()}, run_of(old="passed")

    async def run_tests(request):
        return run_of(old=outcomes[request.files == CHANGE].pop(0) + "ed")

    test_run = asyncio.run(Confirmation(run_tests, {}, before).run(Request(CHANGE)))

    assert bool(Expectations(before=before).failures_in(test_run)) == is_blamed
    assert test_run.unreliable == (() if is_blamed else ("old",))


def test_cases_with_new_names_are_the_same_tests_unless_there_are_fewer():
    expected = Expectations(before=run_of(**{"t[a]": "passed", "t[b]": "failed"}))

    assert not expected.failures_in(run_of(**{"t[c]": "passed", "t[d]": "failed"}))
    assert expected.failures_in(run_of(**{"t[c]": "failed", "t[d]": "failed"}))
    assert expected.failures_in(run_of(**{"t[b]": "failed", "other": "passed"}))


def extend_calc(team):
    return team(
        analyst=[analysis(task(file="calc.py", defines=["double", "__init__", "parse"]))],
        coder=[edit("calc.py", "def add", f"{DOUBLE}\n\ndef add")],
        tester=[checks("double(3) == 6", module="calc")],
    ).output


def test_random_names_an_old_traceback_and_an_unrelated_file_do_not_block(team):
    old = """import os, pytest
from other import Thing
@pytest.mark.parametrize("n", [os.urandom(4).hex()])
def test_random(n): pass
def test_old(): Thing()
"""
    other = "def parse(): raise KeyError\nclass Thing:\n    def __init__(self): parse()\n"
    team.repository.commit(
        {"tests/test_old.py": old, "other.py": other, "tests/test_gpu.py": "import absent"}
    )

    report = extend_calc(team)

    assert report.passed and len(report.tests.failed) == 2


def test_tests_of_the_changed_code_that_cannot_be_loaded_are_no_pass(team):
    team.repository.commit({"tests/test_more.py": "import absent\nfrom calc import add\n"})

    report = extend_calc(team)

    assert not report.passed and report.branch
    assert "tests/test_more.py bears on the change" in report.open_problems[0]
