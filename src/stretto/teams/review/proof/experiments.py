"""Runs documented examples, generated inputs and tests before and after the change.

A different result alone proves nothing. A bug is proved only by a result that contradicts an
example or a test, or by a crash or hang on an input that worked.
"""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath

from stretto.documents.examples import Case, case_of, doctests_in, inline_examples_in
from stretto.documents.python import parse
from stretto.documents.text import decode, with_plain_ends
from stretto.report.translation import Language, gettext
from stretto.teams.review.change import SourceFile
from stretto.teams.review.findings import Contradiction
from stretto.teams.review.proof.functions import Function
from stretto.teams.review.proof.runner import (
    THE_REST,
    CallResult,
    CallResults,
    CannotRun,
    SandboxRunner,
    Version,
    relative_path,
)
from stretto.teams.review.report import TrialOutcome

MAX_PAGES = 200
MAX_PAGE_BYTES = 200_000
MAX_DOCTESTS_IN_A_TEXT = 100
_PAGE = re.compile(r"\.(md|rst)$", re.IGNORECASE)
# The examples in these pages describe older versions.
_HISTORY = re.compile(r"change|history|news|release|whats_?new|migrat|upgrad", re.IGNORECASE)

IMPORT = ""
IMPORT_SECONDS = 60
MAX_TEST_FILES = 30
MAX_TEST_BYTES = 1_000_000
_TEST_FILE = re.compile(r"(^|/)(tests?|test_[^/]*|[^/]*_test)\.py$")
_AMONG_TESTS = re.compile(r"(^|/)(tests?/|conftest\.py$)")
CALL_SECONDS = 5
TEST_SECONDS = 60
# So that code that is only somewhat slower is not called hung.
SLOWDOWN = 10


@dataclass(frozen=True)
class Example:
    source: str
    """Statements, of which the last is the expression that is judged."""
    expected: str | None = None
    history: tuple[str, ...] = ()
    """All the doctests before it, on whose effects it may rely."""

    @property
    def is_exact(self) -> bool:
        """Any other example may be pseudocode, and counts only if the old code matched it."""
        return bool(case_of("f()", self.expected or "")) and "..." not in (self.expected or "")


def docstring_examples(source: str) -> list[Example]:
    """Those of every docstring, since a changed helper breaks its callers' examples too."""
    module = parse(source)
    holders = (
        node
        for node in (ast.walk(module) if module else ())
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    )
    return [example for node in holders for example in _examples_in(ast.get_docstring(node) or "")]


def page_examples(runner: SandboxRunner) -> list[Example]:
    pages = [path for path in runner.paths if _PAGE.search(path) and not _HISTORY.search(path)]
    pages.sort(key=lambda page: page.count("/"))
    texts = (decode(runner.read(page, MAX_PAGE_BYTES)) for page in pages[:MAX_PAGES])
    return [example for text in texts for example in _examples_in(with_plain_ends(text or ""))]


def _examples_in(text: str) -> Iterator[Example]:
    setup: list[str] = []
    history: list[str] = []
    for doctest in doctests_in(text)[:MAX_DOCTESTS_IN_A_TEXT]:
        source = doctest.source.strip()
        want = (doctest.exc_msg or "").partition(":")[0].rpartition(".")[2] or doctest.want
        if not ((module := parse(source)) and module.body):
            continue
        if want and isinstance(module.body[-1], ast.Expr):
            yield Example("\n".join([*setup, source]), want.strip(), tuple(history))
        elif not any(inline_examples_in(source)):
            setup.append(source)
        history.append(source)
    for case in inline_examples_in(text):
        yield Example(case.call, case.expected)


@dataclass(frozen=True)
class Failure:
    kind: Contradiction
    before: CallResult | None
    after: CallResult
    expected: str | None = None

    def is_fixed(self, outcome: CallResult | None) -> bool:
        if outcome is None or self.kind in ("example", "test") or self.expected:
            return bool(outcome and outcome.meets)
        return outcome.kind == "returned"


