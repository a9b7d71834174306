"""Runs the experiments, cheapest first, and turns each failure into a finding at its cause."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from stretto import context, each, step
from stretto.report.translation import N_, gettext
from stretto.teams.review.change import Change, Edit, SourceFile
from stretto.teams.review.filetypes import DELETED, is_lock_file, is_python
from stretto.teams.review.findings import Finding, Fix, Proof, quote
from stretto.teams.review.fixes import apply_edit, fix_of, is_valid_edit, propose_edit
from stretto.teams.review.proof import ProofResult, Proving
from stretto.teams.review.proof.experiments import (
    IMPORT,
    MAX_FUNCTIONS,
    Example,
    Examples,
    Experiment,
    Failure,
    GeneratedCalls,
    Tests,
    describe,
    is_run_by_pytest,
    page_examples,
    search,
    tests_of,
)
from stretto.teams.review.proof.functions import Function, affected_functions, changed_functions
from stretto.teams.review.proof.runner import (
    THE_REST,
    CannotRun,
    SandboxRunner,
    as_python_source,
    relative_path,
)
from stretto.teams.review.report import Trial, TrialOutcome
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.settings import Settings

TESTS, EXAMPLES, INPUTS = "tests", "examples", "inputs"
MAX_INPUT_IN_MESSAGE = 120
MAX_EDITS_TRIED = 16
_TELLING = ("reproduced", "differs")

_FIX_OR_UPDATE = N_("Fix the code, or else update what it contradicts.")
_HANDLE_OR_REFUSE = N_("Handle this input, or refuse it with a clear error.")
_WORDING = {
    "example": (N_("`{input}` contradicts its documented example."), _FIX_OR_UPDATE),
    "test": (N_("The change breaks the test `{input}`."), _FIX_OR_UPDATE),
    "crash": (N_("`{input}` worked before the change, and crashes."), _HANDLE_OR_REFUSE),
    "hang": (N_("`{input}` worked before the change, and hangs."), _HANDLE_OR_REFUSE),
}


@dataclass(frozen=True)
class _Target:
    """A file to run, with what the tests have shown of it."""

    path: str
    findings: tuple[Finding, ...]
    recorded: dict[str, tuple[str, ...]]


class Reproducer:
    """Runs the project's tests, then the documented examples, then generated inputs."""

    def __init__(self, change: Change, proving: Proving, settings: Settings) -> None:
        self._change, self._settings, self._language = change, settings, settings.lang
        self._runner = SandboxRunner(proving, change, settings.lang)
        self._python = [f for f in change.files if is_python(f.path) and not f.is_generated]
        self._files = {f.path: f for f in self._python if not is_run_by_pytest(f.path)}
        self._builder = _FindingBuilder(change, settings)

    async def prove(self) -> ProofResult:
        paths = [file.path for file in self._python] + [gone.path for gone in self._change.former]
        if not paths:
            return ProofResult()
        proved = await step(self._run_tests, name=TESTS)(paths)
        targets = [
            _Target(
                path,
                tuple(finding for finding in proved.findings if finding.file == path),
                {
                    key: calls
                    for key, calls in proved.recorded.items()
                    if key.startswith(f"{path}:")
                },
            )
            for path in self._files
        ]
        for more in await each(step(self._run_file, name="prove"), limit=1)(targets):
            proved.add(more)
        # The formats for CI have no place for trials, and silence would read as a pass.
        if missed := [trial for trial in proved.trials if trial.outcome == "not run"]:
            context().warn(f"{len(missed)} trial(s) could not run, such as: {missed[0].detail}")
        return proved

    async def _run_tests(self, paths: list[str]) -> ProofResult:
        changed = [file for file in self._python if file.is_diff and file.whole is not None]
        changed += [SourceFile(former.path, (), "") for former in self._change.former]
        if not changed:
            return ProofResult()
        try:
            names = {function.new.name for f in changed for function in changed_functions(f)}
            files = tests_of(self._runner, [relative_path(file.path) for file in changed], names)
            missing = _missing_files(self._change)
            if files and missing and not self._runner.is_applied:
                reason = N_("apply the change first: the tests may need {file}")
                raise CannotRun(gettext(self._language, reason, file=missing[0]))
            tests = Tests(self._runner, files, changed)
            return replace(await self._try(changed[0], TESTS, tests), recorded=tests.recorded)
        except CannotRun as error:
            return _not_run(changed[0].path, TESTS, str(error))

    async def _run_file(self, target: _Target) -> ProofResult:
        try:
            return await self._examine(target)
        except CannotRun as error:
            return _not_run(target.path, EXAMPLES, str(error))

    async def _examine(self, target: _Target) -> ProofResult:
        file = self._files[target.path]
        if file.whole is None:
            raise CannotRun(gettext(self._language, "the diff is here, but not its file"))
        functions = changed_functions(file)
        names = {function.name.partition(".")[0] for function in functions}
        cited = (example for example in self._pages if names & _words(example.source))
        examples = Examples(self._runner, file, cited)
        proved = await self._try(file, EXAMPLES, examples)
        if (loaded := examples.after.get(IMPORT)) is None or loaded.kind != "returned":
            if proved.findings:
                return proved
            raise CannotRun(describe(loaded, self._language) if loaded else "")
        lines = [finding.line for finding in (*target.findings, *proved.findings)]
        # One proof of a function's bug is enough.
        left = [f for f in affected_functions(file) if not any(n in f.lines for n in lines)]
        if any(function in functions for function in left) or (left and not lines):
            try:
                proved.add(await self._compare(examples, left, target))
            except CannotRun as error:
                proved.add(_not_run(file.path, INPUTS, str(error)))
        return proved

    @cached_property
    def _pages(self) -> list[Example]:
        return page_examples(self._runner)

    async def _compare(
        self, examples: Examples, functions: list[Function], target: _Target
    ) -> ProofResult:
        """Runs both versions of each function on generated inputs."""
        file, language, masker = examples.file, self._language, self._runner.masker
        results = await search(examples, functions[:MAX_FUNCTIONS], target.recorded)
        found = {f: r.data for f in functions if (r := results.get(f.name)) and r.data}
        calls = GeneratedCalls(self._runner, file, found)
        broken = await calls.failures()
        proved = ProofResult(await self._builder.findings(calls, broken, file))
        failing = {failure.after.name for failure in broken}
        for function in functions:
            outcome: TrialOutcome
            if (seen := found.get(function)) is None:
                stopped = results.get(function.name) or results.get(THE_REST)
                outcome, detail = (
                    "not run",
                    stopped.text
                    if stopped
                    else gettext(language, "too many functions have changed"),
                )
            elif seen.input in (*failing, *calls.differing):
                outcome = "reproduced" if seen.input in failing else "differs"
                detail = calls.difference(seen.input, language)
            elif seen.compared:
                outcome, detail = "held", gettext(language, "{count} run", count=seen.compared)
            else:
                outcome, detail = (
                    "not run",
                    gettext(language, "no input was found that worked before"),
                )
            # An unchanged function is listed only for a difference that no other has shown.
            is_news = outcome in _TELLING and not any(t.outcome == outcome for t in proved.trials)
            if function in changed_functions(file) or is_news:
                detail = masker.prose(detail)
                proved.trials.append(
                    Trial(file=file.path, subject=function.name, outcome=outcome, detail=detail)
                )
        return proved

    async def _try(self, file: SourceFile, subject: str, experiment: Experiment) -> ProofResult:
        # An example with a mask in it is not the one that its author wrote.
        broken = [
            b for b in await experiment.failures() if MASK not in f"{b.after.name}{b.expected}"
        ]
        findings = await self._builder.findings(experiment, broken, file)
        covered, runner = experiment.trials(broken, self._language), self._runner
        trials = [
            Trial(file=file.path, subject=subject, outcome=kind, detail=runner.masker.prose(text))
            for kind, text in covered
        ]
        return ProofResult(findings, trials)


