"""A report as one web page, with the findings beside the contract. It runs and fetches nothing."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from stretto.documents.printing import printable
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.report import Advantage, Coverage, Finding, Report
from stretto.teams.contract.text import Text
from stretto.teams.contract.views import findings, overview, words
from stretto.teams.contract.views.coverage import accounts
from stretto.teams.contract.views.highlights import Stretch, change_in, paragraphs, quotes_of

if TYPE_CHECKING:
    from jinja2 import Template

MAX_DEPTH = 3
_LABELS = {
    "product": Text("Contract review", "合同审查"),
    "contract": Text("The contract", "合同全文"),
    "amendment": words.AMENDMENT,
    "related": words.RELATED,
    "screened": Text("Set aside by a search", "经检索筛除，模型未审阅"),
    "abridged": Text("Read in part", "模型只审阅了部分内容"),
    "failed": Text("Not reviewed", "未能完成审查"),
    "favour": Text("In your favour", "对己方有利"),
    "top": Text("Back to the top", "返回顶部"),
}


@dataclass(frozen=True)
class _Row:
    """A clause, and all that stands beside it."""

    clause: Clause
    depth: int
    paragraphs: list[list[Stretch]]
    coverage: Coverage
    finding: Finding | None
    advantages: Sequence[Advantage]


def html_page(report: Report, problems: Sequence[str] = (), run: str = "") -> str:
    """`problems` and `run` are lines about the run that made the report."""
    style = _resource("page.css")
    return _template().render(
        report=report,
        language=report.language,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        labels={name: label(report.language) for name, label in _LABELS.items()},
        accounts=list(accounts(report)),
        rows=_rows(report),
        problems=problems,
        run=run,
    )


def _rows(report: Report) -> Iterator[_Row]:
    found = {finding.clause: finding for finding in report.findings}
    favouring = defaultdict(list)
    for advantage in report.advantages:
        favouring[advantage.clause].append(advantage)
    depths: dict[int | None, int] = {}
    for clause, coverage in zip(report.document.clauses, report.coverage, strict=True):
        depth = depths[clause.id] = min(depths.get(clause.parent, -1) + 1, MAX_DEPTH)
        finding, advantages = found.get(clause.id), favouring[clause.id]
        quotes: list[tuple[str, str]] = [
            *(quotes_of(finding) if finding else ()),
            *((advantage.quote, "favour") for advantage in advantages),
        ]
        yield _Row(clause, depth, paragraphs(clause, quotes), coverage, finding, advantages)


@cache
def _template() -> "Template":
    import jinja2

    jinja = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tools = {"words": words, "overview": overview, "findings": findings, "change_in": change_in}
    return jinja.from_string(_resource("page.html"), tools)


def _printable(value: object) -> object:
    # What a macro gives is of a subclass, and has been through here already.
    return printable(value) if type(value) is str else value


def _resource(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
