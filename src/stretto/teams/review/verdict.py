"""From the findings to the verdict: fingerprints, the baseline, suppressions and scores.

No model has a say in any of it.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise

from stretto.teams.ratings import SEVERITIES, Severity, Verdict
from stretto.teams.review.change import ADDED, KEPT, REMOVED, Change, Coverage, SourceFile, hunk_id
from stretto.teams.review.filetypes import DELETED, kind_of
from stretto.teams.review.findings import CATEGORIES, Category, Finding, joined, merge, quote
from stretto.teams.review.report import Report, Scores, Suppression
from stretto.teams.review.settings import Rules

WEIGHTS: dict[Severity, float] = {"critical": 4.0, "high": 2.0, "medium": 0.5, "low": 0.15}
DENSE_LINES = 10
STILL_THE_SAME_LINE = 0.7
MAX_MATCHES_TRIED = 20
_OPENER = r"(?:#|//|/\*|--|;|%)"
_OURS = re.compile(rf"{_OPENER} ?stretto: ?ignore\b(?: ?\[([^\]]*)\]|(?! ?\[))", re.IGNORECASE)
# These hide nothing here, but they do in the SARIF logs that a review imports.
_OTHERS = re.compile(
    rf"{_OPENER} ?(?:(?:ruff: )?noqa|#?nosec|nosemgrep|nolint|nosonar|eslint-disable|lgtm ?\[)",
    re.IGNORECASE,
)
_COMMENT_LINE = re.compile(rf"\s*(?:<!|\{{)?{_OPENER}")


def build_report(
    change: Change,
    found: Iterable[Finding],
    failures: Mapping[str, str],
    rules: Rules,
    *,
    by_checklist: Collection[str] = (),
) -> Report:
    """The report, without its summary. `failures` says, by file, why it was not fully read.

    `by_checklist` names the specialists whose model is too small to examine the code freely.
    """
    coverage = _coverage(change, failures)
    complete = all(entry.state != "failed" for entry in coverage)
    identified, known = _with_fingerprints(merge(found), change), set(change.baseline)
    rejected = {rejection.fingerprint for rejection in change.rejections} - known
    new = [f for f in identified if f.fingerprint not in known and f.fingerprint not in rejected]
    findings, suppressions = suppress(new, change)
    scores = score(findings, sum(len(file.lines_under_review()) for file in change.files))
    report = Report(
        verdict=decide(findings, scores, complete=complete, pass_mark=rules.pass_mark),
        risk=risk(findings),
        summary="",
        findings=tuple(findings),
        coverage=coverage,
        suppressions=tuple(suppressions),
        baselined=tuple(f for f in identified if f.fingerprint in known and f.counts),
        rejected=tuple(f for f in identified if f.fingerprint in rejected),
        fixed=_fixed(change, identified, coverage),
        hunks=() if by_checklist else _hunks_read(change, coverage),
    )
    if report.verdict == "APPROVE" and (contested(report, rules) or doubts(report)):
        report = replace(report, verdict="NEEDS_DISCUSSION")
    was_read = any(entry.state == "reviewed" for entry in coverage)
    is_examined = was_read and {"security", "correctness"}.isdisjoint(by_checklist)
    if report.verdict == "APPROVE" and coverage and not is_examined:
        return replace(report, verdict="CHECKS_PASSED")
    return replace(report, score=scores.overall, scores=scores) if complete and was_read else report


def contested(report: Report, rules: Rules) -> Sequence[Finding]:
    """The serious findings that the change itself silences. A person has to accept those."""
    new = (s for s in report.suppressions if s.is_new and not rules.trust_new_suppressions)
    return [f for s in new for f in s.hides if f.counts and f.is_serious]


def doubts(report: Report) -> Sequence[Finding]:
    """The serious claims that the verifier could not settle. A person has to judge those."""
    return [f for f in report.findings if f.is_serious and f.reason and not f.counts]


def _fixed(
    change: Change, found: Sequence[Finding], coverage: Sequence[Coverage]
) -> tuple[Finding, ...]:
    """The last review's findings that are gone. In a file that was not read, nobody can tell."""
    still_there = {finding.fingerprint for finding in found}
    unread = {e.file for e in coverage if e.state != "reviewed" and e.reason != DELETED}
    earlier = change.earlier.findings if change.earlier else ()
    return tuple(f for f in earlier if f.fingerprint not in still_there and f.file not in unread)


def _hunks_read(change: Change, coverage: Sequence[Coverage]) -> tuple[str, ...]:
    read = {entry.file for entry in coverage if entry.state == "reviewed"}
    hunks = (hunk for file in change.files if file.path in read for hunk in file.hunk_ids())
    return (*hunks, *deletion_ids(change))


