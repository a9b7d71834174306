"""A review's report for programs: JSON, SARIF, GitHub's annotations and GitLab's Code Quality."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from stretto import ExitCode, Result, Status
from stretto.documents.printing import printable
from stretto.extras import distribution
from stretto.report import finding_id
from stretto.report.runs import json_text, json_with_run, problem_lines, run_line
from stretto.report.translation import Language, gettext, labelled
from stretto.teams.review import views
from stretto.teams.review.change import Coverage
from stretto.teams.review.findings import Finding, Fix, Place, by_urgency
from stretto.teams.review.report import Report, Suppression
from stretto.teams.review.sources.project import FINGERPRINT_KEY
from stretto.teams.review.views import document

__all__ = ["document", "github_report", "gitlab_report", "json_report", "sarif_report"]

Json = dict[str, Any]

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_SARIF_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# Each lies inside the band that GitHub gives the same name.
_SECURITY_SEVERITIES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
# GitHub shows no more, and refuses the whole log past 1,000.
_MAX_RELATED_LOCATIONS = 100
_GITHUB_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}
_GITHUB_VERDICT_LEVELS = {
    "APPROVE": "notice",
    "CHECKS_PASSED": "notice",
    "NEEDS_DISCUSSION": "warning",
    "REQUEST_CHANGES": "error",
}
_COMMAND_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_COMMAND_PROPERTY = _COMMAND_DATA | str.maketrans({":": "%3A", ",": "%2C"})
_GITLAB_SEVERITIES = {"critical": "critical", "high": "major", "medium": "minor", "low": "info"}


def json_report(report: Report, result: Result[Any]) -> str:
    return json_with_run(result, vars(report))


# SARIF


def sarif_report(report: Report, result: Result[Any]) -> str:
    """A SARIF 2.1.0 log."""
    language = report.language
    marked = list(_marked(report))
    rules: dict[str, Json] = {}
    for finding in sorted((finding for finding, _ in marked), key=by_urgency):
        rules.setdefault(_rule_id(finding), _rule(finding))
    driver = {"name": "Stretto", "version": distribution().version, "rules": list(rules.values())}
    complete = views.is_complete(report, result)
    # GitHub takes no result of an unsuccessful run, and so closes no alert in an unread file.
    invocation: Json = {
        "executionSuccessful": complete,
        "toolExecutionNotifications": list(_notifications(report, result)),
    }
    if not complete:  # Its error quotes these two.
        invocation["exitCode"] = ExitCode.INCOMPLETE.value
        invocation["exitCodeDescription"] = gettext(language, "No score: the review is incomplete")
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding, language) | marks for finding, marks in marked],
        "properties": {
            "run": result.id,
            "verdict": report.verdict,
            "score": report.score,
            # Not among the results, because GitHub raises an alert however a result is marked.
            "unconfirmed": [_result(f, language) for f in report.findings if not f.counts],
            "suppressed": list(_suppressed(report)),
        },
    }
    return json_text({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def _marked(report: Report) -> Iterator[tuple[Finding, Json]]:
    """Each confirmed finding. SARIF wants either every result to have a mark, or none."""
    for findings, state in ((report.findings, "new"), (report.baselined, "unchanged")):
        marks: Json = {"baselineState": state} if report.baselined else {}
        yield from ((finding, marks) for finding in findings if finding.counts)


def _suppressed(report: Report) -> Iterator[Json]:
    for suppression in report.suppressions:
        marks = {"suppressions": [{"kind": "inSource", "justification": suppression.comment}]}
        yield from (_result(f, report.language) | marks for f in suppression.hides if f.counts)


def _rule(worst: Finding) -> Json:
    """Described by its name alone: a finding's words would be wrong for the rule's others."""
    properties: Json = {"tags": [worst.category]}
    if number := re.fullmatch(r"CWE-(\d+)", worst.cwe or ""):
        properties["tags"].append(f"external/cwe/cwe-{number[1]:0>3}")
    if worst.category == "security":
        properties["security-severity"] = _SECURITY_SEVERITIES[worst.severity]
    name = ", ".join(filter(None, [worst.category.capitalize(), worst.cwe, worst.rule]))
    return {
        "id": _rule_id(worst),
        "shortDescription": _message(name),
        "fullDescription": _message(name),
        "help": _message(name),
        "defaultConfiguration": {"level": _SARIF_LEVELS[worst.severity]},
        "properties": properties,
    }


def _result(finding: Finding, language: Language) -> Json:
    lines, related = [_explanation(finding, language)], _related(finding)
    if finding.reason:
        lines.append(gettext(language, "Verifier: {reason}", reason=finding.reason))
    result: Json = {
        "ruleId": _rule_id(finding),
        "level": _SARIF_LEVELS[finding.severity],
        "message": _message("\n".join(lines), related),
        "locations": [_location(finding.file, finding.line)],
        "properties": {"severity": finding.severity, "evidence": finding.evidence},
    }
    if related:
        result["relatedLocations"] = [
            {
                "id": number,
                **_location(place.file, place.line),
                "message": _message(place.quote or place.file),
            }
            for number, place in enumerate(related, 1)
        ]
    if finding.fingerprint:
        result["partialFingerprints"] = {FINGERPRINT_KEY: finding.fingerprint}
    if finding.fix:
        result["fixes"] = [_fix(finding, finding.fix)]
    return result


def _related(finding: Finding) -> list[Place]:
    """A line of the base has no location in what was reviewed, and GitHub requires one."""
    places = {(p.file, p.line): p for p in (*finding.places, *finding.citations) if not p.in_base}
    places.pop((finding.file, finding.line), None)
    return list(places.values())[:_MAX_RELATED_LOCATIONS]


def _fix(finding: Finding, fix: Fix) -> Json:
    edits = [(edit.file, edit.line, edit.last_line, edit.new) for edit in fix.edits]
    by_file: defaultdict[str, list[Json]] = defaultdict(list)
    for file, first, last, text in edits or [(finding.file, fix.line, fix.last_line, fix.text)]:
        # A region that names only lines stops short of the last one's line end.
        lines = {"startLine": first, "startColumn": 1, "endLine": last + 1, "endColumn": 1}
        by_file[file].append({"deletedRegion": lines, "insertedContent": {"text": text}})
    changes = [{"artifactLocation": _artifact(f), "replacements": r} for f, r in by_file.items()]
    return {
        "description": _message(finding.suggestion or finding.message),
        "artifactChanges": changes,
        "properties": {"isTested": fix.is_tested},
    }


def _notifications(report: Report, result: Result[Any]) -> Iterator[Json]:
    language = report.language
    if report.verdict == "CHECKS_PASSED":
        yield {"level": "note", "message": _message(report.summary)}
    for entry in report.coverage:
        if entry.state != "reviewed":
            yield {
                "level": "error" if entry.state == "failed" else "note",
                "message": _message(_unread_line(entry, language)),
                "locations": [_location(entry.file)],
            }
    for suppression in report.suppressions:
        if suppression.is_new:
            yield {
                "level": "warning",
                "message": _message(_new_suppression_notice(suppression, language)),
                "locations": [_location(suppression.file, suppression.line)],
            }
    level = "warning" if result.status is Status.OK else "error"
    for line in problem_lines(result.problems, language):
        yield {"level": level, "message": _message(line)}


def _location(path: str, line: int | None = None) -> Json:
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": _artifact(path), **region}}


def _artifact(path: str) -> Json:
    uri = quote(path, errors="surrogateescape")
    return {"uri": f"file://{uri}" if path.startswith("/") else uri}


def _message(text: str, related: Sequence[Place] = ()) -> Json:
    """Braces would be placeholders, and `[a](b)` a link. GitHub shows only linked locations."""

    def escaped(words: str) -> str:
        return re.sub(r"[\\\[\]]", r"\\\g<0>", words) if related or "](" in text else words

    links = ", ".join(f"[{escaped(p.file)}:{p.line}]({n})" for n, p in enumerate(related, 1))
    whole = "\n".join(filter(None, [escaped(text), links]))
    return {"text": whole.replace("{", "{{").replace("}", "}}")}


# GitHub Actions


def github_report(report: Report, result: Result[Any]) -> str:
    """Workflow commands, which GitHub Actions shows as annotations.

    Every line is a command of ours, so no text in one can be taken for another.
    """
    return "\n".join(_commands(report, result))


def _commands(report: Report, result: Result[Any]) -> Iterator[str]:
    # GitHub shows only a step's first ten of each level, so what must be seen comes first.
    language = report.language
    title = labelled(language, gettext(language, "Review"), gettext(language, report.verdict))
    lines = [views.score_line(report), report.summary, views.coverage_title(report)]
    if report.baselined:
        lines.append(views.baseline_line(report))
    lines.append(run_line(result, language))
    yield _command(_GITHUB_VERDICT_LEVELS[report.verdict], "\n".join(lines), title=title)

    for state, level in (("failed", "error"), ("skipped", "notice")):
        groups = views.coverage_groups(report, state)
        if unread := [f"{group.title}: {', '.join(group.names)}" for group in groups]:
            yield _command(level, "\n".join(unread), title=gettext(language, "Files not reviewed"))
    if problems := problem_lines(result.problems, language):
        yield _command("warning", "\n".join(problems), title=gettext(language, "Problems"))
    for suppression in report.suppressions:
        if suppression.is_new:
            notice = _new_suppression_notice(suppression, language)
            yield _command("warning", notice, file=suppression.file, line=suppression.line)
    yield from (_annotation(finding, language) for finding in report.findings if finding.counts)


def _annotation(finding: Finding, language: Language) -> str:
    title = f"{gettext(language, finding.severity)}: {views.labels(finding, language)}"
    return _command(
        _GITHUB_LEVELS[finding.severity],
        _explanation(finding, language),
        file=finding.file,
        line=finding.line,
        title=f"{title} [{finding.fingerprint}]" if finding.fingerprint else title,
    )


def _command(level: str, message: str, **properties: object) -> str:
    pairs = (
        f"{key}={printable(str(v).translate(_COMMAND_PROPERTY))}" for key, v in properties.items()
    )
    return f"::{level} {','.join(pairs)}::{printable(message.translate(_COMMAND_DATA))}"


# GitLab


@dataclass(frozen=True)
class _Issue:
    check: str
    description: str
    severity: str
    path: str
    line: int = 1
    fingerprint: str = ""


def gitlab_report(report: Report, result: Result[Any]) -> str:
    """GitLab's Code Quality report."""
    seen: Counter[str] = Counter()
    entries: list[dict[str, object]] = []
    for issue in _issues(report, result):
        # The prefix keeps what is not a finding out of a baseline.
        fingerprint = issue.fingerprint or f"note-{finding_id(f'{issue.check} {issue.path}')}"
        seen[fingerprint] += 1
        if seen[fingerprint] > 1:  # GitLab shows only the first that has a fingerprint.
            fingerprint += f"-{seen[fingerprint]}"
        entries.append(
            {
                "description": issue.description,
                "check_name": issue.check,
                "fingerprint": fingerprint,
                "severity": issue.severity,
                "location": {"path": issue.path, "lines": {"begin": issue.line}},
            }
        )
    return json_text(entries)


