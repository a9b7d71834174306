import asyncio

import pytest

from stretto import Status
from stretto.teams.build.integrator import Integrator
from stretto.testing import fail
from tests.support.developers import (
    DOUBLE,
    SQUARE,
    STANDS,
    analysis,
    both,
    by_task,
    checks,
    create,
    edit,
    task,
)

TRIPLE = "def triple(n):\n    return 3 * n\n"
DOUBT = {"question": "Of what type?", "assumption": "Integers."}
TWO_TESTERS = {
    "double": [checks("double(3) == 6")],
    "triple": [checks("triple(1) == 3", name="triple")],
}


def test_a_requirement_becomes_one_tested_commit(team):
    team.repository.commit({"AGENTS.md": "Indent with care.", ".env": "KEY=hush"})
    coder = [create("double.py", "import os\ndef double( n ):\n  return 2*n", notes=["Restart."])]

    report = team("# Add double.\n\nIt doubles.", coder=coder).output

    assert report.passed and report.tests.passed == 2 and report.tasks[0].first_pass
    assert team.delivered("double.py").decode() == DOUBLE
    assert [change.file for change in report.changes] == ["double.py", "tests/test_double.py"]
    assert report.deployment_notes == ("The coder of task double says: Restart.",)
    assert team.repository.git("log", "--format=%s", "main..stretto/r1") == b"Add double\n"
    (brief,) = team.asked("coder")
    assert "Indent with care." in brief and "calc.py" in brief and "hush" not in brief
    assert "2 * n" not in team.asked("tester")[0] and "2 * n" in team.asked("reviewer")[0]
    asked = sorted(request.agent for request in team.model.requests)
    assert asked == ["analyst", "coder", "reviewer", "tester"]
    assert len({(str(r.tools), r.messages[0].text) for r in team.model.requests[1:]}) == 1
    assert all(0.2 <= r.temperature <= 0.4 for r in team.model.requests if r.agent == "coder")


def test_an_ambiguity_is_asked_and_its_answer_binds_every_agent(team):
    waiting = team(yes=False, analyst=[analysis(doubts=[DOUBT])], coder=[], tester=[])
    assert waiting.status is Status.WAITING and "Of what type?" in waiting.questions[0].text

    replies = {"coder": [create("double.py", DOUBLE)], "tester": [checks("double(3) == 6")]}
    report = team.answer(waiting, "Any number.", analyst=[analysis()], **replies).output

    assert [(d.answer, d.by) for d in report.decisions] == [("Any number.", "person")]
    assert all("Any number." in team.asked(agent)[0] for agent in ("analyst", "coder", "tester"))


def test_a_bad_plan_is_asked_for_again_and_yes_records_assumptions(team):
    cycle = analysis(task("a", needs=["b"]), task("b", needs=["a"]))
    outside = analysis(task(file="../double.py"))

    report = team(analyst=[cycle, outside, analysis(doubts=[DOUBT])]).output

    assert "need each other" in team.asked("analyst")[1]
    assert "leaves the repository" in team.asked("analyst")[2]
    assert [(d.answer, d.by) for d in report.decisions] == [("Integers.", "assumption")]


def test_independent_tasks_are_coded_at_once_and_a_dependent_one_builds_on_both(team):
    started = asyncio.Barrier(2)

    def together(reply):
        async def respond(_):
            await asyncio.wait_for(started.wait(), 30)
            return reply

        return respond

    six = "def six(n):\n    return double(triple(n))\n"
    report = team(
        analyst=[analysis(task("six", needs=["double", "triple"]), task(), task("triple"))],
        coder=by_task(
            double=[together(create("double.py", DOUBLE))],
            triple=[together(create("triple.py", TRIPLE))],
            six=[create("six.py", six)],
        ),
        tester=by_task(six=[checks("six(2) == 12", name="six")], **TWO_TESTERS),
    ).output

    assert report.passed and report.tests.passed == 4
    assert b"from double import double\nfrom triple import triple\n" in team.delivered("six.py")


def two_in_calc(team, double, triple, **more):
    """Both start from the base, and `triple` merges second."""
    merged, merge = asyncio.Event(), Integrator.merge

    async def merge_and_tell(*arguments):
        try:
            return await merge(*arguments)
        finally:
            merged.set()

    async def later(_):
        await asyncio.wait_for(merged.wait(), 120)
        return triple[0]

    team.monkeypatch.setattr(Integrator, "merge", merge_and_tell)

    return team(
        analyst=[analysis(task(file="calc.py"), task("triple", "calc.py"))],
        coder=by_task(double=[double], triple=[later, *triple[1:]]),
        tester=by_task(
            double=[checks("double(3) == 6", module="calc")],
            triple=[
                checks("triple(1) == 3", name="triple", module="calc")
                | {"path": "tests/test_double.py"}
            ],
        ),
        **more,
    ).output


AT_THE_TOP = edit("calc.py", "def add", f"{DOUBLE}\n\ndef add")


def test_edits_to_different_parts_of_a_file_are_merged(team):
    report = two_in_calc(team, AT_THE_TOP, [edit("calc.py", "a + b\n", f"a + b\n\n\n{TRIPLE}")])

    assert report.passed and report.tests.passed == 3


def test_a_conflicting_edit_is_redone_on_the_new_base(team):
    patch = edit("calc.py", "def add", f"{TRIPLE}\n\ndef add")

    report = two_in_calc(team, AT_THE_TOP, [patch, patch])

    assert report.passed and report.tests.passed == 3
    assert "def double" in team.asked("coder")[-1]
    assert report.tasks[1].tried[-1] == "the coder, after a conflict: passed"