class Experiment(ABC):
    def __init__(self, runner: SandboxRunner) -> None:
        self.runner = runner
        self.before: CallResults = {}
        self.after: CallResults = {}

    @abstractmethod
    async def run(self, version: Version, only: Collection[str] | None = None) -> CallResults: ...

    @abstractmethod
    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None: ...

    def is_of(self, file: SourceFile) -> bool:
        return False

    async def failures(self) -> list[Failure]:
        """Each failure must happen twice, since a flaky one proves nothing."""
        self.before, self.after = await self._both(None)
        if not (found := self._judged(self.before, self.after)):
            return []
        again = self._judged(*await self._both(found))
        return [failure for name, failure in found.items() if name in again]

    def trials(
        self, broken: Sequence[Failure], language: Language
    ) -> list[tuple[TrialOutcome, str]]:
        """What was covered, as outcomes and details. Empty if nothing could be compared."""
        before, after = self.before, self.after
        worked = {name for name, was in before.items() if was.kind == "returned" and name in after}
        met = {name for name, now in after.items() if now.meets}
        count = len((worked | met) - {IMPORT} | {failure.after.name for failure in broken})
        if broken:
            detail = gettext(language, "{some} of {count} failed", some=len(broken), count=count)
            return [("reproduced", detail)]
        if name := next((name for name in self._differences() if name != IMPORT), None):
            was, now = (describe(side.get(name), language) for side in (before, after))
            detail = gettext(
                language, "{input}: was {before}, now {after}", input=name, before=was, after=now
            )
            return [("differs", detail)]
        return [("held", gettext(language, "{count} run", count=count))] if count else []

    def _differences(self) -> list[str]:
        return [
            name
            for name, was in self.before.items()
            if was.kind == "returned"
            and (now := self.after.get(name))
            and not now.meets
            and (was.kind, was.text) != (now.kind, now.text)
        ]

    async def _both(self, only: Collection[str] | None) -> tuple[CallResults, CallResults]:
        before = await self.run(self.runner.before, only)
        return before, await self.run(self.runner.after, only)

    def _judged(self, before: CallResults, after: CallResults) -> dict[str, Failure]:
        judged = ((name, self.judge(before.get(name), now)) for name, now in after.items())
        return {name: failure for name, failure in judged if failure}


class _Calls(Experiment):
    def __init__(self, runner: SandboxRunner, file: SourceFile, calls: Iterable[Example]) -> None:
        super().__init__(runner)
        self.file, self.calls = file, {call.source: call for call in calls}

    def is_of(self, file: SourceFile) -> bool:
        return file is self.file

    async def run(self, version: Version, only: Collection[str] | None = None) -> CallResults:
        module = relative_path(self.file.path)
        if version[module] is None or (version is self.runner.before and not self.file.is_diff):
            return {}
        calls = [asdict(call) for name, call in self.calls.items() if not only or name in only]
        limits = {"seconds": CALL_SECONDS, "import_seconds": IMPORT_SECONDS}
        return await self.runner.run(version, {"module": module, "calls": calls, **limits})


class Examples(_Calls):
    """The documented examples, and the import of their module."""

    def __init__(self, runner: SandboxRunner, file: SourceFile, cited: Iterable[Example]) -> None:
        own = docstring_examples(file.whole or "")
        super().__init__(runner, file, [*cited, *own])
        old = {(e.source, e.expected) for e in docstring_examples(file.before() or "")}
        self._new = {e for e in own if e.is_exact and (e.source, e.expected) not in old}

    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None:
        if (example := self.calls.get(after.name)) is None:
            return _crash_or_hang(before, after) if after.name == IMPORT else None
        if after.meets or after.kind == "unfit":
            return None
        if after.kind == "hung":
            return _crash_or_hang(before, after, example.expected)
        # An example that failed already says nothing of this change, unless the change wrote it.
        is_regression = example in self._new or (before and before.meets)
        return Failure("example", before, after, example.expected) if is_regression else None


class GeneratedCalls(_Calls):
    """Inputs that a model wrote. The model never says what they should return."""

    def __init__(
        self, runner: SandboxRunner, file: SourceFile, function: Function, calls: Sequence[str]
    ) -> None:
        super().__init__(runner, file, map(Example, calls))
        self._function = function

    async def failures(self) -> list[Failure]:
        found = await super().failures()
        self.calls = {b.after.name: Example(b.after.name, b.expected) for b in found}
        return found

    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None:
        function = self._function
        if after.name == IMPORT or before is None or before.kind != "returned":
            return None
        # The docstring may give this input and the old result, in words that no parser knows.
        was, now = (Case(after.name, outcome.text) for outcome in (before, after))
        prose = function.unchanged_docstring
        if after.kind == "returned" and was.is_quoted_in(prose) and not now.is_quoted_in(prose):
            return Failure("example", before, after, before.text)
        is_meant = after.kind == "crashed" and function.newly_documents(after.text.split(":")[0])
        return (
            _crash_or_hang(before, after) if function.accepts_old_inputs and not is_meant else None
        )


