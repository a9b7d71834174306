"""What a unified diff says about each file. Its text is Latin-1, as a commit's is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

from stretto import UsageError
from stretto.teams.review.change import KEPT, REMOVED
from stretto.teams.review.secrets.detection import masked_text
from stretto.teams.review.sources.commits import Commit
from stretto.teams.review.sources.lines import GROWTH, Line

Kind = Literal["text", "binary", "link", "submodule", "unmerged", "disordered", "one-sided"]

_NO_FILE = "/dev/null"
_EMPTY_BLOBS = ("e69de29", "473a0f4")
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
class FilePatch:
    path: str
    old_path: str | None
    """None for a new file."""
    lines: tuple[Line, ...] = ()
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
        return self.old_path is None or self.old_blob.startswith(_EMPTY_BLOBS)


def patches_in(commit: Commit, origin: str) -> list[FilePatch]:
    if re.search(r"^(diff --cc |@@@ )", commit.diff, re.MULTILINE):
        raise UsageError(f"{origin} is the combined diff of a merge. Diff against one parent.")
    patches: list[FilePatch] = []
    # Git's headers are read here, because unidiff takes names with spaces apart wrongly.
    for section in re.split(r"(?m)^(?=diff --git )", commit.diff):
        header = _GIT_HEADER.match(section)
        named = _named_by(header) if header else None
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
        patches += [_with_lines(_plain(file), file, commit.message) for file in files]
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
    return is_in_place and patch.blob != patch.old_blob and not patch.blob.startswith(_EMPTY_BLOBS)


def _named_by(header: re.Match[str]) -> FilePatch:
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


def _plain(file: PatchedFile) -> FilePatch:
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
    lines: list[Line] = []
    has_last_line_end = None
    for hunk in file:
        # A hunk with no new side gives the number of the line before it.
        number = max(hunk.target_start + (not hunk.target_length), 1)
        for line in hunk:
            if (mark := line.line_type) in GROWTH:
                why = "" if mark == KEPT else message
                lines.append(Line(number, mark, line.value.removesuffix("\n"), why))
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
