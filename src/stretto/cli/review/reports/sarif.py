"""A review's report, as a SARIF 2.1.0 log."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from stretto import Result, Status
from stretto.teams.review import Finding, Report
from stretto.teams.review.findings import Fix, by_urgency
from stretto.teams.review.language import Language
from stretto.teams.review.sources.project import FINGERPRINT_KEY
from stretto.teams.review.views import accounts, wording

Json = dict[str, Any]

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
# Each lies inside the band that GitHub gives the same name.
_SECURITY_SEVERITIES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}


def sarif_report(report: Report, result: Result[Report]) -> Json:
    language = report.language
    marked = list(_marked(report))
    rules: dict[str, Json] = {}
    for finding in sorted((finding for finding, _ in marked), key=by_urgency):
        rules.setdefault(wording.rule_id(finding), _rule(finding))
    driver = {"name": "Stretto", "version": version("stretto"), "rules": list(rules.values())}
    complete = result.status is Status.OK and all(e.state != "failed" for e in report.coverage)
    invocation = {
        "executionSuccessful": complete,
        "toolExecutionNotifications": list(_notifications(report, result)),
    }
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
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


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
        "id": wording.rule_id(worst),
        "shortDescription": _message(name),
        "fullDescription": _message(name),
        "help": _message(name),
        "defaultConfiguration": {"level": _LEVELS[worst.severity]},
        "properties": properties,
    }


def _result(finding: Finding, language: Language) -> Json:
    result: Json = {
        "ruleId": wording.rule_id(finding),
        "level": _LEVELS[finding.severity],
        "message": _message(wording.explanation(finding, language)),
        "locations": [_location(finding.file, finding.line)],
        "properties": {"severity": finding.severity, "evidence": finding.evidence},
    }
    if finding.fingerprint:
        result["partialFingerprints"] = {FINGERPRINT_KEY: finding.fingerprint}
    if finding.fix:
        result["fixes"] = [_fix(finding, finding.fix)]
    return result


def _fix(finding: Finding, fix: Fix) -> Json:
    # A region that names only lines stops short of the last one's line end.
    lines = {"startLine": fix.line, "startColumn": 1, "endLine": fix.last_line + 1, "endColumn": 1}
    replacement = {"deletedRegion": lines, "insertedContent": {"text": fix.text}}
    change = {"artifactLocation": _artifact(finding.file), "replacements": [replacement]}
    return {
        "description": _message(finding.suggestion or finding.message),
        "artifactChanges": [change],
        "properties": {"isTested": fix.is_tested},
    }


def _notifications(report: Report, result: Result[Report]) -> Iterator[Json]:
    language = report.language
    if report.verdict == "CHECKS_PASSED":
        yield {"level": "note", "message": _message(report.summary)}
    for entry in report.coverage:
        if entry.state != "reviewed":
            yield {
                "level": "error" if entry.state == "failed" else "note",
                "message": _message(accounts.unread_line(entry, language)),
                "locations": [_location(entry.file)],
            }
    for suppression in report.suppressions:
        if suppression.is_new:
            yield {
                "level": "warning",
                "message": _message(wording.new_suppression_notice(suppression, language)),
                "locations": [_location(suppression.file, suppression.line)],
            }
    level = "warning" if result.status is Status.OK else "error"
    for line in accounts.problem_lines(result.problems, language):
        yield {"level": level, "message": _message(line)}


def _location(path: str, line: int | None = None) -> Json:
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": _artifact(path), **region}}


def _artifact(path: str) -> Json:
    uri = quote(path, errors="surrogateescape")
    return {"uri": f"file://{uri}" if path.startswith("/") else uri}


def _message(text: str) -> Json:
    """Braces would be placeholders, and `[a](b)` a link."""
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
