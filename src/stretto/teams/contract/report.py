"""What a contract review gives. Its words are in the report's language, but for contract text."""

from dataclasses import dataclass
from typing import Literal

from stretto.report.translation import Language
from stretto.teams.contract.documents.model import Document
from stretto.teams.ratings import Severity, Verdict

Specialist = Literal["risk", "compliance", "comparison", "whole", "amendments"]
Side = Literal["you", "them", "both", "unknown"]
Outcome = Literal["accepted", "pending", "changed", "refused"]


@dataclass(frozen=True, kw_only=True)
class Point:
    """One thing that a specialist found."""

    specialist: Specialist
    topic: str
    """Its name in the playbook; `other` and `template` are not from there."""
    title: str
    severity: Severity
    message: str
    quote: str = ""
    """A part of the clause's text, exactly. Empty for a missing clause."""
    burdens: Side = "unknown"
    source: str | None = None
    """The statute or policy that the playbook gives for it."""
    standard: str | None = None
    """The playbook's position, or the template's text."""
    ask: str = ""
    """What to ask the other side for."""
    fallback: str = ""
    """What to settle for, if that is refused."""


@dataclass(frozen=True, kw_only=True)
class Dissent:
    specialist: Specialist
    opinion: str
    """In its own words."""
    rule: str
    """The rule by which it lost."""
    severity: Severity | None = None
    """Its rating. In what an earlier release stored there is none, and code wrote `opinion`."""


@dataclass(frozen=True, kw_only=True)
class Amendment:
    old: str
    """A part of the clause's text, exactly. If empty, `new` is added at its end."""
    new: str
    """If empty, `old` is struck out."""
    reason: str
    """For the report."""
    by: Literal["model", "playbook", "template"]
    comment: str = ""
    """For the other side, in the contract's language. A redline holds no other words of ours."""
    clause: int | None = None
    """The clause that it changes. If None, the finding's own, or for a missing one the end."""
    heading: str | None = None
    """If not None, `new` is a new clause, which follows the last one at the level of `clause`."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One problem with a clause, a clause that is missing, or a harmless term."""

    clause: int | None
    """Its `id` in the document. None if it is missing."""
    number: str
    """How to cite it. Empty if it is missing."""
    page: int | None
    severity: Severity
    title: str
    points: tuple[Point, ...]
    """The most severe first. There is at least one."""
    dissent: tuple[Dissent, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    """None overlaps another of the report. Findings that have one remedy share it."""
    related: tuple[int, ...] = ()
    """The clauses that it refers to, or that define its terms."""
    unfinished: str | None = None
    """What failed and what was skipped for that, as a sentence."""
    unamended: str | None = None
    """Why no amendment is proposed, although nothing failed."""


@dataclass(frozen=True, kw_only=True)
class Advantage:
    """A term that burdens only the other side."""

    clause: int
    number: str
    topic: str
    title: str
    quote: str


@dataclass(frozen=True, kw_only=True)
class Coverage:
    clause: int
    number: str
    state: Literal["reviewed", "screened", "heading", "failed"]
    """`screened`: a search, not the model, set it aside. `heading`: it is only a title."""
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Deal:
    """The contract in three lines. One is empty if nothing is known of it."""

    parties: str = ""
    term: str = ""
    money: str = ""


@dataclass(frozen=True)
class Segment:
    """A part of a word-level difference."""

    kind: Literal["same", "deleted", "inserted"]
    text: str


@dataclass(frozen=True, kw_only=True)
class Change:
    """A place where you asked for a change, or where the returned draft is not what you sent."""

    clause: int | None
    """In the returned draft: for deleted words, where they stood. None in a header or a footer."""
    sent_as: str = ""
    """How to cite it in the draft that was sent. Empty if it is new."""
    outcome: Outcome | None = None
    """What became of your request. None if you made none here."""
    untracked: bool = False
    in_your_name: bool = False
    """Whether the untracked words are dressed as a tracked change of your own."""
    moved: bool = False
    authors: tuple[str, ...] = ()
    """Of the other side's tracked changes here."""
    sent: str = ""
    returned: str = ""
    """The words here, with all tracked changes accepted."""
    request: tuple[Segment, ...] = ()
    """What you asked for."""
    difference: tuple[Segment, ...] = ()
    """From `sent` to `returned`."""
    concealed: tuple[Segment, ...] = ()
    """What was changed without tracking."""
    severity: Severity | None = None
    """For your side. None if no model judged it."""
    assessment: str = ""

    @property
    def needs_judging(self) -> bool:
        return bool(self.difference or self.untracked or self.moved)


@dataclass(frozen=True, kw_only=True)
class Round:
    """How the contract differs from the draft that was sent."""

    previous: str
    """The name of that draft's file."""
    author: str | None = None
    """Whose tracked changes in it were taken for your requests."""
    changes: tuple[Change, ...]
    """The untracked first, and then in the contract's order."""
    unread: bool = False
    """Whether a part of that draft could not be read."""

    @property
    def untracked(self) -> list[Change]:
        return [change for change in self.changes if change.untracked]

    @property
    def unjudged(self) -> list[Change]:
        return [change for change in self.changes if change.needs_judging and not change.severity]

    @property
    def is_open(self) -> bool:
        """Whether anything in it bars an approval, whatever a model found."""
        is_pending = any(change.outcome == "pending" for change in self.changes)
        return bool(self.untracked or self.unjudged or self.unread or is_pending)


@dataclass(frozen=True, kw_only=True)
class Report:
    document: Document
    language: Language
    playbook: str
    party: str | None
    role: str | None = None
    """What the clauses were taken to call the party."""
    template: str | None
    """The name of the file that it was compared with."""
    verdict: Verdict
    findings: tuple[Finding, ...]
    """The most severe first."""
    advantages: tuple[Advantage, ...] = ()
    coverage: tuple[Coverage, ...]
    """One for each clause."""
    undecided: tuple[str, ...] = ()
    """The titles of required clauses that were not found, but may be in what was not read."""
    gaps: tuple[str, ...] = ()
    """What else makes the review incomplete, such as an unread page of the template."""
    deal: Deal = Deal()
    side: str | None = None
    """The side whose positions were taken from the playbook, such as `customer`."""
    round: Round | None = None
    """The comparison with the draft that was sent, if one was given."""

    @property
    def is_complete(self) -> bool:
        has_failed = any(entry.state == "failed" for entry in self.coverage)
        return not (has_failed or self.document.unread or self.gaps)
