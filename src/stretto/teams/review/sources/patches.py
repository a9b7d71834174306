"""Parses unified diffs, logs and mailboxes into one patch for each file.

Text here is Latin-1, which keeps every byte, since each file in a diff has its own encoding.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from stretto import UsageError
from stretto.teams.review.change import KEPT, REMOVED
from stretto.teams.review.secrets.detection import masked_text
from stretto.teams.review.sources.lines import (
    GROWTH,
    MAX_WHY_CHARACTERS,
    DiffLine,
    compose,
    joined_messages,
)

_START = re.compile(
    r"""^(?: commit\ (?P<logged>[0-9a-f]{7,64})\b.*\n(?=Author|Merge:|gpg|Good\ |tree\ )
           | From\ (?P<mailed>\S+)\ +\w{3}\ \w{3}\ [ \d]\d\ [\d:]{8}\ \d{4}\ *\n
           | \A(?P<letter>)(?=(?:From|Subject|Date|Return-Path|Received|Delivered-To):\ )
           | (?P<short>[0-9a-f]{7,64})\ (?=.*\n\n?diff\ --git\ ) )""",
    re.MULTILINE | re.VERBOSE,
)
_DIFF = re.compile(r"^(diff -|Index: |--- .*\n\+\+\+ |Submodule \S+ [0-9a-f]+\.\.)", re.MULTILINE)
_WRAPPED = re.compile(
    r"^content-(transfer-encoding: *(quoted|base64)|type: *multipart)", re.IGNORECASE | re.MULTILINE
)
_TRAILER = re.compile(r"[\w-]+: |\(cherry picked from |\s")
_HASH = re.compile(r" ?\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,64}\b")

Kind = Literal["text", "binary", "link", "submodule", "unmerged", "disordered", "one-sided"]

_NO_FILE = "/dev/null"
EMPTY_BLOBS = ("e69de29", "473a0f4")
_MODES: dict[str, Kind] = {"120000": "link", "160000": "submodule"}
_FIELD = (
    r"(old mode|new mode|(?:deleted|new) file mode|(?:copy|rename) (?:from|to)"
    r"|(?:dis)?similarity index|index) (.*)\n"
)
_GIT_HEADER = re.compile(
    rf"diff --git (?P<names>.*)\n(?P<fields>(?:{_FIELD})*)"
    r"(?:(?P<binary>Binary files .*\n|GIT binary patch *\n)|(?P<sides>--- .*\n\+\+\+ .*\n))?"
)
_NOTICE = re.compile(
    r"^(?:\* Unmerged path (?P<unmerged>.+)|Submodule (?P<submodule>.+?) [0-9a-f]+\.\.+[0-9a-f]+)",
    re.MULTILINE,
)
_PREFIX = re.compile("^[abciow12]/")
_REAL_DATE = re.compile(r"(?!1970|1969)\d{4}-")


@dataclass(frozen=True)
class Commit:
    diff: str
    message: str = ""
    id: str | None = None
    """None for a bare diff."""
    is_logged: bool = False
    """It is from `git log`, which lists the newest first unless told otherwise."""


@dataclass(frozen=True)
class FilePatch:
    path: str
    old_path: str | None
    """None for a new file."""
    lines: tuple[DiffLine, ...] = ()
    kind: Kind = "text"
    is_deleted: bool = False
    is_copy: bool = False
    old_blob: str = ""
    blob: str = ""
    """Git's id for its contents, or the start of that. Empty if the diff has none."""
    has_last_line_end: bool | None = None
    """On the new side, where the diff tells."""

    @property
    def starts_empty(self) -> bool:
        return self.old_path is None or self.old_blob.startswith(EMPTY_BLOBS)


Stage = list[FilePatch]
"""Patches that apply at once, as a commit's do: one of its files may take another's name."""


