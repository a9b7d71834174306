"""A contract review's other formats: JSON, the side-by-side page, the redline and the outline."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from typing import Any, Literal

from markupsafe import Markup

from stretto import Result
from stretto.documents.printing import printable
from stretto.report import Block, Card, Finding, Listing, Paragraph, Row, Span, html
from stretto.report.document import badge
from stretto.report.markdown import escaped_line
from stretto.report.runs import json_text, json_with_run, problems_section
from stretto.report.translation import (
    Language,
    gettext,
    labelled,
    listed,
    ngettext,
    pgettext,
)
from stretto.teams.contract import views
from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.references import own_number
from stretto.teams.contract.report import Amendment, Coverage, Report
from stretto.teams.contract.report import Finding as ContractFinding
from stretto.teams.contract.views import document

__all__ = ["document", "edits_of", "html_page", "json_report", "listing", "outline", "redline"]

_MAX_INDENT = 3
_BEFORE_A_LIST_MARK = re.compile(r"^\d+(?=[.)])|^(?=[-+])")


def json_report(report: Report, result: Result[Any]) -> str:
    """Without the contract's text, which the outline gives."""
    findings = [
        {**vars(each), "id": id, "message": each.points[0].message, "quote": each.points[0].quote}
        for id, each in zip(views.finding_ids(report), report.findings, strict=True)
    ]
    fields = {
        "file": report.document.name,
        "round": report.round,
        "verdict": report.verdict,
        "summary": views.summary(report),
        "party": report.party,
        "side": report.side,
        "deal": report.deal,
        "playbook": report.playbook,
        "template": report.template,
        "findings": findings,
        "advantages": report.advantages,
        "coverage": report.coverage,
        "undecided": report.undecided,
        "unread": report.document.unread,
        "tracked_changes": report.document.tracked_changes,
        "caveats": report.document.caveats,
        "language": report.language,
        "disclaimer": views.disclaimer(report.language),
    }
    return json_with_run(result, fields)


# The side-by-side page


@dataclass(frozen=True)
class _Row:
    """A clause, and all that stands beside it."""

    clause: Clause
    indent: int
    text: tuple[Span, ...]
    state: str
    remark: str
    cards: Sequence[Card]
    minor: Sequence[Card]
    related: Sequence[Clause]


def html_page(report: Report, result: Result[Any]) -> str:
    """The whole contract, with each finding beside its clause."""
    import jinja2

    jinja = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # Markup is of a subclass, and has been made printable already.
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    language, shown, folder = report.language, document(report, result), files(__package__)
    cards = _cards(report)
    body = jinja.from_string((folder / "page.html").read_text("utf-8")).render(
        report=report,
        shown=shown,
        cards=cards,
        round=views.round_sections(report),
        deal=views.deal_fields(report),
        agenda=list(zip(views.agenda(report), cards, strict=False)),
        rest=views.beyond_the_agenda(report),
        rows=_rows(report, cards),
        accounts=[views.coverage_section(report), problems_section(result.problems, language)],
        contract_language=html.LANGUAGE_TAGS[report.document.language],
        render=html.Renderer(language),
        line_of=html.line_of,
        badge=partial(badge, language=language),
        number=partial(own_number, report.document),
        place=partial(views.place, language=language),
        listed=partial(listed, language),
        gettext=partial(gettext, language),
        pgettext=partial(pgettext, language),
    )
    return html.page(shown, Markup(body), (folder / "page.css").read_text("utf-8"))


def listing(report: Report) -> Listing:
    """The same, for the dashboard."""
    language, contract, rows, page = report.language, report.document, [], None
    for row in _rows(report, _cards(report)):
        clause, cards = row.clause, [*row.cards, *row.minor]
        if clause.page and clause.page != page:
            page = clause.page
            rows.append(Row(gettext(language, "Page {page}", page=page), kind="break"))
        related = listed(language, (other.citation for other in row.related))
        notes: list[Block] = [card for card in cards if not isinstance(card, Finding)]
        if row.remark:
            notes.append(Paragraph(row.remark, "bad" if row.state == "failed" else "muted"))
        if related:
            see_also = labelled(language, gettext(language, "See also"), related)
            notes.append(Paragraph(see_also, "muted"))
        shown = Row(
            row.text,
            own_number(contract, clause),
            kind="heading" if clause.is_heading else "",
            depth=row.indent,
            findings=[card for card in cards if isinstance(card, Finding)],
            notes=notes,
        )
        rows.append(shown)
    return Listing(contract.name, rows, "prose", language=contract.language)


def _cards(report: Report) -> list[Finding]:
    """The quotes are marked in the text, so a card leaves them out."""
    return [
        replace(block, blocks=views.finding_body(report, finding, quotes=False))
        for finding, block in zip(report.findings, views.finding_blocks(report), strict=True)
    ]


def _rows(report: Report, cards: Sequence[Card]) -> Iterator[_Row]:
    found, favouring = defaultdict(list), defaultdict(list)
    for finding, card in zip(report.findings, cards, strict=True):
        found[finding.clause].append((finding, replace(card, place="")))
    for advantage in report.advantages:
        favouring[advantage.clause].append(advantage)
    favour = gettext(report.language, "In your favour")
    indents: dict[int | None, int] = {}
    for clause, coverage in zip(report.document.clauses, report.coverage, strict=True):
        indents[clause.id] = min(indents.get(clause.parent, -1) + 1, _MAX_INDENT)
        advantages = favouring[clause.id]
        grave = [(finding, card) for finding, card in found[clause.id] if finding.severity != "low"]
        beside = [card for _, card in grave]
        beside += [Card(label=favour, tone="good", message=each.title) for each in advantages]
        related = dict.fromkeys(id for finding, _ in grave for id in finding.related)
        yield _Row(
            clause,
            indents[clause.id],
            views.highlighted(clause, [finding for finding, _ in grave], advantages),
            coverage.state,
            _remark(clause, coverage, report.language),
            beside,
            [card for finding, card in found[clause.id] if finding.severity == "low"],
            [report.document.clause(id) for id in related],
        )


