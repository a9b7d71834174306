"""Reading a test runner's report, test by test. The code under test could have written it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeVar
from xml.etree import ElementTree

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel, to_pascal

State = Literal["passed", "failed", "skipped", "not loaded"]
"""`not loaded` is a file or a package that could not be collected or compiled."""

MAX_REPORT_BYTES = 50_000_000
_MAX_DETAIL_CHARACTERS = 3000
_SKIPPED_WHOLE = "collection skipped"
COLOUR = re.compile(r"\x1b\[[\d;]*m")
# In the name of a parametrised test, these can differ between two runs of the same code.
_VOLATILE = re.compile(
    r"""\b0x[0-9a-f]{8,16}\b | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \b1\d{9}(\d{3}|\.\d+)?\b
    | (\d{1,4}[-/]\d\d[-/]\d{2,4}[T _])? \d\d:\d\d:\d\d(\.\d+)? ([ _]\d{1,4}[-/]\d\d[-/]\d{2,4})?
    """,
    re.VERBOSE,
)
# How pytest, unittest, cargo, jest, mocha, node, Maven, RSpec and PHPUnit count their tests.
_COUNT = re.compile(
    r"\b(\d+) (?:passed|passing|examples?,)|^\W*pass (\d+)|\bRan (\d+) tests?|Tests run: (\d+)"
    r"|^OK \((\d+) tests?",
    re.MULTILINE,
)
_NODE_FRAME = re.compile(r"^ +at .*(?:node_modules/|node:|<anonymous>\)$).*\n?", re.MULTILINE)
_GO_PROGRESS = re.compile(r"^ *(?:=== [A-Z]+|--- [A-Z]+:|FAIL\b).*\n?", re.MULTILINE)
_GO_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")

_Record = TypeVar("_Record", bound=BaseModel)


@dataclass(frozen=True)
class TestResult:
    name: str
    """Unique in its run, and the same in another run of the same test."""
    state: State
    file: str = ""
    """For a Go package that was not loaded, its folder."""
    message: str = ""
    detail: str = ""

    @property
    def is_failure(self) -> bool:
        return self.state in ("failed", "not loaded")

    @property
    def is_uncollected(self) -> bool:
        """Whether it stands for a whole file or package, whose tests are not known."""
        return self.state == "not loaded" or self.message == _SKIPPED_WHOLE


def read_junit(report: bytes) -> list[TestResult] | None:
    """None unless it is a JUnit report, as pytest and many others write."""
    if b"<!DOCTYPE" in report.replace(b"\0", b""):  # Only there can entities be declared.
        return None
    try:
        cases = ElementTree.fromstring(report).iter("testcase")
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    results: dict[str, TestResult] = {}
    for result in map(_junit_result, cases):
        # A test that fails in its clean-up is listed twice, and then the failure stands.
        if result.is_failure or result.name not in results:
            results[result.name] = result
    return _with_stable_names(results.values())


def _junit_result(case: ElementTree.Element) -> TestResult:
    name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
    file = case.get("file", "")
    failure = next((part for part in case if part.tag in ("failure", "error")), None)
    if failure is None:
        if case.find(f"skipped[@message='{_SKIPPED_WHOLE}']") is not None:
            return TestResult(name, "skipped", file, _SKIPPED_WHOLE)
        return TestResult(name, "passed" if case.find("skipped") is None else "skipped", file)
    message = shortened(failure.get("message", ""))
    state: State = "not loaded" if message == "collection failure" else "failed"
    return TestResult(name, state, file, message, shortened(failure.text or message))


class _CamelCase(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _JestTest(_CamelCase):
    ancestor_titles: list[str]
    title: str
    status: str
    failure_messages: list[str] | None = None


class _JestFile(_CamelCase):
    name: str
    status: str
    message: str = ""
    assertion_results: list[_JestTest]


class _JestReport(_CamelCase):
    test_results: list[_JestFile]


def read_jest(report: bytes, root: str) -> list[TestResult] | None:
    """The JSON of Jest or Vitest, which ran in a project at the absolute path `root`."""
    try:
        files = _JestReport.model_validate_json(report).test_results
    except ValidationError:
        return None
    results = []
    for file in sorted(files, key=lambda file: file.name):
        path = file.name.removeprefix(f"{root}/")
        for test in file.assertion_results:
            name = _javascript_name(path, [*test.ancestor_titles, test.title])
            if test.status == "failed":
                results.append(_failure(name, "failed", path, *test.failure_messages or ()))
            else:
                state: State = "passed" if test.status == "passed" else "skipped"
                results.append(TestResult(name, state, path))
        if file.status == "failed" and all(t.status != "failed" for t in file.assertion_results):
            # If it has tests, a hook failed.
            state = "failed" if file.assertion_results else "not loaded"
            message = file.message.replace("● Test suite failed to run", "")
            results.append(_failure(path, state, path, message))
    return _with_stable_names(results)


class _NodeEvent(_CamelCase):
    """A line that `node_reporter.mjs` writes."""

    type: str
    file: str = ""
    name: str = ""
    nesting: int = 0
    text: str = ""
    is_skipped: bool = False
    is_suite: bool = False
    failure_type: str = ""


def read_node(report: bytes, root: str) -> list[TestResult] | None:
    """What node's runner wrote through `node_reporter.mjs`."""
    events = list(_lines(report, _NodeEvent))
    titles: list[str] = []
    errors: defaultdict[str, list[str]] = defaultdict(list)
    results: list[TestResult] = []
    for event in events:
        path = event.file.removeprefix("file://").removeprefix(f"{root}/")
        if event.type == "test:stderr":
            errors[path].append(event.text)
            continue
        titles[event.nesting :] = [event.name]
        name, has_failed = _javascript_name(path, titles), event.type == "test:fail"
        if event.type == "test:start" or event.failure_type == "subtestsFailed":
            continue
        if not event.nesting and f"{root}/{path}".endswith(f"/{event.name.removeprefix('/')}"):
            # A file stands for itself if it has no test, or if its process fails.
            if has_failed:
                state: State = "failed" if results and results[-1].file == path else "not loaded"
                results.append(_failure(path, state, path, "".join(errors[path]) or event.text))
        elif event.is_skipped:
            results.append(TestResult(name, "skipped", path))
        elif has_failed:
            results.append(_failure(name, "failed", path, event.text))
        elif not event.is_suite:
            results.append(TestResult(name, "passed", path))
    return _with_stable_names(results) if events else None