def commits_in(text: str) -> list[Commit]:
    starts = list(_START.finditer(text))
    ends = [*(start.start() for start in starts), len(text)]
    commits = [Commit(text[: ends[0]])] if ends[0] else []
    for start, end in zip(starts, ends[1:], strict=True):
        body = text[start.end() : end]
        if logged := start["logged"] or start["short"]:
            head, diff = _split_at_diff(body)
            indented = re.search(r"\n\n((?: {4}.*\n|\n)+)", head)
            message = re.sub("(?m)^ {4}", "", indented[1]) if indented else ""
            message = head if start["short"] else message
            commits.append(Commit(diff, _stable_message(_decoded(message)), logged, is_logged=True))
        else:
            commits.append(_mailed(body, start["mailed"] or ""))
    return commits


def stages_in(commits: Sequence[Commit], origin: str) -> list[Stage]:
    """In the order that they are written in."""
    stages: list[Stage] = []
    for commit in commits:
        paths: set[str] = set()
        for patch in _patches_in(commit, origin):
            if not paths or patch.path in paths:  # Bare diffs, one after another.
                stages.append([])
                paths = set()
            stages[-1].append(patch)
            paths.add(patch.path)
    if not stages and all(c.id is None for c in commits) and any(c.diff.strip() for c in commits):
        raise UsageError(f"{origin} is not a unified diff. Make one with: git diff")
    return stages


def oldest_first(stages: list[Stage], *, likely_reversed: bool = False) -> list[Stage]:
    """Git's ids for each file's contents tell which way the patches follow one another."""
    forward, backward = _continuations(stages), _continuations(reversed(stages))
    return stages[::-1] if (backward, likely_reversed) > (forward, False) else stages


def squash(stages: Iterable[Stage]) -> list[FilePatch]:
    chains: dict[str, list[FilePatch]] = {}
    replaced: list[list[FilePatch]] = []
    for stage in stages:
        moved = {p.path: chains.pop(p.old_path or "", []) for p in stage if _is_rename(p)}
        for patch in stage:
            if patch.path in moved or patch.is_copy:
                replaced += [chains.pop(patch.path)] if patch.path in chains else []
                chains[patch.path] = moved.get(patch.path, [])
            chains.setdefault(patch.path, []).append(patch)
    return [_squashed(chain) for chain in [*replaced, *chains.values()]]


def same_blob(one: str, other: str) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


def _patches_in(commit: Commit, origin: str) -> list[FilePatch]:
    if re.search(r"^(diff --cc |@@@ )", commit.diff, re.MULTILINE):
        raise UsageError(f"{origin} is the combined diff of a merge. Diff against one parent.")
    patches: list[FilePatch] = []
    # Git's headers are read here, because unidiff takes names with spaces apart wrongly.
    for section in re.split(r"(?m)^(?=diff --git )", commit.diff):
        header = _GIT_HEADER.match(section)
        named = _from_header(header) if header else None
        rest = section[header.end() :] if header else section
        has_hunks = header is not None and header["sides"] is not None
        try:
            files = list(PatchSet(f"--- a\n+++ b\n{rest}" if has_hunks else rest))
        except UnidiffParseError as error:
            raise _damaged(origin, named, str(error)) from None
        except ValueError:
            raise _damaged(origin, named, "a line's number is far too long") from None
        if header and named:
            named = _with_lines(named, files.pop(0), commit.message) if has_hunks else named
            if _lacks_its_hunks(named, header["fields"]):
                raise _damaged(origin, named, "no hunk follows the header")
            patches.append(named)
        patches += [_with_lines(_plain_patch(file), file, commit.message) for file in files]
        patches += [*_notices(rest), *_one_sided(rest, files)]
    return patches


def _damaged(origin: str, patch: FilePatch | None, fault: str) -> UsageError:
    if fault.startswith(("Hunk is shorter", "Hunk diff line expected")):
        fault = "a hunk has fewer lines than its @@ header says"
    fault = masked_text(fault.strip())[:200]
    place = f" at {patch.path}" if patch else ""
    return UsageError(f"{origin} is cut short or damaged{place}: {fault}. Make the diff again.")


def _lacks_its_hunks(patch: FilePatch, fields: str) -> bool:
    # With whitespace ignored, git rightly prints none after a rename or a new mode.
    if patch.lines or patch.kind != "text" or patch.is_deleted or "old mode" in fields:
        return False
    is_in_place = patch.old_path in (None, patch.path)
    return is_in_place and patch.blob != patch.old_blob and not patch.blob.startswith(EMPTY_BLOBS)


