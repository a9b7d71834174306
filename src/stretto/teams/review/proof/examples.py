"""The examples that a project documents, in its docstrings and its pages."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from stretto.documents.examples import case_of, doctests_in, inline_examples_in
from stretto.documents.python import parse
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.proof.workshop import Workshop

MAX_PAGES = 200
MAX_PAGE_BYTES = 200_000
MAX_DOCTESTS_IN_A_TEXT = 100
_PAGE = re.compile(r"\.(md|rst)$", re.IGNORECASE)
# What these say was true once.
_HISTORY = re.compile(r"change|history|news|release|whats_?new|migrat|upgrad", re.IGNORECASE)


@dataclass(frozen=True)
class Example:
    source: str
    """Statements, of which the last is the expression that is judged."""
    expected: str | None = None
    history: tuple[str, ...] = ()
    """All the doctests before it, on whose effects it may rely."""

    @property
    def is_exact(self) -> bool:
        """Any other text may be a sketch, and is believed only once the code has matched it."""
        return bool(case_of("f()", self.expected or "")) and "..." not in (self.expected or "")


def in_docstrings(source: str) -> list[Example]:
    """In all of them: a changed helper breaks its callers' examples too."""
    module = parse(source)
    holders = (
        node
        for node in (ast.walk(module) if module else ())
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    )
    return [example for node in holders for example in _in(ast.get_docstring(node) or "")]


def in_pages(workshop: Workshop) -> list[Example]:
    pages = [path for path in workshop.paths if _PAGE.search(path) and not _HISTORY.search(path)]
    pages.sort(key=lambda page: page.count("/"))
    texts = (decode(workshop.read(page, MAX_PAGE_BYTES)) for page in pages[:MAX_PAGES])
    return [example for text in texts for example in _in(with_plain_ends(text or ""))]


def _in(text: str) -> Iterator[Example]:
    setup: list[str] = []
    history: list[str] = []
    for doctest in doctests_in(text)[:MAX_DOCTESTS_IN_A_TEXT]:
        source = doctest.source.strip()
        want = (doctest.exc_msg or "").partition(":")[0].rpartition(".")[2] or doctest.want
        if not ((module := parse(source)) and module.body):
            continue
        if want and isinstance(module.body[-1], ast.Expr):
            yield Example("\n".join([*setup, source]), want.strip(), tuple(history))
        elif not any(inline_examples_in(source)):
            setup.append(source)
        history.append(source)
    for case in inline_examples_in(text):
        yield Example(case.call, case.expected)
