"""How every team rates what it finds."""

from typing import Literal, get_args

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Verdict = Literal["APPROVE", "CHECKS_PASSED", "NEEDS_DISCUSSION", "REQUEST_CHANGES"]
PASSING: tuple[Verdict, ...] = ("APPROVE", "CHECKS_PASSED")
"""The verdicts that exit 0."""