def _from_header(header: re.Match[str]) -> FilePatch:
    fields = dict(re.findall(_FIELD, header["fields"]))
    sides = re.findall(r"(?m)^... ([^\t\n]*)", header["sides"] or "")
    if moved_to := fields.get("rename to") or fields.get("copy to"):
        path = _name(moved_to)
        old_path = _name(fields.get("rename from") or fields.get("copy from") or moved_to)
    else:
        names = sides if sides and _NO_FILE not in sides else _halves(header["names"])
        path = old_path = _path(*names)
    blobs, _, mode = fields.get("index", "").partition(" ")
    old_blob, _, blob = blobs.partition("..")
    mode = fields.get("new mode") or fields.get("new file mode") or mode
    return FilePatch(
        path,
        None if "new file mode" in fields or sides[:1] == [_NO_FILE] else old_path,
        kind=_MODES.get(mode or fields.get("deleted file mode", ""))
        or ("binary" if header["binary"] else "text"),
        is_deleted="deleted file mode" in fields or sides[1:] == [_NO_FILE],
        is_copy="copy to" in fields,
        old_blob=old_blob,
        blob=blob,
    )


def _plain_patch(file: PatchedFile) -> FilePatch:
    """Without git's header, only a side with no lines and no true date is known to be missing."""
    old, new = file.source_file, file.target_file
    is_new = file.is_added_file and not _REAL_DATE.match(file.source_timestamp or "")
    is_gone = file.is_removed_file and not _REAL_DATE.match(file.target_timestamp or "")
    path = _path(old, new)
    return FilePatch(
        path,
        None if is_new or old == _NO_FILE else path,
        kind="binary" if file.is_binary_file else "text",
        is_deleted=is_gone or new == _NO_FILE,
    )


def _with_lines(patch: FilePatch, file: PatchedFile, message: str) -> FilePatch:
    lines: list[DiffLine] = []
    has_last_line_end = None
    for hunk in file:
        # A hunk with no new side gives the number of the line before it.
        number = max(hunk.target_start + (not hunk.target_length), 1)
        for line in hunk:
            if (mark := line.line_type) in GROWTH:
                why = "" if mark == KEPT else message
                lines.append(DiffLine(number, mark, line.value.removesuffix("\n"), why))
                number += mark != REMOVED
            elif mark and lines:
                has_last_line_end = lines[-1].mark == REMOVED
    return replace(patch, lines=tuple(lines), has_last_line_end=has_last_line_end)


def _notices(text: str) -> Iterator[FilePatch]:
    for notice in _NOTICE.finditer(text):
        path = _name(notice["unmerged"] or notice["submodule"])
        yield FilePatch(path, path, kind="unmerged" if notice["unmerged"] else "submodule")


def _one_sided(text: str, files: list[PatchedFile]) -> Iterator[FilePatch]:
    """The files that `diff -r` only names. Those in the old tree are deleted."""
    tops = {(file.source_file.split("/")[0], file.target_file.split("/")[0]) for file in files}
    old_tops = {old for old, new in tops if old != new}
    for notice in re.finditer(r"(?m)^Only in (.+?)/?: (.+)", text):
        top, _, path = _name(f"{notice[1]}/{notice[2]}").partition("/")
        yield FilePatch(path, path, kind="one-sided", is_deleted=top in old_tops)


def _halves(names: str) -> list[str]:
    """The two names in a `diff --git` line, which are alike but for their prefixes."""
    middle = len(names) // 2
    if names[middle : middle + 1] != " ":
        second = re.search(r' "?b/', names) or re.search(" [^ ]*$", names)
        middle = second.start() if second else -1
    return [names[:middle], names[middle + 1 :]]


def _path(old: str, new: str) -> str:
    old, new = _name(old), _name(new)
    if old == new:
        return new
    if old.partition("/")[2] == new.partition("/")[2] != "":
        return new.partition("/")[2]  # Under prefixes, or in two copies of one tree.
    return _PREFIX.sub("", old if new == _NO_FILE else new)


