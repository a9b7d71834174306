"""Agents that look and try, edits of existing tests, the review, and follow-ups."""

from functools import partial

import pytest

from stretto import Profile, Status, UsageError
from stretto.teams.build import reviewer
from stretto.teams.build.target import inspect_repository
from stretto.testing import call
from stretto.workspace.snapshot import Snapshot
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
    verdict,
)

OBSOLETE = {"wrong_tests": [{"test": "test_add", "reason": "add doubles now."}]}
NEW_BEHAVIOUR = OBSOLETE | both(
    create("double.py", DOUBLE),
    edit("calc.py", "a + b", "2 * (a + b)"),
    edit("tests/test_calc.py", "== 3", "== 6"),
)
BLOCKED = {"blocked": "add cannot change while its test stands."}


@pytest.mark.parametrize("native", [True, False])
def test_a_coder_sees_its_own_edits_and_test_runs_and_no_other_agent_does(team, native):
    team.repository.commit({".env": "KEY=hush"})
    trial = call("run_tests", files=["tests/test_calc.py"])
    coder = [
        [
            call("edit", path="calc.py", old="a + b", new="a - b"),
            trial,
            call("search", pattern="KEY"),
        ],
        [
            call("restore", path="calc.py"),
            call("edit", path="double.py", old="", new=DOUBLE),
            trial,
        ],
        {},
    ]
    tester = [call("search", pattern="def "), checks("double(3) == 6")]

    result = team(
        coder=coder, tester=tester, profile=Profile(native_tools=native), run={"dry_run": True}
    )

    _, second, third = team.asked("coder")
    assert "assert -1 == 3" in second and "No matches" in second and "1 passed" in third
    assert "def add" in team.asked("tester")[1] and "2 * n" not in team.asked("tester")[1]
    assert result.output.passed and result.problems == []
    assert [change.file for change in result.output.changes] == [
        "double.py",
        "tests/test_double.py",
    ]


def test_an_edit_of_an_existing_test_is_shown_to_a_person_once_the_reviewer_agrees(team):
    by_tools = [[call("edit", **each) for each in NEW_BEHAVIOUR["edits"]], OBSOLETE]

    waiting = team(yes=False, coder=by_tools)

    assert "add doubles now." in team.asked("reviewer")[0]
    assert "-    assert add(1, 2) == 3\n+    assert add(1, 2) == 6" in waiting.questions[0].text

    report = team.answer(waiting, True).output

    (listed,) = report.test_edits
    assert report.passed and team.model.requests == []
    assert (listed.file, listed.approved_by) == ("tests/test_calc.py", ("reviewer", "person"))
    assert b"== 6" in team.delivered("tests/test_calc.py")


def test_an_edit_that_a_person_declines_is_not_delivered(team):
    undo = [[call("restore", path=path) for path in ("calc.py", "tests/test_calc.py")], {}]

    report = team.answer(team(yes=False, coder=[NEW_BEHAVIOUR]), False, fixer=undo).output

    assert "A person declined" in team.asked("fixer")[0]
    assert report.passed and report.test_edits == ()
    assert b"== 3" in team.delivered("tests/test_calc.py")


def test_with_yes_a_test_that_the_reviewer_defends_cannot_be_deleted(team):
    cheat = create("double.py", DOUBLE, delete=["tests/test_calc.py"])
    silent = {"findings": [], "commit_message": "Add double"}

    result = team(coder=[cheat], reviewer=[silent, partial(verdict, agree=False)], fixer=[BLOCKED])

    first, again = team.asked("reviewer")
    assert "-def test_add" in first and "no ruling on tests/test_calc.py" in again
    assert result.status is Status.DEGRADED and team.branches == ["main"]
    assert result.output.test_edits[0].approved_by == ()
    assert BLOCKED["blocked"] in result.output.tasks[0].reason


def test_a_blocked_coder_shows_its_reason_and_diff_and_the_advice_binds_the_team(team):
    waiting = team(yes=False, rounds=0, coder=[create("double.py", DOUBLE) | BLOCKED])

    assert BLOCKED["blocked"] in waiting.questions[0].text
    assert "+    return 2 * n" in waiting.questions[0].text

    report = team.answer(team.answer(waiting, "advise"), "Leave add alone.", fixer=[{}]).output

    assert all("Leave add alone." in team.asked(agent)[0] for agent in ("fixer", "reviewer"))
    assert report.passed and report.decisions[0].answer == "Leave add alone."


def test_the_reviewer_rules_between_the_fixer_and_a_tester_who_stands_firm(team):
    objection = {"wrong_tests": [{"test": "test_0", "reason": "Twice three is six."}]}
    tester = [
        checks("double(3) == 7"),
        STANDS,
        call("edit", path="tests/test_double.py", old="== 7", new="== 6"),
        {"path": "tests/test_double.py"},
    ]
    ruling = {"reasoning": "It is six.", "wrong": ["test_0"]}

    report = team(tester=tester, fixer=[objection], reviewer=[ruling, verdict]).output

    assert "Twice three is six." in team.asked("reviewer")[0]
    assert report.passed and "reviewer agreed" in report.tasks[0].overruled[0].rule


