"""Turns parsed patches into files to review, with their whole text where it can be rebuilt."""

import codecs
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from stretto.documents.text import decode
from stretto.teams.review.change import (
    ADDED,
    KEPT,
    REMOVED,
    Change,
    Coverage,
    Entry,
    Former,
    SourceFile,
    rows_of,
)
from stretto.teams.review.filetypes import (
    DELETED,
    HEADER_LINES,
    is_python,
    says_it_is_generated,
)
from stretto.teams.review.sources.files import (
    MAX_FILE_BYTES,
    NOT_SHOWN,
    apply_skip_rules,
    changes_kind,
    from_bytes,
    link_entry,
    oversized,
    saved_bytes,
    unreadable_entry,
    with_secrets,
)
from stretto.teams.review.sources.lines import (
    GROWTH,
    DiffLine,
    diff_lines,
    near_changes,
    passages_of,
    split_lines,
    with_old_numbers,
    without_no_ops,
)
from stretto.teams.review.sources.patches import (
    FilePatch,
    Stage,
    commits_in,
    oldest_first,
    same_blob,
    squash,
    stages_in,
)

_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_HEADER = re.compile(rb"^(diff --(git|cc) |--- .*\n\+\+\+ .*\n@@ -\d)", re.MULTILINE)
_PADDED_HEADER = re.compile(
    rb"^((?:diff --git|index|\w+(?: file)? mode|(?:rename|copy) (?:from|to)"
    rb"|(?:---|\+\+\+) (?:[ab]|/dev)/).*\S) +$",
    re.MULTILINE,
)
_FAILED_KINDS = {
    "unmerged": "it has a merge conflict; resolve that first",
    "disordered": "its patches do not follow one another; review them singly, or as one diff",
    "one-sided": "the diff names it without its lines; make the diff with -N",
}

CurrentFile = Callable[[str], Entry | None]
"""Reads the whole of a file that a diff names, if it is at hand."""
_BOM = codecs.BOM_UTF8.decode("latin-1")


@dataclass(frozen=True)
class Sides:
    lines: Sequence[DiffLine]
    """The patch's, as text."""
    before: str | None = None
    after: str | None = None
    saved: SourceFile | None = None
    """The file that agrees with the patch."""


def _cleaned(data: bytes) -> bytes:
    """The diff without what a terminal or an editor added to it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if re.search(rb"^\x1b\[[0-9;]*m(diff|@@|commit) ", data, re.MULTILINE):
        data = _COLOUR.sub(b"", data)
    data = re.sub(rb"(?<!\r)\r+\n", b"\n", data) if b"\r" in data else data
    # Elsewhere a lone CR belongs to its line, as it does for git.
    if b"\n" not in data.rstrip() or (b"\r@@ -" in data and b"\n@@ -" not in data):
        data = data.replace(b"\r", b"\n")
    return _PADDED_HEADER.sub(rb"\1", data if data.endswith(b"\n") else data + b"\n")


def looks_like_diff(data: bytes) -> bool:
    return _HEADER.search(_cleaned(data)) is not None


def read_diff(
    data: bytes,
    origin: str,
    encoding: str | None,
    current: CurrentFile,
    *,
    is_applied: bool = False,
) -> list[Entry]:
    """`is_applied` says that `current` gives the new side. Otherwise it may give either."""
    return [
        entry_from_header(patch) or entry_of(patch, encoding, current, is_applied=is_applied)
        for patch in squash(stages_of(data, origin))
    ]


def stages_of(data: bytes, origin: str) -> list[Stage]:
    """The steps of a diff, a log or a mailbox, oldest first."""
    commits = commits_in(_cleaned(data).decode("latin-1"))
    is_log = any(commit.is_logged for commit in commits)
    return oldest_first(stages_in(commits, origin), likely_reversed=is_log)


def change_of(patches: Sequence[FilePatch], encoding: str | None, current: CurrentFile) -> Change:
    entries = [entry_from_header(patch) or entry_of(patch, encoding, current) for patch in patches]
    former = [
        Former(path, sides.before)
        for patch in patches
        if (path := former_path(patch))
        and (sides := sides_of(patch, encoding, current))
        and sides.before is not None
    ]
    return replace(Change.of(entries), former=tuple(former))


def former_path(patch: FilePatch) -> str | None:
    """That of a Python file that is no longer there."""
    is_code = is_python(patch.old_path or "") and patch.kind not in ("link", "submodule")
    return vacated_path(patch) if is_code else None


def vacated_path(patch: FilePatch) -> str | None:
    """That of the file that it deletes or renames."""
    is_gone = patch.is_deleted or (patch.old_path != patch.path and not patch.is_copy)
    return patch.old_path if is_gone else None


def entry_from_header(patch: FilePatch) -> Coverage | None:
    """What the patch's header alone settles."""
    if patch.is_deleted or patch.kind == "submodule":
        return Coverage(patch.path, "skipped", DELETED if patch.is_deleted else "a submodule")
    if patch.kind == "link":
        return link_entry(patch.path, "".join(x.text for x in patch.lines if x.mark == ADDED))
    if reason := _FAILED_KINDS.get(patch.kind):
        return Coverage(patch.path, "failed", reason)
    is_changed = patch.lines or patch.kind == "binary" or changes_kind(patch.old_path, patch.path)
    return None if is_changed else _unchanged(patch)


