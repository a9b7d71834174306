"""Unified diffs."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from stretto import UsageError
from stretto.documents.text import decode
from stretto.teams.review.change import ADDED, KEPT, REMOVED, Coverage, Passage, SourceFile
from stretto.teams.review.filetypes import reason_to_skip
from stretto.teams.review.sources.files import MAX_FILE_BYTES, too_large, unreadable

CurrentFile = Callable[[str], SourceFile | Coverage | None]
"""Reads the whole of a file that a diff names, if it is at hand."""

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_HEADER = re.compile(rb"^(diff --git |--- .*\n\+\+\+ .*\n@@ -\d)", re.MULTILINE)
_PADDED_HEADER = re.compile(
    rb"^((?:diff --git|index|\w+ file mode|(?:---|\+\+\+) (?:[ab]|/dev)/).*\S) +$", re.MULTILINE
)
_LINK_MODES = {"120000": "a symbolic link", "160000": "a submodule"}


def as_diff(data: bytes) -> bytes:
    """The diff without what a terminal or an editor added to it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if re.search(rb"^\x1b\[[0-9;]*m(diff|@@) ", data, re.MULTILINE):
        data = _COLOUR.sub(b"", data)
    # Elsewhere a lone CR belongs to its line, as it does for git.
    ends_lines_with_cr = re.search(rb"\r@@ -\d", data)
    data = re.sub(rb"\r+\n|\r" if ends_lines_with_cr else rb"\r+\n", b"\n", data)
    return _PADDED_HEADER.sub(rb"\1", data)


def looks_like_diff(data: bytes) -> bool:
    return _HEADER.search(as_diff(data)) is not None


def read_diff(
    data: bytes, origin: str, encoding: str | None, current: CurrentFile, *, own: bool = False
) -> list[SourceFile | Coverage]:
    """`own` says that git has just made the diff. No other may add files to the review."""
    # Parsed as Latin-1, which keeps every byte: each file in a diff has an encoding of its own.
    text = as_diff(data).decode("latin-1")
    if re.search(r"^(diff --cc |@@@ )", text, re.MULTILINE):
        raise UsageError(f"{origin} is the combined diff of a merge. Diff against one parent.")
    try:
        patch = PatchSet(text)
    except UnidiffParseError as error:
        raise UsageError(
            f"{origin} is cut short or damaged: {str(error).strip()[:200]}. Make the diff again."
        ) from None
    if not patch and text.strip():
        raise UsageError(f"{origin} is not a unified diff. Make one with: git diff")
    return [_entry(file, encoding, current, own) for file in patch]


def _entry(
    file: PatchedFile, encoding: str | None, current: CurrentFile, own: bool
) -> SourceFile | Coverage:
    path = _path(file)
    if reason := reason_to_skip(path) or _nothing_to_read(file):
        return Coverage(path, "skipped", reason)
    whole = current(path)
    if file.is_binary_file:  # To git, UTF-16 is binary too.
        return whole if whole and own else unreadable(path, binary=True)

    hunks = [[line for line in hunk if line.line_type in (ADDED, REMOVED, KEPT)] for hunk in file]
    data = "\n".join(line.value.removesuffix("\n") for hunk in hunks for line in hunk)
    if len(data) > MAX_FILE_BYTES:
        return too_large(path)
    text = decode(data.encode("latin-1").replace(codecs.BOM_UTF8, b""), encoding)
    if text is None:
        return unreadable(path, binary="\0" in data)
    lines = iter(text.split("\n"))
    passages = tuple(
        Passage(
            max(hunk.target_start, 1),
            "\n".join(next(lines, "") for _ in hunk_lines),
            "".join(line.line_type for line in hunk_lines),
        )
        for hunk, hunk_lines in zip(file, hunks, strict=True)
    )
    changed = SourceFile(path, passages)
    if not changed.lines_under_review():
        return Coverage(path, "skipped", "no line of text is added or left beside a removal")
    if isinstance(whole, SourceFile) and _matches(passages, whole.whole or ""):
        return replace(changed, whole=whole.whole)
    return replace(changed, whole=passages[0].text + "\n") if file.is_added_file else changed


def _nothing_to_read(file: PatchedFile) -> str | None:
    if file.target_file == "/dev/null" or (file.is_removed_file and not file.is_binary_file):
        return "deleted"
    if link := _LINK_MODES.get(file.target_mode or ""):
        return link
    if len(file) or file.is_binary_file:
        return None
    if file.source_file == "/dev/null":
        return "empty"
    return "renamed, with no other change" if file.is_rename else "only its mode changed"


def _path(file: PatchedFile) -> str:
    old_top, _, old_rest = (file.source_file or "").partition("/")
    new_top, _, new_rest = (file.target_file or "").partition("/")
    if renamed := re.search("^(?:rename|copy) to (.*)", str(file.patch_info or ""), re.MULTILINE):
        path = renamed[1]
    elif old_top != new_top and old_rest == new_rest != "" and not new_top.startswith('"'):
        path = new_rest  # Two copies of one tree, as in `diff -ru old new`.
    else:
        path = file.path
    name = path.encode("latin-1")
    if name.startswith(b'"'):  # Git's C-style quoting, which unidiff leaves in place.
        name = name[1:-1].decode("unicode_escape", errors="replace").encode("latin-1", "replace")
    return name.decode(errors="backslashreplace")


def _matches(passages: tuple[Passage, ...], whole: str) -> bool:
    lines = [line.rstrip() for line in whole.split("\n")]
    for passage in passages:
        marked = zip(passage.text.split("\n"), passage.marks or "", strict=True)
        new_side = [text.rstrip() for text, mark in marked if mark != REMOVED]
        if lines[passage.start - 1 : passage.start - 1 + len(new_side)] != new_side:
            return False
    return True
