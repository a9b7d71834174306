"""A contract review as people read it, in the report's language."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from stretto import Result, Status
from stretto import report as blocks
from stretto.extras import has_extra
from stretto.report import (
    Block,
    Bullets,
    Card,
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
from stretto.report.document import SEVERITY_TONES, Tone, badge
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
from stretto.teams.contract.report import (
    Advantage,
    Amendment,
    Coverage,
    Dissent,
    Finding,
    Point,
    Report,
)
from stretto.teams.contract.rounds import views as rounds
from stretto.teams.ratings import SEVERITIES, VERDICT_TONES

MAX_TO_NEGOTIATE = 6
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
    minor = [finding for finding in found if finding.severity == "low"]
    advantages = [_advantage(report, advantage) for advantage in report.advantages]
    body = [
        *round_sections(report),
        Section(gettext(language, "The deal"), deal_fields(report)),
        Section(gettext(language, "To negotiate"), _agenda_blocks(report, found)),
        Section(gettext(language, "Findings"), [f for f in grave if f.line]),
        Section(gettext(language, "Missing clauses"), [f for f in grave if not f.line]),
        Section(gettext(language, "Minor points"), minor, is_folded=True),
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
        _tone(report),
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


def round_sections(report: Report) -> list[Section]:
    return rounds.sections(report, place)


# The verdict


def is_whole(report: Report) -> bool:
    """Whether all of the file could be read, and all the work on it was done."""
    is_unfinished = any(finding.unfinished for finding in report.findings)
    return report.is_complete and not report.undecided and not is_unfinished


def headline(report: Report) -> str:
    if report.round and report.round.untracked:
        warning = gettext(report.language, "Changed without tracking")
        return labelled(report.language, warning, _conclusion(report))
    return _conclusion(report)


def _conclusion(report: Report) -> str:
    language = report.language
    if not _has_a_verdict(report):
        return gettext(language, "No conclusion yet")
    return {
        "APPROVE": gettext(language, "No serious objection"),
        "CHECKS_PASSED": gettext(language, "Checks passed"),
        "NEEDS_DISCUSSION": gettext(language, "Negotiate before signing"),
        "REQUEST_CHANGES": gettext(language, "Do not sign as drafted"),
    }[report.verdict]


def _tone(report: Report) -> Tone:
    if report.round and report.round.untracked:
        return "bad"
    return VERDICT_TONES[report.verdict] if _has_a_verdict(report) else "warn"


def summary(report: Report) -> str:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    count = gettext(
        language,
        "{findings}. The review covered {read} of {clauses}.",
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
    scanned = scan_caution(language)
    notes = only_checks * (report.verdict == "CHECKS_PASSED"), gap
    round = rounds.summary(report, report.round) if report.round else ()
    return sentences(language, [*round, count, *notes, scanned * report.document.recognised])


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
            "Risk is judged for whichever side bears it. Name your party to judge it for you.",
        )
    playbook = with_aside(language, report.playbook, _side(report.side, language))
    said = [side, gettext(language, "Playbook: {name}.", name=playbook)]
    if report.template:
        said.append(gettext(language, "Compared with {name}.", name=report.template))
    return sentences(language, said)


def disclaimer(language: Language) -> str:
    return gettext(
        language,
        "This is an automated first review, not legal advice. Check each point against the text.",
    )


def scan_caution(language: Language) -> str:
    return gettext(
        language, "Text was recognised from a scan, so check figures and quotes against the paper."
    )


def count_of_clauses(count: int, language: Language) -> str:
    return ngettext(language, "{n} clause", "{n} clauses", count)


def _side(side: str | None, language: Language) -> str:
    shipped = {
        "customer": gettext(language, "the customer's positions"),
        "supplier": gettext(language, "the supplier's positions"),
    }
    return shipped.get(side or "", side or "")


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


# The first page


def deal_fields(report: Report) -> list[Fields]:
    language, deal = report.language, report.deal
    rows = [
        (gettext(language, "Parties"), deal.parties),
        (pgettext(language, "contract", "Term"), deal.term),
        (gettext(language, "Money"), deal.money),
    ]
    return [Fields(known)] if (known := [row for row in rows if row[1]]) else []


def agenda(report: Report) -> list[tuple[str, str]]:
    """What to ask for and what to settle for, on the first few of the report's findings."""
    points = [f.points[0] for f in report.findings[:MAX_TO_NEGOTIATE] if f.severity != "low"]
    return [(point.ask or point.standard or "", point.fallback) for point in points]


def beyond_the_agenda(report: Report) -> str:
    left = sum(finding.severity != "low" for finding in report.findings[MAX_TO_NEGOTIATE:])
    more = ngettext(
        report.language, "{n} more needs attention, below.", "{n} more need attention, below.", left
    )
    return more if left else ""


def _agenda_blocks(report: Report, found: Sequence[blocks.Finding]) -> list[Block]:
    language, cards = report.language, []
    for (ask, fallback), block in zip(agenda(report), found, strict=False):
        rows = [(gettext(language, "Ask for"), ask), (gettext(language, "Fallback"), fallback)]
        label, tone = badge(block, language)
        card = Card(
            message=block.message,
            place=block.place,
            label=label,
            tone=tone,
            note=block.note,
            blocks=[Fields([row for row in rows if row[1]])],
            is_heading=True,
        )
        cards.append(card)
    return [*cards, *filter(None, [beyond_the_agenda(report)])]


# Findings


def finding_ids(report: Report) -> Iterator[str]:
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in report.findings:
        subject = str(finding.clause), finding.points[0].topic, finding.title
        seen[subject] += 1  # Two missing clauses of a template can have one title.
        yield finding_id(*subject, str(seen[subject]))