def entry_of(
    patch: FilePatch, encoding: str | None, current: CurrentFile, *, is_applied: bool = False
) -> Entry:
    if changes_kind(patch.old_path, patch.path):
        sides = sides_of(patch, encoding, current, is_applied=is_applied)
        text = sides and sides.after
        whole = from_bytes(patch.path, text.encode(), "utf-8") if text else current(patch.path)
        if whole is None or (isinstance(whole, SourceFile) and not text):
            return Coverage(patch.path, "failed", NOT_SHOWN)
        return compared_file(patch, "", whole)
    return apply_skip_rules(_from_lines(patch, encoding, current, is_applied), _base_path(patch))


def compared_file(patch: FilePatch, before: str, whole: Entry) -> Entry:
    """From the two texts, where the patch's own lines are missing or of no use."""
    base_path = _base_path(patch)
    if changes_kind(patch.old_path, patch.path):
        patch, before = replace(patch, old_path=None), ""
    if isinstance(whole, SourceFile):
        lines = near_changes(diff_lines(split_lines(before), split_lines(whole.whole or "")))
        whole = _changed_file(patch, lines, whole.whole, before, whole)
    return apply_skip_rules(whole, base_path)


def sides_of(
    patch: FilePatch, encoding: str | None, current: CurrentFile, *, is_applied: bool = False
) -> Sides | None:
    """None if the patch's lines are not text."""
    detected = _decoded(patch.lines, encoding)
    paths = [patch.path] if is_applied else [patch.path, patch.old_path or patch.path]
    for path in dict.fromkeys(paths):
        if not isinstance(file := current(path), SourceFile):
            continue
        file = replace(file, path=path)
        if detected is not None and (sides := _around(patch, detected, file, is_applied)):
            return sides
        # A few lines may be too few to tell their encoding by.
        lines = _decoded(patch.lines, file.encoding)
        if lines and lines != detected and (sides := _around(patch, lines, file, is_applied)):
            return sides
    if detected is None:
        return None
    if patch.starts_empty and _fits(detected, ""):
        return Sides(detected, "", _applied(detected, "", patch.has_last_line_end))
    if patch.is_deleted and detected and _fits(_reversed(detected), ""):
        return Sides(detected, _applied(_reversed(detected), "", None), "")
    return Sides(detected)


def _from_lines(
    patch: FilePatch, encoding: str | None, current: CurrentFile, is_applied: bool
) -> Entry:
    if patch.kind == "binary":
        whole = current(patch.path)
        return whole if isinstance(whole, Coverage) else unreadable_entry(patch.path, None)
    data = "\n".join(line.text for line in patch.lines).encode("latin-1")
    if refusal := oversized(patch.path, data):
        return with_secrets(refusal, _added_lines(patch), encoding)
    if not (sides := sides_of(patch, encoding, current, is_applied=is_applied)):
        return with_secrets(unreadable_entry(patch.path, data), _added_lines(patch), encoding)
    lines = without_no_ops(sides.lines)
    if sides.after and not any(line.mark == KEPT for line in lines):
        lines = near_changes(_with_context(lines, sides.after))
    elif lines != sides.lines:
        lines = near_changes(lines)
    return _changed_file(patch, lines, sides.after, sides.before, sides.saved)


def _base_path(patch: FilePatch) -> str | None:
    """A copy is as new as any other file."""
    return None if patch.is_copy else patch.old_path


def _added_lines(patch: FilePatch) -> bytes:
    """Each at its own number, with nothing on the lines between them."""
    added = {line.number: line.text for line in patch.lines if line.mark == ADDED}
    numbers = range(1, min(max(added, default=0), MAX_FILE_BYTES) + 1)
    return "\n".join(added.get(number, "") for number in numbers).encode("latin-1")[:MAX_FILE_BYTES]


def _changed_file(
    patch: FilePatch,
    lines: Sequence[DiffLine],
    after: str | None,
    before: str | None,
    saved: SourceFile | None,
) -> Entry:
    file = SourceFile(patch.path, passages_of(lines), after)
    if not file.passages:
        return Coverage(patch.path, "skipped", "no line of its text differs")
    if not any(row.under_review for passage in file.passages for row in rows_of(passage)):
        return Coverage(patch.path, "skipped", "no line of text is added or left beside a removal")
    if after is None or before is None:
        after = _header((x.number, x) for x in lines if x.mark in (ADDED, KEPT))
        before = _header(pair for pair in with_old_numbers(lines) if pair[1].mark != ADDED)
    # A change cannot excuse a file from review by giving it the marker.
    was_generated = _base_path(patch) is not None and says_it_is_generated(before)
    file = replace(file, is_generated=was_generated and says_it_is_generated(after))
    return replace(file, encoding=saved.encoding, line_end=saved.line_end) if saved else file


