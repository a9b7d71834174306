import pytest

from stretto import Profile, Status
from stretto.sandbox import Limits
from stretto.testing import cut_off
from tests.support.developers import DOUBLE, SQUARE, STANDS, checks, create, edit
from tests.support.samples import sample

WRONG_AT_FIRST = {
    "coder": [create("double.py", SQUARE)],
    "tester": [checks("double(3) == 6"), STANDS],
}
MEND = edit("double.py", "n * n", "2 * n")
SMALL = Profile(small=True, context_tokens=8192)


def test_a_fixer_that_alternates_between_two_patches_is_stopped(team):
    there, back = edit("double.py", "n * n", "n + 1"), edit("double.py", "n + 1", "n * n")

    result = team(rounds=50, fixer=[there, back], **WRONG_AT_FIRST)

    (task,) = result.output.tasks
    assert result.status is Status.DEGRADED and team.branches == ["main"]
    assert task.rounds == 2 and "came back to code that had failed" in task.reason


def test_a_resume_tries_a_failed_task_anew_and_reports_that_try(team):
    team(rounds=0, **WRONG_AT_FIRST)

    result = team.again(**WRONG_AT_FIRST | {"coder": [create("double.py", "double = abs\n")]})
    assert "+double = abs" in result.output.diff

    result = team.again(coder=[create("double.py", DOUBLE)], tester=[checks("double(3) == 6")])
    assert result.output.passed


@pytest.mark.parametrize("unusable", [cut_off("{"), create("../outside.py", DOUBLE)])
def test_a_resume_keeps_the_tests_of_a_task_whose_code_was_refused(team, unusable):
    (task,) = team(coder=[unusable] * 3, tester=[checks("double(3) == 6")]).output.tasks
    assert "in 3 tries" in task.reason

    assert team.again(coder=[create("double.py", DOUBLE)], tester=[]).output.passed
    assert team.asked("tester") == []


def test_the_fixer_may_not_change_delete_or_silence_the_testers_tests(team):
    cheats = [
        edit("tests/test_double.py", "== 6", "== 9"),
        {"delete": ["tests/test_double.py"]},
        edit("double.py", "return n * n", "import pytest\n    pytest.skip()"),
        create("tox.ini", "[pytest]\naddopts = --ignore=tests/test_double.py\n"),
    ]

    result = team(rounds=2, fixer=cheats, **WRONG_AT_FIRST)

    assert team.asked("fixer")[2].count("not yours to change") == 2
    assert all("now does not" in tried for tried in result.output.tasks[0].tried[1:])
    assert result.output.tasks[0].state == "failed" and team.branches == ["main"]


def test_a_test_that_never_ends_is_stopped_and_the_code_repaired(team):
    endless = "def double(n):\n    while True:\n        n * n\n"

    report = team(
        limits=Limits(seconds=4),
        coder=[create("double.py", endless)],
        tester=WRONG_AT_FIRST["tester"],
        fixer=[edit("double.py", "while True:\n        n * n", "return 2 * n")],
    ).output

    assert report.passed and "limit on time" in team.asked("fixer")[0]


def test_a_cut_off_reply_is_never_applied(team):
    half = cut_off('{"edits": [{"path": "calc.py", "old": "a + b", "new": "a')

    report = team(coder=[half, create("double.py", DOUBLE)]).output

    assert "cut off" in team.asked("coder")[1]
    assert report.passed and "calc.py" not in [change.file for change in report.changes]


def test_a_test_that_the_tester_withdraws_is_corrected_and_reported(team):
    concession = {"reasoning": "Two threes are six.", "wrong": ["test_0"]}
    tester = [checks("double(3) == 7"), concession, checks("double(3) == 6")]

    report = team(tester=tester).output

    assert report.passed and report.tasks[0].overruled[0].rule == "the tester withdrew it"
    assert not any("2 * n" in text for text in team.asked("tester"))


def test_the_users_example_outranks_a_generated_test(team):
    there, back = edit("double.py", "2 * n", "2 * n + 1"), edit("double.py", "2 * n + 1", "2 * n")
    tester = [checks("double(3) == 7"), STANDS, checks("double(4) == 8")]

    report = team("Add double: double(3) returns 6.", tester=tester, fixer=[there, back]).output

    assert report.passed and team.delivered("double.py").decode() == DOUBLE
    assert "user's own tests and examples" in report.tasks[0].overruled[0].rule
    assert b"double(3) == 6" in team.delivered("tests/test_double_examples.py")


def small(team, coder, cases, **more):
    files = [{"file": "double.py", "functions": ["double(n)", "invented"], "complexity": "low"}]
    tests = [{"call": call, "returns": value} for call, value in cases.items()]
    nothing = lambda request: sample(request.schema)  # noqa: E731
    return team(
        "In double.py add double. double(2) == 4",
        profile=SMALL,
        analyst=[{"tasks": files, "requirement_is_clear": True}],
        coder=[f"Here:\n```python\n{code}print(double(1))\n```\nDone." for code in coder],
        tester=[{"tests": tests}],
        **dict.fromkeys(["security", "correctness", "quality"], nothing),
        **more,
    ).output


@pytest.mark.parametrize(
    ("coder", "value", "overruled"),
    [([SQUARE, DOUBLE, DOUBLE], "6", 0), ([DOUBLE, DOUBLE], "7", 1)],
)
def test_a_small_models_test_stands_only_if_some_implementation_passes_it(
    team, coder, value, overruled
):
    report = small(team, coder, {"double(3)": value, "double(2)": "5", "rm -rf": "0"})

    assert report.passed and team.delivered("double.py").decode() == DOUBLE
    assert not any(request.tools for request in team.model.requests)
    assert b"- double.py: double\n" in team.repository.git("log", "-1", "stretto/r1")
    assert len(report.tasks[0].overruled) == overruled


WRONG_ABOVE_FIVE = "def double(n):\n    return min(2 * n, 10)\n"
ADDS = "def double(n):\n    return n + n\n"


@pytest.mark.parametrize(
    ("coder", "passed"), [([DOUBLE, ADDS], True), ([WRONG_ABOVE_FIVE, DOUBLE, ADDS], False)]
)
def test_a_small_models_code_is_passed_only_if_another_implementation_agrees(team, coder, passed):
    report = small(team, coder, {"double(3)": "6"})

    assert report.passed == passed and team.delivered("double.py").decode() == DOUBLE
    assert len(team.asked("coder")) == len(coder)
    assert (
        passed or "double(6) gives 12, and in another implementation 10" in report.open_problems[0]
    )
    assert report.tasks[0].task.defines == ("double",)


def test_a_small_model_repairs_by_trying_afresh(team):
    report = small(
        team, ["def double(n):\n    return n + 77\n", DOUBLE], {"double(3)": "6"}, fixer=[DOUBLE]
    )

    (brief,) = team.asked("fixer")
    assert "79 == 4" in brief and "n + 77" not in brief
    assert report.passed and report.tasks[0].rounds == 1 and not report.tasks[0].first_pass
