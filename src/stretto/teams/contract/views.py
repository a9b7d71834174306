"""A contract review as people read it, in the report's language."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from stretto import Result, Status
from stretto import report as blocks
from stretto.report import (
    Block,
    Bullets,
    Details,
    Fields,
    Paragraph,
    Quote,
    Rewording,
    Section,
    Span,
    Verdict,
    finding_id,
)
from stretto.report.document import SEVERITY_TONES
from stretto.report.runs import problems_section, run_line
from stretto.report.translation import (
    N_,
    Language,
    gettext,
    labelled,
    listed,
    ngettext,
    pgettext,
    sentences,
    with_aside,
)
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.report import Advantage, Amendment, Coverage, Finding, Point, Report
from stretto.teams.ratings import SEVERITIES, VERDICT_TONES

MAX_RANGES_SHOWN = 12
MAX_REASONS_SHOWN = 5
MAX_CAVEATS_SHOWN = 5
LONGEST_CAVEAT = 160


@dataclass(frozen=True)
class Account:
    """A sentence on what was reviewed, or was not."""

    text: str
    is_gap: bool = False
    """Whether it tells of something that makes the review incomplete."""


def document(report: Report, result: Result[Any]) -> blocks.Document:
    language, found = report.language, finding_blocks(report)
    grave = [finding for finding in found if finding.severity != "low"]
    advantages = [_advantage(report, advantage) for advantage in report.advantages]
    body = [
        Section(gettext(language, "Findings"), [f for f in grave if f.line]),
        Section(gettext(language, "Missing clauses"), [f for f in grave if not f.line]),
        Section(gettext(language, "Minor points"), [f for f in found if f.severity == "low"]),
        Section(
            pgettext(language, "heading", "In your favour"),
            [Bullets(advantages)] if advantages else [],
            is_aside=True,
        ),
        coverage_section(report),
        problems_section(result.problems, language),
    ]
    verdict = Verdict(
        headline(report),
        VERDICT_TONES[report.verdict] if _has_a_verdict(report) else "warn",
        blocks=[
            summary(report),
            Paragraph(basis(report), "muted"),
            Paragraph(disclaimer(language), "muted"),
        ],
        is_complete=result.status is Status.OK and is_whole(report),
    )
    return blocks.Document(
        gettext(language, "Contract review"),
        body,
        verdict=verdict,
        subject=report.document.name,
        language=language,
        footer=[run_line(result, language)],
    )


# The verdict


def is_whole(report: Report) -> bool:
    """Whether all of the file could be read, and all the work on it was done."""
    is_unfinished = any(finding.unfinished for finding in report.findings)
    return report.is_complete and not report.undecided and not is_unfinished


def headline(report: Report) -> str:
    language = report.language
    if not _has_a_verdict(report):
        return gettext(language, "No conclusion yet")
    return {
        "APPROVE": gettext(language, "No serious objection"),
        "CHECKS_PASSED": gettext(language, "Checks passed"),
        "NEEDS_DISCUSSION": gettext(language, "Negotiate before signing"),
        "REQUEST_CHANGES": gettext(language, "Do not sign as drafted"),
    }[report.verdict]


def summary(report: Report) -> str:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    count = gettext(
        language,
        "{findings}. The model read {read} of {clauses}.",
        findings=_count_of_findings(report),
        read=f"{states['reviewed']:,}",
        clauses=count_of_clauses(states.total() - states["heading"], language),
    )
    only_checks = gettext(
        language,
        "The contract was checked against the playbook's questions. No model judged all of its "
        "terms for other risks, so this is not an approval.",
    )
    gap = "" if is_whole(report) else gettext(language, "The review is incomplete.")
    return sentences(language, [count, only_checks * (report.verdict == "CHECKS_PASSED"), gap])


def basis(report: Report) -> str:
    """For whom and by what the contract was judged."""
    language, party = report.language, report.party
    if party and report.role and party.casefold() != report.role.casefold():
        party = with_aside(language, party, report.role)
    if party:
        side = gettext(language, "Risk is judged for {party}.", party=party)
    else:
        side = gettext(
            language,
            "Risk is judged for whichever side bears it. To judge it for yours, add --party NAME.",
        )
    said = [side, gettext(language, "Playbook: {name}.", name=report.playbook)]
    if report.template:
        said.append(gettext(language, "Compared with {name}.", name=report.template))
    return sentences(language, said)


def disclaimer(language: Language) -> str:
    return gettext(
        language,
        "This is an automated first review, not legal advice. Check each point against the text.",
    )


def count_of_clauses(count: int, language: Language) -> str:
    return ngettext(language, "{n} clause", "{n} clauses", count)


def _has_a_verdict(report: Report) -> bool:
    """A review with gaps has none, unless what it did find is reason enough not to sign."""
    return is_whole(report) or report.verdict == "REQUEST_CHANGES"


def _count_of_findings(report: Report) -> str:
    language, found = report.language, Counter(finding.severity for finding in report.findings)
    if found:
        counts = (
            gettext(language, "{n} {severity}", n=f"{found[s]:,}", severity=gettext(language, s))
            for s in SEVERITIES
            if found[s]
        )
        total = ngettext(language, "{n} finding", "{n} findings", found.total())
        return with_aside(language, total, listed(language, counts))
    states = {entry.state for entry in report.coverage}
    if "reviewed" not in states:
        return gettext(language, "Nothing was reviewed")
    if is_whole(report) and "screened" not in states:
        return gettext(language, "No findings under this playbook")
    return gettext(language, "No findings in the part that was reviewed")


# Findings


def finding_blocks(report: Report) -> list[blocks.Finding]:
    """In the report's order. A block's `line` is its clause's id, or 0 if the clause is missing."""
    language, found = report.language, []
    seen: Counter[tuple[str, ...]] = Counter()
    for position, finding in enumerate(report.findings):
        topic = finding.points[0].topic
        subject = str(finding.clause), topic, finding.title
        seen[subject] += 1  # Two missing clauses of a template can have one title.
        body: list[Block] = [Fields(grounds(finding, language)), *rewordings(report, finding)]
        block = blocks.Finding(
            id=finding_id(*subject, str(seen[subject])),
            shows_id=False,
            position=position,
            severity=finding.severity,
            place=place(finding, language) or gettext(language, "Missing"),
            message=finding.title,
            is_heading=True,
            blocks=[*body, *_clauses_in_full(report, finding)],
            file=report.document.name,
            line=finding.clause or 0,
            rule=topic,
            category="contract",
            evidence="quoted" if finding.clause else "missing",
        )
        found.append(block)
    return found


