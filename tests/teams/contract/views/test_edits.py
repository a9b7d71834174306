from dataclasses import replace

from stretto.teams.contract.formats import amended, edits_of
from stretto.teams.contract.report import Amendment
from stretto.teams.contract.views import finding_ids
from tests.support.contract_reports import UNLIMITED, full_report


def test_only_amendments_become_edits_and_a_reason_for_us_is_no_comment():
    assert [(e.clause, e.old, e.new, e.comment) for e in edits_of(full_report())] == [
        (2, UNLIMITED, "The Supplier's liability is limited to a year's fees.", ""),
        (None, "", "English law governs.", ""),
    ]


def test_a_shared_amendment_is_made_once_and_goes_if_either_finding_is_rejected():
    report = full_report()
    change = Amendment(old="only", new="", reason="", by="model", comment="Please.", clause=3)
    remedy = change, replace(change, old="buy"), replace(change, old="each", clause=5)
    report = replace(report, findings=[replace(f, amendments=remedy) for f in report.findings[:2]])

    assert [(e.clause, e.comment) for e in edits_of(report)] == [
        (3, "Please."),
        (3, ""),
        (5, "Please."),
    ]
    assert [edits_of(report, [id]) for id in finding_ids(report)] == [[], []]


def test_the_same_words_for_two_clauses_are_accepted_apart():
    report = full_report()
    cap = (Amendment(old="", new="It is capped.", reason="", by="playbook"),)
    findings = [replace(report.findings[0], clause=id, amendments=cap) for id in (2, 3)]
    report = replace(report, findings=findings)
    first, second = finding_ids(report)

    assert amended(report, {second: "accepted"}, unanswered=False) == {first: False, second: True}
    assert [edit.clause for edit in edits_of(report, [first])] == [3]