def _issues(report: Report, result: Result[Any]) -> Iterator[_Issue]:
    language = report.language
    # The baselined are here because GitLab takes an issue that is no longer listed as fixed.
    for finding in (*report.findings, *report.baselined):
        if finding.counts:
            yield _Issue(
                _rule_id(finding),
                _explanation(finding, language),
                _GITLAB_SEVERITIES[finding.severity],
                finding.file,
                finding.line,
                finding.fingerprint,
            )
    for added in report.suppressions:
        if added.is_new:
            notice = _new_suppression_notice(added, language)
            yield _Issue("stretto/suppression", notice, "info", added.file, added.line)
    for entry in report.coverage:
        if entry.state != "reviewed":
            line = _unread_line(entry, language)
            severity = "major" if entry.state == "failed" else "info"
            yield _Issue(f"stretto/{entry.state}", line, severity, entry.file)
    if report.verdict == "CHECKS_PASSED":
        yield _Issue("stretto/checks-only", report.summary, "info", ".")
    if result.status is not Status.OK and all(e.state != "failed" for e in report.coverage):
        lines = [gettext(language, "No score: the review is incomplete")]
        lines += problem_lines(result.problems, language)
        yield _Issue("stretto/incomplete", "\n".join(lines), "major", ".")


# Wording that the three share


def _explanation(finding: Finding, language: Language) -> str:
    """A finding in plain text, for a service that shows it beside its line."""
    lines = [finding.message, *views.further_claims(finding, language)]
    if finding.proof:
        lines.append(views.proof_title(finding.proof, language))
        lines += [f"{label}: {value}" for label, value in views.proof_rows(finding.proof, language)]
    if finding.suggestion:
        lines.append(views.suggestion_line(finding, language))
    return "\n".join(lines)


def _rule_id(finding: Finding) -> str:
    return finding.rule or "/".join(filter(None, ["stretto", finding.category, finding.cwe]))


def _new_suppression_notice(suppression: Suppression, language: Language) -> str:
    added = gettext(
        language, "This change adds a suppression: {comment}", comment=suppression.comment
    )
    return "\n".join([added, *views.hidden_lines(suppression, language)])


def _unread_line(entry: Coverage, language: Language) -> str:
    if entry.state == "skipped":
        line = gettext(language, "{file} was skipped", file=entry.file)
    else:
        line = gettext(language, "{file} could not be reviewed", file=entry.file)
    return f"{line}: {entry.reason}" if entry.reason else line
