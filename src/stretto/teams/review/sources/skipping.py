"""Which files go unread. A change cannot excuse its own code from review."""

import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath

from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Coverage, Passage, Scanned, SourceFile
from stretto.teams.review.filetypes import (
    GENERATED,
    is_asset,
    is_bulk,
    is_compiled,
    is_program,
    kind_of,
    reason_to_skip,
)
from stretto.teams.review.secrets.masking import secrets_of

Entry = SourceFile | Coverage

BINARY, COMPILED, LINK = "binary", "compiled code", "a symbolic link"
LONG_LINES = "a data file, by the length of its lines"
TOO_LARGE = "larger than"
NOT_SHOWN = "its contents are not shown; review it in a checkout"
_SAMPLE_BYTES = 8192
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_SCRIPT = re.compile(r"\A#!|<\?php\b")
_ACTIVE_SVG = re.compile(r"<(?:\w+:)?script\b|\son[a-z]+\s*=|javascript:", re.IGNORECASE)
_LFS_POINTER = "version https://git-lfs."


def judged(entry: Entry, old_path: str | None) -> Entry:
    """What becomes of a changed file once it has been read. `old_path` is None if it is new."""
    path = entry.path if isinstance(entry, SourceFile) else entry.file
    reason = reason_to_skip(path)
    was_skipped = old_path is not None and reason_to_skip(old_path) == reason
    is_new_data = old_path is None and reason != GENERATED
    if reason and (was_skipped or is_new_data) and not _holds_a_script(entry):
        return skipped(entry, reason)
    if isinstance(entry, SourceFile):
        is_pointer = (entry.whole or entry.passages[0].text).startswith(_LFS_POINTER)
        if not is_pointer:
            return entry
        entry = unreadable(path, None)
    is_oversized = entry.reason == LONG_LINES or (entry.reason or "").startswith(TOO_LARGE)
    if entry.reason == COMPILED or (is_oversized and not is_bulk(path)):
        return replace(entry, state="failed")
    return entry


def is_reclassed(old_path: str | None, path: str) -> bool:
    """A rename hides the file from later reviews, or makes a program of what none has read."""
    if old_path is None:
        return False
    if reason_to_skip(old_path) != reason_to_skip(path):
        return True
    was_inert = kind_of(old_path) == "prose" or is_asset(old_path)
    return (was_inert and kind_of(path) != "prose" and not is_asset(path)) or (
        is_program(path) and kind_of(old_path) != "code"
    )


def skipped(entry: Entry, reason: str) -> Coverage:
    """No model reads it, but its secrets are still reported."""
    if isinstance(entry, Coverage):
        return replace(entry, state="skipped", reason=reason)
    secrets = secrets_of(entry)
    plain = Coverage(entry.path, "skipped", reason)
    return Scanned(entry.path, "skipped", reason, secrets) if secrets else plain


def scanned(entry: Coverage, data: bytes, encoding: str | None) -> Coverage:
    """For bytes that could not be taken as a file to review."""
    if entry.reason in (BINARY, COMPILED):
        return entry
    text = with_plain_ends(decode(data, encoding) or data.replace(b"\0", b"").decode("latin-1"))
    secrets = secrets_of(SourceFile(entry.file, (Passage(1, text),), text))
    return Scanned(entry.file, entry.state, entry.reason, secrets) if secrets else entry


def unreadable(name: str, data: bytes | None) -> Coverage:
    """What may be code is a gap in the review, where a picture is none.

    `data` is None where only the file's name is at hand.
    """
    if is_program(name) or (data is not None and b"\0" not in data and not is_asset(name)):
        return Coverage(name, "failed", "not text in a known encoding; name one with --encoding")
    if is_compiled(name, data or b""):
        return Coverage(name, "skipped", COMPILED)
    if data is None and not is_asset(name):
        return Coverage(name, "failed", NOT_SHOWN)
    if data and (data.startswith(b"#!") or (not is_asset(name) and _is_mostly_text(data))):
        return Coverage(name, "failed", "text with NUL bytes in it; remove them")
    return Coverage(name, "skipped", BINARY)


def link(path: str, target: str) -> Coverage:
    """A link can give a program's name to a file that no review reads as one."""
    meant = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    is_unread = meant.startswith(("/", "../")) or reason_to_skip(meant) or is_asset(meant)
    is_alike = PurePosixPath(meant).suffix == PurePosixPath(path).suffix
    is_inert = kind_of(path) == "prose" or is_asset(path) or reason_to_skip(path)
    if not is_inert and (is_unread or (is_program(path) and not is_alike)):
        return Coverage(path, "failed", "a symbolic link to a file that is not reviewed as code")
    return Coverage(path, "skipped", LINK)


def _holds_a_script(entry: Entry) -> bool:
    if not isinstance(entry, SourceFile) or reason_to_skip(entry.path) == GENERATED:
        return False
    text = entry.whole or "\n".join(passage.text for passage in entry.passages)
    if entry.path.lower().endswith(".svg") and _ACTIVE_SVG.search(text):
        return True
    return _SCRIPT.search(text[:_SAMPLE_BYTES]) is not None


def _is_mostly_text(data: bytes) -> bool:
    """A shell runs any file whose first line is text."""
    first, has_more, _ = data[:_SAMPLE_BYTES].partition(b"\n")
    if has_more and first.isascii() and not _CONTROL.search(first):
        return True
    sample = data[:_SAMPLE_BYTES].replace(b"\0", b"")
    is_utf_8 = sample.decode(errors="replace").count("\ufffd") < 2
    return len(sample) > 8 and is_utf_8 and 50 * len(_CONTROL.findall(sample)) < len(sample)
