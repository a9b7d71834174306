"""What a run of the tests showed."""

import re
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

MAX_DETAIL_CHARACTERS = 3000
# How pytest, unittest, cargo, jest, mocha, node, Maven, RSpec and PHPUnit count their tests.
_COUNT = re.compile(
    r"\b(\d+) (?:passed|passing|examples?,)|^\W*pass (\d+)|\bRan (\d+) tests?|Tests run: (\d+)"
    r"|^OK \((\d+) tests?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TestResult:
    name: str
    state: Literal["passed", "failed", "skipped"]
    file: str = ""
    message: str = ""
    detail: str = ""

    @property
    def is_a_file(self) -> bool:
        """pytest reports a file that it cannot load as one test, which has no class."""
        return "::" not in self.name


def read_junit(report: bytes) -> list[TestResult] | None:
    """None unless it is a JUnit report. Generated code could have written it."""
    if b"<!DOCTYPE" in report.replace(b"\0", b""):  # Only there can entities be declared.
        return None
    try:
        cases = ElementTree.fromstring(report).iter("testcase")
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    # A test that fails in its clean-up is listed twice, and then the failure stands.
    results = sorted(map(_result, cases), key=lambda result: result.state == "failed")
    return list({result.name: result for result in results}.values())


def _result(case: ElementTree.Element) -> TestResult:
    name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
    file = case.get("file", "")
    fault = next((part for part in case if part.tag in ("failure", "error")), None)
    if fault is not None:
        message = shortened(fault.get("message", ""))
        return TestResult(name, "failed", file, message, shortened(fault.text or message))
    return TestResult(name, "passed" if case.find("skipped") is None else "skipped", file)


def tests_counted_in(output: str) -> int | None:
    """How many tests passed, if the output says."""
    counts = [int("".join(groups)[:9]) for groups in _COUNT.findall(output)]
    return max(counts, default=None)


def shortened(text: str, limit: int = MAX_DETAIL_CHARACTERS) -> str:
    """Mostly the end, where a failure is named."""
    text = text.strip()
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n[…]\n{text[-2 * limit // 3 :]}"
