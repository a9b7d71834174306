"""Reads a pull request as a change."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from stretto import UsageError
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change, Coverage, Entry, Former, Scanned, SourceFile
from stretto.teams.review.filetypes import DELETED, is_program, is_python, kind_of, reason_to_skip
from stretto.teams.review.hosts.client import NOT_OFFERED, HostError, TooLarge
from stretto.teams.review.hosts.protocol import ChangedFile, Details, Host, PullRequest
from stretto.teams.review.sources.archive import with_repository
from stretto.teams.review.sources.diffs import compared_file, read_diff
from stretto.teams.review.sources.files import (
    NOT_SHOWN,
    apply_skip_rules,
    changes_kind,
    from_bytes,
    link_entry,
    too_large,
    unreadable_entry,
)
from stretto.teams.review.sources.git import checkout_of
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.project import Origin

MAX_FAILURES = 3
# No host lists more.
MAX_LISTED_FILES = 3_000
MAX_READINGS = 3
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_SUBMODULE = re.compile(r"@@ .*(\n[-+]Subproject commit [0-9a-f]+){1,2}\n?")
# GitHub gives no modes. To git, a link is a path with no line end.
_LINK = re.compile(r"@@ \S+ \+1 @@\n(?:[-\\].*\n)*\+([\w./-]+)\n\\ No newline.*\n?")
_RENAMED = "renamed, with no other change"


class _Contents:
    """The repository's files, at the commits of a pull request."""

    def __init__(self, host: Host, details: Details) -> None:
        self._host, self._details = host, details
        self._at_base: dict[str, bytes | None] = {}
        self._failures: list[HostError] = []

    @property
    def has_spare_requests(self) -> bool:
        """Whether a request may be spent on a text that the review can do without."""
        return not self._host.api.is_running_low

    def at_base(self, path: str) -> bytes | None:
        """A failure is raised: taken for a missing file, it would switch a project's rules off."""
        if path not in self._at_base:
            self._at_base[path] = self._read(path, self._details.base)
        return self._at_base[path]

    def after(self, path: str) -> bytes | None:
        return self._read_unless_failing(path, self._details.head)

    def before(self, path: str) -> bytes | None:
        return self._read_unless_failing(path, self._fork_point)

    @cached_property
    def _fork_point(self) -> str:
        """A pull request's diff starts where its branch left the base, which may have moved on."""
        return self._host.fork_point(self._details)

    def _read_unless_failing(self, path: str, commit: str) -> bytes | None:
        if len(self._failures) >= MAX_FAILURES:
            raise self._failures[-1].with_traceback(None)
        try:
            data = self._read(path, commit)
        except TooLarge:
            raise
        except HostError as error:
            self._failures.append(error)
            raise
        self._failures.clear()
        return data

    def _read(self, path: str, commit: str) -> bytes | None:
        # With a dot for a folder, the address would be that of some other part of the API.
        if not commit or {"", ".", ".."} & set(path.split("/")):
            return None
        try:
            return self._host.read(path, commit)
        except HostError as error:
            if error.status in NOT_OFFERED:
                return None
            raise


def read_pull(host: Host, encoding: str | None) -> tuple[PullRequest, Origin]:
    details, files = _at_one_commit(host)
    pull = replace(host.pull, head=details.head, base=details.base)
    contents = _Contents(host, details)
    # If the rate limit runs low, it is the renames that go unchecked.
    read = {
        file.filename: _read_entry(file, contents, encoding)
        for file in sorted(files, key=_is_probably_only_renamed)
    }
    change = Change.of([*(read[file.filename] for file in files), *_unlisted(details, len(files))])
    if partial := sum(file.whole is None for file in change.files):
        host.api.tell(
            f"The whole text of {partial} of {len(change.files)} files could not be had from "
            f"{host.api.service.name}. The models read their patches, but the analysers cannot."
        )
    folder = checkout_of(pull.head, Path.cwd())
    description = "\n\n".join(filter(None, [details.title, details.description]))
    change = replace(
        change,
        description=with_plain_ends(description).strip(),
        former=_former(files, contents, encoding) if folder else (),
    )
    change = with_repository(
        change,
        pull.head,
        [FilePatch(file.filename, _old_path(file)) for file in files],
        download=lambda: host.archive(pull.head),
        read_old=lambda path: contents.before(path) if contents.has_spare_requests else None,
        encoding=encoding,
        notify=host.api.tell,
    )
    return pull, Origin(change, folder, contents.at_base)


def _at_one_commit(host: Host) -> tuple[Details, list[ChangedFile]]:
    """The list is always of the newest commit, so a push between its pages would mix two."""
    details = host.details()
    for _ in range(MAX_READINGS):
        files = host.files()
        earlier, details = details, host.details()
        if earlier.head == details.head:
            return details, files
    raise HostError(f"{host.pull} kept getting commits while it was read. Try again.")


def _unlisted(details: Details, listed: int) -> list[Coverage]:
    reason = "the host lists only a part of so large a change; review a checkout with --base"
    if details.changed_files is None:
        is_cut = details.is_cut or listed >= MAX_LISTED_FILES
        return [Coverage("(any further files)", "failed", reason)] * is_cut
    missing = details.changed_files - listed
    return [Coverage(f"({missing:,} more files)", "failed", reason)] if missing > 0 else []


