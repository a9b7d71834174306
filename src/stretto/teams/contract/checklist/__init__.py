"""How a small model reviews a contract: a search selects clauses, and it answers narrow questions.

The playbook supplies every severity, reason and wording.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stretto import Failed, Profile, each, step
from stretto.report.translation import N_, gettext, labelled, listed, sentences
from stretto.teams.contract.checklist.amending import amended
from stretto.teams.contract.checklist.questions import Questions
from stretto.teams.contract.checklist.screening import (
    LEADS_FOR_A_CHECK,
    LONGEST_EXCERPT,
    Excerpt,
    Lead,
    Strength,
    select,
    size,
)
from stretto.teams.contract.matter import CaseFile, Matter
from stretto.teams.contract.playbook import Topic
from stretto.teams.contract.report import Deal, Point
from stretto.teams.contract.search import found
from stretto.teams.contract.settlement import (
    Review,
    advantage_of,
    by_severity,
    departure,
    failure_of,
    finding_of,
    lighter,
    playbook_point,
)
from stretto.teams.ratings import SEVERITIES

# For each check: if each lead holds, for whom, how it compares, and where. Each may be asked again.
_CALLS_FOR_A_CHECK = (LEADS_FOR_A_CHECK + 3) * 3
_LONGEST_QUOTE = 300
_TERM = (
    "term|agreement|contract + lasts|commence*|continue*|expire*|in force|in effect + year*|month*",
    "期限|有效期 + 年|月",
)
_MONEY = (
    "shall pay|will pay|must pay|agrees to pay|payable + fee*|price*|invoice*|royalt*|commission*",
    "支付|付款 + 费用|价款|报酬|服务费|发票",
)
_UNCLEARED = N_(
    "A search found the words of such a term. The small model did not confirm that it is against "
    "you, but it can be wrong, so read the clause."
)


@dataclass(frozen=True)
class Answers:
    """On one clause."""

    points: list[Point]
    present: list[str]
    is_like_template: bool


async def review(case: CaseFile, profile: Profile) -> Review:
    selection = select(case)

    async def clause(excerpts: tuple[Excerpt, ...]) -> Answers:
        return await _answers(case, excerpts)

    # A model with one slot keeps a clause in its cache only if it takes them one by one.
    reader = each(step(clause).within_budget().optional(), limit=profile.concurrency)
    read = dict(
        zip(selection.excerpts, await reader(list(selection.excerpts.values())), strict=True)
    )
    screened = {each.id for each in case.document.clauses} - read.keys()
    review = Review(screened=screened, abridged=selection.abridged, deal=_deal(case))
    for each_clause in case.document.clauses:
        answers = read.get(each_clause.id, Answers([], [], False))
        if isinstance(answers, Failed):
            review.failures[each_clause.id] = failure_of(case, "risk", answers.reason)
            continue
        review.present.update(answers.present)
        differs = departure(case, each_clause, is_slight=answers.is_like_template)
        for point in filter(None, [*answers.points, differs]):
            if point.burdens == "them":
                review.advantages.append(advantage_of(each_clause, point))
            elif point is differs or point.topic in answers.present:
                review.findings.append(finding_of(case, each_clause, point))
            else:
                unsure = gettext(case.language, "The model did not confirm the term.")
                finding = finding_of(case, each_clause, point)
                review.findings.append(replace(finding, unamended=unsure))
    review.add_missing(case, {})
    review.findings = list(amended(case, by_severity(review.findings)))
    return review


def max_calls(matter: Matter, profile: Profile) -> int:
    clauses = matter.document.clauses
    excerpts = len(clauses) + sum(size(c.text) for c in clauses) * 4 // LONGEST_EXCERPT
    checks = len(matter.playbook.topics) + len(matter.playbook.compliance)
    return _CALLS_FOR_A_CHECK * (checks + 1) * max(excerpts, 1)


async def _answers(case: CaseFile, excerpts: Sequence[Excerpt]) -> Answers:
    points, present, alike = [], [], []
    for excerpt in excerpts:
        ask = Questions(case, excerpt)
        topics = await ask.confirmed("risk", case.topics)
        reported = dict(topics)
        for lead in excerpt.leads:
            if lead.strength > Strength.HINT and _is_flag(case.topics.get(lead.check)):
                reported.setdefault(lead.check, lead)
        points += [
            await _point(ask, lead, is_confirmed=n in topics) for n, lead in reported.items()
        ]
        rules = await ask.confirmed("compliance", case.rules)
        broken = (name for name in rules if case.rules[name].kind == "forbids")
        points += [playbook_point(case, name, rules[name].sentence) for name in broken]
        present += [*topics, *rules]
        if excerpt.counterpart:
            alike.append(await ask.means_what_the_template_does())
    # Where the parts of a long clause disagree, the one that is worst for the user stands.
    worst: dict[str, Point] = {}
    for point in sorted(points, key=lambda p: (p.burdens == "them", SEVERITIES.index(p.severity))):
        worst.setdefault(point.topic, point)
    return Answers(list(worst.values()), present, all(alike))


async def _point(ask: Questions, lead: Lead, *, is_confirmed: bool) -> Point:
    case, topic = ask.case, ask.case.topics[lead.check]
    point = playbook_point(case, lead.check, lead.sentence)
    burdens = await ask.burdened_side(topic, lead) if is_confirmed else "unknown"
    is_neutral = burdens == "both" or not (topic.burdens or topic.protects)
    if case.is_in_template(case.document.clause(ask.excerpt.clause)):
        accepted = gettext(case.language, "It has the wording of your own template.")
        return replace(point, severity="low", burdens=burdens, message=accepted)
    if _is_flag(topic) and (burdens == "them" or not is_confirmed):
        message = sentences(case.language, [gettext(case.language, _UNCLEARED), point.message])
        return replace(point, severity="medium", message=message)
    point = replace(point, burdens=burdens)
    if is_neutral and point.severity != "low" and not _is_flag(topic):
        severity = lighter(point.severity) if burdens == "both" else point.severity
        is_fair = severity == "low" or await ask.meets_standard(topic)
        point = replace(point, severity="low" if is_fair else severity)
    replaces = topic.standard and topic.standard.wording and topic.standard.how == "replace"
    if replaces and point.severity != "low" and burdens != "them":
        point = replace(point, quote=await ask.sentence_at_fault(topic))
    return point


def _is_flag(topic: Topic | None) -> bool:
    return bool(topic and topic.red_flag and topic.search and topic.severity != "low")


def _deal(case: CaseFile) -> Deal:
    """In the contract's own words, as a search finds them."""

    def quoted(terms: Sequence[str]) -> str:
        for clause in case.document.clauses:
            for sentence in found(terms, clause.text):
                cut = sentence[:_LONGEST_QUOTE] + "…" * (len(sentence) > _LONGEST_QUOTE)
                return labelled(case.language, clause.label or clause.citation, f"“{cut}”")
        return ""

    parties = filter(None, (case.parties.you, case.parties.them)) if case.parties else ()
    return Deal(parties=listed(case.language, parties), term=quoted(_TERM), money=quoted(_MONEY))
