"""A search of the notes in the folder beside this file."""

import re
from pathlib import Path

NOTES = Path(__file__).with_name("notes")
MAX_LINES = 5


def search_notes(query: str) -> list[str]:
    """Find the lines of the product notes that share the most words with the query."""
    wanted = _stems(query)
    lines = [
        f"{note.name}: {line}"
        for note in sorted(NOTES.glob("*.md"))
        for line in note.read_text("utf-8").splitlines()
    ]
    found = [line for line in lines if wanted & _stems(line)]
    return sorted(found, key=lambda line: -len(wanted & _stems(line)))[:MAX_LINES]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.casefold())}
