"""Runs documented examples, generated inputs and tests before and after the change.

A different result alone proves nothing. A bug is proved only by a result that contradicts an
example or a test, or by a crash or hang on an input that worked.
"""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Literal

from stretto.documents.examples import Case, case_of, doctests_in, inline_examples_in
from stretto.documents.python import parse
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import SourceFile
from stretto.teams.review.language import Language, say
from stretto.teams.review.proof.functions import Function
from stretto.teams.review.proof.runner import (
    THE_REST,
    CannotRun,
    Outcome,
    Outcomes,
    Version,
    Workshop,
    inside,
)
from stretto.teams.review.report import Trial

MAX_PAGES = 200
MAX_PAGE_BYTES = 200_000
MAX_DOCTESTS_IN_A_TEXT = 100
_PAGE = re.compile(r"\.(md|rst)$", re.IGNORECASE)
# What these say was true once.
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
Contradiction = Literal["example", "test", "crash", "hang"]
_FAILURES = ("refused", "crashed", "hung")


@dataclass(frozen=True)
class Example:
    source: str
    """Statements, of which the last is the expression that is judged."""
    expected: str | None = None
    history: tuple[str, ...] = ()
    """All the doctests before it, on whose effects it may rely."""

    @property
    def is_exact(self) -> bool:
        """Any other text may be a sketch, and is believed only once the code has matched it."""
        return bool(case_of("f()", self.expected or "")) and "..." not in (self.expected or "")


def in_docstrings(source: str) -> list[Example]:
    """In all of them: a changed helper breaks its callers' examples too."""
    module = parse(source)
    holders = (
        node
        for node in (ast.walk(module) if module else ())
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    )
    return [example for node in holders for example in _in(ast.get_docstring(node) or "")]


def in_pages(workshop: Workshop) -> list[Example]:
    pages = [path for path in workshop.paths if _PAGE.search(path) and not _HISTORY.search(path)]
    pages.sort(key=lambda page: page.count("/"))
    texts = (decode(workshop.read(page, MAX_PAGE_BYTES)) for page in pages[:MAX_PAGES])
    return [example for text in texts for example in _in(with_plain_ends(text or ""))]


def _in(text: str) -> Iterator[Example]:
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
class Breakage:
    kind: Contradiction
    before: Outcome | None
    after: Outcome
    expected: str | None = None

    def is_mended(self, outcome: Outcome | None) -> bool:
        if outcome is None or self.kind in ("example", "test") or self.expected:
            return bool(outcome and outcome.meets)
        return outcome.kind == "returned"


class Experiment(ABC):
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.before: Outcomes = {}
        self.after: Outcomes = {}

    @abstractmethod
    async def run(self, version: Version, only: Collection[str] | None = None) -> Outcomes: ...

    @abstractmethod
    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None: ...

    def is_of(self, file: SourceFile) -> bool:
        return False

    async def breakages(self) -> list[Breakage]:
        """Each is seen twice, since what fails by chance proves nothing."""
        self.before, self.after = await self._both(None)
        if not (found := self._judged(self.before, self.after)):
            return []
        again = self._judged(*await self._both(found))
        return [breakage for name, breakage in found.items() if name in again]

    async def _both(self, only: Collection[str] | None) -> tuple[Outcomes, Outcomes]:
        before = await self.run(self.workshop.before, only)
        return before, await self.run(self.workshop.after, only)

    def _judged(self, before: Outcomes, after: Outcomes) -> dict[str, Breakage]:
        judged = ((name, self.judge(before.get(name), now)) for name, now in after.items())
        return {name: breakage for name, breakage in judged if breakage}


class Calls(Experiment):
    def __init__(self, workshop: Workshop, file: SourceFile, calls: Iterable[Example]) -> None:
        super().__init__(workshop)
        self.file, self.calls = file, {call.source: call for call in calls}

    def is_of(self, file: SourceFile) -> bool:
        return file is self.file

    async def run(self, version: Version, only: Collection[str] | None = None) -> Outcomes:
        module = inside(self.file.path)
        if version[module] is None or (version is self.workshop.before and not self.file.is_diff):
            return {}
        calls = [asdict(call) for name, call in self.calls.items() if not only or name in only]
        limits = {"seconds": CALL_SECONDS, "import_seconds": IMPORT_SECONDS}
        return await self.workshop.run(version, {"module": module, "calls": calls, **limits})


