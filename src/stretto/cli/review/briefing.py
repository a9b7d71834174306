"""What `stretto review` tells its team beside the change itself."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path

from cyclopts import Parameter
from pydantic import ValidationError

from stretto.cli.options import SandboxOptions
from stretto.cli.review.reading import trusted_bytes
from stretto.cli.running.inputs import text_or_file
from stretto.cli.terminal import count, tell
from stretto.core import Schema
from stretto.store.store import Store
from stretto.teams.review import Change, Coverage, Proving, Settings, SourceFile, masked
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.related import with_related
from stretto.teams.review.sarif import read_analysis
from stretto.teams.review.sources.project import (
    MAX_BASELINE_BYTES,
    Origin,
    fingerprints_in,
    guidelines_of,
    without_ignored,
)

MAX_CONTEXT_BYTES = 1_000_000


@Parameter(name="*", group="Briefing")
@dataclass(frozen=True, kw_only=True)
class BriefingOptions:
    context: str | None = None
    """What the change is for: text, or a file."""
    ignore: tuple[str, ...] = ()
    """Skip the files that match this pattern, as in a `.gitignore`."""
    analysis: tuple[Path, ...] = ()
    """Take in another analyser's findings, from its SARIF log."""
    baseline: Path | None = None
    """An earlier report, in JSON or SARIF. Its findings are known, and decide nothing."""


def briefed(
    origin: Origin, settings: Settings, options: BriefingOptions, *, is_own_work: bool
) -> Change:
    """`is_own_work` says that the change is not committed yet, and so is the user's own."""
    change = without_ignored(
        origin.change, [*settings.ignore, *options.ignore], origin.folder, settings.lang
    )
    given = options.context and text_or_file(
        options.context, "The context", None, MAX_CONTEXT_BYTES
    )
    change = replace(
        with_related(change, origin.folder),
        description="\n\n".join(filter(None, [given, change.description])),
        guidelines=guidelines_of(origin, settings.guidelines),
    )
    if options.baseline:
        trusted = replace(origin, change=Change()) if is_own_work else origin
        change = replace(change, baseline=_baseline(trusted, options.baseline))
    for path in options.analysis:
        change = _with_analysis(change, path, origin.folder)
    if unseen := sum(file.whole is None and is_python(file.path) for file in change.files):
        tell(f"Of {count(unseen, 'Python file')} only the hunks are here, which ruff cannot read.")
    return masked(change)


def as_told_before(change: Change, run_id: str, store: str | None) -> Change:
    """An unchanged hunk keeps the commit message that it had, or an amend would cost it calls."""
    try:
        earlier = Schema[Change](Change).read(asyncio.run(_input_of(run_id, store)))
    except ValidationError:  # It is a run of another team.
        return change
    told = {(f.path, p.changed_text): p.why for f in earlier.files for p in f.passages}

    def retold(file: SourceFile) -> SourceFile:
        whys = ((p, told.get((file.path, p.changed_text), p.why)) for p in file.passages)
        return replace(file, passages=tuple(replace(passage, why=why) for passage, why in whys))

    return replace(change, files=tuple(map(retold, change.files)))


async def _input_of(run_id: str, place: str | None) -> str:
    async with Store(place, create=False) as store:
        return await store.input(run_id)


def proving_of(origin: Origin, python: str | None, sandbox: SandboxOptions) -> Proving:
    # Never a `.venv` that is merely found: a change could bring one, with links to any folder.
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if python is None and sandbox.container is None and active:
        python = str(Path(active, "bin", "python"))
    elif python and os.sep in python and sandbox.container is None:
        python = str(Path(python).expanduser().absolute())
    if origin.folder is None:
        tell("The project is not checked out here, so the changed files are run without it.")
    return Proving(
        folder=str(origin.folder.absolute()) if origin.folder else None,
        python=python,
        sandbox=sandbox.sandbox(),
        limits=sandbox.limits(),
    )


def _baseline(origin: Origin, path: Path) -> tuple[str, ...]:
    if (data := trusted_bytes(origin, path, MAX_BASELINE_BYTES)) is None:
        tell(f"{path} is new in this change, so it is not applied.")
        return ()
    return fingerprints_in(data, str(path))


def _with_analysis(change: Change, path: Path, folder: Path | None) -> Change:
    analysis = read_analysis(path, change, folder)
    for note in analysis.notes:
        tell(note)
    failed = [Coverage(str(path), "failed", analysis.failure)] if analysis.failure else []
    return replace(
        change, analysed=change.analysed + analysis.findings, unread=(*change.unread, *failed)
    )
