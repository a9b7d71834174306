"""What a review is told beside the change itself, and which sources it trusts for that.

A change must not steer its own review. So settings, guidelines and baselines are read as they were
before it. Each function tells the user what it chose through `notify`.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stretto import UsageError
from stretto.sandbox import Limits, Sandbox
from stretto.teams.project import FILE_NAMES, ReviewSection, project_for, project_in
from stretto.teams.review import Change, Coverage, Proving, Settings, masked
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.sarif import read_analysis
from stretto.teams.review.sources.files import project_root
from stretto.teams.review.sources.project import (
    MAX_BASELINE_BYTES,
    Origin,
    changed_paths,
    fingerprints_in,
    guidelines_of,
    in_the_base,
    without_ignored,
)

Notify = Callable[[str], None]


def settings_for(
    origin: Origin, config: Path | None, notify: Notify = lambda _: None
) -> ReviewSection:
    """Those in `config`, or else in the nearest `stretto.yaml` as it was before the change."""
    if config:
        return project_for(config, notify=notify).review
    root = Path() if origin.folder is None else project_root(origin.folder)
    here = Path.cwd().relative_to(root) if Path.cwd().is_relative_to(root) else Path()
    changed = changed_paths(origin)
    for name in ((top / file).as_posix() for top in [here, *here.parents] for file in FILE_NAMES):
        path, is_changed = root / name, name.casefold() in changed
        advice = f"To apply it as it is now, add: --config {path}"
        if (data := in_the_base(origin, name)) is not None:
            if not is_changed:
                notify(f"Using the settings in {path}")
            else:
                notify(f"{path} is part of this change, so the base's version applies. {advice}")
            return project_in(data, path, is_changed=is_changed).review
        if is_changed:
            notify(f"{path} is part of this change, so it is not applied. {advice}")
        elif origin.folder and path.is_file():  # The user's own, which git does not track.
            return project_for(None, path.parent, notify).review
    return ReviewSection()


def trusted_bytes(origin: Origin, path: Path, max_bytes: int) -> bytes | None:
    """A file that the user names. If the change touches it, its version in the base, or None."""
    root, changed = project_root(origin.folder or Path.cwd()), changed_paths(origin)
    # The change may touch the file, a link that leads to it, or a link on the way.
    routes = Path(os.path.normpath(path.absolute())), Path(os.path.realpath(path))
    names = [route.relative_to(root) for route in routes if route.is_relative_to(root)]
    touched = [n for n in names if changed & {p.as_posix().casefold() for p in [n, *n.parents]}]
    if touched:
        data = in_the_base(origin, touched[0].as_posix())
    else:
        try:
            with path.open("rb") as file:
                data = file.read(max_bytes + 1)
        except OSError as error:
            # A rename lists only the new name.
            is_missing = names and isinstance(error, FileNotFoundError)
            if (data := in_the_base(origin, names[0].as_posix()) if is_missing else None) is None:
                raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if data is not None and len(data) > max_bytes:
        raise UsageError(f"{path} is over the limit of {max_bytes:,} bytes.")
    return data


def briefed(
    origin: Origin,
    settings: Settings,
    *,
    context: str = "",
    ignore: Sequence[str] = (),
    baseline: Sequence[str] = (),
    analysis: Sequence[Path] = (),
    notify: Notify = lambda _: None,
) -> Change:
    """The change as every review gets it, whichever way it came. Its secrets are masked."""
    change = without_ignored(
        origin.change, [*settings.ignore, *ignore], origin.folder, settings.lang
    )
    change = replace(
        change,
        description="\n\n".join(filter(None, [context, change.description])),
        guidelines=guidelines_of(origin, settings.guidelines),
        baseline=tuple(baseline),
    )
    for path in analysis:
        change = _with_analysis(change, path, origin.folder, notify)
    if unseen := sum(file.whole is None and is_python(file.path) for file in change.files):
        files = f"{unseen:,} Python file{'s' * (unseen != 1)}"
        notify(f"Of {files} only the hunks are here, which ruff cannot read.")
    return masked(change)


def proving_of(
    origin: Origin, python: str | None, sandbox: Sandbox, limits: Limits, notify: Notify
) -> Proving:
    # Never a `.venv` that is merely found: a change could bring one, with links to any folder.
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if python is None and sandbox.container is None and active:
        python = str(Path(active, "bin", "python"))
    elif python and os.sep in python and sandbox.container is None:
        python = str(Path(python).expanduser().absolute())
    if origin.folder is None:
        notify("The project is not checked out here, so the changed files are run without it.")
    return Proving(
        folder=str(origin.folder.absolute()) if origin.folder else None,
        python=python,
        sandbox=sandbox,
        limits=limits,
    )


def baseline_of(origin: Origin, path: Path, is_own_work: bool, notify: Notify) -> tuple[str, ...]:
    """`is_own_work` says that the change is not committed yet, and so is the user's own."""
    origin = replace(origin, change=Change()) if is_own_work else origin
    if (data := trusted_bytes(origin, path, MAX_BASELINE_BYTES)) is None:
        notify(f"{path} is new in this change, so it is not applied.")
        return ()
    return fingerprints_in(data, str(path))


def _with_analysis(change: Change, path: Path, folder: Path | None, notify: Notify) -> Change:
    analysis = read_analysis(path, change, folder)
    for note in analysis.notes:
        notify(note)
    failed = [Coverage(str(path), "failed", analysis.failure)] if analysis.failure else []
    return replace(
        change, analysed=change.analysed + analysis.findings, unread=(*change.unread, *failed)
    )
