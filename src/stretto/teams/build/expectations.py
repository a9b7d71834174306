"""What a test run showed, and which of its failures count against a task."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import get_args

from stretto.teams.build.report import Failure
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.results import State, TestResult, shortened
from stretto.workspace.snapshot import Files, Snapshot
from stretto.workspace.syntax import definitions, grammar_of

_MAX_DETAILED = 5
_FRAME = re.compile(r"^(?:(\S+):\d+: in \S+|(?:_ )+_? *| +at .*)$", re.MULTILINE)
_NEEDS_THE_NETWORK = re.compile(
    r"gaierror|name resolution|Network is unreachable|Connection refused|E(AI_AGAIN|CONNREFUSED)"
)


@dataclass(frozen=True, kw_only=True)
class TestRun:
    """One pass of set-up, lint, build and tests over a version of the project."""

    autofixed: Files
    """What the lint command changed, among the files that it was asked to autofix."""
    errors: dict[str, str]
    """The output of each command that failed, by its name: set-up, lint, build or test."""
    tests: tuple[TestResult, ...] | None = None
    """None if the test command wrote no report."""
    counted: int | None = None
    """Without a report, how many tests its output says have passed."""
    was_run: bool = True
    rewritten: tuple[str, ...] = ()
    """The project's own test files that were changed, which only a requirement can ask for."""
    unloaded: tuple[str, ...] = ()
    """The test files that could not be loaded, and that bear on the change."""
    unreliable: tuple[str, ...] = ()
    """Tests that failed once by chance, or that now fail without the change too."""

    @property
    def doubts(self) -> list[str]:
        """Why it is no pass, even if nothing in it counts against the change."""
        return [f"{file} bears on the change, and could not be loaded." for file in self.unloaded]

    def named_as(self, before: "TestRun") -> "TestRun":
        """A name that holds the time or a random value is new in each run. It gets its old one."""
        old, now = ({test.name for test in run.tests or ()} for run in (before, self))
        gone, new = (
            _by_family(
                t for t in run.tests or () if t.name not in known and t.state != "not loaded"
            )
            for run, known in ((before, now), (self, old))
        )
        names = {
            test.name: was.name
            for family, lost in gone.items()
            if len(lost) <= len(new[family]) and not is_in(lost[0], self.rewritten)
            for was, test in zip(lost, new[family], strict=False)
        }
        tests = (replace(test, name=names.get(test.name, test.name)) for test in self.tests or ())
        return replace(self, tests=tuple(tests)) if names else self

    def named(self, state: State) -> list[str]:
        return [test.name for test in self.tests or () if test.state == state]

    @property
    def failed(self) -> list[str]:
        return [test.name for test in self.tests or () if test.is_failure]

    @property
    def all_that_failed(self) -> list[str]:
        return [*self.failed, *map(command_name, self.errors)]

    def describe(self, before: "TestRun | None" = None, limit: int = 8000) -> str:
        """For an agent, in about `limit` characters. What failed `before` too is only named."""
        known = set(before.failed if before else ())
        failed = [test for test in self.tests or () if test.is_failure]
        new = [test for test in failed if test.name not in known]
        sections = {f"{command_name(name)} failed": text for name, text in self.errors.items()}
        sections |= {f"{test.name} {test.state}": test.detail for test in new[:_MAX_DETAILED]}
        room = limit * 3 // 4 // max(len(sections), 1)
        lines = [self.tally]
        lines += [f"## {title}\n{shortened(text, room)}" for title, text in sections.items()]
        for title, names in (
            ("Also failed", [test.name for test in new[_MAX_DETAILED:]]),
            ("Failed before the change too", [t.name for t in failed if t.name in known]),
        ):
            if names:
                lines.append(shortened("\n".join([f"## {title}", *names]), limit // 8))
        return "\n".join(lines)

    @property
    def tally(self) -> str:
        """Such as "12 passed, 1 failed"."""
        if self.tests is None:
            return "no results test by test" if self.counted is None else f"{self.counted} passed"
        counts = Counter(test.state for test in self.tests)
        parts = (f"{counts[state]} {state}" for state in get_args(State) if counts[state])
        return ", ".join(parts) or "no test ran"


def _by_family(tests: Iterable[TestResult]) -> defaultdict[str, list[TestResult]]:
    """The cases of one parametrised test. In JavaScript, where no name shows that, a file's."""
    families = defaultdict(list)
    for test in tests:
        cut = {".py": r"\[.*", ".go": r"(?<=::)(\w+)/.*"}.get(PurePosixPath(test.file).suffix)
        family = re.sub(cut, "", test.name, flags=re.DOTALL) if cut else test.file or test.name
        families[test.file + family].append(test)
    return families


def unloaded_on_change(test_run: TestRun, project: Snapshot) -> tuple[str, ...]:
    """Those that name changed code or what it defines, and packages that hold it. It blocks."""
    unloaded = {test.file for test in test_run.tests or () if test.is_uncollected}
    changed = [path for path in project.files if grammar_of(path) and not is_test(path)]
    names = set()
    for path in map(PurePosixPath, changed if unloaded else ()):
        names.add(path.parent.name if path.stem in ("__init__", "index") else path.stem)
        for text in (project.clone.text(str(path)), project.text(str(path))):
            names.update(_outermost(str(path), text or ""))

    def bears_on_change(file: str) -> bool:
        own = next((path for path in project.paths if f"/{path}".endswith(f"/{file}")), None)
        if own is None:  # A package, or a folder that its conftest.py keeps from being collected.
            tests = (p for p in project.paths if p.startswith(f"{file}/") and is_test(p))
            holds_change = any(PurePosixPath(path).is_relative_to(file or ".") for path in changed)
            return holds_change or any(map(bears_on_change, filter(is_module, tests)))
        words = re.findall(r"[\w$]+", project.text(own) or "")
        subject = re.sub(r"^test_|[._-](test|spec)$", "", PurePosixPath(own).stem)
        return not names.isdisjoint([subject, *words])

    return tuple(sorted(filter(bears_on_change, unloaded)))


def _outermost(path: str, text: str) -> Iterator[str]:
    end = 0
    for definition in definitions(path, text):
        if definition.first > end:
            end = definition.last
            yield definition.name


def command_name(name: str) -> str:
    return f"the {name} command"


def output_tail(output: str) -> str:
    """How a command ended, and then the end of what it printed."""
    printed, _, ending = output.rpartition("\n")
    return f"{ending}\n{printed[-1500:]}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Expectations:
    """What a test run must show for a task to pass."""

    before: TestRun
    """The test run of the code that the task started from."""
    generated: Collection[str] = ()
    must_run: Collection[TestResult] = ()
    """The tests that an earlier attempt ran."""
    names: Collection[str] = ()
    """A test that failed before must pass now if it uses one of these, and none of `not_yet`."""
    not_yet: Collection[str] = ()

    def failures_in(self, test_run: TestRun) -> list[Failure]:
        test_run = test_run.named_as(self.before)
        # Lint that failed before cannot be told apart from lint that the change brought.
        errors = [
            Failure(command_name(name), "project", output_tail(output), output)
            for name, output in test_run.errors.items()
            if not (name == "lint" and name in self.before.errors)
        ]
        if test_run.tests is None:
            return errors or list(self._fewer_tests(test_run))
        return [
            *errors,
            *(f for f in self._failed(test_run.tests) if f.name not in test_run.unreliable),
            *self._no_longer_run(test_run.tests, test_run.rewritten),
        ]

    def _failed(self, tests: Collection[TestResult]) -> Iterator[Failure]:
        failed_before = set(self.before.failed)
        passed_before = set(self.before.named("passed"))
        unloaded = {test.file for test in self.before.tests or () if test.state == "not loaded"}
        for test in (test for test in tests if test.is_failure):
            # The change has made its file load, so it tests this task's code or a later one's.
            is_freed = test.name not in passed_before and test.file in unloaded - {""}
            is_old = test.name in failed_before or (is_freed and _uses(test, self.not_yet))
            if is_in(test, self.generated):
                yield Failure(test.name, "tester", test.message, test.detail)
            elif not is_old or self._is_due(test):
                yield Failure(test.name, "project", test.message, test.detail)

    def _no_longer_run(
        self, tests: Collection[TestResult], rewritten: Collection[str]
    ) -> Iterator[Failure]:
        """A test that is skipped or gone no longer fails, and is no better for that."""
        ran = {test.name for test in tests if test.state != "skipped"}
        unloaded = {test.file for test in tests if test.state == "not loaded"}
        passed = [
            test
            for test in self.before.tests or ()
            if test.state == "passed" and not is_in(test, rewritten)
        ]
        for test in {test.name: test for test in [*passed, *self.must_run]}.values():
            if test.name not in ran and test.file not in unloaded:
                reason = "it ran before, and now does not"
                yield Failure(test.name, "project", reason, reason)

    def _fewer_tests(self, test_run: TestRun) -> Iterator[Failure]:
        """Without a report, a count is all that shows a test command that was hollowed out."""
        if (test_run.counted or 0) < (
            before := self.before.counted or len(self.before.named("passed"))
        ):
            reason = f"it passed {before} test(s) before, and now runs fewer"
            yield Failure(command_name("test"), "project", reason, reason)

    def _is_due(self, test: TestResult) -> bool:
        can_pass = not (_uses(test, self.not_yet) or _NEEDS_THE_NETWORK.search(test.detail))
        return can_pass and _uses(test, self.names)


def is_in(test: TestResult, files: Collection[str]) -> bool:
    """Not every runner names a test's file, but most put its stem in the test's name."""
    if test.file:
        # A runner's paths start from its own folder, which may be below the project's.
        return any(f"/{file}".endswith(f"/{test.file}") for file in files)
    stems = (re.escape(PurePosixPath(file).stem) for file in files)
    return any(re.search(rf"\b{stem}\b", test.name) for stem in stems)


def _uses(test: TestResult, names: Collection[str]) -> bool:
    """By its own lines. The rest of a traceback names whatever happened to be on the stack."""
    first, *rest = _FRAME.split(test.detail)
    frames = zip(rest[::2], rest[1::2], strict=True)
    own = [lines for file, lines in frames if file and is_in(test, [file])]
    errors = re.findall(r"(?m)^E +(?:Import|ModuleNotFound|Name|Attribute)Error.*", test.detail)
    text = "\n".join([first, *own, *errors])
    any_name = "|".join(re.escape(name) for name in names if not name.endswith("__"))
    pattern = rf"\b(?:{any_name})[('.]|\bimport\b.*\b(?:{any_name})\b"
    return bool(any_name and re.search(pattern, text))
