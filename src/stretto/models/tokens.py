"""Token counts without a tokenizer."""

import re

# Tokenizers split rare words, numbers and symbols finely, so a count by length alone falls far
# short on hashes and minified code.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|[ \t]{2,16}|[^ ]")
_LONGEST_PIECE = 16


def estimate_tokens(text: str) -> int:
    """An estimate that errs on the high side."""
    beyond_ascii = len(text.encode(errors="replace")) - len(text)
    return _PIECE.subn("", text)[1] + beyond_ascii // 4


def exceeds(text: str, tokens: int) -> bool:
    # No character counts as two, and most texts are so short that this saves reading them.
    return 2 * len(text) > tokens and estimate_tokens(text) > tokens


def fitting_start(text: str, tokens: int) -> str:
    """As much of the start of `text` as is about `tokens` long, or all of it."""
    start = text[: tokens * _LONGEST_PIECE]
    while (estimate := estimate_tokens(start)) > tokens:
        start = start[: len(start) * tokens // estimate]
    return start