def _former(
    files: list[ChangedFile], contents: _Contents, encoding: str | None
) -> tuple[Former, ...]:
    former = []
    for file in files:
        path = file.previous_filename or file.filename
        if (
            file.status in ("removed", "renamed")
            and is_python(path)
            and contents.has_spare_requests
        ):
            with suppress(HostError):
                if (data := contents.before(path)) is not None:
                    former.append(Former(path, with_plain_ends(decode(data, encoding) or "")))
    return tuple(former)


def _read_entry(file: ChangedFile, contents: _Contents, encoding: str | None) -> Entry:
    path, old_path = file.filename, _old_path(file)
    if reason := _nothing_to_read(file):
        return Coverage(path, "skipped", reason)
    if file.is_link:
        added = re.findall(r"(?m)^\+(.*)", file.patch or "")
        return link_entry(path, added[0] if added else "/")
    if file.is_link is None and is_program(path) and (target := _LINK.fullmatch(file.patch or "")):
        return link_entry(path, target[1])
    try:
        return _read(file, contents, encoding)
    except TooLarge:
        is_text = file.shows_changes or _is_named_as_text(path)
        return apply_skip_rules(
            too_large(path) if is_text else unreadable_entry(path, None), old_path
        )
    except UsageError as error:
        return apply_skip_rules(Coverage(path, "failed", str(error)), old_path)


def _read(file: ChangedFile, contents: _Contents, encoding: str | None) -> Entry:
    old_path = _old_path(file)
    if changes_kind(old_path, file.filename):
        return _from_texts(file, contents, encoding) or Coverage(file.filename, "failed", NOT_SHOWN)
    if file.patch:
        return _from_patch(file, file.patch, contents, encoding)
    return _from_texts(file, contents, encoding) or apply_skip_rules(_without_text(file), old_path)


def _old_path(file: ChangedFile) -> str | None:
    return None if file.status in ("added", "copied") else file.previous_filename or file.filename


def _is_probably_only_renamed(file: ChangedFile) -> bool:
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


def _from_patch(file: ChangedFile, patch: str, contents: _Contents, encoding: str | None) -> Entry:
    is_whole = file.status == "added" and patch.isascii() and "\r" not in patch
    data = None
    # A file that is skipped needs only its added lines, to find secrets in.
    is_skipped = _old_path(file) is not None and reason_to_skip(file.filename)
    if not (is_whole or is_skipped) and contents.has_spare_requests:
        with suppress(HostError):
            data = contents.after(file.filename)
    whole = None if data is None else from_bytes(file.filename, data, encoding)
    if not isinstance(whole, SourceFile):
        return _parsed(file, patch, None)
    # JSON garbles a patch in another encoding, and to a host a lone CR ends no line.
    if data and (data.decode(errors="replace").encode() != data or re.search(rb"\r(?!\n)", data)):
        with suppress(UsageError):
            if entry := _compared(file, whole, contents, encoding):
                return entry
    return _parsed(file, patch, whole)


def _from_texts(file: ChangedFile, contents: _Contents, encoding: str | None) -> Entry | None:
    if _is_probably_only_renamed(file) and not contents.has_spare_requests:
        return None
    if (data := contents.after(file.filename)) is None:
        return None
    whole = from_bytes(file.filename, data, encoding)
    if isinstance(whole, Coverage):
        return apply_skip_rules(whole, _old_path(file))
    return _compared(file, whole, contents, encoding)


def _compared(
    file: ChangedFile, whole: SourceFile, contents: _Contents, encoding: str | None
) -> Entry | None:
    old_path = _old_path(file)
    if (data := contents.before(old_path) if old_path else b"") is None:
        return None
    earlier = from_bytes(file.filename, data, encoding)
    old = earlier.whole if isinstance(earlier, SourceFile) else ""
    if old == whole.whole and file.status == "renamed" and not changes_kind(old_path, whole.path):
        return Coverage(file.filename, "skipped", _RENAMED)
    return compared_file(FilePatch(file.filename, old_path), old or "", whole)


def _without_text(file: ChangedFile) -> Coverage:
    """For a file of which there is neither a patch nor a text."""
    path = file.filename
    if _is_probably_only_renamed(file):
        return Coverage(path, "skipped", _RENAMED)
    if not (file.shows_changes or _is_named_as_text(path)):
        return unreadable_entry(path, None)
    return Coverage(path, "failed", "the host gives neither its patch nor its text")


def _parsed(file: ChangedFile, hunks: str, whole: SourceFile | None) -> Entry:
    # A plain name of the same type, so that no file's name can be read as part of a diff.
    name = re.sub(r"[^\w./-]", "_", file.filename, flags=re.ASCII)
    header = f"diff --git a/{name} b/{name}\n"
    header += "new file mode 100644\n--- /dev/null" if file.status == "added" else f"--- a/{name}"
    lines = hunks.removesuffix("\n")
    diff = f"{header}\n+++ b/{name}\n{lines}\n".encode(errors="replace")
    current = whole and replace(whole, path=name, encoding="utf-8")
    entry = read_diff(diff, "The host's patch", "utf-8", lambda _: current, is_applied=True)[0]
    if isinstance(entry, Scanned):
        entry = replace(entry, secrets=tuple(replace(s, file=file.filename) for s in entry.secrets))
    if isinstance(entry, Coverage):
        return replace(entry, file=file.filename)
    saved = whole or entry
    return replace(entry, path=file.filename, encoding=saved.encoding, line_end=saved.line_end)
