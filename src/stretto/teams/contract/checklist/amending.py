"""A small model cannot be trusted to write contract text, so code places the playbook's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from stretto.report.translation import N_, gettext
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import TEMPLATE
from stretto.teams.contract.report import Amendment, Finding
from stretto.teams.contract.wording import adapted, overlap, wording_for

_RESTORES = N_("This restores the wording of our template.")
_COURTESY = N_("We would be grateful if you could accept this wording.")
_NOT_SURELY_OURS = N_("The term may protect you too, so stock wording could harm you.")
_COVERED = N_("Another finding's amendment deals with it.")


def amended(case: CaseFile, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Give the most severe first: of two amendments that collide, the first is kept."""
    taken: list[Amendment] = []
    for finding in findings:
        amendment = (
            None if finding.severity == "low" or finding.unamended else _amendment(case, finding)
        )
        if amendment is None:
            yield finding
        elif not _is_against_us(case, finding):
            yield replace(finding, unamended=gettext(case.language, _NOT_SURELY_OURS))
        elif any(_collide(case, amendment, other) for other in taken):
            yield replace(finding, unamended=gettext(case.language, _COVERED))
        else:
            taken.append(amendment)
            yield replace(finding, amendments=(amendment,))


def _amendment(case: CaseFile, finding: Finding) -> Amendment | None:
    point, language = finding.points[0], case.document.language
    if point.topic == TEMPLATE and point.standard:
        dropped = (c for c in case.pairing.missing if c.text == point.standard)
        heading = None if finding.clause else next(dropped).heading
        return Amendment(
            old=point.quote,
            new=point.standard.removeprefix(heading or "").lstrip(" .:。：\n"),
            reason=gettext(case.language, _RESTORES),
            by="template",
            comment=gettext(language, _COURTESY),
            clause=finding.clause,
            heading=heading,
        )
    if not (wording := wording_for(case, finding)):
        return None
    topic = case.topics.get(point.topic)
    standard = topic.standard if topic else None
    comment = standard.comment if standard else None if topic else case.rules[point.topic].comment
    said = comment(language) if comment else gettext(language, _COURTESY)
    return Amendment(
        old=point.quote if standard and standard.how == "replace" else "",
        new=adapted(case, wording),
        reason=said,
        by="playbook",
        comment=said,
        clause=finding.clause,
        heading=None if finding.clause else case.checks[point.topic].title(language),
    )


def _is_against_us(case: CaseFile, finding: Finding) -> bool:
    """Wording that softens a term helps whoever it burdens, so that has to be the user."""
    point = finding.points[0]
    topic = case.topics.get(point.topic)
    has_sides = topic and (topic.burdens or topic.protects) and finding.clause
    return not (has_sides and case.parties) or point.burdens == "you"


def _collide(case: CaseFile, one: Amendment, other: Amendment) -> bool:
    # A clause that goes back to the template's wording has nothing left for another to qualify.
    is_restored = one.clause and one.clause == other.clause and "template" in (one.by, other.by)
    return bool(is_restored) or one.new == other.new or overlap(case.document, one, other)
