"""A contract review, as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from stretto.documents.markdown import escaped_line
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.views import findings, overview, words
from stretto.teams.contract.views.coverage import accounts
from stretto.teams.review.language import Language


def markdown_report(report: Report, problems: Sequence[str], run: str) -> str:
    return "\n\n".join(_blocks(report, problems, run))


def _blocks(report: Report, problems: Sequence[str], run: str) -> Iterator[str]:
    language = report.language
    yield f"# {overview.headline(report)}"
    yield _led_by(report.document.name, overview.summary(report), language)
    yield escaped_line(overview.basis(report))
    for title, found in findings.all_sections(report):
        yield f"## {title}"
        for finding in found:
            yield from _finding(finding, language)

    favouring = (
        (findings.place(report.document.clause(a.clause), language), findings.favour(a, language))
        for a in report.advantages
    )
    for heading, items in (
        (words.ADVANTAGES, [_led_by(*item, language) for item in favouring]),
        (words.COVERAGE, [escaped_line(account.text) for account in accounts(report)]),
        (words.PROBLEMS, [escaped_line(problem) for problem in problems]),
    ):
        if items:
            yield f"## {heading(language)}"
            yield _list(items)
    yield f"*{words.DISCLAIMER(language)}*"
    yield escaped_line(run)


def _finding(finding: Finding, language: Language) -> Iterator[str]:
    title = words.with_aside(finding.title, words.severity(finding.severity, language), language)
    place = findings.place(finding, language) or words.ABSENT(language)
    yield "### " + escaped_line(words.labelled(place, title, language))
    details = findings.details(finding, language)
    for stands_apart, run in groupby(details, lambda detail: detail.kind in ("point", "quote")):
        if stands_apart:
            yield from (_paragraph(detail, language) for detail in run)
        else:
            yield _list(_led_by(detail.label, detail.text, language) for detail in run)


def _paragraph(detail: findings.Detail, language: Language) -> str:
    text = escaped_line(detail.text)
    if detail.kind == "quote":
        return f"> “{text}”"
    return "#### " + words.labelled(detail.label, text, language)


def _led_by(label: str, text: str, language: Language) -> str:
    # The colon is outside, since emphasis cannot close between punctuation and a Chinese character.
    return words.labelled(f"**{escaped_line(label)}**", escaped_line(text), language)


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
