"""Clauses that the contract should have. One is missing only if all that could hold it was read."""

from collections.abc import Collection, Iterator

from stretto.teams.contract import wording
from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.opinions import TEMPLATE
from stretto.teams.contract.report import Amendment, Finding, Point
from stretto.teams.contract.text import Text


def absent(case: CaseFile, present: Collection[str]) -> Iterator[Finding]:
    """`present` names the playbook's topics and rules that some clause answers."""
    say = case.language
    for name, topic in case.topics.items():
        if name not in present and topic.missing and case.is_about(topic.missing.when):
            point = Point(
                specialist="risk",
                topic=name,
                title=topic.title(say),
                severity=topic.missing.severity,
                message=topic.missing.why(say),
                standard=topic.standard.position(say) if topic.standard else None,
            )
            text = topic.standard.wording if topic.standard else None
            yield _finding(point, _added(case, point, text))
    for name, rule in case.rules.items():
        if name not in present and rule.kind == "requires":
            point = Point(
                specialist="compliance",
                topic=name,
                title=rule.title(say),
                severity=rule.severity,
                message=rule.why(say),
                source=rule.source(say) if rule.source else None,
            )
            yield _finding(point, _added(case, point, rule.wording))
    for clause in case.pairing.missing:
        point = Point(
            specialist="comparison",
            topic=TEMPLATE,
            title=clause.heading or wording.FROM_TEMPLATE.fill(say, number=clause.citation),
            severity="medium",
            message=wording.DROPPED_WHY.fill(say, number=clause.citation),
            standard=clause.text,
        )
        reason = wording.RESTORED(say)
        yield _finding(point, Amendment(old="", new=clause.text, reason=reason, by="template"))


def _added(case: CaseFile, point: Point, text: Text | None) -> Amendment | None:
    if text is None:
        return None
    return Amendment(old="", new=text(case.document.language), reason=point.message, by="playbook")


def _finding(point: Point, amendment: Amendment | None) -> Finding:
    return Finding(
        clause=None,
        number="",
        page=None,
        severity=point.severity,
        title=point.title,
        points=(point,),
        amendments=(amendment,) if amendment else (),
    )