class Examples(Calls):
    """The documented examples, and the import of their module."""

    def __init__(self, workshop: Workshop, file: SourceFile, cited: Iterable[Example]) -> None:
        own = in_docstrings(file.whole or "")
        super().__init__(workshop, file, [*cited, *own])
        old = {(e.source, e.expected) for e in in_docstrings(file.before() or "")}
        self._new = {e for e in own if e.is_exact and (e.source, e.expected) not in old}

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        if (example := self.calls.get(after.name)) is None:
            kind = breakdown(before, after) if after.name == IMPORT else None
        else:
            kind = of_example(before, after, is_new=example in self._new)
        return kind and Breakage(kind, before, after, example.expected if example else None)


class Reproductions(Calls):
    """A model's inputs. What they should give is never the model's to say."""

    def __init__(
        self, workshop: Workshop, file: SourceFile, function: Function, calls: Sequence[str]
    ) -> None:
        super().__init__(workshop, file, map(Example, calls))
        self._function = function

    async def breakages(self) -> list[Breakage]:
        found = await super().breakages()
        self.calls = {b.after.name: Example(b.after.name, b.expected) for b in found}
        return found

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        function = self._function
        if after.name == IMPORT or before is None or before.kind != "returned":
            return None
        # The docstring may give this input and the old result, in words that no parser knows.
        was, now = (Case(after.name, outcome.text) for outcome in (before, after))
        prose = function.unchanged_docstring
        if after.kind == "returned" and was.is_quoted_in(prose) and not now.is_quoted_in(prose):
            return Breakage("example", before, after, before.text)
        is_meant = after.kind == "crashed" and function.newly_documents(after.text.split(":")[0])
        if is_meant or not function.takes_what_it_took:
            return None
        return (kind := breakdown(before, after)) and Breakage(kind, before, after)


class Tests(Experiment):
    def __init__(self, workshop: Workshop, files: Sequence[str]) -> None:
        super().__init__(workshop)
        self.files = files

    async def run(self, version: Version, only: Collection[str] | None = None) -> Outcomes:
        """A file at a time, since a test may rely on those before it."""
        files = {name.partition("::")[0] for name in only} if only else self.files
        present = [f"./{path}" for path in sorted(files) if version.get(path, b"") is not None]
        if not present:
            return {}
        limits = {name: _time_for(outcome) for name, outcome in self.before.items()}
        job = {"files": present, "tests": limits, "seconds": TEST_SECONDS}
        outcomes = await self.workshop.run(version, job)
        # With a file or a `conftest.py` that cannot be loaded, all the tests under it have failed.
        unloaded = {name: o for name, o in outcomes.items() if "::" not in name}
        for name in self.before.keys() - outcomes.keys():
            if cause := next((o for top, o in unloaded.items() if name.startswith(top)), None):
                outcomes[name] = cause.model_copy(update={"name": name})
        return outcomes

    async def _both(self, only: Collection[str] | None) -> tuple[Outcomes, Outcomes]:
        before = await self.run(self.workshop.before, only)
        self.before = self.before or before
        if before and not only and not any(outcome.meets for outcome in before.values()):
            raise CannotRun(next(iter(before.values())).text)
        return before, await self.run(self.workshop.after, only)

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        kind = of_test(before, after)
        return kind and Breakage(kind, before, after)


def _time_for(earlier: Outcome) -> float:
    """A test that hung before proves nothing, so it is not waited for again."""
    return 0.01 if earlier.kind == "hung" else CALL_SECONDS + SLOWDOWN * earlier.seconds


def is_run_by_pytest(path: str) -> bool:
    return bool(_TEST_FILE.search(path) or _AMONG_TESTS.search(path))


