"""What is said of a finding, line by line. Each format only dresses the lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.report import (
    Advantage,
    Amendment,
    Finding,
    Point,
    Report,
    Side,
    Specialist,
)
from stretto.teams.contract.text import Text
from stretto.teams.contract.views.words import (
    COMMA,
    FINDINGS,
    MINOR,
    MISSING,
    labelled,
    with_aside,
)
from stretto.teams.contract.wording import SEVERITY
from stretto.teams.review.language import Language

_SPECIALISTS: dict[Specialist, Text] = {
    "risk": Text("risk", "风险审查"),
    "compliance": Text("compliance", "合规审查"),
    "comparison": Text("comparison", "条款比对"),
    "amendments": Text("drafting", "修改建议"),
}
_SIDES: dict[Side, Text] = {
    "you": Text("You", "己方"),
    "them": Text("The other side", "对方"),
    "both": Text("Both sides", "双方"),
    "unknown": Text(),
}
_AUTHORS = {
    "model": Text("Drafted by the model", "由模型起草"),
    "playbook": Text("The playbook's wording", "采用审查手册的措辞"),
    "template": Text("Your template's wording", "采用己方模板的措辞"),
}
_CLAUSE = Text("Clause {number}", "第 {number} 条")
_ON_PAGE = Text("{number}, p. {page}", "{number}，第 {page} 页")
_ALSO = Text("Also", "另有")
_QUOTE = Text("Quote", "原文")
_WHY = Text("Why", "理由")
_BURDENS = Text("Burdens", "不利方")
_SOURCE = Text("Source", "依据")
_STANDARD = Text("Standard", "标准")
_DISSENT = Text("Dissent", "异议")
_OVERRULED = Text(
    "The {specialist} specialist held “{opinion}”, and was overruled: {rule}.",
    "{specialist}认为“{opinion}”，未予采纳：{rule}。",
)
_REPLACE = Text("Replace", "将")
_THE_QUOTE = Text("The words quoted above", "上述原文")
_WITH = Text("With", "改为")
_DELETE = Text("Delete", "删除")
_ADD = Text("Add", "增加")
_REASON = Text("Reason", "修改理由")
_UNFINISHED = Text("Not done", "未完成")


@dataclass(frozen=True)
class Detail:
    kind: Literal["point", "quote", "note", "old", "new", "unfinished"]
    """A `point` is the title of a further one."""
    label: str
    text: str


def sections(report: Report) -> list[tuple[str, list[Finding]]]:
    """The findings that call for a change, under their titles. The rest are `minor`."""
    grave = [finding for finding in report.findings if finding.severity != "low"]
    titled = [
        (FINDINGS, [finding for finding in grave if finding.clause is not None]),
        (MISSING, [finding for finding in grave if finding.clause is None]),
    ]
    return [(title(report.language), findings) for title, findings in titled if findings]


def minor(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "low"]


def all_sections(report: Report) -> list[tuple[str, list[Finding]]]:
    low = minor(report)
    return sections(report) + ([(MINOR(report.language), low)] if low else [])


def favour(advantage: Advantage, language: Language) -> str:
    """With its quote, since a term that is put on the wrong side is a risk unseen."""
    return labelled(advantage.title, f"“{advantage.quote}”", language)


def place(clause: Clause | Finding, language: Language) -> str:
    number = clause.citation if isinstance(clause, Clause) else clause.number
    if number[:1].isdigit():
        number = _CLAUSE.fill(language, number=number)
    return _ON_PAGE.fill(language, number=number, page=clause.page) if clause.page else number


def details(finding: Finding, language: Language) -> Iterator[Detail]:
    yield from grounds(finding, language)
    quotes = {point.quote for point in finding.points}
    for amendment in finding.amendments:
        if amendment.old:
            old = _THE_QUOTE(language) if quotes == {amendment.old} else amendment.old
            yield Detail("old", (_REPLACE if amendment.new else _DELETE)(language), old)
        if amendment.new:
            yield Detail("new", (_WITH if amendment.old else _ADD)(language), amendment.new)
        yield reason_for(amendment, language)


def grounds(finding: Finding, language: Language) -> Iterator[Detail]:
    """All but the amendments."""
    quoted = set()
    for position, point in enumerate(finding.points):
        if position or point.title != finding.title:
            yield Detail("point", _ALSO(language), _title(point, language))
        if point.quote and point.quote not in quoted:
            quoted.add(point.quote)
            yield Detail("quote", _QUOTE(language), point.quote)
        notes = [
            (_WHY, point.message),
            (_BURDENS, _SIDES[point.burdens](language)),
            (_SOURCE, point.source),
            (_STANDARD, point.standard),
        ]
        yield from (Detail("note", label(language), text) for label, text in notes if text)
    for dissent in finding.dissent:
        overruled = _OVERRULED.fill(
            language,
            specialist=_SPECIALISTS[dissent.specialist](language),
            opinion=dissent.opinion.rstrip(".。"),
            rule=dissent.rule.rstrip(".。"),
        )
        yield Detail("note", _DISSENT(language), overruled)
    if finding.unfinished:
        yield Detail("unfinished", _UNFINISHED(language), finding.unfinished)


def reason_for(amendment: Amendment, language: Language) -> Detail:
    author = _AUTHORS[amendment.by](language)
    reason = with_aside(amendment.reason, author, language) if amendment.reason else author
    return Detail("note", _REASON(language), reason)


def _title(point: Point, language: Language) -> str:
    labels = SEVERITY[point.severity], _SPECIALISTS[point.specialist]
    return with_aside(point.title, COMMA(language).join(x(language) for x in labels), language)
