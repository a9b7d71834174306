from dataclasses import replace

import pytest

from stretto.teams.contract.documents.model import Unread
from stretto.teams.contract.views import accounts, basis, headline, summary
from tests.support.contract_reports import blank_report, full_report


def report_of(*states, **more):
    return blank_report([(str(n), "Text.", state) for n, state in enumerate(states, 1)], **more)


def lines(report):
    return [account.text for account in accounts(report)]


def test_every_clause_and_page_is_accounted_for():
    assert lines(full_report()) == [
        "The review covered 4 clauses.",
        "A search set aside 2 clauses: 5–6. A thorough review reads them all.",
        "1 clause could not be reviewed: 7. Cause: no reply.",
        "1 heading had no text to review.",
        "Not read: scanned text on pages 4–6, 9.",
        "The file has 2 tracked changes, read as accepted.",
        "Required and not found, but perhaps in what was not reviewed: Audit.",
    ]


def test_a_range_passes_over_a_heading_but_not_over_a_clause_that_was_read():
    report = report_of("screened", "heading", "screened", "reviewed", "screened")
    assert "3 clauses: 1–3, 5." in lines(report)[1]


def test_a_clause_that_was_read_in_part_is_named():
    report = report_of("reviewed", "reviewed")
    coverage = report.coverage[0], replace(report.coverage[1], reason="abridged")
    assert lines(replace(report, coverage=coverage))[1].endswith("checked in 1 clause: 2.")


def test_thousands_of_clauses_and_failures_take_a_few_lines():
    report = report_of(*["reviewed", "screened", "failed"] * 1000)
    coverage = [replace(e, reason=e.reason and f"error {e.clause}") for e in report.coverage]
    told = lines(replace(report, coverage=tuple(coverage)))
    assert len(told) == 8
    assert max(map(len, told)) < 200
    assert "1,000 clauses" in told[1] and "and 988 more" in told[1]
    assert told[-1].startswith("995 clauses could not be reviewed")


def test_only_a_review_of_everything_says_that_it_found_nothing():
    whole = report_of("heading", "reviewed")
    assert headline(whole) == "No serious objection"
    assert summary(whole) == "No findings under this playbook. The review covered 1 of 1 clause."
    assert summary(report_of("reviewed", "screened")) == (
        "No findings in the part that was reviewed. The review covered 1 of 2 clauses."
    )
    assert summary(report_of("failed")).startswith("Nothing was reviewed.")


@pytest.mark.parametrize(
    "report",
    [report_of("reviewed", "failed"), report_of("reviewed", unread=(Unread("picture"),))],
    ids=["failed", "unread"],
)
def test_a_review_with_a_gap_draws_no_conclusion(report):
    assert headline(report) == "No conclusion yet"
    assert summary(report).startswith("No findings in the part that was reviewed.")
    assert summary(report).endswith("The review is incomplete.")


def test_the_basis_says_for_whom_risk_is_judged():
    assert "judged for Supplier." in basis(full_report())
    assert "whichever side bears it" in basis(report_of("reviewed"))
