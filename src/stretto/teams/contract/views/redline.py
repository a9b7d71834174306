"""A report as the changes and comments of a redline."""

from collections.abc import Iterable, Iterator

from stretto.teams.contract.documents.model import Edit
from stretto.teams.contract.report import Finding, Report
from stretto.teams.contract.text import Text
from stretto.teams.contract.views import overview
from stretto.teams.contract.views.coverage import accounts
from stretto.teams.contract.views.findings import Detail, grounds, reason_for
from stretto.teams.contract.views.words import DISCLAIMER, labelled, severity, with_aside
from stretto.teams.review.language import Language

_MISSING = Text("Missing clause", "缺失条款")


def edits_of(report: Report) -> list[Edit]:
    opening = [
        overview.headline(report),
        overview.summary(report),
        overview.basis(report),
        *(account.text for account in accounts(report)),
        DISCLAIMER(report.language),
    ]
    edits = (edit for finding in report.findings for edit in _edits(finding, report.language))
    return [Edit(clause=None, old="", new="", comment="\n".join(opening)), *edits]


def _edits(finding: Finding, language: Language) -> Iterator[Edit]:
    title = with_aside(finding.title, severity(finding.severity, language), language)
    if finding.clause is None:
        title = labelled(_MISSING(language), title, language)

    def comment(details: Iterable[Detail]) -> str:
        return "\n".join([title, *(labelled(d.label, d.text, language) for d in details)])

    told = [detail for detail in grounds(finding, language) if detail.kind != "quote"]
    if not finding.amendments:
        quote = finding.points[0].quote
        yield Edit(clause=finding.clause, old=quote, new=quote, comment=comment(told))
    for amendment in finding.amendments:
        note = comment([*told, reason_for(amendment, language)])
        yield Edit(clause=finding.clause, old=amendment.old, new=amendment.new, comment=note)
        told = []  # The clause's other changes are beside this one, so they need only a reason.
