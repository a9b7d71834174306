"""A contract review, for a terminal."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from stretto.cli.terminal import console, one_line
from stretto.documents.printing import printable
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.views import findings, overview, words
from stretto.teams.contract.views.coverage import accounts
from stretto.teams.review.language import Language

_VERDICT_STYLES = {
    "APPROVE": "green",
    "CHECKS_PASSED": "cyan",
    "NEEDS_DISCUSSION": "yellow",
    "REQUEST_CHANGES": "red",
    None: "yellow",
}
_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "blue"}
_DETAIL_STYLES = {
    "point": "bold",
    "quote": "cyan",
    "old": "red",
    "new": "green",
    "unfinished": "red",
}
_LABEL_WIDTH = 10
_MIN_TEXT_WIDTH = 20
# Rich breaks lines only at spaces. Chinese may break after any character, with its punctuation.
_HAN = "\u3400-\u9fff"
_UNBROKEN = re.compile(
    rf"[（“《]*(?:[{_HAN}]|[^\s{_HAN}（，。；：、]{{1,20}}|\S)[，。；：、）”》]* *"
)


def print_report(report: Report, problems: Sequence[str], run: str) -> None:
    out = console()
    for line in _lines(report, problems, run, out.width):
        out.print(line, soft_wrap=True)


def _lines(report: Report, problems: Sequence[str], run: str, width: int) -> Iterator[Text]:
    language = report.language
    style = f"bold reverse {_VERDICT_STYLES[overview.standing(report)]}"
    name = one_line(f"  {report.document.name}", "bold")
    yield Text.assemble((f" {overview.headline(report)} ", style), name)
    yield from _hanging(Text(), overview.summary(report), width)
    yield from _hanging(Text(), overview.basis(report), width, "dim")

    for title, found in findings.all_sections(report):
        yield _title(title)
        for position, finding in enumerate(found):
            if position:
                yield Text()
            yield from _finding(finding, language, width)
    if report.advantages:
        yield _title(words.ADVANTAGES(language))
        for advantage in report.advantages:
            place = findings.place(report.document.clause(advantage.clause), language)
            yield from _item(place, findings.favour(advantage, language), width)

    yield _title(words.COVERAGE(language))
    for account in accounts(report):
        yield from _hanging(Text("  - "), account.text, width, "red" if account.is_gap else "")
    if problems:
        yield _title(words.PROBLEMS(language))
        yield from (one_line(f"  {problem}") for problem in problems)
    yield Text()
    yield from _hanging(Text(), words.DISCLAIMER(language), width, "dim")
    yield one_line(run, "dim")


def _title(title: str) -> Text:
    return Text(f"\n{title}", "bold underline")


def _finding(finding: Finding, language: Language, width: int) -> Iterator[Text]:
    severity = _label(
        words.severity(finding.severity, language), _SEVERITY_STYLES[finding.severity]
    )
    heading = f"{findings.place(finding, language) or words.ABSENT(language)}  {finding.title}"
    yield from _hanging(severity, heading, width, "bold")
    for detail in findings.details(finding, language):
        style = _DETAIL_STYLES.get(detail.kind, "")
        yield from _hanging(_label(detail.label, "dim"), detail.text, width, style)


def _item(place: str, text: str, width: int) -> Iterator[Text]:
    first, *rest = _hanging(Text("  - "), f"{place}  {text}", width)
    first.stylize("green", 4, 4 + len(place))
    yield from (first, *rest)


def _label(label: str, style: str) -> Text:
    return Text.assemble("  ", (set_cell_size(label, _LABEL_WIDTH), style))


def _hanging(lead: Text, text: str, width: int, style: str = "") -> Iterator[Text]:
    """`text` wrapped, with `lead` before its first line and as much space before the others."""
    for line in _wrapped(text, max(width - lead.cell_len, _MIN_TEXT_WIDTH)):
        yield Text.assemble(lead, (line, style))
        lead = Text(" " * lead.cell_len)


def _wrapped(text: str, width: int) -> Iterator[str]:
    line = ""
    for piece in _UNBROKEN.findall(printable(re.sub(r"[^\S ]", " ", text))):
        if line and cell_len(line + piece.rstrip()) > width:
            yield line.rstrip()
            line = ""
        line += piece
    yield line.rstrip()
