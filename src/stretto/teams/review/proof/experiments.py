"""Experiments: calls of a module or tests of the project, and which of them the change breaks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath

from stretto.documents.examples import Case
from stretto.teams.review.change import SourceFile
from stretto.teams.review.proof import contradiction
from stretto.teams.review.proof.contradiction import CALL_SECONDS, SLOWDOWN, TEST_SECONDS, Kind
from stretto.teams.review.proof.examples import Example, in_docstrings
from stretto.teams.review.proof.functions import Function
from stretto.teams.review.proof.workshop import (
    CannotRun,
    Outcome,
    Outcomes,
    Version,
    Workshop,
    inside,
)

IMPORT = ""
IMPORT_SECONDS = 60
MAX_TEST_FILES = 30
MAX_TEST_BYTES = 1_000_000
_TEST_FILE = re.compile(r"(^|/)(tests?|test_[^/]*|[^/]*_test)\.py$")
_AMONG_TESTS = re.compile(r"(^|/)(tests?/|conftest\.py$)")


@dataclass(frozen=True)
class Breakage:
    kind: Kind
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
            kind = contradiction.breakdown(before, after) if after.name == IMPORT else None
        else:
            kind = contradiction.of_example(before, after, is_new=example in self._new)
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
        return (kind := contradiction.breakdown(before, after)) and Breakage(kind, before, after)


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
        kind = contradiction.of_test(before, after)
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
