"""Suggested fixes. Code makes each patch from the file itself, so that it applies."""

import json

from stretto.teams.review.change import Edit, SourceFile
from stretto.teams.review.code.syntax import parses
from stretto.teams.review.findings import Fix
from stretto.teams.review.secrets.detection import MASK

CONTEXT_LINES = 3
MAX_FIX_LINES = 200
_NO_FINAL_NEWLINE = "\n\\ No newline at end of file\n"


def applied(file: SourceFile, edit: Edit) -> str:
    lines = (file.whole or "").split("\n")
    lines[edit.start - 1 : edit.start - 1 + len(edit.removed)] = edit.added
    return "\n".join(lines)


def is_sound(file: SourceFile, text: str) -> bool:
    """False also where there is no parser to ask."""
    return text != file.whole and bool(parses(file.path, text))


def fix_of(file: SourceFile, edit: Edit) -> Fix | None:
    """None unless a patch can be written that applies, and after which the file parses."""
    if not file.whole or file.line_end not in ("\n", "\r\n"):
        return None
    is_outside = file.path.startswith("/") or ".." in file.path.split("/")
    if is_outside or len(edit.removed) + len(edit.added) > MAX_FIX_LINES:
        return None
    if not is_sound(file, text := applied(file, edit)):
        return None
    if not edit.removed:  # A suggestion has to replace a line.
        start = max(edit.start - 1, 1)
        anchor = (file.whole.split("\n")[start - 1],)
        edit = Edit(start, anchor, anchor + edit.added if edit.start > 1 else edit.added + anchor)
    hunk = _hunk(file, text, edit)
    if MASK in hunk:  # The file has a secret there, so the patch would not apply.
        return None
    if not (file.encoding.startswith("utf-8") or _is_saved_as_ascii(hunk, file.encoding)):
        return None
    old, new = _quoted(f"a/{file.path}"), _quoted(f"b/{file.path}")
    return Fix(
        line=edit.start,
        last_line=edit.start + len(edit.removed) - 1,
        text="".join(f"{line}\n" for line in edit.added),
        patch=f"--- {old}\n+++ {new}\n{hunk}",
    )


def _hunk(file: SourceFile, text: str, edit: Edit) -> str:
    old, new = _as_saved(file, file.whole or ""), _as_saved(file, text)
    first = max(edit.start - 1 - CONTEXT_LINES, 0)
    after = max(len(old) - (edit.start - 1 + len(edit.removed)) - CONTEXT_LINES, 0)
    old, new = old[first : len(old) - after], new[first : len(new) - after]
    head = _common(old, new, edit.start - 1 - first)
    tail = _common(old[head:][::-1], new[head:][::-1], CONTEXT_LINES)
    parts = [
        (" ", old[:head]),
        ("-", old[head : len(old) - tail]),
        ("+", new[head : len(new) - tail]),
        (" ", old[len(old) - tail :]),
    ]
    rows = [
        mark + line + ("" if line.endswith("\n") else _NO_FINAL_NEWLINE)
        for mark, lines in parts
        for line in lines
    ]
    return f"@@ -{first + 1},{len(old)} +{first + bool(new)},{len(new)} @@\n{''.join(rows)}"


def _common(old: list[str], new: list[str], most: int) -> int:
    """How many lines both start with, up to `most`."""
    return next(
        (n for n in range(most) if not old[n : n + 1] or old[n : n + 1] != new[n : n + 1]), most
    )


def _as_saved(file: SourceFile, text: str) -> list[str]:
    mark = "\ufeff" if file.encoding == "utf-8-sig" else ""
    *lines, last = (mark + text).split("\n")
    return [f"{line}{file.line_end}" for line in lines] + ([last] if last else [])


def _is_saved_as_ascii(text: str, encoding: str) -> bool:
    return text.isascii() and text.encode(encoding) == text.encode()


def _quoted(path: str) -> str:
    """As git reads it. Its escapes for tabs, quotes and line ends are those of JSON."""
    quoted = json.dumps(path, ensure_ascii=False)
    return quoted if quoted != f'"{path}"' else path + "\t" * (" " in path)