def finding_blocks(report: Report) -> list[blocks.Finding]:
    """In the report's order. A block's `line` is its clause's id, or 0 if the clause is missing."""
    language, document = report.language, report.document
    return [
        blocks.Finding(
            id=id,
            shows_id=False,
            note=f"#{position + 1}",
            position=position,
            severity=finding.severity,
            place=place(document.clause(finding.clause), language)
            if finding.clause
            else gettext(language, "Missing"),
            message=finding.title,
            is_heading=True,
            blocks=[*finding_body(report, finding), *_clauses_in_full(report, finding)],
            file=document.name,
            line=finding.clause or 0,
            rule=finding.points[0].topic,
            category="contract",
            evidence="quoted" if finding.clause else "missing",
        )
        for position, (id, finding) in enumerate(
            zip(finding_ids(report), report.findings, strict=True)
        )
    ]


def finding_body(report: Report, finding: Finding, *, quotes: bool = True) -> list[Block]:
    return [Fields(_grounds(finding, report.language, quotes)), *_rewordings(report, finding)]


def place(clause: Clause, language: Language) -> str:
    number = clause.label or clause.citation
    if number[:1].isdigit():
        number = gettext(language, "Clause {number}", number=number)
    if not clause.page:
        return number
    return gettext(language, "{number}, p. {page}", number=number, page=clause.page)


def _grounds(finding: Finding, language: Language, quotes: bool) -> list[tuple[str, Span]]:
    """All that is said of a finding but its amendments, as labelled lines."""
    rows, quoted = [], set()
    for position, point in enumerate(finding.points):
        if position or point.title != finding.title:
            rows.append((gettext(language, "Also"), Span(_title(point, language), "strong")))
        if quotes and point.quote and point.quote not in quoted:
            quoted.add(point.quote)
            rows.append((gettext(language, "Quote"), Span(point.quote, "quote")))
        is_mutual = point.burdens == "both"
        notes = [
            (gettext(language, "Why"), point.message),
            (gettext(language, "Burdens"), gettext(language, "Both sides") * is_mutual),
            (gettext(language, "Source"), point.source),
            (gettext(language, "Standard"), "" if point.ask else point.standard),
            (gettext(language, "Ask for"), point.ask),
            (gettext(language, "Fallback"), point.fallback),
        ]
        rows += [(label, Span(text)) for label, text in notes if text]
    rows += [(gettext(language, "Dissent"), Span(_dissent(d, language))) for d in finding.dissent]
    if finding.unamended:
        rows.append((gettext(language, "No draft"), Span(finding.unamended, tone="warn")))
    if finding.unfinished:
        rows.append((gettext(language, "Not done"), Span(finding.unfinished, tone="bad")))
    return rows


def _dissent(dissent: Dissent, language: Language) -> str:
    who, rule = _specialist(dissent.specialist, language), dissent.rule.rstrip(".。")
    if dissent.severity is None:
        message = N_("The {specialist} specialist was overruled: {rule}.")
        return sentences(
            language, [dissent.opinion, gettext(language, message, specialist=who, rule=rule)]
        )
    return gettext(
        language,
        "The {specialist} specialist rated it {severity} (“{opinion}”), but {rule}.",
        specialist=who,
        severity=gettext(language, dissent.severity),
        opinion=dissent.opinion,
        rule=rule,
    )


def _rewordings(report: Report, finding: Finding) -> Iterator[Rewording]:
    language, quotes = report.language, {point.quote for point in finding.points}
    for position, amendment in enumerate(finding.amendments):
        new, where = amendment.new, ""
        target = report.document.clause(amendment.clause) if amendment.clause else None
        if amendment.heading is not None:
            new = labelled(report.document.language, amendment.heading, new)
            beside = N_("A new clause, at the level of {place}.") if target else N_("A new clause.")
            where = gettext(language, beside, place=place(target, language) if target else "")
        elif target and target.id != finding.clause:
            where = gettext(language, "In {place}.", place=place(target, language))
        is_repeated = position and amendment.reason == finding.amendments[0].reason
        reason = gettext(language, "As above.") if is_repeated else reason_for(amendment, language)
        yield Rewording(
            amendment.old,
            new,
            sentences(language, [where, reason]),
            is_quoted=quotes == {amendment.old},
            language=report.document.language,
        )


def reason_for(amendment: Amendment, language: Language) -> str:
    author = {
        "model": gettext(language, "Drafted by the model"),
        "playbook": gettext(language, "The playbook's wording"),
        "template": gettext(language, "Your template's wording"),
    }[amendment.by]
    return with_aside(language, amendment.reason, author) if amendment.reason else author


def highlighted(
    clause: Clause, findings: Iterable[Finding] = (), advantages: Iterable[Advantage] = ()
) -> tuple[Span, ...]:
    """A clause's text, with its quotes marked. Where marks overlap, the graver shows."""
    quotes = [(p.quote, SEVERITY_TONES[p.severity]) for each in findings for p in each.points]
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
        Quote(highlighted(contract.clause(finding.clause), [finding]), contract.language)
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
        "whole": gettext(language, "whole-contract"),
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
    yield Account(gettext(language, "The review covered {clauses}.", clauses=read))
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
    yield from (Account(gap, is_gap=True) for gap in report.gaps)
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
            if cause == "scanned" and not has_extra("ocr"):
                yield Account(gettext(language, "To read scans, install Stretto's ocr extra."))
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
            return entry.state, gettext(report.language, "various; the JSON report has each")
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
            "Of those, only the parts that a search matched were checked in {clauses}: {which}."
        ),
        "screened": N_("A search set aside {clauses}: {which}. A thorough review reads them all."),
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
