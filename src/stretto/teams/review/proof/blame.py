"""Finds the edit that broke something, by taking edits back one at a time."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace

from stretto.teams.review.change import Edit, SourceFile
from stretto.teams.review.findings import Fix
from stretto.teams.review.fixes import applied, fix_of, is_sound
from stretto.teams.review.proof.experiments import Breakage, Experiment
from stretto.teams.review.proof.workshop import CannotRun, as_python_source, inside

MAX_EDITS_TRIED = 16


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
