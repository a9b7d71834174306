"""Compares two records. Each line of a record is a promise about the line that it is under."""

import re

INDENT = "  "
REQUIRED = " (required)"
"""Ends the line of something that a caller must give."""

# Apart from its line, so that what was required may become optional.
_TAIL = re.compile(rf"(.*?)({re.escape(REQUIRED)}| = .*)?")


def under(heading, lines):
    return [heading, *(INDENT + line for line in lines)]


def broken(recorded, current):
    """What was promised and no longer holds, and what callers would newly have to give."""
    before, now = _promises(recorded), _promises(current)
    gone = (p for p in before if p not in now and p[:-1] in now and p[-1] != REQUIRED)
    demanded = (p for p in now if p not in before and p[:-2] in before and p[-1] == REQUIRED)
    return [
        *(f"Removed or changed: {_told(promise)}" for promise in gone),
        *(f"Newly required: {_told(promise[:-1])}" for promise in demanded),
    ]


def _promises(record):
    """Each as its line, after those that it is under."""
    promises, lineage = {(): None}, []
    for line in filter(None, record.splitlines()):
        text = line.lstrip(" ")
        head, tail = _TAIL.fullmatch(text).groups()
        lineage[(len(line) - len(text)) // len(INDENT) :] = [head]
        promises[tuple(lineage)] = None
        if tail:
            promises[(*lineage, tail)] = None
    return promises


def _told(promise):
    return " > ".join(part.strip() for part in promise)
