"""The specialists who read a contract, and how their replies become findings.

A reply's fields are explained once, in the shared instructions.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from stretto import Failed, context
from stretto.report.translation import gettext, sentences
from stretto.teams.contract.counsel.briefing import Briefing
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.playbook import OTHER, Severity, Topic, is_stock
from stretto.teams.contract.report import Advantage, Deal, Finding, Point, Specialist
from stretto.teams.contract.search import key_sentences, locate_quote
from stretto.teams.contract.settlement import (
    absence,
    advantage_of,
    departure,
    finding_of,
    lighter,
    playbook_point,
    settled,
)


class Summary(BaseModel):
    parties: str
    term: str
    money: str


class SummaryWithSide(Summary):
    side: str


class Issue(BaseModel):
    clause: int | None
    quote: str
    title: str
    why: str
    severity: Severity
    ask: str
    fallback: str


class Issues(BaseModel):
    issues: list[Issue]


class TopicIssue(Issue):
    topic: str
    mutual: bool


class Found(BaseModel):
    topic: str
    clauses: list[int]
    favourable: list[int]


class Risks(BaseModel):
    found: list[Found]
    issues: list[TopicIssue]
    unneeded: list[str]


class Match(BaseModel):
    rule: str
    clause: int


class Matches(BaseModel):
    matches: list[Match]


class Difference(BaseModel):
    clause: int
    change: str
    is_worse: bool


class Differences(BaseModel):
    differences: list[Difference]


@dataclass
class Reading:
    """What one specialist makes of the contract, or of a part."""

    findings: list[Finding] = field(default_factory=list)
    advantages: list[Advantage] = field(default_factory=list)
    present: set[str] = field(default_factory=set)
    absent: dict[str, Finding] = field(default_factory=dict)
    """By topic, its view of a required clause that it did not see. Another part may have it."""


async def summary(briefing: Briefing) -> tuple[Deal, str | None] | Failed:
    """The deal, and which of the playbook's sides the client is on, if code could not tell."""
    case = briefing.case
    sides = list(case.matter.playbook.sides) if case.parties and not case.side else []
    task = f'"side": is the client the {", the ".join(sides)} or neither?' if sides else ""
    output = SummaryWithSide if sides else Summary
    reply = await briefing.ask("summary", output, task)
    if isinstance(reply, Failed):
        return reply
    deal = Deal(
        **{name: briefing.for_people(getattr(reply, name)) for name in Summary.model_fields}
    )
    said = reply.side.removeprefix("the ") if isinstance(reply, SummaryWithSide) else ""
    return deal, _one_of(sides, said)


async def risk(briefing: Briefing) -> Reading | Failed:
    """Find each of the playbook's topics, and judge it for the client."""
    case, reading = briefing.case, Reading()
    if not case.topics:
        return reading
    task = "\n".join(_position(case, name, topic) for name, topic in case.topics.items())
    if isinstance(reply := await briefing.ask("risk", Risks, task), Failed):
        return reply
    found = {
        (_one_of(case.topics, each.topic), clause)
        for each in reply.found
        for clause in (*each.clauses, *each.favourable)
    }
    for issue in reply.issues:
        name = _one_of(case.topics, issue.topic) or OTHER
        finding = await _finding(briefing, issue, "risk", name, is_mutual=issue.mutual)
        if finding.clause is None and name in case.required and name not in reading.absent:
            reading.absent[name] = finding
        elif finding.clause and (name, issue.clause) not in found:
            # "This has no cap" is about a clause that lacks the topic, so it is not present there.
            point, *others = finding.points
            reading.findings.append(replace(finding, points=(replace(point, topic=OTHER), *others)))
        else:
            reading.findings.append(finding)
    for said in reply.unneeded if case.parties else ():
        if (unneeded := _one_of(case.topics, said)) and unneeded in case.required:
            harmless = gettext(case.language, "Its absence does not hurt your side.")
            point = replace(absence(case, unneeded), severity="low", message=harmless, fallback="")
            reading.absent.setdefault(unneeded, finding_of(case, None, point))
    reading.present = {f.points[0].topic for f in reading.findings if f.clause}
    _record(briefing, reply.found, reading)
    return reading


async def compliance(briefing: Briefing) -> Reading | Failed:
    """Check the contract against the compliance rules."""
    case, reading = briefing.case, Reading()
    if not case.rules:
        return reading
    language = case.document.language
    task = "\n".join(f"{name}: {rule.question(language)}" for name, rule in case.rules.items())
    if isinstance(reply := await briefing.ask("compliance", Matches, task), Failed):
        return reply
    for said, id in dict.fromkeys((match.rule, match.clause) for match in reply.matches):
        name, clause = _one_of(case.rules, said), briefing.clause(id)
        if name and case.rules[name].kind == "forbids":
            point = playbook_point(case, name, _key_sentence(case, name, clause) if clause else "")
            reading.findings.append(finding_of(case, clause, point))
        elif name and clause:
            reading.present.add(name)
    return reading


