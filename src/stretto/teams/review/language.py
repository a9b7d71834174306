"""The report's language. The English wording is the key to the Chinese in `zh.toml`."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

Language = Literal["en", "zh"]

MAX_MATCHED_LENGTH = 4000
MAX_DEPTH = 3
# Any other placeholder holds a name, a number or a program's output, which stays as it is.
_WORDED = ("reason", "message")
_PLACEHOLDER = re.compile(r"\{(\w+)[^{}]*\}")
_RUFF_MARK = re.compile(r" \(ruff ([\w-]+)\)\.$")
_RUFF_ADVICE = re.compile(r"[;,.] (?:[Cc]onsider|use|Ensure) ")


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "zh.toml").read_text("utf-8"))


@cache
def chinese() -> dict[str, str]:
    tables = (table for name, table in _tables().items() if name != "ruff")
    return {english: text for table in tables for english, text in table.items()}


@cache
def _templates() -> list[tuple[list[str], str]]:
    """Each as fixed texts with placeholders' names between them, the most particular first."""
    english = [text for text in _tables()["filled"] if _PLACEHOLDER.search(text)]
    english.sort(key=lambda text: -len(_PLACEHOLDER.sub("", text)))
    return [(_PLACEHOLDER.split(text), chinese()[text]) for text in english]


def say(language: Language, text: str, /, **values: object) -> str:
    """`text` is the English wording, with a `{name}` for each value."""
    return (text if language == "en" else chinese().get(text, text)).format(**values)


def translated(language: Language, text: str) -> str:
    """For English whose values are already filled in. Unknown text stays as it is."""
    return text if language == "en" else _translated(text, MAX_DEPTH)


def _translated(text: str, depth: int) -> str:
    if text in chinese():
        return chinese()[text]
    if not depth or len(text) > MAX_MATCHED_LENGTH:
        return text
    if filled := _filled(text, depth):
        return filled
    if mark := _RUFF_MARK.search(text):
        return ruff_message("zh", mark[1], text)
    return text


def _filled(text: str, depth: int) -> str | None:
    for parts, template in _templates():
        if values := _values_in(text, parts):
            for name in values.keys() & _WORDED:
                values[name] = _translated(values[name], depth - 1)
            return template.format(**values)
    return None


def _values_in(text: str, parts: list[str]) -> dict[str, str] | None:
    """Each value ends where the next fixed text is first found, so nothing is tried twice."""
    head, *middle, tail = parts
    if not (text.startswith(head) and text[len(head) :].endswith(tail)):
        return None
    rest, values = text[len(head) : len(text) - len(tail)], {}
    for name, fixed in zip(middle[::2], middle[1::2], strict=False):
        values[name], found, rest = rest.partition(fixed)
        if not found:
            return None
    return values | {middle[-1]: rest}


def ruff_message(language: Language, code: str, message: str) -> str:
    """Ruff's wording varies, so the rule is described, with the names that the message quotes."""
    description = None if language == "en" else _tables()["ruff"].get(code)
    if description is None or message.startswith(description):
        return message
    english = _RUFF_MARK.sub("", message)
    quoted = re.findall(r'`[^`]+`|"[^"]+"', _RUFF_ADVICE.split(english)[0])
    names = "、".join(name for name in dict.fromkeys(quoted) if name not in description)
    detail = english if code == "invalid-syntax" else names
    return f"{description}{'：' * bool(detail)}{detail}（ruff {code}）。"