def _unchanged(patch: FilePatch) -> Coverage:
    if patch.old_path is None:
        reason = "empty"
    elif patch.old_path != patch.path:
        reason = f"{'copied' if patch.is_copy else 'renamed'}, with no other change"
    else:
        reason = "no line of its text differs" if patch.blob else "only its mode changed"
    return Coverage(patch.path, "skipped", reason)


def _with_context(lines: Sequence[DiffLine], after: str) -> list[DiffLine]:
    added = {line.number for line in lines if line.mark == ADDED}
    kept = (
        DiffLine(n, KEPT, text) for n, text in enumerate(split_lines(after), 1) if n not in added
    )
    return sorted([*lines, *kept], key=lambda line: line.number)


def _header(numbered: Iterable[tuple[int, DiffLine]]) -> str:
    return "\n".join(line.text for number, line in numbered if number <= HEADER_LINES)


def _around(
    patch: FilePatch, lines: Sequence[DiffLine], file: SourceFile, is_applied: bool
) -> Sides | None:
    text, back = file.whole or "", _reversed(lines)
    is_new = file.path == patch.path and not patch.is_deleted and _fits(back, text)
    is_old = not (is_applied or patch.starts_empty) and file.path == patch.old_path
    is_old = is_old and _fits(lines, text)
    if is_new and is_old:
        # As when lines are added at the end. Failing git's ids, the longer side proves more.
        is_new = _has_id(file, patch.blob) or (
            not _has_id(file, patch.old_blob) and sum(GROWTH[line.mark] for line in lines) >= 0
        )
    if is_new:
        before = _applied(back, text, None)
        return None if before and patch.starts_empty else Sides(lines, before, text, file)
    if is_old:
        return Sides(lines, text, _applied(lines, text, patch.has_last_line_end), file)
    return None


def _reversed(lines: Sequence[DiffLine]) -> list[DiffLine]:
    marks = {ADDED: REMOVED, REMOVED: ADDED}
    return [DiffLine(n, marks.get(x.mark, x.mark), x.text) for n, x in with_old_numbers(lines)]


def _fits(lines: Sequence[DiffLine], text: str) -> bool:
    """Whether `text` is their old side. An editor may have trimmed or padded the diff."""
    old = split_lines(text)
    return all(
        0 < n <= len(old) + 1
        if line.mark == ADDED
        else 0 < n <= len(old) and old[n - 1].rstrip() == line.text.rstrip()
        for n, line in with_old_numbers(lines)
    )


def _applied(lines: Sequence[DiffLine], text: str, has_last_line_end: bool | None) -> str:
    old, new, position = split_lines(text), [], 0
    for number, line in with_old_numbers(lines):
        if GROWTH[line.mark]:
            new += old[position : number - 1]
            new += [line.text] if line.mark == ADDED else []
            position = number - (line.mark == ADDED)
    new += old[position:]
    if has_last_line_end is None:
        has_last_line_end = not text or text.endswith("\n")
    return "\n".join([*new, ""] if has_last_line_end else new)


def _has_id(file: SourceFile, blob: str) -> bool:
    # Git may store the file with other line ends than it has on the disk.
    forms = saved_bytes(file.whole or "", file), (file.whole or "").encode()
    ids = (hashlib.sha1(b"blob %d\0%s" % (len(d), d), usedforsecurity=False) for d in forms)
    return any(same_blob(found.hexdigest(), blob) for found in ids)


def _decoded(lines: Sequence[DiffLine], encoding: str | None) -> list[DiffLine] | None:
    if all(_is_plain(line.text) for line in lines):
        return list(lines)
    # Each side by itself, since the change may be the one that converts the file.
    gone = [line for line in lines if line.mark == REMOVED]
    old = _texts(gone, encoding) or _texts(gone, None)
    new = _texts([line for line in lines if line.mark != REMOVED], encoding)
    if old is None or new is None:
        return None
    removed, present = iter(old), iter(new)
    return [x._replace(text=next(removed if x.mark == REMOVED else present)) for x in lines]


def _is_plain(raw: str) -> bool:
    return raw.isascii() and "\0" not in raw


def _texts(lines: Sequence[DiffLine], encoding: str | None) -> list[str] | None:
    raw = "\n".join(line.text.removeprefix(_BOM) for line in lines)
    text = raw if _is_plain(raw) else decode(raw.encode("latin-1"), encoding)
    texts = [] if text is None or not lines else text.split("\n")
    return texts if len(texts) == len(lines) else None
