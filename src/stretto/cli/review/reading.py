"""What `stretto review` reads: the change, and from before it, all that steers the review."""

import os
from pathlib import Path

from stretto import UsageError
from stretto.cli.files import standard_input
from stretto.cli.review.section import FILE_NAMES, ReviewSection
from stretto.cli.terminal import tell
from stretto.teams.review.sources.files import project_root
from stretto.teams.review.sources.gather import paths_origin, stream_origin
from stretto.teams.review.sources.git import checkout_origin
from stretto.teams.review.sources.project import Origin, changed_paths, in_the_base


def origin_of(
    paths: tuple[str, ...], staged: bool, base: str | None, encoding: str | None
) -> Origin:
    # To take `-` as a path, the parser has to take mistyped options as paths too.
    if unknown := [path for path in paths if path.startswith("-") and path != "-"]:
        raise UsageError(f"Unknown option: {unknown[0]}. See: stretto review --help")
    if bool(paths) + staged + (base is not None) > 1 or ("-" in paths and len(paths) > 1):
        raise UsageError("Give only one of these: paths, - for standard input, --staged, --base.")
    if paths == ("-",):
        return stream_origin(standard_input(), encoding)
    if paths:
        return paths_origin(paths, encoding)
    return checkout_origin(staged=staged, base=base, encoding=encoding)


def settings_for(origin: Origin, config: Path | None) -> ReviewSection:
    """Those in `config`, or else in the nearest `stretto.yaml` as it was before the change."""
    if config:
        return _on_disk(config)
    root = Path() if origin.folder is None else project_root(origin.folder)
    here = Path.cwd().relative_to(root) if Path.cwd().is_relative_to(root) else Path()
    changed = changed_paths(origin)
    for name in ((top / file).as_posix() for top in [here, *here.parents] for file in FILE_NAMES):
        path, is_changed = root / name, name.casefold() in changed
        advice = f"To apply it as it is now, add: --config {path}"
        if (data := in_the_base(origin, name)) is not None:
            if not is_changed:
                tell(f"Using the settings in {path}")
            else:
                tell(f"{path} is part of this change, so the base's version applies. {advice}")
            from stretto.cli.project import project_in

            return project_in(data, path, is_changed=is_changed).review
        if is_changed:
            tell(f"{path} is part of this change, so it is not applied. {advice}")
        elif origin.folder and path.is_file():  # The user's own, which git does not track.
            return _on_disk(None, path.parent)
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


def _on_disk(named: Path | None, folder: Path | None = None) -> ReviewSection:
    from stretto.cli.project import project_for  # It loads the build team, for its settings.

    return project_for(named, folder).review
