import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.teams.ratings import SEVERITIES
from stretto.teams.review.findings import CATEGORIES, Finding, merge
from stretto.teams.review.report import Scores
from stretto.teams.review.verdict import decide, risk, score


def finding(severity="low", category="logic", evidence="verified", line=1, cwe=None, message="m"):
    fields = {"file": "a", "quote": "", "suggestion": "", "cwe": cwe, "message": message}
    return Finding(line=line, severity=severity, category=category, evidence=evidence, **fields)


findings = st.builds(finding, st.sampled_from(SEVERITIES), st.sampled_from(CATEGORIES))


def test_the_documented_example():
    found = [finding("high", "security"), finding("medium", "complexity")]
    assert score(found, 100) == Scores(7.1, 5.6, 9.4, 10, 9.4, 10)


@given(st.lists(findings, max_size=8), st.integers(1, 500), st.integers(2, 20))
def test_size_is_not_punished(found, lines, times):
    alone = score(found, lines).overall
    assert score(found * times, lines * times).overall == pytest.approx(alone, abs=0.11)
    assert score(found, lines * times).overall >= alone


@given(st.lists(findings, max_size=8), findings, st.integers(1, 500))
def test_another_finding_never_raises_a_score(found, another, lines):
    assert 0 <= score([*found, another], lines).overall <= score(found, lines).overall <= 10


@pytest.mark.parametrize(
    ("found", "complete", "verdict"),
    [
        ([], True, "APPROVE"),
        ([], False, "NEEDS_DISCUSSION"),
        ([finding("medium")], True, "APPROVE"),
        ([finding("high", "security")], True, "NEEDS_DISCUSSION"),
        ([finding("critical", "security")], True, "REQUEST_CHANGES"),
        ([finding("high"), finding("high", "structure")], True, "REQUEST_CHANGES"),
        ([finding("critical", evidence="unconfirmed")], True, "APPROVE"),
    ],
)
def test_the_verdict(found, complete, verdict):
    assert decide(found, score(found, 100), complete=complete, pass_mark=6) == verdict


def test_risk_is_the_worst_security_severity():
    found = [finding("critical"), finding("low", "security"), finding("medium", "security")]
    assert risk(found) == "medium"


def test_one_weakness_on_one_line_merges_at_its_worst_severity():
    analyser = finding("medium", "security", "analyser", 10, "CWE-89")
    (merged,) = merge([finding("critical", "security", line=10, cwe="CWE-89"), analyser])
    assert (merged.line, merged.severity, merged.evidence) == (10, "critical", "analyser")


@pytest.mark.parametrize(
    "pair",
    [
        [finding(cwe="CWE-89", message="a"), finding(cwe="CWE-79", message="b")],
        [finding(cwe="CWE-89", message="a"), finding(cwe="CWE-89", message="b")],
        [finding(message="a"), finding(message="b")],
        [finding(evidence="analyser", message="a"), finding(message="b")],
        [finding(evidence="analyser", cwe="CWE-89"), finding(line=2, cwe="CWE-89")],
        [finding(line=1, cwe="CWE-89"), finding(line=2, cwe="CWE-89")],
        [finding(evidence="analyser", message="a"), finding(evidence="analyser", message="b")],
    ],
)
def test_different_problems_stay_apart(pair):
    assert len(merge(pair)) == 2
