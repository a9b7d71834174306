"""The project around a change, and its say in a review: ignores, guidelines and baselines."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from stretto import UsageError
from stretto.documents.text import decode, with_plain_ends
from stretto.report.translation import Language, gettext
from stretto.teams.review.change import Change, Coverage, Layer, Repository
from stretto.teams.review.sources.files import MAX_DIFF_BYTES, bytes_inside, json_in, project_root
from stretto.teams.review.sources.repository import repacked, rooted_paths, unpacked

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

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
FINGERPRINT_KEY = "stretto/v1"
MAX_BASELINE_BYTES = 100_000_000
_FINGERPRINT = re.compile("[0-9a-f]{12}")
_ADVICE = "Write one with: stretto review PATH... --format json > baseline.json"


@dataclass(frozen=True)
class Origin:
    change: Change
    folder: Path | None
    """The project on this machine, to which the change's paths are relative."""
    read_base: Callable[[str], bytes | None]
    """A regular file as it was before the change, by its path in the project."""


def without_ignored(
    change: Change, patterns: list[str], folder: Path | None = None, language: Language = "en"
) -> Change:
    """Lists as skipped the files that `patterns` match, as in a `.gitignore` at the project's root.

    The change's paths start at `folder`, or at that root if there is none.
    """
    if not patterns:
        return change
    spec = ignore_spec(patterns)
    rooted = _from_the_root(folder)

    def ignored(path: str) -> Coverage | None:
        match = spec.check_file(rooted(path))
        if not match.include or match.index is None:
            return None
        reason = gettext(
            language, "ignored by the pattern {pattern}", pattern=patterns[match.index]
        )
        return Coverage(path, "skipped", reason)

    kept = Change.of([ignored(file.path) or file for file in change.files])
    unread = [ignored(entry.file) or entry for entry in change.unread]
    secrets = tuple(secret for secret in change.secrets if not ignored(secret.file))
    spellings = rooted_paths(change)
    lost = [spellings.get(e.file, e.file) for e in (*unread, *kept.unread) if ignored(e.file)]
    return replace(
        change,
        files=kept.files,
        unread=(*unread, *kept.unread),
        secrets=secrets,
        former=tuple(former for former in change.former if not ignored(former.path)),
        repository=change.repository and _hiding(change.repository, patterns, lost),
    )


def ignore_spec(patterns: Sequence[str]) -> "GitIgnoreSpec":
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
    return GitIgnoreSpec(compiled, backend="simple")


def _hiding(repository: Repository, patterns: list[str], changed: list[str]) -> Repository:
    """Without the text of any ignored file. `changed` are those among the change's own."""
    # A project that is named from outside has another root than the patterns have.
    missed = filterfalse(ignore_spec(patterns).match_file, changed)
    patterns = [*patterns, *("/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in missed)]
    is_hidden = ignore_spec(patterns).match_file

    def without_texts(layer: Layer, paths: Iterable[str] = ()) -> Layer:
        hidden = dict.fromkeys([*filter(is_hidden, layer.texts), *sorted(paths)])
        return replace(layer, texts=layer.texts | hidden)

    packed = {path: text for path, text in unpacked(repository.pack).items() if not is_hidden(path)}
    return replace(
        repository,
        pack=repository.pack and repacked(packed),
        head=without_texts(repository.head, set(changed) - set(repository.head.gone)),
        base=without_texts(repository.base),
        hidden=(*repository.hidden, *patterns),
    )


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
    """From the project's root, and case-folded, since some file systems ignore case."""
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


def fingerprints_in(data: bytes, name: str) -> tuple[str, ...]:
    """Those of the confirmed findings of a report in the `json`, `sarif` or `gitlab` format."""
    if len(data) > MAX_BASELINE_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_BASELINE_BYTES // 10**6} MB.")
    document = json_in(data, name, _ADVICE)
    try:
        fingerprints = _fingerprints(document)
        if all(map(_FINGERPRINT.fullmatch, fingerprints)):
            return tuple(sorted(set(fingerprints)))
    except (LookupError, TypeError, AttributeError):  # JSON of any other shape.
        pass
    raise UsageError(
        f"{name} is not a Stretto report with fingerprints, in the json, sarif or gitlab format. "
        + _ADVICE
    )


def _fingerprints(document: Any) -> list[str]:
    match document:
        case {"verdict": _, "findings": list(findings)}:
            known = [*findings, *document.get("baselined", ())]
            return [f["fingerprint"] for f in known if f["evidence"] != "unconfirmed"]
        case {"runs": [_, *_] as runs}:
            ours = [run for run in runs if run["tool"]["driver"]["name"] == "Stretto"]
            results = [result for run in ours for result in run["results"]]
            if ours:
                active = (result for result in results if not result.get("suppressions"))
                return [result["partialFingerprints"][FINGERPRINT_KEY] for result in active]
        case list(issues):
            heads = (issue["fingerprint"].partition("-")[0] for issue in issues)
            return [head for head in heads if head != "note"]
    raise TypeError("not a report")