@dataclass(frozen=True)
class _Candidate:
    """A possible fix: an edit of the file as it is after the change."""

    file: SourceFile
    edit: Edit

    @property
    def fix(self) -> Fix | None:
        fix = fix_of(self.file, self.edit)
        return fix and replace(fix, is_tested=True)

    async def fixes(
        self, experiment: Experiment, broken: Sequence[Failure], *, strict: bool = False
    ) -> list[Failure]:
        """The failures that it fixes. If `strict`, none if it breaks something that passed."""
        if not is_valid_edit(self.file, text := apply_edit(self.file, self.edit)):
            return []
        version = {
            **experiment.runner.after,
            relative_path(self.file.path): as_python_source(self.file, text),
        }
        passing = [name for name, now in experiment.after.items() if strict and now.meets]
        try:
            results = await experiment.run(version, [*(b.after.name for b in broken), *passing])
        except CannotRun:
            return []
        if not all(name in results and results[name].meets for name in passing):
            return []
        return [each for each in broken if each.is_fixed(results.get(each.after.name))]

    async def narrowed(self, experiment: Experiment, broken: list[Failure]) -> "_Candidate":
        """One of its lines, if that alone fixes the same failures."""
        edit = self.edit
        if 1 < len(edit.removed) == len(edit.added) <= MAX_EDITS_TRIED:
            pairs = zip(edit.removed, edit.added, strict=True)
            for number, (now, was) in enumerate(pairs, edit.start):
                line = _Candidate(self.file, Edit(number, (now,), (was,)))
                if await line.fixes(experiment, broken) == broken:
                    return line
        return self


