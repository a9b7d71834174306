"""A build's report, for people and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from stretto import Problem, Result, Status
from stretto.report import (
    Block,
    Bullets,
    Card,
    Code,
    Details,
    Document,
    Fields,
    Paragraph,
    Section,
    Span,
    Table,
    Tone,
    Verdict,
)
from stretto.report.runs import json_with_run, problem_lines, run_line
from stretto.teams.build.report import Report, TaskReport, TestEdit, TestSummary
from stretto.teams.review.views import finding_block

MAX_TESTS_NAMED = 10

_STATE_TONES: dict[str, Tone] = {
    "merged": "good",
    "accepted": "warn",
    "failed": "bad",
    "skipped": "muted",
}


def document(report: Report, result: Result[Any]) -> Document:
    changes = [
        (Span(c.file, "code"), Span(f"+{c.added}", tone="good"), Span(f"-{c.removed}", tone="bad"))
        for c in report.changes
    ]
    edits = [_test_edit(edit) for edit in report.test_edits]
    blocks = [
        Section("Tasks", [_task(task) for task in (*report.tasks, report.review) if task]),
        Section("Changes", [Table(["File", "Added", "Removed"], changes)] if changes else []),
        *([Section("Edits of existing tests", edits)] if edits else []),
        *_accounts(report, result.problems),
    ]
    verdict = Verdict(*_outcome(report, result.status), report.summary, [_facts(report)])
    return Document(
        "Build", blocks, verdict=verdict, footer=[run_line(result)], patch=report.diff or ""
    )


def json_report(report: Report, result: Result[Any]) -> str:
    return json_with_run(result, {**vars(report), "questions": result.questions})


def _outcome(report: Report, status: Status) -> tuple[str, Tone]:
    if status is not Status.OK:
        return ("WAITING", "info") if status is Status.WAITING else ("INCOMPLETE", "bad")
    return ("PASSED", "good") if report.passed else ("NOT PASSED", "warn")


def _facts(report: Report) -> Details:
    done = sum(task.is_done for task in report.tasks)
    facts = [
        ("Tasks done", f"{done} of {len(report.tasks)}"),
        ("Branch", report.branch or "None was made"),
        ("Commit", (report.commit or "")[:10]),
        ("Started from", (report.base or "")[:10]),
    ]
    return Details("", [Fields([(label, value) for label, value in facts if value])])


def _task(report: TaskReport) -> Card:
    task = report.task
    rounds = f"{report.rounds:,} repair round{'' if report.rounds == 1 else 's'}"
    has_trouble = report.state in ("failed", "accepted")
    tried = [Paragraph(attempt, "muted") for attempt in report.tried if has_trouble]
    facts = [
        ("Why", Span(report.reason or "", tone="bad")),
        ("Needs", Span(", ".join(task.needs))),
        ("Files", Span(", ".join(task.files))),
        ("Criteria", Span("\n".join(task.criteria))),
        ("Tests said to be wrong", Span("\n".join(report.wrong_tests))),
        ("Tried", Span("" if has_trouble else "\n".join(report.tried))),
    ]
    details: list[Block] = [
        Fields([(label, value) for label, value in facts if value.text]),
        *(
            Details(f"{f.name}: {f.headline}", [Code(f.detail or f.message)])
            for f in report.failures
        ),
        *(replace(finding_block(finding, "en"), id="") for finding in report.findings),
    ]
    return Card(
        label=report.state,
        tone=_STATE_TONES[report.state],
        place=task.id,
        message=task.description,
        note=("first pass" if report.first_pass else rounds) if report.tried else "",
        blocks=[*tried, Details("", details)],
        is_heading=True,
    )


def _test_edit(edit: TestEdit) -> Card:
    approvers = " and ".join(
        {"reviewer": "the reviewer", "person": "you"}[a] for a in edit.approved_by
    )
    return Card(
        label="approved" if approvers else "not approved",
        tone="warn" if approvers else "bad",
        place=edit.file,
        message=edit.reason,
        note=approvers and f"by {approvers}",
        blocks=[Code(edit.diff.rstrip("\n"))],
    )


def _accounts(report: Report, problems: Sequence[Problem]) -> list[Section]:
    decisions = [
        f"{each.question} {'Answered' if each.by == 'person' else 'Assumed'}: {each.answer}"
        for each in report.decisions
    ]
    overruled = [
        f"{lost.test} ({lost.failure}): {lost.rule}"
        for task in report.tasks
        for lost in task.overruled
    ]
    told = {task.reason for task in (*report.tasks, report.review) if task}
    untold = problem_lines([problem for problem in problems if problem.reason not in told])
    titled = [
        ("Tests", list(_test_lines(report.tests)) if report.tests else []),
        ("Generated tests that were overruled", overruled),
        ("Decisions", decisions),
        ("Open problems", [*report.open_problems, *untold]),
        ("Deployment notes", list(report.deployment_notes)),
    ]
    return [Section(title, [Bullets(lines)], is_aside=True) for title, lines in titled if lines]


def _test_lines(tests: TestSummary) -> Iterator[str]:
    if tests.passed is not None:
        yield f"{tests.passed:,} passed, {len(tests.failed):,} failed, {tests.skipped:,} skipped"
    elif not tests.failed:
        yield "The test command succeeded, and did not say how many tests it ran."
    for name in tests.failed[:MAX_TESTS_NAMED]:
        yield f"failed{', as before' if name in tests.failed_before else ''}: {name}"
