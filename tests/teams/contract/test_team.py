"""The four ways in which such teams fail, and what the report says of what was read."""

import asyncio
from dataclasses import FrozenInstanceError, replace

import pytest

import stretto
from stretto import Budget, Status
from stretto.teams.contract import calls_needed, contract
from stretto.teams.contract.documents.model import Unread
from stretto.testing import fail
from tests.support.counsel import counsel, draft, lawyer, listed
from tests.support.matters import CONTRACT, FAIR, UNLIMITED, asked, matter, missing, on, reviewed

READERS = ("risk", "compliance", "comparison")


@pytest.fixture
def clause_by_clause(monkeypatch):
    monkeypatch.setattr("stretto.teams.contract.passages.LARGEST_SHEET", 120)


def test_a_light_rewording_of_a_severe_clause_is_overruled_and_noted():
    light = draft("unlimited", "not limited", "only rewords")
    firm = draft(UNLIMITED, "Customer's liability is capped.")
    drafts = iter([light, firm])
    model = lawyer(amendments=lambda r: next(drafts) if "No cap" in r.text else draft())

    finding = on(reviewed(model), "7")

    assert finding.severity == "high"
    assert [a.new for a in finding.amendments] == ["Customer's liability is capped."]
    assert [(d.specialist, d.rule) for d in finding.dissent] == [
        ("amendments", "an amendment must answer the settled risk")
    ]
    first, second = (text for text in asked(model, "amendments") if "No cap" in text)
    assert "No cap (high risk)" in first and "too light" in second


def test_a_drafter_that_stays_light_gives_way_to_the_playbook():
    model = lawyer(amendments=lambda _: draft(new="", effect="none needed"))

    result = reviewed(model)

    (amendment,) = on(result, "7").amendments
    assert (amendment.old, amendment.new, amendment.by) == (UNLIMITED, FAIR["en"], "playbook")
    assert len(on(result, "7").dissent) == 1
    assert result.status is Status.OK and "refused" in result.problems[0].reason


def test_every_specialist_reads_the_same_numbered_text():
    model = lawyer()

    result = reviewed(model)

    sheets = [listed(r) for r in model.requests if r.agent in READERS]
    assert len(sheets) == 3 and sheets[0] == sheets[1] == sheets[2]
    clause = result.output.document.clause(on(result, "7").clause)
    assert clause.number == "7" and on(result, "7").points[0].quote in clause.text
    with pytest.raises(FrozenInstanceError):
        clause.number = "8"


def test_the_three_readers_work_at_once():
    all_three = asyncio.Barrier(3)

    async def together(request):
        await asyncio.wait_for(all_three.wait(), 20)
        return counsel(request)

    assert reviewed(lawyer(**dict.fromkeys(READERS, together))).status is Status.OK


def test_a_clause_is_amended_while_another_is_still_being_read(clause_by_clause):
    amending = asyncio.Event()

    async def risk(request):
        if "England" in request.text:
            await asyncio.wait_for(amending.wait(), 20)
        return counsel(request)

    model = lawyer(risk=risk, amendments=lambda _: amending.set() or draft())

    assert reviewed(model).status is Status.OK


@pytest.mark.parametrize("specialist", READERS)
def test_nothing_is_amended_on_a_failed_reading(specialist, clause_by_clause):
    def broken(request):
        is_seven = any("unlimited" in text for text in listed(request).values())
        return fail("it is down") if is_seven else counsel(request)

    model = lawyer(**{specialist: broken})

    result = reviewed(model)

    report = result.output
    assert result.status is Status.DEGRADED and not report.is_complete
    (failed,) = (entry for entry in report.coverage if entry.state == "failed")
    assert failed.number == "7" and "it is down" in failed.reason
    assert not any("No cap" in text for text in asked(model, "amendments"))
    assert on(result, "8").amendments
    if specialist != "risk":
        assert "no amendment was drafted" in on(result, "7").unfinished


def test_a_resume_pays_only_for_what_failed_and_what_needed_it():
    reviewed(lawyer(comparison=fail()), id="again")
    model = lawyer()

    result = reviewed(model, id="again")

    assert result.status is Status.OK and on(result, "7").amendments
    assert sorted(r.agent for r in model.requests) == ["amendments", "amendments", "comparison"]


