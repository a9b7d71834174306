"""The change as a pull request shows it, with each finding at its line."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from stretto import report as blocks
from stretto.report import Listing, Quote, Row
from stretto.report.translation import gettext
from stretto.teams.review.change import ADDED, KEPT, REMOVED, Change, SourceFile
from stretto.teams.review.findings import Finding
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import markdown_without_secrets
from stretto.teams.review.views import finding_block

CONTEXT_LINES = 3


def listings(change: Change, report: Report) -> list[Listing]:
    """The files with the gravest findings come first."""
    found: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        found[finding.file].append(finding)
    files: defaultdict[str, list[SourceFile]] = defaultdict(list)
    for file in change.files:
        files[file.path].append(file)
    shown = [
        # A file can be given twice, as a diff and whole. Its findings go with the first.
        _listing(path, file, found[path] if position == 0 else [], report)
        for path in dict.fromkeys([*found, *files])
        for position, file in enumerate(files[path] or [SourceFile(path, ())])
    ]
    return _without_secrets(shown, report, change)


def _listing(path: str, file: SourceFile, findings: list[Finding], report: Report) -> Listing:
    language, rows = report.language, list(_rows(file))
    cards: defaultdict[int, list[blocks.Finding]] = defaultdict(list)
    for finding in findings:
        card = finding_block(finding, language)
        # The line that it quotes is right above it.
        rest = [block for block in card.blocks if not isinstance(block, Quote)]
        cards[finding.line].append(replace(card, blocks=rest))
    present = {line for line, row in rows if row.kind != "removed"}
    if missing := {each.line: each.quote for each in findings if each.line not in present}:
        rows = sorted([*rows, *_around(file, missing, present)], key=lambda each: each[0])
    shown: list[Row] = []
    following = 1
    for line, row in rows:
        if line > following:
            shown.append(Row("", kind="break"))
        is_present = row.kind != "removed"
        following = line + is_present
        shown.append(replace(row, findings=cards.pop(line, ()) if is_present else ()))
    note = "" if file.passages else gettext(language, "Not part of the change")
    return Listing(path, shown, note=note)


def _rows(file: SourceFile) -> Iterator[tuple[int, Row]]:
    """Each with its line on the new side. A removed one has that of the line after it."""
    growth = 0
    for passage in file.passages:
        line, texts = passage.start, passage.text.split("\n")
        if passage.marks is None and not texts[-1]:
            texts.pop()
        for mark, text in zip(passage.marks or KEPT * len(texts), texts, strict=False):
            old = str(line - growth) if passage.marks else ""
            if mark == REMOVED:
                yield line, Row(text, old_number=old, kind="removed")
            elif mark == ADDED:
                yield line, Row(text, str(line), kind="added")
            else:
                yield line, Row(text, str(line), old_number=old)
            line += mark != REMOVED
            growth += (mark == ADDED) - (mark == REMOVED)


def _around(
    file: SourceFile, quotes: dict[int, str], shown: Collection[int]
) -> Iterator[tuple[int, Row]]:
    """The lines of findings that the diff does not show, with their neighbours if known."""
    known = quotes | file.known_lines()
    near = {n for line in quotes for n in range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1)}
    return ((n, Row(known[n], str(n))) for n in near if n in known and n not in shown)


def _without_secrets(shown: list[Listing], report: Report, change: Change) -> list[Listing]:
    """The change was masked when it was read, but a reviewer may have found one more."""
    texts = "\n".join(str(row.text) for listing in shown for row in listing.rows)
    if (hidden := markdown_without_secrets(texts, report, change)) == texts:
        return shown
    lines = iter(hidden.split("\n"))
    return [
        replace(listing, rows=[replace(row, text=next(lines, "")) for row in listing.rows])
        for listing in shown
    ]
