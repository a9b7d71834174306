"""Runs the experiments, cheapest first, and turns each failure into a finding at its cause."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from stretto import Failed, context, each, model_profile, step
from stretto.teams.review.change import REMOVED, Change, Edit, SourceFile
from stretto.teams.review.filetypes import DELETED, LOCK_FILE, is_python
from stretto.teams.review.findings import Finding, Fix, Proof, quote
from stretto.teams.review.fixes import applied, fix_of, is_sound, proposed
from stretto.teams.review.language import say
from stretto.teams.review.proof import Proved, Proving
from stretto.teams.review.proof.experiments import (
    IMPORT,
    Breakage,
    Example,
    Examples,
    Experiment,
    Reproductions,
    Tests,
    in_pages,
    is_run_by_pytest,
    message,
    tests_of,
    told,
    trials_of,
)
from stretto.teams.review.proof.functions import Function, changed_functions
from stretto.teams.review.proof.inputs import Suspect, admitted, prover
from stretto.teams.review.proof.runner import CannotRun, Workshop, as_python_source, inside
from stretto.teams.review.report import Trial
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.settings import Settings
from stretto.teams.review.specialists.chunks import chunk_size, rows_in_full

TESTS, EXAMPLES = "tests", "examples"
_OF_NO_USE_TO_TESTS = (DELETED, LOCK_FILE)

MAX_INPUT_IN_MESSAGE = 120
MAX_EDITS_TRIED = 16


@dataclass(frozen=True)
class Lead:
    """A file to run, with what the specialists suspect of it and what the tests have shown."""

    path: str
    findings: tuple[Finding, ...]


class Prosecution:
    def __init__(self, change: Change, proving: Proving, settings: Settings) -> None:
        self._change, self._settings, self._language = change, settings, settings.lang
        self._workshop = Workshop(proving, change)
        self._python = [f for f in change.files if is_python(f.path) and not f.is_generated]
        self._files = {f.path: f for f in self._python if not is_run_by_pytest(f.path)}
        self._functions = cache(changed_functions)
        self._witness = Witness(change, settings, self._functions)

    async def prove(self, suspected: Sequence[Finding]) -> Proved:
        paths = [file.path for file in self._python] + [gone.path for gone in self._change.former]
        if not paths:
            return Proved()
        proved = await step(self._run_tests, name=TESTS)(paths)
        known: dict[str, list[Finding]] = {path: [] for path in self._files}
        for finding in (*suspected, *proved.findings):
            if finding.category == "logic":
                known.get(finding.file, []).append(finding)
        leads = [Lead(path, tuple(findings)) for path, findings in known.items()]
        for more in await each(step(self._run_file, name="prove"), limit=1)(leads):
            proved.add(more)
        # The formats for CI have no place for trials, and silence would read as a pass.
        if missed := [trial for trial in proved.trials if trial.outcome == "not run"]:
            context().warn(f"{len(missed)} trial(s) could not run, such as: {missed[0].detail}")
        return proved

    async def _run_tests(self, paths: list[str]) -> Proved:
        changed = [file for file in self._python if file.is_diff and file.whole is not None]
        changed += [SourceFile(former.path, (), "") for former in self._change.former]

        async def run() -> Proved:
            names = {function.new.name for f in changed for function in self._functions(f)}
            files = tests_of(self._workshop, [inside(file.path) for file in changed], names)
            left_out = [e for e in self._change.unread if e.reason not in _OF_NO_USE_TO_TESTS]
            if files and left_out and not self._workshop.is_applied:
                raise CannotRun(
                    say(
                        self._language,
                        "apply the change first: the tests may need {file}",
                        file=left_out[0].file,
                    )
                )
            return await self._try(changed[0], TESTS, Tests(self._workshop, files))

        return await self._guarded(changed[0].path, TESTS, run) if changed else Proved()

    async def _run_file(self, lead: Lead) -> Proved:
        return await self._guarded(lead.path, EXAMPLES, lambda: self._examine(lead))

    async def _examine(self, lead: Lead) -> Proved:
        file = self._files[lead.path]
        if file.whole is None:
            raise CannotRun(say(self._language, "the diff is here, but not its file"))
        functions = self._functions(file)
        names = {function.name.partition(".")[0] for function in functions}
        cited = (example for example in self._pages if names & _words(example.source))
        examples = Examples(self._workshop, file, cited)
        proved = await self._try(file, EXAMPLES, examples)
        if (loaded := examples.after.get(IMPORT)) is None or loaded.kind != "returned":
            if proved.findings:
                return proved
            raise CannotRun(told(loaded, self._language) if loaded else "")
        called = _words(" ".join(examples.calls))
        for function in functions:
            found = [f for f in (*lead.findings, *proved.findings) if f.line in function.lines]
            # New code has no earlier result for a model's input to contradict.
            if function.old and not any(finding.proof for finding in found):
                proved.add(
                    await self._reproduce(file, function, found, function.new.name in called)
                )
        return proved

    @cached_property
    def _pages(self) -> list[Example]:
        return in_pages(self._workshop)

    async def _reproduce(
        self, file: SourceFile, function: Function, found: list[Finding], had_examples_run: bool
    ) -> Proved:
        adjustment = self._settings.agents.prover
        profile = model_profile(adjustment.model)
        code = _as_diff(file, function)
        if len(code.encode()) > chunk_size(profile):
            reason = say(self._language, "it is too long for this model")
            return _not_run(file.path, function.name, reason)
        suspicions = tuple(dict.fromkeys(finding.message for finding in found))
        suspect = Suspect(function.name, code, suspicions, had_examples_run)
        agent = prover(adjustment, is_small=profile.small).within_budget().optional()
        if isinstance(reply := await agent(suspect, branch=function.name), Failed):
            not_run = _not_run(file.path, function.name, reply.reason)
            return replace(not_run, failures={file.path: f"prover failed: {reply.reason}"})
        inputs = Reproductions(self._workshop, file, function, admitted(reply, function))
        return await self._guarded(
            file.path, function.name, lambda: self._try(file, function.name, inputs)
        )

    async def _try(self, file: SourceFile, subject: str, experiment: Experiment) -> Proved:
        # An example with a mask in it is not the one that its author wrote.
        broken = [
            b for b in await experiment.breakages() if MASK not in f"{b.after.name}{b.expected}"
        ]
        findings = await self._witness.findings(experiment, broken, file)
        if trials := trials_of(experiment, broken, file.path, subject, self._language):
            mask = self._workshop.masker.prose
            return Proved(findings, [replace(t, detail=mask(t.detail)) for t in trials])
        if isinstance(experiment, Reproductions):
            raise CannotRun(say(self._language, "none of the model's inputs worked before"))
        return Proved()

    async def _guarded(
        self, path: str, subject: str, run: Callable[[], Awaitable[Proved]]
    ) -> Proved:
        try:
            return await run()
        except CannotRun as error:
            return _not_run(path, subject, str(error))


def _not_run(path: str, subject: str, reason: str) -> Proved:
    return Proved(trials=[Trial(file=path, subject=subject, outcome="not run", detail=reason)])


def _as_diff(file: SourceFile, function: Function) -> str:
    lines = function.lines
    # Lines that were removed from its end have the number of the one after it.
    rows = (r for r in rows_in_full(file) if r.number - (r.mark == REMOVED) < lines.stop)
    return "\n".join(row.mark + row.text for row in rows if row.number >= lines.start)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


class Witness:
    def __init__(
        self, change: Change, settings: Settings, functions: Callable[[SourceFile], list[Function]]
    ) -> None:
        """`functions` gives a file's changed ones, without parsing it again."""
        self._functions = functions
        self._settings, self._language = settings, settings.lang
        self._former = change.former
        # Taking back a test's edit would only silence it.
        self._files = [
            f for f in change.files if f.whole is not None and not is_run_by_pytest(f.path)
        ]

    async def findings(
        self, experiment: Experiment, broken: Sequence[Breakage], file: SourceFile
    ) -> list[Finding]:
        """`file` takes the blame where no single edit does."""
        if not broken:
            return []
        findings, edits = [], self._edits(experiment, broken)
        async for breakage, mend in causes(experiment, broken, edits):
            place = mend.file if mend else await self._deleted(experiment, breakage) or file
            proof = self._proof(breakage, file, experiment.workshop.masker)
            cause = mend.edit.start if mend else _start_of_named(self._functions(place), breakage)
            finding = self._finding(place, _nearest_line(place, cause), proof)
            if mend and not await mend.mends(experiment, [breakage], with_care=True):
                mend = None
            # Taking back more than a line would undo the author's work, so a model tries first.
            if not mend or max(len(mend.edit.removed), len(mend.edit.added)) > 1:
                edit = await proposed(finding, place, self._settings.agents.fixer)
                if edit and await Mend(place, edit).mends(experiment, [breakage], with_care=True):
                    mend = Mend(place, edit)
            findings.append(replace(finding, fix=mend.fix if mend else None))
        return list(filter(None, map(self._settings.rules.apply, findings)))

    async def _deleted(self, experiment: Experiment, breakage: Breakage) -> SourceFile | None:
        """The file whose deletion is the cause, if that is so."""
        workshop, name = experiment.workshop, breakage.after.name
        for former in self._former[:MAX_EDITS_TRIED]:
            restored = {**workshop.after, inside(former.path): former.text.encode()}
            if breakage.is_mended((await experiment.run(restored, [name])).get(name)):
                return SourceFile(former.path, (), "")
        return None

    def _edits(
        self, experiment: Experiment, broken: Sequence[Breakage]
    ) -> list[tuple[SourceFile, Edit]]:
        """First those in a function that a failing call or test names, then in such a file."""
        names = " ".join(breakage.after.name for breakage in broken)
        ranked = []
        for file in self._files:
            is_named = experiment.is_of(file) or PurePosixPath(file.path).stem in names
            named = [f.lines for f in self._functions(file) if f.new.name in names]
            for edit in file.edits():
                is_within = any(span.start <= edit.start <= span.stop for span in named)
                ranked.append((2 * is_named + is_within, file, edit))
        return [(file, edit) for _, file, edit in sorted(ranked, key=lambda each: -each[0])]

    def _proof(self, breakage: Breakage, file: SourceFile, masker: Masker) -> Proof:
        before, after = breakage.before, breakage.after
        has_run = before and before.kind != "unfit"
        return Proof(
            contradicts=breakage.kind,
            input=masker.prose(after.name) or f"import {PurePosixPath(inside(file.path)).stem}",
            before=told(before, self._language) if before and has_run else None,
            after=told(after, self._language),
            expected=breakage.expected and masker.prose(breakage.expected),
        )

    def _finding(self, file: SourceFile, line: int, proof: Proof) -> Finding:
        subject = " ".join(proof.input.replace("\n", "; ").split())
        if len(subject) > MAX_INPUT_IN_MESSAGE:
            subject = f"{subject[:MAX_INPUT_IN_MESSAGE]}…"
        if proof.contradicts in ("example", "test"):
            advice = say(self._language, "Mend the code, or else update what it contradicts.")
        else:
            advice = say(self._language, "Handle this input, or refuse it with a clear error.")
        return Finding(
            file=file.path,
            line=line,
            severity="high",
            category="logic",
            cwe=None,
            message=message(proof.contradicts, subject, self._language),
            quote=quote((file.whole or "").split("\n")[line - 1]),
            suggestion=advice,
            evidence="reproduced",
            rule=f"proof/{proof.contradicts}",
            proof=proof,
        )