def test_a_failed_drafter_leaves_the_finding_and_says_so():
    result = reviewed(lawyer(amendments=fail("it is down")))

    assert result.status is Status.DEGRADED
    assert not on(result, "7").amendments and "it is down" in on(result, "7").unfinished


def test_a_missing_clause_is_a_finding_with_the_playbooks_wording():
    result = reviewed(lawyer(), CONTRACT.partition("9. Law")[0])

    assert missing(result) == ["Law"]
    assert on(result, "").amendments[0].new == "The law of [place] governs."
    assert missing(reviewed(lawyer())) == []


def test_no_clause_is_called_missing_while_a_part_is_unread():
    whole = matter("1. Fees. Customer shall pay.")
    torn = replace(whole, document=replace(whole.document, unread=(Unread("scanned", 2),)))

    unread = stretto.run(contract, torn, model=lawyer())
    failed = stretto.run(contract, whole, model=lawyer(risk=fail()))

    for result in (unread, failed):
        assert (result.status, result.output.verdict) == (Status.DEGRADED, "NEEDS_DISCUSSION")
        assert (missing(result), result.output.undecided) == ([], ("Law",))
    assert "page 2" in unread.problems[0].reason


def test_a_contract_with_only_low_findings_is_approved():
    result = reviewed(lawyer(), "1. Law. This agreement is governed by the laws of England.")

    assert (result.output.verdict, on(result, "1").amendments) == ("APPROVE", ())


def test_a_long_contract_is_screened_and_every_clause_is_accounted_for(monkeypatch):
    monkeypatch.setattr("stretto.teams.contract.passages.LARGEST_READ_WHOLE", 100)
    model, thorough = lawyer(), lawyer()

    screened, whole = reviewed(model).output, reviewed(thorough, thorough=True).output

    assert [entry.state for entry in screened.coverage] == ["screened"] * 3 + ["reviewed"] * 3
    assert "search" in screened.coverage[0].reason
    assert {entry.state for entry in whole.coverage} == {"reviewed"}
    assert [len(listed(m.requests[0])) for m in (model, thorough)] == [3, 6]


def test_a_contract_is_approved_only_if_no_clause_was_screened(monkeypatch):
    monkeypatch.setattr("stretto.teams.contract.passages.LARGEST_READ_WHOLE", 10)
    text = "1. Law. This agreement is governed by the laws of England.\n\n2. Gift. All is ours."

    reports = [reviewed(lawyer(), text, thorough=thorough).output for thorough in (False, True)]

    assert [report.verdict for report in reports] == ["CHECKS_PASSED", "APPROVE"]


def test_definitions_and_cited_clauses_go_with_a_clause(clause_by_clause, monkeypatch):
    monkeypatch.setattr("stretto.teams.contract.passages.BACKGROUND_SHARE", 4)
    model = lawyer()

    result = reviewed(model)

    (request,) = (text for text in asked(model, "risk") if UNLIMITED in text)
    assert '1: "Losses" means all costs' in request and "2: Services. Supplier shall" in request
    related = map(result.output.document.clause, on(result, "7").related)
    assert [clause.number for clause in related] == ["2", "1"]


def test_a_clause_too_long_for_one_request_gets_one_conclusion(clause_by_clause):
    text = f"7. Liability. {UNLIMITED} {'Customer shall pay on time. ' * 12}It renews yearly."

    finding = on(reviewed(lawyer(), text), "7")

    assert [point.topic for point in finding.points] == ["uncapped_liability", "renewal"]


def test_a_spent_budget_still_gives_what_was_found():
    result = stretto.run(contract, matter(), model=lawyer(), budget=Budget(calls=3))

    assert result.status is Status.DEGRADED
    assert on(result, "7").severity == "high" and "budget" in on(result, "7").unfinished


def test_the_default_budget_covers_a_review_that_redrafts_everything():
    model = lawyer(amendments=lambda _: draft(effect="none needed"))

    assert 7 == reviewed(model).usage.calls <= calls_needed(matter(), model.profile)
