"""What a project says about its reviews: the files to leave out, and its written rules."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from stretto import UsageError
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change, Coverage
from stretto.teams.review.sources.origin import Origin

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


def without_ignored(change: Change, patterns: list[str]) -> Change:
    """Lists as skipped the files that `patterns` match, as the lines of a `.gitignore` would."""
    if not patterns:
        return change
    from pathspec import GitIgnoreSpec

    compiled = []
    for pattern in patterns:
        try:
            compiled += GitIgnoreSpec.from_lines([pattern]).patterns
        except (ValueError, re.error):
            raise UsageError(
                f"The ignore pattern {pattern!r} is not valid. Write it as in a .gitignore, "
                "such as docs/ or *.gen.ts."
            ) from None
    spec = GitIgnoreSpec(compiled, backend="simple")
    written = [pattern for pattern in patterns if pattern]

    def ignored(path: str) -> Coverage | None:
        match = spec.check_file(path)
        if not match.include or match.index is None:
            return None
        return Coverage(path, "skipped", f"ignored by the pattern {written[match.index]}")

    kept = Change.of([ignored(file.path) or file for file in change.files])
    unread = [ignored(entry.file) or entry for entry in change.unread]
    return replace(change, files=kept.files, unread=(*unread, *kept.unread))


def guidelines_of(origin: Origin, names: list[str] | None) -> str:
    """The project's written rules as they were before the change, each under its file's name."""
    parts, room = [], MAX_GUIDELINE_BYTES
    for name in dict.fromkeys(USUAL_GUIDELINES if names is None else map(_inside, names)):
        if names is None and not room:
            break
        data = origin.read_base(name)
        text = None if data is None else decode(data)
        if text is None and names and (data or name not in _paths_of(origin.change)):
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


def _inside(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise UsageError(
            f"The guidelines file {name} is outside the project. Give its path from the "
            "project's root, without .. in it."
        )
    return path.as_posix()


def _paths_of(change: Change) -> set[str]:
    return {file.path for file in change.files} | {entry.file for entry in change.unread}
