"""Runs documented examples, generated inputs and tests before and after the change.

A different result alone proves nothing. A bug is proved only by a result that contradicts an
example or a test, or by a crash or hang on an input that worked.
"""

import ast
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath

from stretto.documents.examples import Case, case_of, doctests_in, inline_examples_in
from stretto.documents.python import parse
from stretto.documents.text import decode, with_plain_ends
from stretto.report.translation import Language, gettext
from stretto.teams.review.change import SourceFile
from stretto.teams.review.findings import Contradiction
from stretto.teams.review.proof.functions import Function, affected_functions, changed_functions
from stretto.teams.review.proof.runner import (
    THE_REST,
    CallResult,
    CallResults,
    CannotRun,
    Discovery,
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
MAX_FUNCTIONS = 20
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
    is_generated: bool = False

    @property
    def is_exact(self) -> bool:
        """Any other example may be pseudocode, and counts only if the old code matched it."""
        return bool(case_of("f()", self.expected or "")) and "..." not in (self.expected or "")


def docstring_examples(source: str) -> list[Example]:
    """Those of every docstring, since a changed helper breaks its callers' examples too."""
    module = parse(source)
    examples: list[Example] = []
    for node in ast.walk(module) if module else ():
        match node:
            case ast.Expr(ast.Constant(str(text))):
                examples += _examples_in(inspect.cleandoc(text))
    return examples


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
        self.differing: list[str] = []

    @abstractmethod
    async def run(self, version: Version, only: Collection[str] | None = None) -> CallResults: ...

    @abstractmethod
    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None: ...

    def is_of(self, file: SourceFile) -> bool:
        return False

    async def failures(self) -> list[Failure]:
        """Each failure or difference must happen twice, since a flaky one shows nothing."""
        self.before, self.after = await self._both(None)
        found, differing = self._judged(self.before, self.after), self._differences()
        if not (found or differing):
            return []
        before, after = await self._both({*found, *differing})
        self.differing = [name for name in differing if self._recurs(name, before, after)]
        again = self._judged(before, after)
        self.after |= {name: after[name] for name in self.differing if name in after}
        return [again[name] for name in found if name in again]

    def _recurs(self, name: str, before: CallResults, after: CallResults) -> bool:
        pairs = (self.before, before), (self.after, after)
        return all(_outcome(first.get(name)) == _outcome(again.get(name)) for first, again in pairs)

    def difference(self, name: str, language: Language) -> str:
        was, now = (describe(side.get(name), language) for side in (self.before, self.after))
        return gettext(
            language, "{input}: was {before}, now {after}", input=name, before=was, after=now
        )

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
        if self.differing:
            return [("differs", self.difference(min(self.differing, key=len), language))]
        return [("held", gettext(language, "{count} run", count=count))] if count else []

    def _differences(self) -> list[str]:
        return [
            name
            for name, was in self.before.items()
            if was.kind == "returned"
            and name != IMPORT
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
        functions = changed_functions(file)[:MAX_FUNCTIONS]
        super().__init__(runner, file, [*cited, *own])
        called = set(re.findall(r"\w+", " ".join(self.calls)))
        self._prose = {c: f for f in functions if f.name not in called for c in f.calls_in_prose}
        self.calls |= {call: Example(call) for call in self._prose}
        old = {(e.source, e.expected) for e in docstring_examples(file.before() or "")}
        self._new = {e for e in own if e.is_exact and (e.source, e.expected) not in old}

    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None:
        if (example := self.calls.get(after.name)) is None:
            return _crash_or_hang(before, after) if after.name == IMPORT else None
        if after.meets or after.kind == "unfit":
            return None
        if example.expected is None:
            return self._judge_by_prose(before, after)
        if after.kind == "hung" and before and before.kind != "unfit":
            return _crash_or_hang(before, after, example.expected)
        # An example that failed already says nothing of this change, unless the change wrote it.
        is_regression = example in self._new or (before and before.meets)
        return Failure("example", before, after, example.expected) if is_regression else None

    def _judge_by_prose(self, before: CallResult | None, after: CallResult) -> Failure | None:
        """The docstring may give this input and its old result, in words that no parser knows."""
        prose = ast.get_docstring(self._prose[after.name].new) or ""
        if before is None or before.kind != "returned":
            return None
        was, now = (Case(after.name, each.text).is_quoted_in(prose) for each in (before, after))
        return Failure("example", before, after, before.text) if was and not now else None

    async def failures(self) -> list[Failure]:
        found = await super().failures()
        # The other literals of the prose were only guesses at its examples.
        guesses = {name for name, call in self.calls.items() if call.expected is None}
        guesses -= {failure.after.name for failure in found}
        for results in (self.before, self.after, self.calls):
            for name in guesses:
                results.pop(name, None)
        for failure in (each for each in found if each.after.name in self._prose):
            name = failure.after.name
            self.calls[name] = replace(self.calls[name], expected=failure.expected)
        return found

    def _differences(self) -> list[str]:
        return [name for name in super()._differences() if name not in self._prose]


async def search(
    examples: Examples, functions: Sequence[Function], recorded: Mapping[str, Sequence[str]]
) -> CallResults:
    """By function, what came of running both versions on inputs that the probe generates."""
    runner, file = examples.runner, examples.file
    targets = [
        {
            "name": function.name,
            "lines": [function.old.lineno, (function.old.end_lineno or 0) + 1],
            "constants": function.constants,
            "takes_negatives": function.takes_negatives,
            "returns_nothing": function.returns_nothing,
            "recorded": recorded.get(_key(file, function), ()),
        }
        for function in functions
        if function.old
    ]
    job = {"module": relative_path(file.path), "targets": targets, "examples": list(examples.calls)}
    return await runner.run(runner.before, job, runner.after)


def _key(file: SourceFile, function: Function) -> str:
    return f"{file.path}:{function.name}"


class GeneratedCalls(_Calls):
    """The inputs on which the search saw a difference, each run in a process of its own."""

    def __init__(
        self, runner: SandboxRunner, file: SourceFile, found: Mapping[Function, Discovery]
    ) -> None:
        found = {function: each for function, each in found.items() if each.input}
        super().__init__(
            runner, file, (Example(d.input, is_generated=True) for d in found.values())
        )
        self._valid = {
            each.input
            for function, each in found.items()
            if each.is_valid and function.is_public and function.accepts_old_inputs
        }

    async def failures(self) -> list[Failure]:
        return await super().failures() if self.calls else []

    def judge(self, before: CallResult | None, after: CallResult) -> Failure | None:
        return _crash_or_hang(before, after) if after.name in self._valid else None

    def _differences(self) -> list[str]:
        return [
            name
            for name in self.calls
            if (was := self.before.get(name))
            and (now := self.after.get(name))
            and "unfit" not in (was.kind, now.kind)
            and _outcome(was) != _outcome(now)
        ]


class Tests(Experiment):
    def __init__(
        self, runner: SandboxRunner, files: Sequence[str], changed: Sequence[SourceFile]
    ) -> None:
        super().__init__(runner)
        self.files = files
        self.recorded: dict[str, tuple[str, ...]] = {}
        self._watched = [
            (relative_path(file.path), function.lines.start, _key(file, function))
            for file in changed
            if not is_run_by_pytest(file.path)
            for function in affected_functions(file)[:MAX_FUNCTIONS]
        ]

    async def run(self, version: Version, only: Collection[str] | None = None) -> CallResults:
        """A file at a time, since a test may rely on those before it."""
        files = {name.partition("::")[0] for name in only} if only else self.files
        present = [f"./{path}" for path in sorted(files) if version.get(path, b"") is not None]
        if not present:
            return {}
        limits = {name: _time_limit(outcome) for name, outcome in self.before.items()}
        # Never in the second run, so a test that recording disturbs is not blamed.
        watched = self._watched if version is self.runner.after and not only else []
        job = {"files": present, "tests": limits, "seconds": TEST_SECONDS, "watched": watched}
        # Rewriting assertions takes much of pytest's time, and only a failure's message needs it.
        job["options"] = [] if only and version is self.runner.after else ["--assert=plain"]
        results = await self.runner.run(version, job)
        for key, result in list(results.items()):
            if result.data:
                calls = result.data.recorded
                self.recorded[key] = tuple(c for c in calls if self.runner.masker.prose(c) == c)
                del results[key]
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

    def _recurs(self, name: str, before: CallResults, after: CallResults) -> bool:
        """A test's message may hold a temporary path."""
        first, again = self.after.get(name), after.get(name)
        return (first and first.kind) == (again and again.kind)

    def _differences(self) -> list[str]:
        """Also a new test that fails, and one that does not run any more."""
        new = (now for name, now in self.after.items() if name not in self.before)
        failing = [now.name for now in new if now.kind not in ("returned", "unfit")]
        # A parameter, such as the time, may give a test another name in each run.
        left = {name.partition("[")[0] for name in self.after}
        gone = [
            n for n, was in self.before.items() if was.meets and n.partition("[")[0] not in left
        ]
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


def _outcome(result: CallResult | None) -> tuple[str, str] | None:
    return (result.kind, result.text) if result else None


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
