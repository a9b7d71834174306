import asyncio
from dataclasses import replace

import pytest

import stretto
from stretto import Budget, Profile
from stretto.teams.review import Change, Coverage, calls_needed, review
from stretto.teams.review.sources.files import from_bytes
from stretto.testing import ScriptedModel, fail
from tests.support.reviewer import script

CLEAN = "const total = 1;\n"


def change_of(files):
    return Change.of([from_bytes(name, text.encode(), None) for name, text in files.items()])


def reviewed(files, profile=None, run_id=None, budget=None, **overrides):
    model = ScriptedModel(script(**overrides), profile=profile)
    change = files if isinstance(files, Change) else change_of(files)
    result = stretto.run(review, change, model=model, id=run_id, budget=budget)
    model.verify()
    return result, result.output, model.requests


def places(report):
    return [(f.file, f.line, f.severity, f.evidence) for f in report.findings]


def test_clean_code_is_approved_with_full_marks():
    result, report, _ = reviewed({"a.js": CLEAN})
    assert (result.status, report.verdict, report.score, report.risk) == ("ok", "APPROVE", 10, None)
    assert report.coverage == (Coverage("a.js", "reviewed"),)


def test_a_finding_takes_its_line_and_quote_from_the_source():
    _, report, _ = reviewed({"a.js": "\n\nfirst();\n\n  query(x); // FLAG security critical\n"})
    (finding,) = report.findings
    assert (finding.line, finding.quote) == (5, "query(x); // FLAG security critical")
    assert (finding.cwe, finding.evidence, report.risk) == ("CWE-89", "verified", "critical")
    assert report.verdict == "REQUEST_CHANGES"
    assert report.summary.startswith("In sum.\n\nFix before merging: a.js:5\n")


def test_the_specialists_read_the_same_text_at_once():
    everyone = asyncio.Barrier(3)

    async def meet(_):
        await asyncio.wait_for(everyone.wait(), 20)
        return {"findings": []}

    result, _, requests = reviewed({"a.js": CLEAN}, security=meet, quality=meet, correctness=meet)
    assert result.status == "ok"
    assert len({(request.messages[0], repr(request.tools)) for request in requests}) == 1


@pytest.mark.parametrize("opinion", ["", "FLAG security low", "FLAG security high DOUBTFUL"])
def test_a_model_neither_removes_nor_doubles_an_analysers_finding(opinion):
    source = (
        f'def find(db, x):\n    return db.run(f"SELECT a FROM b WHERE c = {{x}}")  # {opinion}\n'
    )
    _, report, _ = reviewed({"a.py": source})
    assert places(report) == [("a.py", 2, "critical", "analyser")]
    assert report.verdict == "REQUEST_CHANGES"


@pytest.mark.parametrize("agent", ["security", "correctness", "quality", "verifier"])
def test_a_failed_specialist_means_no_approval_and_no_score(agent):
    files = {"a.js": "a(); // FLAG naming low\nb(); // FLAG logic medium\n"}
    result, report, _ = reviewed(files, run_id="r", **{agent: fail("outage")})
    assert (result.status, report.verdict) == ("degraded", "NEEDS_DISCUSSION")
    assert (report.score, report.scores, report.coverage[0].state) == (None, None, "failed")
    assert report.findings
    assert "incomplete" in report.summary

    result, report, requests = reviewed(files, run_id="r")
    assert (result.status, result.problems, report.verdict) == ("ok", [], "APPROVE")
    assert {request.agent for request in requests} - {"verifier", "writer"} <= {agent}


def test_an_incomplete_review_still_requests_changes():
    _, report, _ = reviewed({"a.js": "a(); // FLAG security critical\n"}, quality=fail())
    assert (report.verdict, report.score) == ("REQUEST_CHANGES", None)


def test_a_file_that_could_not_be_read_makes_the_review_incomplete():
    change = replace(change_of({"a.js": CLEAN}), unread=(Coverage("b.js", "failed", "locked"),))
    result, report, _ = reviewed(change)
    assert (result.status, report.verdict, report.score) == ("degraded", "NEEDS_DISCUSSION", None)


def test_a_failed_writer_loses_no_finding():
    result, report, _ = reviewed({"a.js": "a(); // FLAG logic high\n"}, writer=fail())
    assert result.status == "degraded"
    assert report.summary.startswith("Fix before merging: a.js:1")


def test_a_small_budget_leaves_a_report_of_what_went_unread():
    files = {f"{n}.js": f"f{n}(); // FLAG logic high\n" + "work(1, 2);\n" * 30 for n in range(3)}
    profile = Profile(concurrency=1, context_tokens=4096)
    result, report, _ = reviewed(files, profile, budget=Budget(calls=4))
    assert [entry.state for entry in report.coverage] == ["failed"] * 3
    assert (result.status, places(report)) == ("degraded", [("0.js", 1, "high", "unconfirmed")])


def test_large_input_is_split_and_read_whole_within_its_own_budget():
    lines = [f"const value{n} = compute({n});" for n in range(600)]
    lines[580] += " // FLAG logic high"
    change, profile = change_of({"a.js": "\n".join(lines)}), Profile(context_tokens=4096)
    budget = Budget(calls=calls_needed(change, profile))
    result, report, requests = reviewed(change, profile, budget=budget)
    assert (result.status, places(report)) == ("ok", [("a.js", 581, "high", "verified")])
    read = "".join(request.text for request in requests if request.agent == "security")
    assert all(f"|{line}\n" in read for line in lines)
