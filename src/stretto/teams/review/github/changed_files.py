"""Turns each file that GitHub lists into something to review, or a reason why not."""

import re
from contextlib import suppress
from dataclasses import replace

from stretto import UsageError
from stretto.teams.review.change import Coverage, Scanned, SourceFile
from stretto.teams.review.filetypes import DELETED, is_program, kind_of, reason_to_skip
from stretto.teams.review.github.contents import Contents, TooLarge
from stretto.teams.review.github.refusals import GitHubError
from stretto.teams.review.github.replies import ChangedFile
from stretto.teams.review.sources.diffs import compared_file, read_diff
from stretto.teams.review.sources.files import from_bytes, too_large
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.skipping import NOT_SHOWN, is_reclassed, judged, link, unreadable

Entry = SourceFile | Coverage

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_SUBMODULE = re.compile(r"@@ .*(\n[-+]Subproject commit [0-9a-f]+){1,2}\n?")
# GitHub gives no modes. To git, a link is a path with no line end.
_LINK = re.compile(r"@@ \S+ \+1 @@\n(?:[-\\].*\n)*\+([\w./-]+)\n\\ No newline.*\n?")
_RENAMED = "renamed, with no other change"


def read_entry(file: ChangedFile, contents: Contents, encoding: str | None) -> Entry:
    path, old_path = file.filename, _old_path(file)
    if reason := _nothing_to_read(file):
        return Coverage(path, "skipped", reason)
    if is_program(path) and (target := _LINK.fullmatch(file.patch or "")):
        return link(path, target[1])
    try:
        return _read(file, contents, encoding)
    except TooLarge:
        is_text = file.shows_changes or _is_named_as_text(path)
        return judged(too_large(path) if is_text else unreadable(path, None), old_path)
    except UsageError as error:
        return judged(Coverage(path, "failed", str(error)), old_path)


def _read(file: ChangedFile, contents: Contents, encoding: str | None) -> Entry:
    old_path = _old_path(file)
    if is_reclassed(old_path, file.filename):
        return _from_texts(file, contents, encoding) or Coverage(file.filename, "failed", NOT_SHOWN)
    if file.patch:
        return _from_patch(file, file.patch, contents, encoding)
    return _from_texts(file, contents, encoding) or judged(_unseen(file), old_path)


def _old_path(file: ChangedFile) -> str | None:
    return None if file.status in ("added", "copied") else file.previous_filename or file.filename


def is_probably_only_renamed(file: ChangedFile) -> bool:
    return file.status == "renamed" and not file.shows_changes


def _is_named_as_text(path: str) -> bool:
    # An unknown ending counts as code, but so does a picture's.
    return is_program(path) or kind_of(path) != "code"


def _nothing_to_read(file: ChangedFile) -> str | None:
    if file.status == "removed":
        return DELETED
    if _SUBMODULE.fullmatch(file.patch or ""):
        return "a submodule"
    return "empty" if file.sha == _EMPTY_BLOB else None


def _from_patch(file: ChangedFile, patch: str, contents: Contents, encoding: str | None) -> Entry:
    is_whole = file.status == "added" and patch.isascii() and "\r" not in patch
    data = None
    # A file that is skipped needs only its added lines, to find secrets in.
    is_skipped = _old_path(file) is not None and reason_to_skip(file.filename)
    if not (is_whole or is_skipped) and contents.can_be_spared:
        with suppress(GitHubError):
            data = contents.after(file.filename)
    whole = None if data is None else from_bytes(file.filename, data, encoding)
    if not isinstance(whole, SourceFile):
        return _parsed(file, patch, None)
    # JSON garbles a patch in another encoding, and to GitHub a lone CR ends no line.
    if data and (data.decode(errors="replace").encode() != data or re.search(rb"\r(?!\n)", data)):
        with suppress(UsageError):
            if entry := _compared(file, whole, contents, encoding):
                return entry
    return _parsed(file, patch, whole)


def _from_texts(file: ChangedFile, contents: Contents, encoding: str | None) -> Entry | None:
    if is_probably_only_renamed(file) and not contents.can_be_spared:
        return None
    if (data := contents.after(file.filename)) is None:
        return None
    whole = from_bytes(file.filename, data, encoding)
    if isinstance(whole, Coverage):
        return judged(whole, _old_path(file))
    return _compared(file, whole, contents, encoding)


def _compared(
    file: ChangedFile, whole: SourceFile, contents: Contents, encoding: str | None
) -> Entry | None:
    old_path = _old_path(file)
    if (data := contents.before(old_path) if old_path else b"") is None:
        return None
    earlier = from_bytes(file.filename, data, encoding)
    old = earlier.whole if isinstance(earlier, SourceFile) else ""
    if old == whole.whole and file.status == "renamed" and not is_reclassed(old_path, whole.path):
        return Coverage(file.filename, "skipped", _RENAMED)
    return compared_file(FilePatch(file.filename, old_path), old or "", whole)


def _unseen(file: ChangedFile) -> Coverage:
    """For a file of which there is neither a patch nor a text."""
    path = file.filename
    if is_probably_only_renamed(file):
        return Coverage(path, "skipped", _RENAMED)
    if not (file.shows_changes or _is_named_as_text(path)):
        return unreadable(path, None)
    return Coverage(path, "failed", "GitHub gives neither its patch nor its text")


def _parsed(file: ChangedFile, hunks: str, whole: SourceFile | None) -> Entry:
    # A plain name of the same type, so that no file's name can be read as part of a diff.
    name = re.sub(r"[^\w./-]", "_", file.filename, flags=re.ASCII)
    header = f"diff --git a/{name} b/{name}\n"
    header += "new file mode 100644\n--- /dev/null" if file.status == "added" else f"--- a/{name}"
    lines = hunks.removesuffix("\n")
    diff = f"{header}\n+++ b/{name}\n{lines}\n".encode(errors="replace")
    current = whole and replace(whole, path=name, encoding="utf-8")
    entry = read_diff(diff, "GitHub's patch", "utf-8", lambda _: current, is_applied=True)[0]
    if isinstance(entry, Scanned):
        entry = replace(entry, secrets=tuple(replace(s, file=file.filename) for s in entry.secrets))
    if isinstance(entry, Coverage):
        return replace(entry, file=file.filename)
    saved = whole or entry
    return replace(entry, path=file.filename, encoding=saved.encoding, line_end=saved.line_end)
