"""Every result carries a mark of its own, so that it can be followed from outside.

A mark in a request shows what that request depends on. One in the store shows what is on disk.
"""

import hashlib
import json
import re

_MARK = re.compile(r"mk[0-9a-f]{12}")


def mark_of(*cause: object) -> str:
    return f"mk{hashlib.sha256(json.dumps(cause, sort_keys=True).encode()).hexdigest()[:12]}"


def marks_in(text: str) -> frozenset[str]:
    return frozenset(_MARK.findall(text))


def without_marks(text: str) -> str:
    return _MARK.sub("", text)