def place(clause: Clause | Finding, language: Language) -> str:
    number = clause.citation if isinstance(clause, Clause) else clause.number
    if number[:1].isdigit():
        number = gettext(language, "Clause {number}", number=number)
    if not clause.page:
        return number
    return gettext(language, "{number}, p. {page}", number=number, page=clause.page)


def grounds(finding: Finding, language: Language, *, quotes: bool = True) -> list[tuple[str, Span]]:
    """All that is said of a finding but its amendments, as labelled lines."""
    rows, quoted = [], set()
    sides = {
        "you": gettext(language, "You"),
        "them": gettext(language, "The other side"),
        "both": gettext(language, "Both sides"),
    }
    for position, point in enumerate(finding.points):
        if position or point.title != finding.title:
            rows.append((gettext(language, "Also"), Span(_title(point, language), "strong")))
        if quotes and point.quote and point.quote not in quoted:
            quoted.add(point.quote)
            rows.append((gettext(language, "Quote"), Span(point.quote, "quote")))
        notes = [
            (gettext(language, "Why"), point.message),
            (gettext(language, "Burdens"), sides.get(point.burdens)),
            (gettext(language, "Source"), point.source),
            (gettext(language, "Standard"), point.standard),
        ]
        rows += [(label, Span(text)) for label, text in notes if text]
    for dissent in finding.dissent:
        overruled = gettext(
            language,
            "The {specialist} specialist held “{opinion}”, and was overruled: {rule}.",
            specialist=_specialist(dissent.specialist, language),
            opinion=dissent.opinion.rstrip(".。"),
            rule=dissent.rule.rstrip(".。"),
        )
        rows.append((gettext(language, "Dissent"), Span(overruled)))
    if finding.unfinished:
        rows.append((gettext(language, "Not done"), Span(finding.unfinished, tone="bad")))
    return rows


