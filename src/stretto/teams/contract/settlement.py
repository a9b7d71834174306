"""From what a model found to the report's findings. The rules here hold for any model."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from stretto import Arbitration, Dispute, Position, Rule
from stretto.report.translation import N_, gettext
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import TEMPLATE
from stretto.teams.contract.report import Advantage, Deal, Dissent, Finding, Point, Round
from stretto.teams.contract.template import changes_a_figure_or_negation, is_substantial
from stretto.teams.ratings import SEVERITIES, Severity

_RULES = {
    "playbook": N_("the playbook sets the least severity"),
    "template": N_("the wording of your own template is accepted"),
}
_arbitration = Arbitration(
    *(Rule(name, source, source) for source, name in _RULES.items()), defaults=False
)


@dataclass
class Review:
    """What a reading of the contract gives."""

    findings: list[Finding] = field(default_factory=list)
    advantages: list[Advantage] = field(default_factory=list)
    present: set[str] = field(default_factory=set)
    """The playbook's topics and rules that some clause answers."""
    failures: dict[int, str] = field(default_factory=dict)
    """By clause, why it was not fully reviewed."""
    screened: Collection[int] = ()
    abridged: Collection[int] = ()
    """The clauses of which a search set all aside, and those of which it set a part aside."""
    undecided: tuple[str, ...] = ()
    gaps: list[str] = field(default_factory=list)
    """The failures that are no clause's."""
    deal: Deal = field(default_factory=Deal)
    round: Round | None = None
    """The case's changes, if a model was asked to judge them."""

    def add_missing(self, case: CaseFile, judged: Mapping[str, Finding]) -> None:
        """Add the required clauses that were not found. `judged` has a model's view of some.

        Call it when all has been read, since what was not read may hold any of them.
        """
        absent = [
            name for name in dict.fromkeys([*judged, *case.required]) if name not in self.present
        ]
        if self.failures or case.document.unread:
            self.undecided = tuple(case.checks[name].title(case.language) for name in absent)
            # What a model rated high counts, even if it cannot be sure.
            self.findings += [judged[n] for n in absent if n in judged and is_grave(judged[n])]
        else:
            self.findings += [
                judged.get(name) or finding_of(case, None, absence(case, name)) for name in absent
            ]
        if not case.document.unread:
            self.findings += _dropped_from_template(case)


def finding_of(
    case: CaseFile, clause: Clause | None, point: Point, cited: Iterable[int] = ()
) -> Finding:
    """`cited` are other clauses that bear on it."""
    used = (id for id, _ in case.references.of(clause, point.quote)) if clause else ()
    return Finding(
        clause=clause.id if clause else None,
        number=clause.citation if clause else "",
        page=clause.page if clause else None,
        severity=point.severity,
        title=point.title,
        points=(point,),
        related=tuple(id for id in dict.fromkeys([*cited, *used]) if not clause or id != clause.id),
    )


def is_grave(finding: Finding) -> bool:
    return finding.severity in ("critical", "high")


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def lighter(severity: Severity) -> Severity:
    """That of a term which binds both sides alike."""
    return SEVERITIES[min(SEVERITIES.index(severity) + 1, len(SEVERITIES) - 1)]


async def settled(case: CaseFile, finding: Finding, floor: Severity) -> Finding:
    """A capable model's finding, under the playbook's floor. Nothing lowers its high."""
    severity: Severity
    if finding.clause and case.is_in_template(case.document.clause(finding.clause)):
        source, severity = "template", finding.severity if is_grave(finding) else "low"
    else:
        source, severity = "playbook", min(finding.severity, floor, key=SEVERITIES.index)
    if severity == finding.severity:
        return finding
    (point,) = finding.points
    positions = Position(point.specialist, point.severity), Position(source, severity)
    await _arbitration(Dispute(source, f"{finding.number} {finding.title}".strip(), positions))
    dissent = Dissent(
        specialist=point.specialist,
        opinion=point.message,
        severity=point.severity,
        rule=gettext(case.language, _RULES[source]),
    )
    rated = replace(point, severity=severity)
    return replace(finding, severity=severity, points=(rated,), dissent=(dissent,))


def playbook_point(case: CaseFile, name: str, quote: str = "") -> Point:
    """All that the playbook says of a topic or a rule."""
    check, language = case.checks[name], case.language
    rule, topic = case.rules.get(name), case.topics.get(name)
    standard = topic.standard if topic else None
    return Point(
        specialist="compliance" if rule else "risk",
        topic=name,
        title=check.title(language),
        severity=check.severity,
        message=check.why(language),
        quote=quote,
        source=rule.source(language) if rule and rule.source else None,
        standard=standard.position(language) if standard else None,
        fallback=standard.fallback(language) if standard and standard.fallback else "",
    )


def absence(case: CaseFile, name: str) -> Point:
    point, topic = playbook_point(case, name), case.topics.get(name)
    if topic and topic.missing:
        why = topic.missing.why(case.language)
        point = replace(point, severity=topic.missing.severity, message=why)
    return replace(point, title=gettext(case.language, "No clause on “{topic}”", topic=point.title))


def advantage_of(clause: Clause, point: Point) -> Advantage:
    return Advantage(
        clause=clause.id,
        number=clause.citation,
        topic=point.topic,
        title=point.title,
        quote=point.quote,
    )


def departure(case: CaseFile, clause: Clause, *, is_slight: bool) -> Point | None:
    """Code finds every difference from the template. A model only says if it `is_slight`."""
    if counterpart := case.differing_counterpart(clause):
        matters = not is_slight or changes_a_figure_or_negation(counterpart.text, clause.text)
        title = N_("Differs from your template")
        message = N_("Its wording is not that of {number} in your template.")
    elif case.matter.template and is_substantial(clause) and not case.is_in_template(clause):
        matters, title = False, N_("Not in your template")
        message = N_("Your template has no clause like this one.")
    else:
        return None
    return Point(
        specialist="comparison",
        topic=TEMPLATE,
        title=gettext(case.language, title),
        severity="medium" if matters else "low",
        message=gettext(case.language, message, number=counterpart.citation if counterpart else ""),
        quote=clause.text,
        standard=counterpart.text if counterpart else None,
    )


def _dropped_from_template(case: CaseFile) -> Iterator[Finding]:
    language = case.language
    for clause in case.pairing.missing:
        number = clause.citation
        point = Point(
            specialist="comparison",
            topic=TEMPLATE,
            title=gettext(language, "No clause on “{topic}”", topic=clause.heading)
            if clause.heading
            else gettext(language, "Clause {number} of your template", number=number),
            severity="medium",
            message=gettext(
                language,
                "Your template has this as {number}, and the contract has nothing like it.",
                number=number,
            ),
            standard=clause.text,
        )
        yield finding_of(case, None, point)


def failure_of(case: CaseFile, work: str, reason: str) -> str:
    who = gettext(case.language, _WORK[work])
    return gettext(case.language, "{specialist} failed: {reason}", specialist=who, reason=reason)


_WORK = {
    "summary": N_("the summary of the deal"),
    "risk": N_("the risk review"),
    "compliance": N_("the compliance check"),
    "comparison": N_("the comparison"),
    "whole": N_("the reading of the whole"),
    "amendments": N_("the drafting of an amendment"),
}
