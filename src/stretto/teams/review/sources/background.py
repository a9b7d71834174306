"""What a project says about its reviews: the files to leave out, and its written rules."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from stretto import UsageError
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change, Coverage
from stretto.teams.review.sources.files import MAX_DIFF_BYTES, bytes_inside
from stretto.teams.review.sources.origin import Origin
from stretto.teams.review.sources.project_files import project_root

MAX_GUIDELINE_BYTES = 32_000
USUAL_GUIDELINES = (
    "REVIEW.md",
    "STYLE.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".github/copilot-instructions.md",
    "CONTRIBUTING.md",
    ".github/CONTRIBUTING.md",
)


def without_ignored(change: Change, patterns: list[str], folder: Path | None = None) -> Change:
    """Lists as skipped the files that `patterns` match, as in a `.gitignore` at the project's root.

    The change's paths start at `folder`, or at that root if there is none.
    """
    if not patterns:
        return change
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    compiled: list[GitIgnoreSpecPattern] = []
    for pattern in patterns:
        try:
            compiled.append(GitIgnoreSpecPattern(pattern))
        except (ValueError, re.error):
            raise UsageError(
                f"The ignore pattern {pattern!r} is not valid. Write it as in a .gitignore, "
                "such as docs/ or *.gen.ts."
            ) from None
    spec = GitIgnoreSpec(compiled, backend="simple")

    rooted = _from_the_root(folder)

    def ignored(path: str) -> Coverage | None:
        match = spec.check_file(rooted(path))
        if not match.include or match.index is None:
            return None
        return Coverage(path, "skipped", f"ignored by the pattern {patterns[match.index]}")

    kept = Change.of([ignored(file.path) or file for file in change.files])
    unread = [ignored(entry.file) or entry for entry in change.unread]
    secrets = tuple(secret for secret in change.secrets if not ignored(secret.file))
    return replace(change, files=kept.files, unread=(*unread, *kept.unread), secrets=secrets)


def guidelines_of(origin: Origin, names: list[str] | None) -> str:
    """The project's written rules as they were before the change, each under its file's name."""
    parts: list[str] = []
    room = MAX_GUIDELINE_BYTES
    for name in dict.fromkeys(USUAL_GUIDELINES if names is None else map(_inside, names)):
        if names is None and not room:
            break
        data = in_the_base(origin, name)
        text = None if data is None else decode(data)
        if text is None and names and (data or name.casefold() not in changed_paths(origin)):
            fault = "is not text" if data else "is not a regular file of the project"
            raise UsageError(
                f"The guidelines file {name} {fault} before this change. Correct "
                "review.guidelines in stretto.yaml: paths there start at the project's root."
            )
        text = with_plain_ends(text or "").strip()
        # One of these files is often a copy of another.
        if text and room and not any(part.endswith(f"\n{text}\n\n") for part in parts):
            part = f"# {name}\n{text}\n\n".encode()[:room]
            parts.append(part.decode(errors="ignore"))
            room -= len(part)
    return "".join(parts).rstrip()


def in_the_base(origin: Origin, name: str) -> bytes | None:
    """As `read_base`, but from the project's root, which may lie above the change's folder."""
    if origin.folder is None:
        return origin.read_base(name)
    root = project_root(origin.folder)
    if (root / name).is_relative_to(origin.folder):
        return origin.read_base((root / name).relative_to(origin.folder).as_posix())
    is_changed = name.casefold() in changed_paths(origin)
    return None if is_changed else bytes_inside(root, name, MAX_DIFF_BYTES)


def changed_paths(origin: Origin) -> set[str]:
    """From the project's root, and case-folded, since some disks take any case for the same."""
    names = [file.path for file in origin.change.files if file.is_diff]
    names += [entry.file for entry in origin.change.unread]
    rooted = _from_the_root(origin.folder)
    return {rooted(name).casefold() for name in names}


def _inside(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise UsageError(
            f"The guidelines file {name} is outside the project. Give its path from the "
            "project's root, without .. in it."
        )
    return path.as_posix()


def _from_the_root(folder: Path | None) -> Callable[[str], str]:
    root = None if folder is None else project_root(folder)

    def rooted(name: str) -> str:
        if folder is None or root is None:
            return name
        path = Path(os.path.normpath(folder / name))
        inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
        return f"{inside}/" if name.endswith("/") else inside

    return rooted