class _FindingBuilder:
    """Turns failures into findings, each at the line that caused it and with a tested fix."""

    def __init__(self, change: Change, settings: Settings) -> None:
        self._settings, self._language, self._former = settings, settings.lang, change.former
        # Reverting a test's edit would only silence the test.
        known = (file for file in change.files if file.whole is not None)
        self._files = [file for file in known if not is_run_by_pytest(file.path)]

    async def findings(
        self, experiment: Experiment, broken: Sequence[Failure], file: SourceFile
    ) -> list[Finding]:
        """A failure that no single edit explains is reported on `file`."""
        if not broken:
            return []
        findings, edits = [], self._edits(experiment, broken)
        async for failure, candidate in _causes(experiment, broken, edits):
            if candidate:
                place, cause = candidate.file, candidate.edit.start
            else:
                place = await self._deleted(experiment, failure) or file
                cause = _start_of_named(changed_functions(place), failure)
            proof = self._proof(failure, file, experiment.runner.masker)
            finding = self._finding(place, _nearest_line(place, cause), proof)
            if candidate and not await candidate.fixes(experiment, [failure], strict=True):
                candidate = None
            # Reverting more than a line would undo the author's work, so a model tries first.
            if not candidate or max(len(candidate.edit.removed), len(candidate.edit.added)) > 1:
                edit = await propose_edit(finding, place, self._settings.agents.fixer)
                if edit and await _Candidate(place, edit).fixes(experiment, [failure], strict=True):
                    candidate = _Candidate(place, edit)
            findings.append(replace(finding, fix=candidate.fix if candidate else None))
        return self._settings.rules.rate(findings)

    async def _deleted(self, experiment: Experiment, failure: Failure) -> SourceFile | None:
        """The file whose deletion is the cause, if that is so."""
        runner, name = experiment.runner, failure.after.name
        for former in self._former[:MAX_EDITS_TRIED]:
            restored = {**runner.after, relative_path(former.path): former.text.encode()}
            if failure.is_fixed((await experiment.run(restored, [name])).get(name)):
                return SourceFile(former.path, (), "")
        return None

    def _edits(
        self, experiment: Experiment, broken: Sequence[Failure]
    ) -> list[tuple[SourceFile, Edit]]:
        """First those in a function that a failing call or test names, then in such a file."""
        names = " ".join(failure.after.name for failure in broken)
        ranked = []
        for file in self._files:
            is_named = experiment.is_of(file) or PurePosixPath(file.path).stem in names
            named = [f.lines for f in changed_functions(file) if f.new.name in names]
            for edit in file.edits():
                is_within = any(span.start <= edit.start <= span.stop for span in named)
                ranked.append((2 * is_named + is_within, file, edit))
        return [(file, edit) for _, file, edit in sorted(ranked, key=lambda each: -each[0])]

    def _proof(self, failure: Failure, file: SourceFile, masker: Masker) -> Proof:
        before, after = failure.before, failure.after
        has_run = before and before.kind != "unfit"
        return Proof(
            contradicts=failure.kind,
            input=masker.prose(after.name)
            or f"import {PurePosixPath(relative_path(file.path)).stem}",
            before=describe(before, self._language) if before and has_run else None,
            after=describe(after, self._language),
            expected=failure.expected and masker.prose(failure.expected),
        )

    def _finding(self, file: SourceFile, line: int, proof: Proof) -> Finding:
        subject = " ".join(proof.input.replace("\n", "; ").split())
        if len(subject) > MAX_INPUT_IN_MESSAGE:
            subject = f"{subject[:MAX_INPUT_IN_MESSAGE]}…"
        message, advice = _WORDING[proof.contradicts]
        return Finding(
            file=file.path,
            line=line,
            severity="high",
            category="logic",
            cwe=None,
            message=gettext(self._language, message, input=subject),
            quote=quote((file.whole or "").split("\n")[line - 1]),
            suggestion=gettext(self._language, advice),
            evidence="reproduced",
            rule=f"proof/{proof.contradicts}",
            proof=proof,
        )


def _nearest_line(file: SourceFile, cause: int) -> int:
    return min(file.lines_under_review() or {1}, key=lambda n: (n < cause, abs(n - cause)))


def _start_of_named(functions: Sequence[Function], failure: Failure) -> int:
    named = [function for function in functions if function.new.name in failure.after.name]
    longest_first = sorted(named, key=lambda function: -len(function.new.name))
    return next((function.lines.start for function in (*longest_first, *functions)), 1)


async def _causes(
    experiment: Experiment, broken: Sequence[Failure], edits: Sequence[tuple[SourceFile, Edit]]
) -> AsyncIterator[tuple[Failure, _Candidate | None]]:
    """Reverts the edits one at a time, and gives a failure for each cause with what undoes it."""
    left = sorted(broken, key=lambda failure: len(failure.after.name))  # The simplest is shown.
    for file, edit in edits[:MAX_EDITS_TRIED]:
        candidate = _Candidate(file, Edit(edit.start, edit.added, edit.removed))
        if left and (fixed := await candidate.fixes(experiment, left)):
            left = [failure for failure in left if failure not in fixed]
            yield fixed[0], await candidate.narrowed(experiment, fixed)
    if left:
        yield left[0], None


def _missing_files(change: Change) -> list[str]:
    """The changed files whose new text is not in the change, and that a test might read."""
    return [e.file for e in change.unread if not (e.reason == DELETED or is_lock_file(e.file))]


def _not_run(path: str, subject: str, reason: str) -> ProofResult:
    return ProofResult(trials=[Trial(file=path, subject=subject, outcome="not run", detail=reason)])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