def _remark(clause: Clause, coverage: Coverage, language: Language) -> str:
    """What the margin says of a clause that was not read in full."""
    match coverage.state, coverage.reason:
        case "screened", _:
            return gettext(language, "Set aside by a search")
        case "failed", reason:
            failed = gettext(language, "Not reviewed")
            return labelled(language, failed, reason) if reason else failed
        case "reviewed", reason if reason:
            return gettext(language, "Read in part")
    return gettext(language, "Recognised from a scan") if clause.recognised else ""


# The redline


def redline(
    report: Report,
    original: bytes | None = None,
    author: str | None = None,
    rejected: Collection[str] = (),
) -> bytes:
    """A Word file for the other side. `original` is the one that was read."""
    from stretto.teams.contract.documents.word import redlining

    author = author or report.party or gettext(report.document.language, "Reviewer")
    return redlining.redline(report.document, edits_of(report, rejected), original, author)


def amended(report: Report, answers: Mapping[str, str], *, unanswered: bool) -> dict[str, bool]:
    """For each finding that has amendments, by its id, whether they go into a redline.

    Findings can share a remedy. One acceptance then puts it in, and one rejection keeps it out.
    """
    findings = zip(views.finding_ids(report), report.findings, strict=True)
    remedies = {id: _remedy(finding) for id, finding in findings if finding.amendments}
    said = defaultdict(set)
    for id, remedy in remedies.items():
        said[remedy].add(answers.get(id))
    return {
        id: "rejected" not in said[remedy] and (unanswered or "accepted" in said[remedy])
        for id, remedy in remedies.items()
    }


def edits_of(report: Report, rejected: Collection[str] = ()) -> list[Edit]:
    """The amendments and their comments, and nothing else of the report.

    `rejected` holds the ids of the findings whose amendments are to be left out.
    """
    findings = zip(views.finding_ids(report), report.findings, strict=True)
    refused = {_remedy(finding) for id, finding in findings if id in rejected}
    remedies = {_remedy(finding): finding for finding in report.findings}
    return [
        Edit(
            clause=amendment.clause or finding.clause,
            old=amendment.old,
            new=amendment.new,
            comment=amendment.comment * _is_first_in_its_clause(finding.amendments, place),
            heading=amendment.heading,
        )
        for remedy, finding in remedies.items()
        if remedy not in refused
        for place, amendment in enumerate(finding.amendments)
    ]


def _remedy(finding: ContractFinding) -> tuple[tuple[Amendment, int | None], ...]:
    """An amendment that does not name its clause is for that of its finding."""
    return tuple((each, each.clause or finding.clause) for each in finding.amendments)


def _is_first_in_its_clause(amendments: Sequence[Amendment], place: int) -> bool:
    """One comment serves for the changes that stand together."""
    one = amendments[place]
    return all(
        (each.clause, each.heading) != (one.clause, one.heading) for each in amendments[:place]
    )


# The outline


def outline(
    contract: Document, format: Literal["text", "json", "markdown"], language: Language
) -> str:
    """The clauses as they were read, and what could not be read."""
    if format == "json":
        fields = {name: value for name, value in vars(contract).items() if name != "markup"}
        fields["clauses"] = [
            {name: value for name, value in vars(clause).items() if name != "blocks"}
            for clause in contract.clauses
        ]
        return json_text({"file": fields.pop("name"), **fields})
    title = labelled(language, contract.name, listed(language, sizes(contract, language)))
    notes = [account.text for account in views.reading_accounts(contract, language)]
    if contract.recognised:
        notes.append(views.scan_caution(language))
    clauses = _by_page(contract, language)
    if format == "markdown":
        preface = [f"# {escaped_line(title)}", *map(escaped_line, notes)]
        return "\n\n".join([*preface, *_markdown_clauses(clauses)])
    return printable("\n".join([title, *notes, *_text_clauses(clauses)]))


def sizes(contract: Document, language: Language) -> Iterator[str]:
    headings = sum(clause.is_heading for clause in contract.clauses)
    if clauses := len(contract.clauses) - headings:
        yield views.count_of_clauses(clauses, language)
    if headings:
        yield ngettext(language, "{n} heading", "{n} headings", headings)
    if contract.pages:
        yield ngettext(language, "{n} page", "{n} pages", contract.pages)


def _by_page(contract: Document, language: Language) -> Iterator[tuple[str, Clause]]:
    """Each clause, with the name of its page if it is the first to start there."""
    page = None
    for clause in contract.clauses:
        is_first, page = clause.page not in (None, page), clause.page
        yield gettext(language, "Page {page}", page=page) if is_first else "", clause


def _text_clauses(clauses: Iterator[tuple[str, Clause]]) -> Iterator[str]:
    for page, clause in clauses:
        if page:
            yield f"\n--- {page} ---"
        yield f"\n{clause.citation}  " + clause.text.replace("\n", "\n    ")


def _markdown_clauses(clauses: Iterator[tuple[str, Clause]]) -> Iterator[str]:
    for page, clause in clauses:
        if page:
            yield f"## {page}"
        first, *rest = map(escaped_line, clause.text.split("\n"))
        yield f"**{escaped_line(clause.citation)}** {first}"
        yield from (_BEFORE_A_LIST_MARK.sub(r"\g<0>\\", line) for line in rest)
