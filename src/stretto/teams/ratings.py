"""How every team rates what it finds."""

from typing import Literal, get_args

from stretto.report import Tone

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Verdict = Literal["APPROVE", "CHECKS_PASSED", "NEEDS_DISCUSSION", "REQUEST_CHANGES"]
PASSING: tuple[Verdict, ...] = ("APPROVE", "CHECKS_PASSED")
"""The verdicts that exit 0."""
VERDICT_TONES: dict[Verdict, Tone] = {
    "APPROVE": "good",
    "CHECKS_PASSED": "info",
    "NEEDS_DISCUSSION": "warn",
    "REQUEST_CHANGES": "bad",
}
