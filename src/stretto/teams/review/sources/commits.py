"""The commits in a log or a mailbox, and their messages.

Text here is Latin-1, which keeps every byte: each file in a diff has an encoding of its own.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from stretto.teams.review.secrets.detection import masked_text

MAX_WHY_CHARACTERS = 600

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


@dataclass(frozen=True)
class Commit:
    diff: str
    message: str = ""
    id: str | None = None
    """None for a bare diff."""
    is_logged: bool = False
    """It is from `git log`, which lists the newest first unless told otherwise."""


def commits_in(text: str) -> list[Commit]:
    starts = list(_START.finditer(text))
    ends = [*(start.start() for start in starts), len(text)]
    commits = [Commit(text[: ends[0]])] if ends[0] else []
    for start, end in zip(starts, ends[1:], strict=True):
        body = text[start.end() : end]
        if logged := start["logged"] or start["short"]:
            head, diff = _apart(body)
            indented = re.search(r"\n\n((?: {4}.*\n|\n)+)", head)
            message = re.sub("(?m)^ {4}", "", indented[1]) if indented else ""
            message = head if start["short"] else message
            commits.append(Commit(diff, _plain(_decoded(message)), logged, is_logged=True))
        else:
            commits.append(_mailed(body, start["mailed"] or ""))
    return commits


def joined_messages(messages: Iterable[str]) -> str:
    """Each message once, with an equal share of the room."""
    distinct = [message for message in dict.fromkeys(messages) if message]
    share = max(MAX_WHY_CHARACTERS // max(len(distinct), 1), 80)
    return "\n\n".join(message[:share] for message in distinct)[:MAX_WHY_CHARACTERS].rstrip()


def _mailed(text: str, commit_id: str) -> Commit:
    from email import message_from_bytes

    headers, _, body = text.partition("\n\n")
    if _DIFF.search(headers):  # No blank line ends them, so the diff would be taken for one.
        headers, body = _apart(text)
    is_wrapped = _WRAPPED.search(headers)
    data = (text if is_wrapped else headers).encode("latin-1")
    # The newer policy parses each header as it is read, and raises on many a damaged one.
    mail = message_from_bytes(data)
    if is_wrapped:
        parts = (part.get_payload(decode=True) for part in mail.walk())
        data = b"\n".join(part for part in parts if isinstance(part, bytes))
        body = data.replace(b"\r\n", b"\n").decode("latin-1")
    head, diff = _apart(body)
    subject = re.sub(r"^(\[[^]]*\]\s*)+", "", _subject(headers))
    message = _decoded(re.split(r"(?m)^--- *$", head)[0])
    return Commit(diff, _plain(f"{subject}\n\n{message}"), commit_id)


def _subject(headers: str) -> str:
    from email import message_from_bytes, policy

    line = re.search(r"(?im)^subject:.*(?:\n[ \t].*)*", headers)
    mail = message_from_bytes(line[0].encode("latin-1") if line else b"", policy=policy.default)
    try:
        return str(mail.get("Subject", ""))
    except UnicodeError:  # An encoded word can spell half a surrogate pair.
        return ""


def _apart(text: str) -> tuple[str, str]:
    start = found.start() if (found := _DIFF.search(text)) else len(text)
    return text[:start], text[start:]


def _decoded(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def _plain(message: str) -> str:
    """Without what a rebase or a sign-off changes, so that neither changes a prompt."""
    trimmed = "\n".join(line.rstrip() for line in message.strip().split("\n"))
    paragraphs = re.split(r"\n\n+", trimmed)
    while len(paragraphs) > 1 and all(map(_TRAILER.match, paragraphs[-1].split("\n"))):
        paragraphs.pop()
    # Masked before it is cut, since half a secret no longer looks like one.
    text = _HASH.sub("", masked_text("\n\n".join(paragraphs))[: 2 * MAX_WHY_CHARACTERS])
    return "" if text == "Merge into" else text[:MAX_WHY_CHARACTERS]
