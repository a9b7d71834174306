"""Findings, and how those of several reviewers become one list."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from stretto.teams.ratings import SEVERITIES, Severity

Evidence = Literal["reproduced", "analyser", "verified", "unconfirmed"]
Contradiction = Literal["example", "test", "new test", "crash", "hang"]
Category = Literal[
    "security",
    "logic",
    "performance",
    "omission",
    "structure",
    "complexity",
    "naming",
    "readability",
]

CATEGORIES: tuple[Category, ...] = get_args(Category)
SPECIALTIES: Mapping[str, tuple[Category, ...]] = {
    "security": ("security",),
    "correctness": ("logic", "performance"),
    "quality": ("omission", "structure", "complexity", "naming", "readability"),
}
_EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)

MAX_QUOTE_LENGTH = 300
# Reviewers give one `exec` any of these.
_INJECTION_CWES = {"CWE-77", "CWE-78", "CWE-94", "CWE-95"}


@dataclass(frozen=True)
class Place:
    """A line of the project. Its quote is taken from the source, never from a model."""

    file: str
    line: int
    quote: str
    in_base: bool = False
    """Whether it is a line of the project as it was before the change."""


@dataclass(frozen=True, kw_only=True)
class Proof:
    """A run that contradicts an example, a test or the old code. A model's opinion is never one."""

    contradicts: Contradiction
    input: str
    """The Python that was run, an existing test's name, or a new test's code."""
    before: str | None
    """Its result before the change. None if there was no such code then."""
    after: str
    expected: str | None = None
    """What the documented example says."""


@dataclass(frozen=True, kw_only=True)
class Replacement:
    """Puts the lines of `new` in place of those of `old`. Every line ends with LF."""

    file: str
    line: int
    old: str
    """Empty only if the file is new or empty."""
    new: str

    @property
    def last_line(self) -> int:
        return self.line + self.old.count("\n") - 1

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" + f"-{self.last_line}" * (self.last_line > self.line)


@dataclass(frozen=True, kw_only=True)
class Checksum:
    """Tells whether a file is still as it was reviewed. No secret's value goes into it."""

    file: str
    sha256: str | None
    """None if there was no such file."""
    masked: tuple[tuple[int, int, int], ...] = ()
    """Each line with a secret, and how many characters come before and after the secret."""


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A patch, after which each file parses. No two of a report's patches conflict."""

    line: int = 0
    """If it is one edit of the finding's file, it puts `text` in place of `line` to `last_line`."""
    last_line: int = 0
    text: str = ""
    """Whole lines, each with its LF. Empty if the lines are only taken away."""
    patch: str
    """All of it as a unified diff, for `git apply`."""
    is_tested: bool = False
    """Whether the proof's run passes with it."""
    edits: tuple[Replacement, ...] = ()
    """All of it, by the lines that were reviewed. Empty in a report of Stretto 0.1."""
    checksums: tuple[Checksum, ...] = ()

    @property
    def is_one_edit(self) -> bool:
        """Whether `text` is all of it. Only then can it be a suggestion on a pull request."""
        return self.line > 0


@dataclass(frozen=True, kw_only=True)
class Finding:
    file: str
    line: int
    severity: Severity
    category: Category
    cwe: str | None
    message: str
    quote: str
    suggestion: str
    evidence: Evidence
    rule: str | None = field(default=None, compare=False)
    """Such as `ruff/S608`. None for what a model found by itself."""
    fingerprint: str = field(default="", compare=False)
    """Its id, which stays the same when its line moves."""
    proof: Proof | None = None
    fix: Fix | None = field(default=None, compare=False)
    also: tuple[str, ...] = field(default=(), compare=False)
    """What others have confirmed of the same weakness on this line, in their own words."""
    places: tuple[Place, ...] = field(default=(), compare=False)
    """Where else the same problem is. Like `file` and `line`, they may be outside the change."""
    reason: str = field(default="", compare=False)
    """Why the verifier confirmed it, doubted it or dismissed it."""
    citations: tuple[Place, ...] = field(default=(), compare=False)
    """The lines that the verifier's reason rests on."""
    is_preexisting: bool = field(default=False, compare=False)
    """It was there before the change, and is reported because it defeats the change's purpose."""
    is_carried_over: bool = field(default=False, compare=False)
    """The last review of this change reported it, and it is still open."""

    @property
    def counts(self) -> bool:
        """Whether it may affect the scores and the verdict."""
        return self.evidence != "unconfirmed"

    @property
    def is_serious(self) -> bool:
        return self.severity in ("critical", "high")


