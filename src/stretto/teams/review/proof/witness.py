"""Turns what an experiment showed into findings, each at the line that caused it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from stretto.teams.review.change import Change, Edit, SourceFile
from stretto.teams.review.findings import Finding, Proof, quote
from stretto.teams.review.fixer import proposed
from stretto.teams.review.language import say
from stretto.teams.review.proof.blame import MAX_EDITS_TRIED, Mend, causes
from stretto.teams.review.proof.contradiction import message, told
from stretto.teams.review.proof.experiments import Breakage, Experiment, is_run_by_pytest
from stretto.teams.review.proof.functions import Function
from stretto.teams.review.proof.workshop import inside
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.settings import Settings

MAX_INPUT_IN_MESSAGE = 120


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