def _nearest_line(file: SourceFile, cause: int) -> int:
    return min(file.lines_under_review() or {1}, key=lambda n: (n < cause, abs(n - cause)))


def _start_of_named(functions: Sequence[Function], breakage: Breakage) -> int:
    named = [function for function in functions if function.new.name in breakage.after.name]
    longest_first = sorted(named, key=lambda function: -len(function.new.name))
    return next((function.lines.start for function in (*longest_first, *functions)), 1)


@dataclass(frozen=True)
class Mend:
    """An edit of a file as it is after the change."""

    file: SourceFile
    edit: Edit

    @property
    def fix(self) -> Fix | None:
        fix = fix_of(self.file, self.edit)
        return fix and replace(fix, is_tested=True)

    async def mends(
        self, experiment: Experiment, broken: Sequence[Breakage], *, with_care: bool = False
    ) -> list[Breakage]:
        """`with_care`, it mends nothing if it breaks an example or a test that passed."""
        if not is_sound(self.file, text := applied(self.file, self.edit)):
            return []
        version = {
            **experiment.workshop.after,
            inside(self.file.path): as_python_source(self.file, text),
        }
        passing = [name for name, now in experiment.after.items() if with_care and now.meets]
        try:
            outcomes = await experiment.run(version, [*(b.after.name for b in broken), *passing])
        except CannotRun:
            return []
        if not all(name in outcomes and outcomes[name].meets for name in passing):
            return []
        return [each for each in broken if each.is_mended(outcomes.get(each.after.name))]