def test_a_merge_that_breaks_a_test_is_rolled_back_and_repaired(team):
    clash = edit("calc.py", "a + b\n", f"a + b\n\n\n{TRIPLE}\n\ndouble = None\n")

    report = two_in_calc(team, AT_THE_TOP, [clash], fixer=[edit("calc.py", "double = None\n", "")])

    assert (
        report.passed
        and "rolled back: tests.test_double::test_0 failed" in report.tasks[1].tried[1]
    )
    assert b"None" not in team.delivered("calc.py")


def test_a_failed_task_skips_its_dependants_and_a_resume_redoes_only_those(team):
    plan = analysis(task(), task("triple"), task("six", needs=["triple"]))
    coder = by_task(double=[create("double.py", DOUBLE)], triple=[fail("out of order")])

    result = team(analyst=[plan], coder=coder, tester=by_task(**TWO_TESTERS))

    assert result.status is Status.DEGRADED and team.branches == ["main"]
    assert [each.state for each in result.output.tasks] == ["merged", "failed", "skipped"]
    assert "+def double" in result.output.diff and not result.output.passed

    six = create("six.py", "def six(n):\n    return 2 * triple(n)\n")
    result = team.again(
        coder=by_task(triple=[create("triple.py", TRIPLE)], six=[six]),
        tester=by_task(six=[checks("six(1) == 6", name="six")], **TWO_TESTERS),
    )
    assert result.output.passed and result.problems == [] and result.output.tests.passed == 4


def test_high_findings_block_medium_ones_are_fixed_in_a_batch_and_low_ones_recorded(team):
    flags = ["logic high", "naming medium", "structure medium", "readability low"]
    lines = [f"N{n} = {n}  # FLAG {flag}\n" for n, flag in enumerate(flags)]
    fixes = [edit("double.py", lines[0], ""), edit("double.py", lines[1] + lines[2], "")]

    report = team(coder=[create("double.py", "".join(lines) + DOUBLE)], fixer=fixes).output

    first, second = (text.partition("# Problems")[2] for text in team.asked("fixer"))
    assert "(high)" in first and "(medium)" not in first
    assert second.count("(medium)") == 2 and "(low)" not in second
    assert report.passed and report.open_problems == ("double.py:1 (low, readability): a low flaw",)


def test_a_medium_fix_that_breaks_a_test_is_dropped(team):
    coder = [create("double.py", DOUBLE + "N = 1  # FLAG naming medium\n")]
    harm = both(edit("double.py", "N = 1  # FLAG naming medium\n", ""), edit("calc.py", "+", "-"))

    report = team(coder=coder, fixer=[harm]).output

    assert report.passed and b"a + b" in team.delivered("calc.py")
    assert "(medium, naming)" in report.open_problems[0]


def test_a_test_that_failed_before_is_recorded_and_only_a_related_one_is_demanded(team):
    users = "from double import double\n\n\ndef test_four():\n    assert double(4) == 8\n"
    old = "def test_old():\n    assert 1 == 2\n"
    team.repository.commit({"tests/test_mine.py": users, "tests/test_old.py": old})

    report = team(
        coder=[create("double.py", SQUARE)],
        tester=[checks("double(2) == 4")],
        fixer=[edit("double.py", "n * n", "2 * n")],
    ).output

    assert "test_four" in team.asked("fixer")[0].partition("# Problems")[2]
    assert report.passed and report.tests.failed == ("tests.test_old::test_old",)
    assert set(report.tests.failed_before) == {"tests.test_mine", "tests.test_old::test_old"}


@pytest.mark.parametrize(
    "replies",
    [
        {"tester": [{"path": "tests/test_double.py", "content": "import double\n"}]},
        {"tester": [{"path": "tests/test_own.py", "content": f"{DOUBLE}def test_it(): double(1)"}]},
        {"analyst": [analysis(task(file="settings.yaml"))], "tester": []},
    ],
)
def test_no_test_of_the_new_code_is_not_a_pass(team, replies):
    report = team(**replies).output

    assert not report.passed and report.branch == "stretto/r1"
    assert "No test is known to have run" in report.open_problems[0]


def test_a_dry_run_gives_the_diff_and_leaves_the_repository_as_it_was(team):
    before = sorted(team.repository.root.rglob("*"))

    report = team(run={"dry_run": True}).output

    assert report.passed and "+    return 2 * n" in report.diff and report.branch is None
    assert sorted(team.repository.root.rglob("*")) == before


def test_an_empty_folder_becomes_a_repository_with_the_branch(team, tmp_path):
    (new := tmp_path / "新 project").mkdir()

    report = team(repository=str(new), branch="master").output

    team.repository.root = new
    assert report.passed and report.base is None and team.branches == ["master"]
    assert [path.name for path in new.iterdir()] == [".git"]
    team.repository.git("fsck", "--strict")


def test_a_stuck_task_asks_a_person_who_can_advise_or_accept(team):
    wrong = {"coder": [create("double.py", SQUARE)], "tester": [checks("double(3) == 6"), STANDS]}

    waiting = team(yes=False, rounds=1, fixer=[edit("double.py", "n * n", "n")], **wrong)
    assert "limit of 1" in waiting.questions[0].text
    assert (
        "the fixer: tests.test_double::test_0 failed (assert 3 == 6)" in waiting.questions[0].text
    )

    waiting, fixer = team.answer(waiting, "advise"), [edit("double.py", "n * n", "-n")]
    waiting = team.answer(waiting, "Multiply by two.", fixer=fixer, tester=[STANDS])
    assert all("Multiply by two." in team.asked(agent)[0] for agent in ("fixer", "tester"))

    result = team.answer(waiting, "accept")
    assert result.status is Status.OK and not result.output.passed
    assert result.output.tasks[0].state == "accepted" and result.output.branch
