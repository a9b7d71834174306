"""The summary: a writer's words on what code has settled."""

from dataclasses import dataclass

from stretto import Agent, Failed, Profile
from stretto.teams.review.findings import Finding
from stretto.teams.review.prompts import prompt
from stretto.teams.review.report import Report
from stretto.teams.review.settings import Adjustment

TOP_PROBLEMS = 5
SMALL_MODEL_TOKENS = 350


@dataclass(frozen=True)
class Brief:
    verdict: str
    problems: list[str]
    missing: str | None


async def sum_up(report: Report, profile: Profile, adjustment: Adjustment) -> str:
    """With nothing to sum up no model is asked, since it could only invent."""
    confirmed = [finding for finding in report.findings if finding.counts]
    problems = [_line(finding) for finding in confirmed[:TOP_PROBLEMS]]
    gap = _gap(report)
    if problems:
        writer = Agent(
            "writer",
            adjustment.brief(prompt("writer")),
            input=Brief,
            prompt=prompt("brief"),
            temperature=0,
            max_tokens=SMALL_MODEL_TOKENS if profile.small else None,
            **adjustment.options,
        )
        words = await writer.within_budget().optional()(Brief(report.verdict, problems, gap))
        summary = "\n".join(problems) if isinstance(words, Failed) else words
    elif any(entry.state == "reviewed" for entry in report.coverage):
        summary = "No problem was confirmed in what was read."
    elif report.coverage:
        summary = "" if gap else "There is nothing to review: every file was skipped."
    else:
        summary = "There is nothing to review: the change is empty."
    # Code states the gap itself, so that it does not depend on the writer's passing it on.
    return "\n\n".join(filter(None, [gap, summary]))


def _line(finding: Finding) -> str:
    return f"{finding.file}:{finding.line} ({finding.severity}): {finding.message}"


def _gap(report: Report) -> str | None:
    failed = sum(entry.state == "failed" for entry in report.coverage)
    if not failed:
        return None
    return (
        f"This review is incomplete: {failed} of {len(report.coverage)} files were not fully read."
    )
