"""The report pages, and the routes that accept and reject their findings."""

import re
from dataclasses import replace

import pytest

from stretto import run, step
from tests.support.contract_reports import CLAUSES, blank_report, finding, full_report, point
from tests.support.desk import BUILD, MARKUP, stored
from tests.support.reports import OFF_BY_ONE, REPORT
from tests.support.site import Site

APPROVED = replace(REPORT, verdict="APPROVE", findings=(), coverage=REPORT.coverage[:3])


@pytest.fixture
def site():
    with Site() as site:
        yield site


def page(site, run_id):
    return site.get(f"/runs/{run_id}/report").raise_for_status().text


def findings(site, run_id):
    return site.get(f"/api/v1/runs/{run_id}/findings").raise_for_status().json()["findings"]


def put(site, run_id, finding_id, **body):
    return site.client.put(f"/api/v1/runs/{run_id}/findings/{finding_id}", json=body)


def test_each_teams_report_has_all_its_parts(site):
    stored("r", REPORT)
    stored("c", full_report(), "contract")
    stored("b", BUILD, "build")
    parts = {
        "r": ["Request changes", "db.run(sql + name)", "Count to n.", "total(n)", "late.py"],
        "c": ["Do not sign", "was overruled", "<ins>", "Missing clauses", "Renewal", "4–6, 9"],
        "b": ["Not passed", "2 repair rounds", "test_empty", "Assumed: Yes.", "+    return sum"],
    }
    for run_id, wanted in parts.items():
        text = page(site, run_id)
        assert [part for part in wanted if part not in text] == []
        assert MARKUP not in text


def test_a_large_report_is_paged_and_counts_the_answers_on_every_page(site):
    many = [replace(OFF_BY_ONE, fingerprint=f"f{n}") for n in range(999)]
    stored(
        "r", replace(REPORT, findings=(REPORT.findings[2], *many), coverage=REPORT.coverage * 900)
    )
    put(site, "r", "f500", answer="accepted").raise_for_status()
    first, last = page(site, "r"), site.get("/runs/r/report?page=40").text
    assert len(first) < 100_000 and "700 more, in the run" in first
    assert "1 accepted, 0 rejected" in first and "1–25 of 1,000 findings" in first
    shown = re.findall(r'id="finding-(\w+)"', last)
    assert shown == [*(f"f{n}" for n in range(975, 999)), "ddddddddddd3"]


def test_only_a_complete_run_has_a_green_verdict(site):
    stored("whole", APPROVED)
    stored("degraded", APPROVED, trouble="the writer failed")
    stored("unread", blank_report(CLAUSES), "contract")
    stored("built", replace(BUILD, passed=True), "build", trouble="the reviewer failed")
    assert "verdict good" in (whole := page(site, "whole")) and "Incomplete" not in whole
    for run_id in ("degraded", "unread", "built"):
        assert "verdict good" not in (text := page(site, run_id)) and "Incomplete" in text


def test_a_run_without_a_report_says_why_whatever_it_is_named(site):
    run(step(lambda _: 1 / 0).named("review"), None, id="broken")
    stored("own", {"verdict": "fine"})
    stored("mine", {"summary": "It is built."}, "build")
    assert "did not finish" in page(site, "broken")
    assert "has no report" in page(site, "own") and "has no report" in page(site, "mine")
    assert site.get("/runs/nothing/report").status_code == 404
    refusals = [site.get(f"/api/v1/runs/{id}/findings") for id in ("broken", "own", "nothing")]
    assert [refusal.status_code for refusal in refusals] == [409, 409, 404]
    assert "it is failed" in refusals[0].text and "not a review" in refusals[1].text


def test_the_api_and_the_command_line_replace_each_others_answers(site, stretto):
    stored("c", full_report(), "contract")
    first = findings(site, "c")[0]
    assert (first["place"], first["feedback"]) == ("supply.pdf (Clause 1.1, p. 1)", None)
    given = put(site, "c", first["id"], answer="accepted", note="已修改").json()["feedback"]
    assert (given["answer"], given["note"]) == ("accepted", "已修改")

    said = stretto("feedback", "c", first["id"][:8], "rejected").out
    assert "(Clause 1.1, p. 1) is rejected (it was accepted)" in said and "0 of 1" in said
    given = findings(site, "c")[0]["feedback"]
    assert (given["answer"], given["note"]) == ("rejected", "已修改")

    assert "is open (it was rejected)" in stretto("feedback", "c", "1", "open").out
    taken_back = findings(site, "c")[0]
    assert (taken_back["feedback"], taken_back["note"]) == (None, "已修改")


def test_a_contracts_findings_keep_their_ids_in_any_order_and_never_share_one(site):
    report, twin = full_report(), finding(None, point("Audit", "low"))
    stored("first", report, "contract")
    stored("later", replace(report, findings=(twin, twin, *report.findings)), "contract")
    first, later = ([each["id"] for each in findings(site, id)] for id in ("first", "later"))
    assert later[2:] == first and len(set(later)) == len(later)


def test_bad_feedback_is_refused_and_not_recorded(site):
    stored("r", REPORT)
    refused = [
        put(site, "r", "aaa", answer="accepted"),
        put(site, "r", "aaaaaaaaaaa1", answer="maybe"),
        put(site, "r", "aaaaaaaaaaa1", answer="accepted", note="x" * 10_001),
    ]
    assert [refusal.status_code for refusal in refused] == [404, 422, 422]
    assert not any(each["feedback"] for each in findings(site, "r"))