def rewordings(report: Report, finding: Finding) -> list[Rewording]:
    quotes = {point.quote for point in finding.points}
    return [
        Rewording(
            amendment.old,
            amendment.new,
            reason_for(amendment, report.language),
            is_quoted=quotes == {amendment.old},
            language=report.document.language,
        )
        for amendment in finding.amendments
    ]


def reason_for(amendment: Amendment, language: Language) -> str:
    author = {
        "model": gettext(language, "Drafted by the model"),
        "playbook": gettext(language, "The playbook's wording"),
        "template": gettext(language, "Your template's wording"),
    }[amendment.by]
    return with_aside(language, amendment.reason, author) if amendment.reason else author


def highlighted(
    clause: Clause, finding: Finding | None = None, advantages: Iterable[Advantage] = ()
) -> tuple[Span, ...]:
    """A clause's text, with its quotes marked. Where marks overlap, the graver shows."""
    quotes = [(p.quote, SEVERITY_TONES[p.severity]) for p in (finding.points if finding else ())]
    quotes += [(advantage.quote, "good") for advantage in advantages]
    text, heading = clause.text, len(clause.heading)
    marks = [(at, at + len(q), tone) for q, tone in quotes if q and (at := text.find(q)) >= 0]
    cuts = {0, heading, len(text), *(cut for mark in marks for cut in mark[:2])}

    def span(start: int, end: int) -> Span:
        if tone := next((tone for first, last, tone in marks if first <= start < last), None):
            return Span(text[start:end], "highlight", tone)
        return Span(text[start:end], "strong" if start < heading else "")

    return tuple(span(start, end) for start, end in pairwise(sorted(cuts)))


def _clauses_in_full(report: Report, finding: Finding) -> Iterator[Details]:
    if finding.clause is None:
        return
    language, contract = report.language, report.document
    texts: list[Block] = [
        Quote(highlighted(contract.clause(finding.clause), finding), contract.language)
    ]
    for clause in map(contract.clause, finding.related):
        title = labelled(language, gettext(language, "See also"), place(clause, language))
        texts.append(Section(title, [Quote(highlighted(clause), contract.language)]))
    yield Details(gettext(language, "The clause in full"), texts)


def _advantage(report: Report, advantage: Advantage) -> Paragraph:
    """With its quote, since a term that is put on the wrong side is a risk unseen."""
    where = place(report.document.clause(advantage.clause), report.language)
    what = labelled(report.language, advantage.title, f"“{advantage.quote}”")
    return Paragraph((Span(where, "strong", "good"), "  ", what))


def _title(point: Point, language: Language) -> str:
    labels = gettext(language, point.severity), _specialist(point.specialist, language)
    return with_aside(language, point.title, gettext(language, ", ").join(labels))


def _specialist(name: str, language: Language) -> str:
    return {
        "risk": gettext(language, "risk"),
        "compliance": gettext(language, "compliance"),
        "comparison": gettext(language, "comparison"),
        "amendments": gettext(language, "drafting"),
    }[name]


# Coverage


def coverage_section(report: Report) -> Section:
    lines = [Paragraph(each.text, "bad" if each.is_gap else "") for each in accounts(report)]
    return Section(gettext(report.language, "Coverage"), [Bullets(lines)], is_aside=True)


def accounts(report: Report) -> Iterator[Account]:
    """Accounts for every clause and every page, in a few lines however long the contract is."""
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    read = count_of_clauses(states["reviewed"], language)
    yield Account(gettext(language, "The model read {clauses}.", clauses=read))
    for (state, reason), runs in _shortfalls(report).items():
        yield Account(_shortfall(state, reason, runs, language), is_gap=state == "failed")
    if headings := states["heading"]:
        yield Account(
            ngettext(
                language,
                "{n} heading had no text to review.",
                "{n} headings had no text to review.",
                headings,
            )
        )
    yield from reading_accounts(report.document, language)
    if report.undecided:
        undecided = gettext(
            language,
            "Required and not found, but perhaps in what was not reviewed: {titles}.",
            titles=listed(language, report.undecided),
        )
        yield Account(undecided, is_gap=True)