def test_a_testers_file_that_breaks_the_projects_tests_is_written_again(team):
    broken = checks("double(3) == 6")
    broken["content"] = (
        f"import calc\n\ncalc.add.__code__ = (lambda a, b: 0).__code__\n{broken['content']}"
    )
    objection = {"wrong_tests": [{"test": broken["path"], "reason": "It replaces add."}]}
    ruling = {"reasoning": "It does.", "wrong": [broken["path"]]}

    report = team(
        tester=[broken, checks("double(3) == 6")], fixer=[objection], reviewer=[ruling, verdict]
    ).output

    assert report.passed and [each.test for each in report.tasks[0].overruled] == [broken["path"]]


def test_several_tasks_are_reviewed_once_as_a_whole_where_none_can_weaken_anothers_tests(team):
    triple = "def triple(n):\n    return 3 * n\n\n\nN = 1  # FLAG naming low\n"
    weakening = both(create("triple.py", triple), edit("tests/test_double.py", "== 6", "> 0"))
    undo = edit("tests/test_double.py", "> 0", "== 6")

    report = team(
        analyst=[analysis(task(), task("triple", needs=["double"]))],
        coder=by_task(double=[create("double.py", DOUBLE)], triple=[weakening]),
        tester=by_task(
            double=[checks("double(3) == 6")], triple=[checks("triple(1) == 3", name="triple")]
        ),
        reviewer=[partial(verdict, agree=False), verdict],
        fixer=[undo],
    ).output

    first = team.asked("reviewer")[0]
    assert (
        "+def double" in first and "+def triple" in first and "-    assert double(3) == 6" in first
    )
    assert report.passed and report.review.rounds == 1
    assert [len(each.findings) for each in report.tasks] == [0, 1]
    assert b"== 6" in team.delivered("tests/test_double.py")


def test_a_large_change_gets_the_specialists_too_and_no_part_of_its_diff_goes_unread(team):
    lines = "".join(f"N{n} = '{'x' * 20}'\n" for n in range(reviewer.SMALL_CHANGE_LINES))

    report = team(
        "Add double, and constants.",
        profile=Profile(context_tokens=8000),
        coder=[create("double.py", f"{lines}\n\n{DOUBLE}")],
    ).output

    assert report.passed and "Add double, and constants." in team.asked("correctness")[0]
    first, last = team.asked("reviewer")
    assert "+N0 =" in first and "+def double" in last and "It doubles a number." in last


def test_a_follow_up_adds_to_the_earlier_branch_and_knows_its_diff(team):
    git = team.repository.git
    git("switch", "-c", "feature")
    team.repository.write("double.py", SQUARE)
    git("add", ".")
    git("commit", "-m", "Add a first double\n\nStretto-Run: r0")
    team.repository.commit({"NOTES.md": "My own.\n"})
    git("switch", "main")

    report = team("Correct it.", follows="r0", coder=[edit("double.py", "n * n", "2 * n")]).output

    seen = team.asked("analyst")[0]
    assert "Add a first double" in seen and "+    return n * n" in seen and "+My own." in seen
    assert "+def add" not in seen
    assert (report.passed, report.branch, team.branches) == (True, "feature", ["feature", "main"])
    assert git("log", "--format=%s", "main..feature") == b"Add double\nchange\nAdd a first double\n"


@pytest.mark.parametrize("meanwhile", ["switch", "commit"])
def test_a_follow_up_leaves_a_branch_that_is_checked_out_or_has_moved(
    repository, tmp_path, meanwhile
):
    repository.git("commit", "--allow-empty", "-m", "Add it\n\nStretto-Run: r0")
    repository.git("branch", "stretto/r0")
    target = inspect_repository(str(repository.root), None, "r1", follows="r0")
    repository.git("switch", "stretto/r0")
    if meanwhile == "commit":
        repository.commit({"mine.py": ""})
        repository.git("switch", "main")
    before = repository.git("rev-parse", "stretto/r0")
    project = Snapshot(target.clone(tmp_path / "clone"), {"a.py": ""})

    first, again = (target.deliver(project, "More\n\nStretto-Run: r1\n", "r1") for _ in range(2))

    assert first == again and first[0] == "stretto/r1"
    assert repository.git("rev-parse", "stretto/r0") == before


@pytest.mark.parametrize(("name", "cause"), [("r9", "no branch"), ("main", "no recent commit")])
def test_only_a_build_can_be_followed_up(repository, name, cause):
    repository.commit({"a.py": ""})

    with pytest.raises(UsageError, match=cause):
        inspect_repository(str(repository.root), None, "r1", follows=name)
