"""The report's language."""

from typing import Literal

Language = Literal["en", "zh"]


def say(language: Language, text: str, /, **values: object) -> str:
    """`text` is the English wording, with a `{name}` for each value."""
    return text.format(**values)