async def comparison(briefing: Briefing) -> Reading | Failed:
    """Say which of the differences from the user's template matter."""
    case, clauses, said = briefing.case, briefing.clauses.values(), {}
    differing = {c.id: ours.text for c in clauses if (ours := case.differing_counterpart(c))}
    if differing:
        task = "\n".join(f"¶{id} {text[: briefing.room * 2]}" for id, text in differing.items())
        if isinstance(reply := await briefing.ask("comparison", Differences, task), Failed):
            return reply
        said = {difference.clause: difference for difference in reply.differences}
    reading = Reading()
    for clause in clauses:
        difference = said.get(clause.id) if clause.id in differing else None
        if point := departure(case, clause, is_slight=bool(difference and not difference.is_worse)):
            change = briefing.for_people(difference.change) if difference else ""
            point = replace(point, message=change or point.message)
            reading.findings.append(finding_of(case, clause, point))
    return reading


async def whole(briefing: Briefing, known: str) -> list[Finding] | Failed:
    """Find what the playbook did not ask about. `known` lists the issues so far."""
    if isinstance(reply := await briefing.ask("whole", Issues, known), Failed):
        return reply
    return [await _finding(briefing, issue, "whole", OTHER) for issue in reply.issues]


def _position(case: CaseFile, name: str, topic: Topic) -> str:
    language = case.document.language
    is_needed = name in case.required and absence(case, name).severity != "low"
    # A red flag's question spells out for a small model what its title tells any other.
    is_plain = topic.red_flag and is_stock(topic.question)
    line = f"{name}{'*' * is_needed}: {(topic.title if is_plain else topic.question)(language)}"
    return f"{line}→{topic.standard.position(language)}" if topic.standard else line


def _record(briefing: Briefing, found: Sequence[Found], reading: Reading) -> None:
    """Add the topics that are present, and on which no issue was raised."""
    case = briefing.case
    seen = {(finding.points[0].topic, finding.clause) for finding in reading.findings}
    harmless = gettext(case.language, "The model raised no issue with it.")
    for each in found:
        name = _one_of(case.topics, each.topic)
        for clause in filter(None, map(briefing.clause, [*each.clauses, *each.favourable])):
            if not name or (name, clause.id) in seen:
                continue
            seen.add((name, clause.id))
            reading.present.add(name)
            point = playbook_point(case, name, _key_sentence(case, name, clause))
            if case.parties and clause.id in each.favourable:
                reading.advantages.append(advantage_of(clause, point))
            else:
                point = replace(point, severity="low", message=harmless, fallback="")
                reading.findings.append(finding_of(case, clause, point))


async def _finding(
    briefing: Briefing, issue: Issue, specialist: Specialist, topic: str, *, is_mutual: bool = False
) -> Finding:
    case = briefing.case
    clause, quote = _placed(briefing, issue)
    known = playbook_point(case, topic) if topic != OTHER else None
    why, floor = briefing.for_people(issue.why), known.severity if known else "low"
    if law := case.statutes.unknown_in(
        " ".join([issue.title, issue.why, issue.ask, issue.fallback])
    ):
        unchecked = gettext(case.language, "The model's citation of {law} is unchecked.", law=law)
        why = sentences(case.language, [why, unchecked])
    point = Point(
        specialist=specialist,
        topic=topic,
        title=briefing.for_people(issue.title).rstrip(".。") or (known.title if known else why),
        severity=issue.severity,
        message=why,
        quote=quote or (_key_sentence(case, topic, clause) if clause else ""),
        burdens="both" if is_mutual else "you" if case.parties else "unknown",
        standard=known.standard if known else None,
        ask=briefing.for_people(issue.ask),
        fallback=_own_fallback(case, topic) or briefing.for_people(issue.fallback),
    )
    if clause is None:
        floor = absence(case, topic).severity if topic in case.required else "low"
    elif is_mutual:
        floor = lighter(floor)
    finding = finding_of(case, clause, point, briefing.cited_in(f"{issue.why} {issue.ask}"))
    return await settled(case, finding, floor)


def _own_fallback(case: CaseFile, name: str) -> str:
    """The user's outranks the model's, which suits the contract better than a stock one does."""
    standard = topic.standard if (topic := case.topics.get(name)) else None
    fallback = standard.fallback if standard else None
    return fallback(case.language) if fallback and not is_stock(fallback) else ""


def _placed(briefing: Briefing, issue: Issue) -> tuple[Clause | None, str]:
    """A model may misnumber a clause, so a quote that only one other clause has outranks that."""
    if issue.clause is None:
        return None, ""
    named = briefing.clause(issue.clause)
    if named and (quote := locate_quote(issue.quote, named.text)):
        return named, quote
    if len(holders := list(_holding(issue.quote, briefing.clauses.values()))) == 1:
        return holders[0]
    if not named:
        context().warn(f"an issue is about no clause ({issue.clause}), and is listed as missing")
    return named, ""


def _holding(quote: str, clauses: Iterable[Clause]) -> Iterator[tuple[Clause, str]]:
    return ((clause, found) for clause in clauses if (found := locate_quote(quote, clause.text)))


def _key_sentence(case: CaseFile, name: str, clause: Clause) -> str:
    check = case.checks.get(name)
    return key_sentences(check.search if check else (), clause.text, clause)[0]


def _one_of(names: Iterable[str], said: str) -> str | None:
    """A name is not an enum, which would repeat every one of them in the answer's format."""
    return next((name for name in names if name.casefold() == said.strip(" *").casefold()), None)
