"""The order of proof: what costs no model call comes first."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from stretto import Failed, context, each, model_profile, step
from stretto.teams.review.change import REMOVED, Change, SourceFile
from stretto.teams.review.chunks import chunk_size
from stretto.teams.review.filetypes import DELETED, LOCK_FILE, is_python
from stretto.teams.review.findings import Finding
from stretto.teams.review.language import say
from stretto.teams.review.proof.contradiction import told
from stretto.teams.review.proof.examples import Example, in_pages
from stretto.teams.review.proof.experiments import (
    IMPORT,
    Examples,
    Experiment,
    Reproductions,
    Tests,
    is_run_by_pytest,
    tests_of,
)
from stretto.teams.review.proof.functions import Function, changed_functions
from stretto.teams.review.proof.inputs import Suspect, admitted, prover
from stretto.teams.review.proof.proving import Proved, Proving
from stretto.teams.review.proof.trials import trials_of
from stretto.teams.review.proof.witness import Witness
from stretto.teams.review.proof.workshop import CannotRun, Workshop, inside
from stretto.teams.review.regions import rows_in_full
from stretto.teams.review.report import Trial
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.settings import Settings

TESTS, EXAMPLES = "tests", "examples"
_OF_NO_USE_TO_TESTS = (DELETED, LOCK_FILE)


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