def reading_accounts(contract: Document, language: Language) -> Iterator[Account]:
    """What became of the parts of the file that are not plain text."""
    for cause in ("scanned", "garbled", "picture", "embedded"):
        if pages := [part.page for part in contract.unread if part.cause == cause]:
            yield Account(_unread(cause, pages, language), is_gap=True)
    if contract.tracked_changes:
        yield Account(
            ngettext(
                language,
                "The file has {n} tracked change, read as accepted.",
                "The file has {n} tracked changes, read as accepted.",
                contract.tracked_changes,
            )
        )
    caveats = {
        "hidden": gettext(language, "Hidden text was not reviewed"),
        "struck": gettext(language, "Struck-out text counts as deleted"),
        "margin": gettext(language, "Headers and footers were not reviewed"),
        "comment": gettext(language, "Comments were not reviewed"),
        "picture": gettext(language, "Linked pictures were not read"),
    }
    for kind, label in caveats.items():
        if texts := [caveat.text for caveat in contract.caveats if caveat.kind == kind]:
            yield Account(labelled(language, label, _quotes(texts, language)))


def _shortfalls(report: Report) -> dict[tuple[str, str], list[list[str]]]:
    """By state and reason, the clauses that were not read in full, as runs of neighbours."""
    failures = Counter(entry.reason for entry in report.coverage if entry.state == "failed")
    told = {reason for reason, _ in failures.most_common(MAX_REASONS_SHOWN)}

    def end_of(entry: Coverage) -> tuple[str, str]:
        if entry.state != "failed":
            return entry.state, entry.reason or ""
        if entry.reason not in told:
            return entry.state, gettext(report.language, "various; --format json has each")
        return entry.state, entry.reason or gettext(report.language, "unknown")

    runs = defaultdict(list)
    for end, run in groupby((e for e in report.coverage if e.state != "heading"), end_of):
        if end != ("reviewed", ""):
            runs[end].append([report.document.clause(entry.clause).citation for entry in run])
    order = "reviewed", "screened", "failed"
    return dict(sorted(runs.items(), key=lambda item: order.index(item[0][0])))


def _shortfall(state: str, reason: str, runs: Sequence[Sequence[str]], language: Language) -> str:
    message = {
        "reviewed": N_(
            "Of those, it read only the parts that a search matched in {clauses}: {which}."
        ),
        "screened": N_(
            "A search set aside {clauses}: {which}. To have the model read all, add --thorough."
        ),
        "failed": N_("{clauses} could not be reviewed: {which}. Cause: {reason}."),
    }[state]
    left = sum(map(len, runs[MAX_RANGES_SHOWN:]))
    return gettext(
        language,
        message,
        clauses=count_of_clauses(sum(map(len, runs)), language),
        which=_some(map(_range, runs[:MAX_RANGES_SHOWN]), left, language),
        reason=reason.rstrip(".。"),
    )


def _unread(cause: str, pages: Sequence[int | None], language: Language) -> str:
    """Every page is named, since someone has to read those pages instead."""
    what = {
        "scanned": gettext(language, "scanned text"),
        "garbled": gettext(language, "garbled text"),
        "picture": ngettext(language, "{n} picture", "{n} pictures", len(pages)),
        "embedded": ngettext(language, "{n} embedded file", "{n} embedded files", len(pages)),
    }[cause]
    if not (known := sorted(set(filter(None, pages)))):
        return gettext(language, "Not read: {what}.", what=what)
    runs = groupby(enumerate(known), lambda placed: placed[1] - placed[0])
    return ngettext(
        language,
        "Not read: {what} on page {pages}.",
        "Not read: {what} on pages {pages}.",
        len(known),
        what=what,
        pages=listed(language, (_range([str(page) for _, page in run]) for _, run in runs)),
    )


def _quotes(texts: Sequence[str], language: Language) -> str:
    """The longest, which are the likeliest to be terms."""
    longest = sorted(texts, key=len, reverse=True)[:MAX_CAVEATS_SHOWN]
    cut = (text[:LONGEST_CAVEAT] + "…" * (len(text) > LONGEST_CAVEAT) for text in longest)
    return _some((f"“{text}”" for text in cut), len(texts) - len(longest), language)


def _some(items: Iterable[str], left: int, language: Language) -> str:
    shown = listed(language, items)
    return gettext(language, "{shown} and {n} more", shown=shown, n=f"{left:,}") if left else shown


def _range(run: Sequence[str]) -> str:
    return run[0] if len(run) == 1 else f"{run[0]}–{run[-1]}"
