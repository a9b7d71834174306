"""What was read of a contract, for `--outline`."""

import re
from collections.abc import Iterator
from typing import Literal

from stretto.cli.terminal import print_json
from stretto.core.values import plain
from stretto.documents.markdown import escaped_line
from stretto.documents.printing import printable
from stretto.teams.contract.documents.model import Clause, Document
from stretto.teams.contract.text import Text
from stretto.teams.contract.views import words
from stretto.teams.contract.views.coverage import reading_accounts
from stretto.teams.review.language import Language

_HEADINGS = Text("{n} heading{s}", "{n} 个标题")
_PAGES = Text("{n} page{s}", "{n} 页")
_BEFORE_A_LIST_MARK = re.compile(r"^\d+(?=[.)])|^(?=[-+])")


def print_outline(
    document: Document, format: Literal["text", "json", "markdown"], language: Language
) -> None:
    match format:
        case "text":
            print(printable("\n".join(_text(document, language))))
        case "markdown":
            print("\n\n".join(_markdown(document, language)))
        case "json":
            print_json(_json(document))


def _json(document: Document) -> dict[str, object]:
    fields: dict[str, object] = plain(document)
    clauses = [_without_blocks(clause) for clause in document.clauses]
    return {"file": fields.pop("name"), **fields, "clauses": clauses}


def _without_blocks(clause: Clause) -> dict[str, object]:
    return {name: value for name, value in vars(clause).items() if name != "blocks"}


def _text(document: Document, language: Language) -> Iterator[str]:
    yield from _preface(document, language)
    for page, clause in _by_page(document, language):
        if page:
            yield f"\n--- {page} ---"
        yield f"\n{clause.citation}  " + clause.text.replace("\n", "\n    ")


def _markdown(document: Document, language: Language) -> Iterator[str]:
    title, *notes = _preface(document, language)
    yield f"# {escaped_line(title)}"
    yield from map(escaped_line, notes)
    for page, clause in _by_page(document, language):
        if page:
            yield f"## {page}"
        first, *rest = map(escaped_line, clause.text.split("\n"))
        yield f"**{escaped_line(clause.citation)}** {first}"
        yield from (_BEFORE_A_LIST_MARK.sub(r"\g<0>\\", line) for line in rest)


def _preface(document: Document, language: Language) -> Iterator[str]:
    headings = sum(clause.is_heading for clause in document.clauses)
    sizes = [
        (len(document.clauses) - headings, words.CLAUSES),
        (headings, _HEADINGS),
        (document.pages, _PAGES),
    ]
    counts = (words.counted(number, noun, language) for number, noun in sizes if number)
    yield words.labelled(document.name, words.listed(counts, language), language)
    yield from (account.text for account in reading_accounts(document, language))


def _by_page(document: Document, language: Language) -> Iterator[tuple[str, Clause]]:
    """Each clause, with the name of its page if it is the first to start there."""
    page = None
    for clause in document.clauses:
        is_first, page = clause.page not in (None, page), clause.page
        yield words.PAGE.fill(language, page=page) if is_first else "", clause