def deletion_ids(change: Change) -> list[str]:
    return [hunk_id(entry.file) for entry in change.unread if entry.reason == DELETED]


def _coverage(change: Change, failures: Mapping[str, str]) -> tuple[Coverage, ...]:
    read = {}
    for file in change.files:
        if file.path in failures:
            read[file.path] = Coverage(file.path, "failed", failures[file.path])
        elif file.is_generated:
            reason = "generated code, by its header; only the analysers read it"
            read[file.path] = Coverage(file.path, "skipped", reason)
        else:
            read[file.path] = Coverage(file.path, "reviewed")
    return tuple(sorted([*read.values(), *change.unread], key=lambda entry: entry.file))


def score(findings: Sequence[Finding], lines: int) -> Scores:
    penalty = {category: _penalty(findings, category, lines) for category in CATEGORIES}
    security = _out_of_ten(2 * penalty.pop("security"))
    quality = _out_of_ten(sum(penalty.values()))
    return Scores(
        overall=round(0.4 * quality + 0.6 * security, 1),
        security=security,
        quality=quality,
        structure=_out_of_ten(penalty["structure"]),
        complexity=_out_of_ten(penalty["complexity"]),
        readability=_out_of_ten(penalty["readability"]),
    )


def decide(
    findings: Sequence[Finding], scores: Scores, *, complete: bool, pass_mark: float
) -> Verdict:
    severities = {finding.severity for finding in findings if finding.counts}
    is_shown_broken = any(finding.proof and finding.severity == "high" for finding in findings)
    if "critical" in severities or is_shown_broken or scores.quality < pass_mark:
        return "REQUEST_CHANGES"
    return "APPROVE" if complete and "high" not in severities else "NEEDS_DISCUSSION"


def risk(findings: Sequence[Finding]) -> Severity | None:
    found = {f.severity for f in findings if f.counts and f.category == "security"}
    return next((severity for severity in SEVERITIES if severity in found), None)


def _penalty(findings: Sequence[Finding], category: Category, lines: int) -> float:
    """The worst finding, and up to as much again for how densely they lie.

    Neither part grows with size, so ten copies of a change score what one does.
    """
    weights = [WEIGHTS[f.severity] for f in findings if f.counts and f.category == category]
    worst = max(weights, default=0.0)
    return worst + min(worst, DENSE_LINES * sum(weights) / max(lines, 1))


def _out_of_ten(penalty: float) -> float:
    return round(max(10 - penalty, 0.0), 1)


def _with_fingerprints(findings: Sequence[Finding], change: Change) -> list[Finding]:
    """Ids from the file, the rule and the line's text, which survive a move or a new wording."""
    files, rooted = {file.path: file for file in change.files}, dict(change.project_paths)

    @cache
    def copies(path: str) -> dict[int, int]:
        return _copy_numbers(files[path]) if path in files else {}

    tags = {(secret.file, secret.line): secret.tag for secret in change.secrets}
    earlier = {f.fingerprint for f in change.earlier.findings} if change.earlier else set()
    # The verifier has recognised these, so they keep their ids whatever became of their lines.
    recognised = earlier | {rejection.fingerprint for rejection in change.rejections}
    taken = recognised & {finding.fingerprint for finding in findings}
    seen: Counter[tuple[object, ...]] = Counter()

    def fingerprint(key: tuple[object, ...]) -> str:
        while True:
            seen[key] += 1
            if (
                new := hashlib.sha256(ascii((*key, seen[key])).encode()).hexdigest()[:12]
            ) not in taken:
                return new

    identified = []
    # The least serious first, so that a worse claim on a known line never takes the known id.
    for finding in reversed(findings):
        rule = finding.rule or f"{finding.category}/{finding.cwe}"
        path = rooted.get(finding.file, finding.file)
        text = _without_spaces(finding.quote) + tags.get((finding.file, finding.line), "")
        key = path, rule, text, copies(finding.file).get(finding.line, 0)
        own = finding.fingerprint if finding.fingerprint in taken else fingerprint(key)
        identified.append(replace(finding, fingerprint=own, is_carried_over=own in earlier))
    return _as_before(identified[::-1], change.earlier.findings if change.earlier else ())