async def causes(
    experiment: Experiment, broken: Sequence[Breakage], edits: Sequence[tuple[SourceFile, Edit]]
) -> AsyncIterator[tuple[Breakage, Mend | None]]:
    """One breakage for each cause, with what undoes that cause. `edits` come likeliest first."""
    left = list(broken)
    for file, edit in edits[:MAX_EDITS_TRIED]:
        mend = Mend(file, Edit(edit.start, edit.added, edit.removed))
        if left and (mended := await mend.mends(experiment, left)):
            left = [each for each in left if each not in mended]
            yield _plainest(mended), await _narrowed(mend, experiment, mended)
    if left:
        yield _plainest(left), None


async def _narrowed(mend: Mend, experiment: Experiment, broken: list[Breakage]) -> Mend:
    for line in _line_by_line(mend.edit):
        if await (narrow := Mend(mend.file, line)).mends(experiment, broken) == broken:
            return narrow
    return mend


def _line_by_line(edit: Edit) -> Iterator[Edit]:
    if 1 < len(edit.removed) == len(edit.added) <= MAX_EDITS_TRIED:
        for number, (now, was) in enumerate(zip(edit.removed, edit.added, strict=True), edit.start):
            yield Edit(number, (now,), (was,))


def _plainest(broken: Sequence[Breakage]) -> Breakage:
    return min(broken, key=lambda each: len(each.after.name))