def _javascript_name(path: str, titles: Iterable[str]) -> str:
    return f"{path}::{' > '.join(filter(None, titles))}"


class _GoEvent(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal)

    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


def read_go(report: bytes, file_of: Callable[[str, str], str]) -> list[TestResult] | None:
    """Both streams of `go test -json`. `file_of` places a package's test, or the package."""
    # Before Go 1.24 the compiler's errors are plain text, and before 1.20 a package's end is too.
    lines = report.decode(errors="replace").split("\n")
    plain = "\n".join(line for line in lines if not line.startswith("{"))
    unbuilt = dict.fromkeys(_GO_UNBUILT.findall(plain), "")
    ends: dict[tuple[str, str], str] = {}
    output: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for event in _lines(report, _GoEvent):
        key = event.package or event.import_path, event.test
        output[key].append(event.output)
        if event.action in ("run", "pass", "fail", "skip"):
            ends[key] = event.action
        if event.failed_build or (not event.test and _GO_UNBUILT.match(event.output)):
            unbuilt[event.package] = event.failed_build
    results = [
        _failure(package, "not loaded", file_of(package, ""), "".join(output[cause, ""]) or plain)
        for package, cause in unbuilt.items()
    ]
    # A test that began and never ended brought its process down.
    failed = {key for key, action in ends.items() if action in ("run", "fail")}
    explained = {package for package, test in failed if test} | unbuilt.keys()
    for (package, test), action in sorted(ends.items(), key=lambda end: end[0][0]):
        name, file = f"{package}::{test}" if test else package, file_of(package, test)
        if (package, test) in failed and (test or package not in explained):
            text = "".join(output[package, test])
            results.append(_failure(name, "failed", file, _GO_PROGRESS.sub("", text)))
        elif test:
            results.append(TestResult(name, "passed" if action == "pass" else "skipped", file))
    return _with_stable_names(results) if ends or unbuilt else None


def tests_counted_in(output: str) -> int | None:
    """For a runner that writes no report: how many tests passed, if its output says."""
    counts = [int("".join(groups)[:9]) for groups in _COUNT.findall(output)]
    return max(counts, default=None)


def shortened(text: str, limit: int = _MAX_DETAIL_CHARACTERS) -> str:
    """Mostly the end, where a failure is named."""
    text = text.strip()
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n[…]\n{text[-2 * limit // 3 :]}"


def _lines(report: bytes, record: type[_Record]) -> Iterator[_Record]:
    for line in report.splitlines():
        with suppress(ValidationError):
            yield record.model_validate_json(line)


def _failure(name: str, state: State, file: str, *texts: str) -> TestResult:
    detail = shortened(_NODE_FRAME.sub("", COLOUR.sub("", "\n".join(texts))))
    return TestResult(name, state, file, detail.partition("\n")[0], detail)


def _with_stable_names(results: Iterable[TestResult]) -> list[TestResult]:
    """Tests that then have one name are numbered in their order."""
    seen: Counter[str] = Counter()
    named: dict[str, TestResult] = {}
    for result in results:
        name = stable = _VOLATILE.sub("…", result.name)
        while name in named:  # Another test's own name may end in such a number.
            seen[stable] += 1
            name = f"{stable} #{seen[stable] + 1}"
        named[name] = replace(result, name=name)
    return list(named.values())
