"""Tests that the verifier writes. Code runs them on both versions, and decides what they prove.

Their number and their results are kept on the run's board, so a resume finds both.
"""

import asyncio
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from stretto import Key, context, tool
from stretto.report.translation import N_, Language, gettext
from stretto.sandbox import Ran
from stretto.sandbox.files import regular_file
from stretto.teams.review.findings import Finding, Proof
from stretto.teams.review.proof import Proving
from stretto.teams.review.report import Trial, TrialOutcome
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.repository import is_inside
from stretto.teams.review.versions import Versions
from stretto.workspace import toolchains
from stretto.workspace.results import MAX_REPORT_BYTES, TestResult, shortened
from stretto.workspace.runners import GoTest, Pytest, Runner, runner_for
from stretto.workspace.toolchains import NotInstalled, Toolchain
from stretto.workspace.tree import Overlay

MAX_TESTS = 24
MAX_TEST_CHARACTERS = 8000
MAX_RESULTS_SHOWN = 8
MAX_SCANNED_FILES = 2000
_RUNS_OF_A_TEST = 4
_COUNT = Key("tests written", int)
_HOLDS_KEYS = re.compile(r"(^|/)\.(env(\..*|rc)?|netrc|npmrc|pypirc|git-credentials)$")
# The user's environment may be older than the change, and that is no bug.
_LACKS_A_PACKAGE = re.compile(r"No module named|Cannot find (module|package) '[^./]")
# What is left of a secret that was cut in two could not be masked.
_AROUND_A_CUT = re.compile(r"(?<!\S)\S*\n\[…\]\n\S*")
_NAMES_AN_ERROR = re.compile(r"\b\w*Error\b[\w \[\]]{0,40}: .*|(?<!\S)\S+\.go:\d+:.*")
_STACK = re.compile(r"\n(?: +at |goroutine ).*", re.DOTALL)
_NO_RUNNER = N_("no test runner of this project was found for it")
_RUNNERS = "pytest, Jest, Vitest, node:test (if the test imports it) or go test"


@dataclass(frozen=True)
class Outcome:
    """Of one run of a test file. Its texts are masked."""

    results: tuple[TestResult, ...] = ()
    why_not_run: str = ""

    @property
    def passed(self) -> set[str]:
        return {result.name for result in self.results if result.state == "passed"}

    @property
    def failed(self) -> set[str]:
        failures = (result for result in self.results if result.state == "failed")
        return {result.name for result in failures if not _LACKS_A_PACKAGE.search(result.message)}


@dataclass(frozen=True)
class WrittenTest:
    path: str
    code: str
    base: Outcome
    head: Outcome
    regression: TestResult | None = None
    """A test in it that passed twice on the base, and failed twice on the head."""


