"""From the specialists' opinions on a clause to its one conclusion. No model has a say in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stretto import Arbitration, Dispute, Position, Rule
from stretto.report.translation import N_, gettext
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import OTHER, TEMPLATE
from stretto.teams.contract.report import Advantage, Dissent, Finding, Point
from stretto.teams.contract.specialists import Comparison, Match, Risk
from stretto.teams.contract.template import changes_a_figure_or_negation, is_substantial
from stretto.teams.ratings import SEVERITIES, Severity

_IN_TEMPLATE, _MUTUAL, _ONE_SIDED, _REMEDY = "in the template", "mutual", "one-sided", "remedy"

_MORE_SEVERE_RULE = N_("the graver reading stands")
_RULES = {
    _IN_TEMPLATE: (N_("the wording of your own template is accepted"), "comparison"),
    _MUTUAL: (N_("a mutual term that meets the standard is low"), "comparison"),
    _REMEDY: (N_("an amendment must answer the settled risk"), "risk"),
}


@dataclass(frozen=True)
class Opinions:
    """On one clause."""

    risks: Sequence[Risk]
    matches: Sequence[Match]
    comparisons: Sequence[Comparison]


@dataclass(frozen=True)
class Settlement:
    case: CaseFile
    clause: Clause

    async def conclude(self, opinions: Opinions) -> tuple[Finding | None, list[Advantage]]:
        points, dissent, advantages = [], [], []
        # Where the parts of a long clause disagree, the one that is worst for the user is last.
        compared = {c.topic: c for c in sorted(opinions.comparisons, key=lambda c: not c.meets)}
        ranked = sorted(opinions.risks, key=lambda r: (r.burdens != "them", not r.is_harmless))
        for risk in {(r.topic, r.topic == OTHER and r.quote): r for r in ranked}.values():
            point = self._of_risk(risk)
            if risk.burdens == "them":
                advantages.append(self._advantage(point))
                continue
            point, outvoted = await self._reconciled(point, compared.get(risk.topic))
            points.append(point)
            dissent += outvoted
        points += self._breaches(opinions.matches) + self._departures(compared.get(TEMPLATE))
        return (self._finding(points, dissent) if points else None), advantages

    async def overrule_weak_amendment(self, finding: Finding) -> Dissent:
        positions = Position[Severity]("risk", finding.severity), Position("amendments", "low")
        await _arbitration(Dispute(_REMEDY, f"the remedy for {self.clause.citation}", positions))
        language = self.case.language
        return Dissent(
            specialist="amendments",
            opinion=gettext(language, "A light rewording, or none, would do."),
            rule=gettext(language, _RULES[_REMEDY][0]),
        )

    def _of_risk(self, risk: Risk) -> Point:
        language, topic = self.case.language, self.case.topics.get(risk.topic)
        severity = topic.severity if topic else risk.severity or "medium"
        unexplained = gettext(language, "The model saw a risk here that the playbook lacks.")
        return Point(
            specialist="risk",
            topic=risk.topic,
            title=topic.title(language) if topic else gettext(language, "Other risk"),
            severity="low" if risk.is_harmless else _for_side(severity, risk.burdens == "both"),
            message=risk.message or (topic.why(language) if topic else unexplained),
            quote=risk.quote,
            burdens=risk.burdens,
            standard=topic.standard.position(language) if topic and topic.standard else None,
        )

    async def _reconciled(
        self, point: Point, comparison: Comparison | None
    ) -> tuple[Point, list[Dissent]]:
        """The risk specialist and the comparison may weigh one term differently."""
        is_mutual, language = point.burdens == "both", self.case.language
        theirs: Severity = "low"
        if self.case.is_in_template(self.clause):
            kind = _IN_TEMPLATE
        elif comparison is None:
            return point, []
        elif comparison.meets:
            kind = _MUTUAL if is_mutual else _ONE_SIDED
        else:
            kind, theirs = _ONE_SIDED, _for_side(self.case.topics[point.topic].severity, is_mutual)
        if theirs == point.severity:
            return point, []
        positions = Position("risk", point.severity), Position("comparison", theirs)
        subject = f"{point.topic} in {self.clause.citation}"
        ruling = await _arbitration(Dispute(kind, subject, positions))
        (loser,), severity = ruling.dissent, ruling.winner.value
        held = (
            N_("{title}: it meets the standard position.")
            if loser.source == "comparison"
            else N_("{title}: the risk is {severity}.")
        )
        dissent = Dissent(
            specialist="risk" if loser.source == "risk" else "comparison",
            opinion=gettext(
                language, held, title=point.title, severity=gettext(language, loser.value)
            ),
            rule=gettext(language, _RULES[kind][0] if kind in _RULES else _MORE_SEVERE_RULE),
        )
        if comparison and not comparison.meets and kind == _ONE_SIDED:
            why = comparison.message or self.case.topics[point.topic].why(language)
            point = replace(point, specialist="comparison", message=why)
        return replace(point, severity=severity), [dissent]

    def _breaches(self, matches: Sequence[Match]) -> list[Point]:
        return [
            rule_point(self.case, name, match.quote)
            for name, match in {match.rule: match for match in matches}.items()
            if self.case.rules[name].kind == "forbids"
        ]

    def _departures(self, comparison: Comparison | None) -> list[Point]:
        """Code finds every difference from the template. The model only says if it matters."""
        case, clause, language = self.case, self.clause, self.case.language
        if counterpart := case.differing_counterpart(clause):
            is_slight = comparison and comparison.meets
            matters = not is_slight or changes_a_figure_or_negation(counterpart.text, clause.text)
            title = N_("Differs from your template")
            message = N_("Its wording is not that of {number} in your template.")
        elif case.matter.template and is_substantial(clause) and not case.is_in_template(clause):
            matters, title = False, N_("Not in your template")
            message = N_("Your template has no clause like this one.")
        else:
            return []
        cited = counterpart.citation if counterpart else ""
        point = Point(
            specialist="comparison",
            topic=TEMPLATE,
            title=gettext(language, title),
            severity="medium" if matters else "low",
            message=(comparison and comparison.message) or gettext(language, message, number=cited),
            quote=clause.text,
            standard=counterpart.text if counterpart else None,
        )
        return [point]

    def _advantage(self, point: Point) -> Advantage:
        return Advantage(
            clause=self.clause.id,
            number=self.clause.citation,
            topic=point.topic,
            title=point.title,
            quote=point.quote,
        )

    def _finding(self, points: list[Point], dissent: list[Dissent]) -> Finding:
        clause = self.clause
        points.sort(key=lambda point: SEVERITIES.index(point.severity))
        related = self.case.references.of(clause, " ".join(point.quote for point in points))
        return Finding(
            clause=clause.id,
            number=clause.citation,
            page=clause.page,
            severity=points[0].severity,
            title=points[0].title,
            points=tuple(points),
            dissent=tuple(dissent),
            related=tuple(dict.fromkeys(id for id, _ in related)),
        )


def rule_point(case: CaseFile, name: str, quote: str = "") -> Point:
    """For a compliance rule that is broken."""
    rule, language = case.rules[name], case.language
    return Point(
        specialist="compliance",
        topic=name,
        title=rule.title(language),
        severity=rule.severity,
        message=rule.why(language),
        quote=quote,
        source=rule.source(language) if rule.source else None,
    )


def _more_severe(dispute: Dispute[Severity]) -> str:
    return min(dispute.positions, key=lambda position: SEVERITIES.index(position.value)).source


_arbitration = Arbitration(
    *(Rule(name, winner, topic) for topic, (name, winner) in _RULES.items()),
    Rule(_MORE_SEVERE_RULE, _more_severe),
    defaults=False,
)


def _for_side(severity: Severity, is_mutual: bool) -> Severity:
    """A term that binds both sides alike is one step less severe."""
    return SEVERITIES[min(SEVERITIES.index(severity) + is_mutual, len(SEVERITIES) - 1)]