class Tests(Experiment):
    def __init__(self, runner: SandboxRunner, files: Sequence[str]) -> None:
        super().__init__(runner)
        self.files = files

    async def run(self, version: Version, only: Collection[str] | None = None) -> CallResults:
        """A file at a time, since a test may rely on those before it."""
        files = {name.partition("::")[0] for name in only} if only else self.files
        present = [f"./{path}" for path in sorted(files) if version.get(path, b"") is not None]
        if not present:
            return {}
        limits = {name: _time_limit(outcome) for name, outcome in self.before.items()}
        job = {"files": present, "tests": limits, "seconds": TEST_SECONDS}
        results = await self.runner.run(version, job)
        # With a file or a `conftest.py` that cannot be loaded, all the tests under it have failed.
        unloaded = {name: o for name, o in results.items() if "::" not in name}
        for name in self.before.keys() - results.keys():
            if cause := next((o for top, o in unloaded.items() if name.startswith(top)), None):
                results[name] = cause.model_copy(update={"name": name})
        return results

    async def _both(self, only: Collection[str] | None) -> tuple[CallResults, CallResults]:
        before = await self.run(self.runner.before, only)
        self.before = self.before or before
        if before and not only and not any(outcome.meets for outcome in before.values()):
            raise CannotRun(next(iter(before.values())).text)
        return before, await self.run(self.runner.after, only)

    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None:
        has_broken = before and before.meets and not after.meets and after.kind != "unfit"
        return Failure("test", before, after) if has_broken else None

    def _differences(self) -> list[str]:
        """Also a new test that fails, and one that does not run any more."""
        new = (now for name, now in self.after.items() if name not in self.before)
        failing = [now.name for now in new if now.kind not in ("returned", "unfit")]
        gone = [name for name, was in self.before.items() if was.meets and name not in self.after]
        return [*super()._differences(), *failing, *gone]

    def trials(
        self, broken: Sequence[Failure], language: Language
    ) -> list[tuple[TrialOutcome, str]]:
        named = {THE_REST, *self.after}
        unloaded = (o for name, o in self.before.items() if "::" not in name and name in named)
        return [
            *super().trials(broken, language),
            *(("not run", f"{o.name}: {o.text}") for o in unloaded),
        ]


def _time_limit(earlier: CallResult) -> float:
    """A test that hung before proves nothing, so it is not waited for again."""
    return 0.01 if earlier.kind == "hung" else CALL_SECONDS + SLOWDOWN * earlier.seconds


def is_run_by_pytest(path: str) -> bool:
    return bool(_TEST_FILE.search(path) or _AMONG_TESTS.search(path))


def tests_of(runner: SandboxRunner, changed: Sequence[str], names: Collection[str]) -> list[str]:
    """All the test files of a small project. Of a large one, those that name what changed."""
    tests = list(filter(_TEST_FILE.search, runner.paths))
    if len(tests) <= MAX_TEST_FILES:
        return tests
    paths = list(map(PurePosixPath, changed))
    modules = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}

    def closeness(test: str) -> int:
        words = set(re.findall(r"\w+", runner.read(test, MAX_TEST_BYTES).decode("latin-1")))
        subject = re.sub("^test_|_test$", "", PurePosixPath(test).stem)
        is_own = test in changed or subject in modules
        return 4 * is_own + 2 * (not words.isdisjoint(names)) + (not words.isdisjoint(modules))

    scores = {test: closeness(test) for test in tests}
    return sorted(filter(scores.get, tests), key=lambda test: -scores[test])[:MAX_TEST_FILES]


def _crash_or_hang(
    before: CallResult | None, after: CallResult, expected: str | None = None
) -> Failure | None:
    if before is None or before.kind != "returned":
        return None
    if after.kind == "hung" and before.seconds * SLOWDOWN <= after.seconds:
        return Failure("hang", before, after, expected)
    return Failure("crash", before, after, expected) if after.kind == "crashed" else None


def describe(outcome: CallResult | None, language: Language) -> str:
    if outcome is None:
        return gettext(language, "not run")
    if outcome.kind == "hung":
        return gettext(language, "no result after {seconds} s", seconds=int(outcome.seconds))
    if outcome.kind == "returned":
        return outcome.text or gettext(language, "passes")
    return gettext(language, "raises {error}", error=outcome.text)