class WrittenTests:
    """One review's. They can be run inside a `with` block."""

    def __init__(self, versions: Versions, proving: Proving, language: Language) -> None:
        self._versions, self._proving, self._language = versions, proving, language
        # One at a time, since a busy machine would make a test fail by chance.
        self._lock = asyncio.Lock()

    def __enter__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="stretto-", ignore_cleanup_errors=True)

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    @cached_property
    def tool(self) -> Callable[..., Any]:
        longest = MAX_TESTS * _RUNS_OF_A_TEST * self._proving.limits.seconds
        return tool(self.run_test, timeout_seconds=longest)

    async def run_test(self, path: str, code: str) -> str:
        """Run a new test file on the base and on the head, with the project's own test runner.

        There is no network, and nothing is installed or built first.

        Args:
            path: Where it goes, from the project's root: a new file, named and placed like the
                project's own tests. Python, JavaScript, TypeScript or Go.
            code: The whole file, in the style of the project's own tests.
        """
        path = path.removeprefix("./")
        if refusal := await asyncio.to_thread(self._refusal, path, code):
            return f"It was not run: {refusal}."
        board = context().board
        if (number := await board.update(_COUNT, lambda count: count + 1, default=0)) > MAX_TESTS:
            return f"It was not run: a review runs at most {MAX_TESTS} tests. Rule without it."
        # A call that was cut short after this write has its result already.
        if not (test := await board.get(key := _key(f"T{number}"))):
            async with self._lock:
                test = await self._compare(path, code)
            await board.set(key, test)
        return "\n".join([f"This is test T{number}.", *_told(test)])

    async def proof(self, name: str) -> Proof | None:
        """What the test of this name proves, if anything."""
        test = await context().board.get(_key(name)) if re.fullmatch(r"T\d{1,4}", name) else None
        return self._proof(test) if test else None

    async def trials(self, findings: Iterable[Finding]) -> list[Trial]:
        board, proofs = context().board, {finding.proof for finding in findings} - {None}
        numbers = range(1, min(await board.get(_COUNT, 0), MAX_TESTS) + 1)
        tests = filter(None, [await board.get(_key(f"T{number}")) for number in numbers])
        # The last try at a file stands for the earlier ones, unless one of those is a proof.
        ranked = sorted(tests, key=lambda test: self._proof(test) in proofs)
        trials = {test.path: self._trial(test, self._proof(test) in proofs) for test in ranked}
        return list(trials.values())

    def _proof(self, test: WrittenTest) -> Proof | None:
        if not (failure := test.regression):
            return None
        title = failure.name.partition("::")[2] or failure.name
        error = failure.message if test.path.endswith(".py") else _STACK.sub("", failure.detail)
        name, said = f"{test.path}::{title}", " ".join(error.split())
        return Proof(
            contradicts="new test",
            input=test.code,
            before=gettext(self._language, "{test} passes", test=name),
            after=gettext(self._language, "{test} fails: {error}", test=name, error=said[:500]),
        )

    def _trial(self, test: WrittenTest, is_proof: bool) -> Trial:
        outcome: TrialOutcome = "not run"
        failure = next((result for result in test.head.results if result.is_failure), None)
        detail = test.head.why_not_run
        if proof := self._proof(test):
            outcome, detail = ("reproduced", "") if is_proof else ("differs", proof.after)
        elif failure:
            words = N_("it fails, but was not seen to pass reliably before the change: {error}")
            if failure.name not in test.head.failed:
                words = N_("it cannot be loaded: {error}")
            detail = gettext(self._language, words, error=_cause(failure))
        elif test.head.passed:
            outcome = "held"
        return Trial(file=test.path, subject="tests", outcome=outcome, detail=detail)

    def _refusal(self, path: str, code: str) -> str | None:
        if not (is_inside(path) and path.isprintable()) or "node_modules" in path.split("/"):
            return "give a path inside the project, from its root"
        if len(code) > MAX_TEST_CHARACTERS:
            return f"a test may have at most {MAX_TEST_CHARACTERS:,} characters"
        if path.endswith(".go") and not path.endswith("_test.go"):
            return "the name of a Go test ends in _test.go"
        trees, new = (self._versions.head, self._versions.base), f"{path.casefold()}/"
        taken = (f"{own.casefold()}/" for tree in trees for own in (*tree.sources, *tree.files))
        if any(own.startswith(new) or new.startswith(own) for own in taken):
            return "the project has a file there. Choose a new name"
        return None

    async def _compare(self, path: str, code: str) -> WrittenTest:
        head = await self._run(path, code, in_base=False)
        base = await self._run(path, code, in_base=True) if head.results else head
        if broken := base.passed & head.failed:
            broken &= (await self._run(path, code, in_base=False)).failed
        if broken:
            broken &= (await self._run(path, code, in_base=True)).passed
        # In Go a failure's message is with the innermost test, not with those around it.
        failures = [result for result in head.results if result.name in broken]
        regression = max(failures, key=lambda result: bool(result.message), default=None)
        return WrittenTest(path, code, base, head, regression)

    async def _run(self, path: str, code: str, *, in_base: bool) -> Outcome:
        """Each run has a fresh copy of the project. They share only what Go has compiled."""
        folder = Path(self._scratch.name).resolve()
        tree = Overlay(self._versions.base if in_base else self._versions.head, {path: code})
        if not (runner := await asyncio.to_thread(runner_for, path, tree)):
            return Outcome(why_not_run=gettext(self._language, _NO_RUNNER))
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
            project, report = Path(name, "project"), Path(name, "report")
            try:
                await asyncio.to_thread(self._write, project, path, code, in_base=in_base)
                toolchain = await asyncio.to_thread(self._toolchain, runner, project)
            except NotInstalled as missing:
                return self._not_run(N_("{program} is not installed"), program=missing)
            except OSError as error:
                cause = error.strerror
                return self._not_run(N_("the project cannot be copied: {error}"), error=cause)
            if isinstance(runner, Pytest) and self._proving.sandbox.container:
                runner = replace(runner, python=self._proving.python or "python3")
            ran = await self._proving.sandbox.run(
                runner.command(report, [path]),
                project,
                writable=[folder],
                readable=toolchain.readable,
                first_on_path=toolchain.first_on_path,
                env={"GOCACHE": str(folder / "go"), **toolchain.env},
                limits=self._proving.limits,
            )
            return await asyncio.to_thread(self._read, runner, ran, project, report)

    def _write(self, project: Path, path: str, code: str, *, in_base: bool) -> None:
        """What a test prints goes to a model, so it is given no file that a model may not see."""
        head, base = self._versions.head, self._versions.base
        # A file that only one version could be given would make a difference of its own.
        unknown = {own for tree in (head, base) for own, text in tree.files.items() if text is None}

        def is_given(own: str) -> bool:
            return not (own in unknown or head.is_hidden(own) or _HOLDS_KEYS.search(own))

        (project / path).parent.mkdir(parents=True)
        self._versions.write(project, in_base=in_base, only=is_given)
        (project / path).write_text(code, "utf-8", errors="replace")

    def _toolchain(self, runner: Runner, project: Path) -> Toolchain:
        if self._proving.sandbox.container:  # Its image has its own.
            return Toolchain()
        if isinstance(runner, Pytest):
            return toolchains.for_python(self._proving.python, project.parent)
        if isinstance(runner, GoTest):
            return toolchains.for_go()
        checkout = self._proving.folder
        return toolchains.for_node(Path(checkout) if checkout else None, project)

    def _read(self, runner: Runner, ran: Ran, project: Path, report: Path) -> Outcome:
        def shown(text: str) -> str:
            text = _AROUND_A_CUT.sub("[…]", text.replace(f"{project}/", ""))
            return self._masker.prose(self._versions.masker.prose(text))

        if ran.stopped:
            return self._not_run(N_("the sandbox's limit on {limit}"), limit=ran.stopped)
        results = runner.read(regular_file(report, MAX_REPORT_BYTES) or b"", project)
        if not results:
            output = " ".join(shown(shortened(ran.output)).split())[-300:]
            words = N_("{runner} ran no test: {output}")
            return self._not_run(words, runner=runner.name, output=output)
        kept = (
            replace(r, name=shown(r.name), message=shown(r.message), detail=shown(r.detail))
            for r in results[: MAX_RESULTS_SHOWN**2]
        )
        return Outcome(tuple(kept))

    def _not_run(self, words: str, **values: object) -> Outcome:
        return Outcome(why_not_run=gettext(self._language, words, **values))

    @cached_property
    def _masker(self) -> Masker:
        """Knows the project's secrets, any of which a test may print."""
        masker, head = Masker(), self._versions.head
        for path, text in islice(head.texts(head.paths), MAX_SCANNED_FILES):
            masker.learn(text, path)
        return masker


def _key(name: str) -> Key[WrittenTest]:
    return Key(f"test {name}", WrittenTest)


def _cause(failure: TestResult) -> str:
    """Why a file was not loaded is seldom on the first line."""
    named = _NAMES_AN_ERROR.search(failure.detail) if failure.state == "not loaded" else None
    return (named[0] if named else failure.message)[:300]


def _told(test: WrittenTest) -> Iterator[str]:
    """For the verifier."""
    if not test.head.results:
        yield f"It was not run: {test.head.why_not_run}. Tests can use {_RUNNERS}."
        return
    for version, outcome in (("base", test.base), ("head", test.head)):
        yield f"On the {version}: {outcome.why_not_run}".rstrip()
        results = sorted(outcome.results, key=lambda result: not result.is_failure)
        for result in results[:MAX_RESULTS_SHOWN]:
            yield f"- {result.state}: {result.name[:200]}\n{shortened(result.detail, 1200)}".strip()
    if test.regression:
        yield "It passes on the base and fails on the head, and did so twice."
    elif test.base.passed & test.head.failed:
        yield "A second run gave another result, so it proves nothing."
    else:
        yield "It reproduces nothing. For that, a test must pass on the base, then load and fail."