@dataclass(frozen=True)
class FileResult:
    """What was found in a part of a file, and why it was not all read, if so."""

    path: str
    findings: list[Finding]
    failures: list[str]


def quote(line: str) -> str:
    return line.strip()[:MAX_QUOTE_LENGTH]


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each problem, the most serious first. No confirmed claim is lost.

    The best evidence wins, so a model can neither remove nor soften what an analyser found.
    """
    by_line: defaultdict[tuple[str, int], list[Finding]] = defaultdict(list)
    for finding in sorted(findings, key=lambda f: (_EVIDENCE.index(f.evidence), by_urgency(f))):
        kept = by_line[finding.file, finding.line]
        same = next((n for n, other in enumerate(kept) if repeats(finding, other)), None)
        if same is None:
            kept.append(finding)
        elif finding.counts:
            kept[same] = joined(kept[same], finding)
    merged = _with_causes([finding for group in by_line.values() for finding in group])
    return sorted(merged, key=lambda finding: (not finding.counts, by_urgency(finding)))


def _with_causes(findings: list[Finding]) -> list[Finding]:
    """A type error joins the proof whose exception has every name that it has."""
    raised = {n: set(re.findall(r"\w+", f.proof.after)) for n, f in enumerate(findings) if f.proof}
    kept = dict(enumerate(findings))
    for number, finding in enumerate(findings):
        if (finding.rule or "").startswith("ty/"):
            names = set(re.findall(r"(\w+)`(?!\w)", finding.message))
            if (
                same := next((n for n in raised if names and names <= raised[n]), None)
            ) is not None:
                kept[same] = with_places(joined(kept[same], finding), kept.pop(number))
    return list(kept.values())


def with_places(kept: Finding, other: Finding) -> Finding:
    own = Place(other.file, other.line, other.quote)
    places = {(p.file, p.line): p for p in (*kept.places, own, *other.places)}
    places.pop((kept.file, kept.line), None)
    return replace(kept, places=tuple(places.values()))


def repeats(finding: Finding, known: Finding) -> bool:
    """Whether it is the known problem again. Where code cannot tell, they are two problems."""
    if (finding.file, finding.line, finding.category) != (known.file, known.line, known.category):
        return False
    cwes = {finding.cwe, known.cwe}
    is_one_weakness = None not in cwes and (len(cwes) == 1 or cwes <= _INJECTION_CWES)
    is_one_rule = finding.rule is not None and finding.rule == known.rule
    if not finding.counts:
        return (is_one_weakness or None in cwes) and (known.is_serious or not finding.is_serious)
    # A model that makes two claims of one kind means two problems.
    is_named_by_rule = known.evidence == "analyser" and (is_one_weakness or is_one_rule)
    return is_named_by_rule or finding.message == known.message


def joined(kept: Finding, other: Finding) -> Finding:
    """One finding for two reports of a problem, at the graver severity."""
    _, *also = dict.fromkeys([kept.message, *kept.also, other.message, *other.also])
    severity = min(kept.severity, other.severity, key=SEVERITIES.index)
    return replace(kept, severity=severity, also=tuple(also))


def by_urgency(finding: Finding) -> tuple[int, str, int]:
    return SEVERITIES.index(finding.severity), finding.file, finding.line
