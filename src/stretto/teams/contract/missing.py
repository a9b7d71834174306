"""Clauses that the contract should have. One is missing only if all that could hold it was read."""

from collections.abc import Collection, Iterator

from stretto.report.translation import gettext
from stretto.teams.contract.casefile import CaseFile
from stretto.teams.contract.opinions import TEMPLATE
from stretto.teams.contract.playbook import Text
from stretto.teams.contract.report import Amendment, Finding, Point


def absent(case: CaseFile, present: Collection[str]) -> Iterator[Finding]:
    """`present` names the playbook's topics and rules that some clause answers."""
    language = case.language
    for name, topic in case.topics.items():
        if name not in present and topic.missing and case.is_about(topic.missing.when):
            point = Point(
                specialist="risk",
                topic=name,
                title=topic.title(language),
                severity=topic.missing.severity,
                message=topic.missing.why(language),
                standard=topic.standard.position(language) if topic.standard else None,
            )
            text = topic.standard.wording if topic.standard else None
            yield _finding(point, _added(case, point, text))
    for name, rule in case.rules.items():
        if name not in present and rule.kind == "requires":
            point = Point(
                specialist="compliance",
                topic=name,
                title=rule.title(language),
                severity=rule.severity,
                message=rule.why(language),
                source=rule.source(language) if rule.source else None,
            )
            yield _finding(point, _added(case, point, rule.wording))
    for clause in case.pairing.missing:
        point = Point(
            specialist="comparison",
            topic=TEMPLATE,
            title=clause.heading
            or gettext(language, "Clause {number} of your template", number=clause.citation),
            severity="medium",
            message=gettext(
                language,
                "Your template has this as {number}, and the contract has nothing like it.",
                number=clause.citation,
            ),
            standard=clause.text,
        )
        reason = gettext(language, "This restores the wording of our template.")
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