def _name(text: str) -> str:
    name = text.encode("latin-1")
    if name.startswith(b'"'):  # Git's C-style quoting.
        name = name[1:-1].decode("unicode_escape", errors="replace").encode("latin-1", "replace")
    return name.decode(errors="backslashreplace")


def _is_rename(patch: FilePatch) -> bool:
    return patch.old_path not in (None, patch.path) and not patch.is_copy


def _continuations(stages: Iterable[Stage]) -> int:
    """How many patches start from what an earlier one left."""
    blobs: dict[str | None, str] = {}
    links = 0
    for stage in stages:
        for patch in stage:
            if patch.old_path in blobs:
                left = blobs[patch.old_path]
                links += same_blob(left, patch.old_blob) or not (left and patch.old_blob)
        blobs |= {patch.path: patch.blob for patch in stage if not patch.is_deleted}
    return links


def _squashed(chain: Sequence[FilePatch]) -> FilePatch:
    if len(chain) == 1:
        return chain[0]
    # By halves, so that a line is not gone over again for every later patch.
    first, second = _squashed(chain[: len(chain) // 2]), _squashed(chain[len(chain) // 2 :])
    lines = compose(first.lines, second.lines)
    follows = same_blob(first.blob, second.old_blob) or not (first.blob and second.old_blob)
    kind = first.kind if second.kind == "text" and second.old_path else second.kind
    if lines is None or not follows or "disordered" in (first.kind, second.kind):
        kind = "disordered"
    ends = first.has_last_line_end if second.has_last_line_end is None else second.has_last_line_end
    return replace(
        first,
        path=second.path,
        lines=tuple(lines or ()),
        kind=kind,
        is_deleted=second.is_deleted,
        old_blob=first.old_blob or second.old_blob,
        blob=second.blob or first.blob,
        has_last_line_end=ends,
    )


def _mailed(text: str, commit_id: str) -> Commit:
    from email import message_from_bytes

    headers, _, body = text.partition("\n\n")
    if _DIFF.search(headers):  # No blank line ends them, so the diff would be taken for one.
        headers, body = _split_at_diff(text)
    is_wrapped = _WRAPPED.search(headers)
    data = (text if is_wrapped else headers).encode("latin-1")
    # The newer policy parses each header as it is read, and raises on many a damaged one.
    mail = message_from_bytes(data)
    if is_wrapped:
        parts = (part.get_payload(decode=True) for part in mail.walk())
        data = b"\n".join(part for part in parts if isinstance(part, bytes))
        body = data.replace(b"\r\n", b"\n").decode("latin-1")
    head, diff = _split_at_diff(body)
    subject = re.sub(r"^(\[[^]]*\]\s*)+", "", _subject(headers))
    message = _decoded(re.split(r"(?m)^--- *$", head)[0])
    return Commit(diff, _stable_message(f"{subject}\n\n{message}"), commit_id)


def _subject(headers: str) -> str:
    from email import message_from_bytes, policy

    line = re.search(r"(?im)^subject:.*(?:\n[ \t].*)*", headers)
    mail = message_from_bytes(line[0].encode("latin-1") if line else b"", policy=policy.default)
    try:
        return str(mail.get("Subject", ""))
    except UnicodeError:  # An encoded word can spell half a surrogate pair.
        return ""


def _split_at_diff(text: str) -> tuple[str, str]:
    start = found.start() if (found := _DIFF.search(text)) else len(text)
    return text[:start], text[start:]


def _decoded(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def _stable_message(message: str) -> str:
    """Without what a rebase or a sign-off changes, so that neither changes a prompt."""
    trimmed = "\n".join(line.rstrip() for line in message.strip().split("\n"))
    paragraphs = re.split(r"\n\n+", trimmed)
    while len(paragraphs) > 1 and all(map(_TRAILER.match, paragraphs[-1].split("\n"))):
        paragraphs.pop()
    # Masked before it is cut, since half a secret no longer looks like one.
    text = _HASH.sub("", masked_text("\n\n".join(paragraphs))[: 2 * MAX_WHY_CHARACTERS])
    return "" if text == "Merge into" else joined_messages([text])
