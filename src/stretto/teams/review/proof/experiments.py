"""Experiments: calls of a module or tests of the project, and which of them the change breaks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from stretto.documents.examples import Case
from stretto.teams.review.change import SourceFile
from stretto.teams.review.proof import contradiction
from stretto.teams.review.proof.contradiction import CALL_SECONDS, SLOWDOWN, TEST_SECONDS, Kind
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
    def __init__(self, workshop: Workshop, file: SourceFile, calls: Mapping[str, str | None]):
        super().__init__(workshop)
        self.file, self.calls = file, calls

    def is_of(self, file: SourceFile) -> bool:
        return file is self.file

    async def run(self, version: Version, only: Collection[str] | None = None) -> Outcomes:
        module = inside(self.file.path)
        if version[module] is None or (version is self.workshop.before and not self.file.is_diff):
            return {}
        calls = {call: wanted for call, wanted in self.calls.items() if not only or call in only}
        limits = {"seconds": CALL_SECONDS, "import_seconds": IMPORT_SECONDS}
        return await self.workshop.run(version, {"module": module, "calls": calls, **limits})


class Examples(Calls):
    """The documented examples, and the import of their module."""

    def __init__(
        self, workshop: Workshop, file: SourceFile, calls: Mapping[str, str], new: Collection[str]
    ) -> None:
        super().__init__(workshop, file, calls)
        self._new = new

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        if after.name == IMPORT:
            kind = contradiction.breakdown(before, after)
        else:
            kind = contradiction.of_example(before, after, is_new=after.name in self._new)
        return kind and Breakage(kind, before, after, self.calls.get(after.name))


class Reproductions(Calls):
    """A model's inputs. What they should give is never the model's to say."""

    def __init__(
        self, workshop: Workshop, file: SourceFile, function: Function, calls: Sequence[str]
    ) -> None:
        super().__init__(workshop, file, dict.fromkeys(calls))
        self._function = function

    async def breakages(self) -> list[Breakage]:
        found = await super().breakages()
        self.calls = {breakage.after.name: breakage.expected for breakage in found}
        return found

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        if after.name == IMPORT or before is None or before.kind != "returned":
            return None
        # The docstring may give this input and the old result, in words that no parser knows.
        is_documented = Case(after.name, before.text).is_quoted_in(self._function.docstring)
        if is_documented and after.kind not in ("unfit", "hung") and after.text != before.text:
            return Breakage("example", before, after, before.text)
        kind = contradiction.breakdown(before, after) if self._function.takes_what_it_took else None
        return kind and Breakage(kind, before, after)


class Tests(Experiment):
    def __init__(self, workshop: Workshop, files: Sequence[str]) -> None:
        super().__init__(workshop)
        self.files = files

    async def run(self, version: Version, only: Collection[str] | None = None) -> Outcomes:
        files = {name.partition("::")[0] for name in only} if only else self.files
        present = [f"./{path}" for path in sorted(files) if version.get(path, b"") is not None]
        if not present:
            return {}
        limits = only and {n: CALL_SECONDS + SLOWDOWN * self.before[n].seconds for n in only}
        job = {"files": present, "tests": limits, "seconds": TEST_SECONDS}
        outcomes = await self.workshop.run(version, job)
        # The tests of a file that cannot be loaded have all failed.
        unloaded = {name: outcomes.get(name.partition("::")[0]) for name in only or ()}
        return {n: o.model_copy(update={"name": n}) for n, o in unloaded.items() if o} | outcomes

    async def _both(self, only: Collection[str] | None) -> tuple[Outcomes, Outcomes]:
        before = await self.run(self.workshop.before, only)
        self.before = self.before or before
        if passed := [name for name, outcome in before.items() if outcome.meets]:
            return before, await self.run(self.workshop.after, passed)
        if only or not before:
            return before, {}
        raise CannotRun(next(iter(before.values())).text)

    def judge(self, before: Outcome | None, after: Outcome) -> Breakage | None:
        kind = contradiction.of_test(before, after)
        return kind and Breakage(kind, before, after)


def is_test(path: str) -> bool:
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