def _as_before(findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """An analyser's finding keeps its id when its line is edited, and what a model added to it."""

    def subject(finding: Finding) -> tuple[str, str | None, str]:
        return finding.file, finding.rule, re.sub(r"\d+", "", finding.message)

    by_id = {f.fingerprint: f for f in earlier if f.evidence == "analyser"}
    present = {finding.fingerprint for finding in findings}
    # A second secret or injection must not pass for one that a person has accepted.
    moved = {
        subject(old): old
        for old in by_id.values()
        if old.fingerprint not in present and old.category != "security"
    }
    kept = []
    for finding in findings:
        old = by_id.get(finding.fingerprint) or moved.pop(subject(finding), None)
        same = (
            replace(finding, fingerprint=old.fingerprint, is_carried_over=True) if old else finding
        )
        kept.append(joined(same, replace(old, message=same.message)) if old and old.also else same)
    return kept


def _copy_numbers(file: SourceFile) -> dict[int, int]:
    """Which copy of its text each line is. Added lines count last, so a new copy is new."""
    added = file.added_lines()
    seen: Counter[str] = Counter()
    numbers = {}
    for number, text in sorted(file.known_lines().items(), key=lambda line: line[0] in added):
        numbers[number] = seen[bare := _without_spaces(text)]
        seen[bare] += 1
    return numbers


def _without_spaces(text: str) -> str:
    return "".join(text.split())


@dataclass(frozen=True)
class _Comment:
    listed: Suppression
    covers: int | None
    """The line that it is about. None if it is another tool's."""
    names: frozenset[str] = frozenset()
    hidden: list[Finding] = field(default_factory=list)

    def hides(self, finding: Finding) -> bool:
        rule = finding.rule or ""
        own = {finding.category, finding.cwe or "", rule, rule.partition("/")[2]}
        return not self.names or not self.names.isdisjoint(name.lower() for name in own)


def suppress(
    findings: Sequence[Finding], change: Change
) -> tuple[list[Finding], list[Suppression]]:
    """The findings that remain, and the comments that hide one or that the change adds."""
    comments = [comment for file in change.files for comment in _comments(file)]
    by_place: defaultdict[tuple[str, int | None], list[_Comment]] = defaultdict(list)
    for comment in sorted(comments, key=lambda comment: comment.listed.is_new):
        by_place[comment.listed.file, comment.covers].append(comment)
    remaining: list[Finding] = []
    for finding in findings:
        candidates = by_place.get((finding.file, finding.line), ())
        next((c.hidden for c in candidates if c.hides(finding)), remaining).append(finding)
    shown = (comment for comment in comments if comment.hidden or comment.listed.is_new)
    return remaining, [replace(comment.listed, hides=tuple(comment.hidden)) for comment in shown]


def _comments(file: SourceFile) -> Iterator[_Comment]:
    if not _comment_in(file.whole or "\n".join(passage.text for passage in file.passages)):
        return
    added = file.added_lines()
    lines, had = file.known_lines(), _removed_comments(file)
    for number, text in lines.items():
        if not (found := _comment_in(text)):
            continue
        covers = number + bool(_COMMENT_LINE.match(text))
        is_touched = number in added or covers in added
        is_new = is_touched and not _take_match(had[found], _code(lines.get(covers, "")))
        listed = Suppression(file=file.path, line=number, comment=quote(found), is_new=is_new)
        if ours := _OURS.match(found):
            names = frozenset(filter(None, map(str.strip, (ours[1] or "").lower().split(","))))
            yield _Comment(listed, covers, names)
        elif kind_of(file.path) == "code":
            yield _Comment(listed, None)


def _removed_comments(file: SourceFile) -> defaultdict[str, list[str]]:
    """By comment, the code that it covered, where the change took either of them away."""
    covered = defaultdict(list)
    for passage in file.passages:
        old = [(mark, text) for mark, text in passage.marked() if mark != ADDED]
        for line, below in pairwise([*old, (KEPT, "")]):
            subject = below if _COMMENT_LINE.match(line[1]) else line
            if REMOVED in (line[0], subject[0]) and (found := _comment_in(line[1])):
                covered[found].append(_code(subject[1]))
    return covered


def _take_match(old_lines: list[str], code: str) -> bool:
    """An edited or moved line keeps the comment that it had, but cannot lend it to another."""
    for position, old in enumerate(old_lines[:MAX_MATCHES_TRIED]):
        if SequenceMatcher(None, old, code).ratio() >= STILL_THE_SAME_LINE:
            del old_lines[position]
            return True
    return False


def _code(text: str) -> str:
    return quote(text.rstrip().removesuffix(_comment_in(text)))


def _comment_in(text: str) -> str:
    """The comment, to the end of its line."""
    match = _OURS.search(text) or _OTHERS.search(text)
    return text[match.start() :].strip() if match else ""