def tests_of(workshop: Workshop, changed: Sequence[str], names: Collection[str]) -> list[str]:
    """All the test files of a small project. Of a large one, those that name what changed."""
    tests = list(filter(_TEST_FILE.search, workshop.paths))
    if len(tests) <= MAX_TEST_FILES:
        return tests
    paths = list(map(PurePosixPath, changed))
    modules = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}

    def closeness(test: str) -> int:
        words = set(re.findall(r"\w+", workshop.read(test, MAX_TEST_BYTES).decode("latin-1")))
        subject = re.sub("^test_|_test$", "", PurePosixPath(test).stem)
        is_own = test in changed or subject in modules
        return 4 * is_own + 2 * (not words.isdisjoint(names)) + (not words.isdisjoint(modules))

    scores = {test: closeness(test) for test in tests}
    return sorted(filter(scores.get, tests), key=lambda test: -scores[test])[:MAX_TEST_FILES]


def of_example(before: Outcome | None, after: Outcome, *, is_new: bool) -> Contradiction | None:
    """An example that failed already is no news of this change, unless the change wrote it."""
    if after.meets or after.kind == "unfit":
        return None
    if after.kind == "hung":
        return breakdown(before, after)
    return "example" if is_new or (before and before.meets) else None


def of_test(before: Outcome | None, after: Outcome) -> Contradiction | None:
    has_broken = before and before.meets and not after.meets
    return "test" if has_broken and after.kind != "unfit" else None


def breakdown(before: Outcome | None, after: Outcome) -> Contradiction | None:
    if before is None or before.kind != "returned":
        return None
    if after.kind == "hung" and before.seconds * SLOWDOWN <= after.seconds:
        return "hang"
    return "crash" if after.kind == "crashed" else None


def told(outcome: Outcome, language: Language) -> str:
    if outcome.kind == "hung":
        return say(language, "no result after {seconds} s", seconds=int(outcome.seconds))
    if outcome.kind == "returned":
        return outcome.text or say(language, "passes")
    return say(language, "raises {error}", error=outcome.text)


def message(kind: Contradiction, subject: str, language: Language) -> str:
    match kind:
        case "example":
            return say(language, "`{input}` contradicts its documented example.", input=subject)
        case "test":
            return say(language, "The change breaks the test `{input}`.", input=subject)
        case "crash":
            return say(language, "`{input}` worked before the change, and crashes.", input=subject)
        case "hang":
            return say(language, "`{input}` worked before the change, and hangs.", input=subject)


def trials_of(
    experiment: Experiment, broken: Sequence[Breakage], path: str, subject: str, language: Language
) -> list[Trial]:
    """Empty if nothing could be compared."""
    trial, before, after = (
        partial(Trial, file=path, subject=subject),
        experiment.before,
        experiment.after,
    )
    worked = {n for n, was in before.items() if was.kind == "returned" and n in after}
    met = {name for name, now in after.items() if now.meets}
    count = len((worked | met) - {IMPORT} | {breakage.after.name for breakage in broken})
    trials = []
    if broken:
        detail = say(language, "{some} of {count} failed", some=len(broken), count=count)
        trials.append(trial(outcome="reproduced", detail=detail))
    elif name := next(iter(_differences(experiment)), None):
        was, now = (_told(side.get(name), language) for side in (before, after))
        detail = say(
            language, "{input}: was {before}, now {after}", input=name, before=was, after=now
        )
        trials.append(trial(outcome="differs", detail=detail))
    elif count:
        trials.append(trial(outcome="held", detail=say(language, "{count} run", count=count)))
    if isinstance(experiment, Tests):
        named = {THE_REST, *after}
        unloaded = (o for name, o in before.items() if "::" not in name and name in named)
        trials += [trial(outcome="not run", detail=f"{o.name}: {o.text}") for o in unloaded]
    return trials


def _differences(experiment: Experiment) -> list[str]:
    """Also a test that no longer runs, and a new one that fails."""
    before, after = experiment.before, experiment.after
    altered = [
        name
        for name, was in before.items()
        if was.kind == "returned"
        and (now := after.get(name))
        and not now.meets
        and (was.kind, was.text) != (now.kind, now.text)
    ]
    if isinstance(experiment, Tests):
        altered += [n for n, now in after.items() if n not in before and now.kind in _FAILURES]
        altered += [name for name, was in before.items() if was.meets and name not in after]
    return [name for name in altered if name != IMPORT]


def _told(outcome: Outcome | None, language: Language) -> str:
    return told(outcome, language) if outcome else say(language, "not run")
