from dataclasses import replace

from stretto.teams.contract.formats import edits_of
from stretto.teams.contract.report import Amendment
from tests.support.contract_reports import UNLIMITED, full_report


def test_one_opening_comment_has_the_disclaimer_and_the_gaps():
    opening, *others = edits_of(full_report())
    assert (opening.clause, opening.old, opening.new) == (None, "", "")
    for words in ("not legal advice", "incomplete", "pages 4–6, 9", "could not be reviewed: 7"):
        assert words in opening.comment
        assert not any(words in edit.comment for edit in others)


def test_an_amendment_is_a_change_and_any_other_finding_a_comment_on_its_quote():
    edits = edits_of(full_report())[1:]
    assert [(edit.clause, edit.old, edit.new) for edit in edits] == [
        (2, UNLIMITED, "The Supplier's liability is limited to a year's fees."),
        (8, "share personal data", "share personal data"),
        (None, "", "English law governs."),
        (5, "renews each year", "renews each year"),
    ]
    assert edits[0].comment.startswith("No cap (critical)\n")
    assert "Why no cap matters." in edits[0].comment and "It sets a cap." in edits[0].comment
    assert "No amendment was drafted." in edits[1].comment


def test_a_finding_with_two_amendments_is_told_once():
    report = full_report()
    second = Amendment(old="It survives", new="It ends on", reason="It ends.", by="model")
    twice = replace(report.findings[0], amendments=(*report.findings[0].amendments, second))
    comment = edits_of(replace(report, findings=(twice,)))[2].comment
    assert comment == "No cap (critical)\nReason: It ends. (Drafted by the model)"
