"""Translation, as gettext does it. English is the source, and `zh.po` is the Chinese catalogue.

The language is an argument, because one process writes reports in several at once. A message
names its values as `str.format` does. One that the catalogue lacks stays in English.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Literal

Language = Literal["en", "zh"]

_KEYWORD = re.compile(r'^(msg[\w\[\]]+) ((?:".*"\n)+)', re.MULTILINE)


def gettext(language: Language, message: str, /, **values: object) -> str:
    return pgettext(language, "", message, **values)


def ngettext(language: Language, singular: str, plural: str, n: int, /, **values: object) -> str:
    """`{n}` is the number."""
    translation = catalogue(language).get(("", singular))  # Chinese has one form for any number.
    return (translation or (singular if n == 1 else plural)).format(n=f"{n:,}", **values)


def pgettext(language: Language, context: str, message: str, /, **values: object) -> str:
    """For English words that are translated differently in this context."""
    translation = catalogue(language).get((context, message), message)
    # With no values it may be any text, such as a model's, whose braces are not placeholders.
    return translation.format(**values) if values else translation


def N_(message: str) -> str:
    """Marks a message that is translated later, so that the catalogue can be checked for it."""
    return message


def labelled(language: Language, label: str, text: str) -> str:
    return gettext(language, "{label}: {text}", label=label, text=text) if label else text


def with_aside(language: Language, text: str, aside: str) -> str:
    return gettext(language, "{text} ({aside})", text=text, aside=aside) if aside else text


def listed(language: Language, items: Iterable[str]) -> str:
    return pgettext(language, "between items", ", ").join(items)


def sentences(language: Language, items: Iterable[str]) -> str:
    return ("" if language == "zh" else " ").join(filter(None, items))


@cache
def catalogue(language: Language) -> dict[tuple[str, str], str]:
    """Translations by context and English message. The `.po` file is read with no compiling."""
    if language == "en":
        return {}
    translations = {}
    for entry in (files(__package__) / f"{language}.po").read_text("utf-8").split("\n\n"):
        parts = {
            keyword: "".join(map(json.loads, strings.splitlines()))
            for keyword, strings in _KEYWORD.findall(entry + "\n")
        }
        if parts.get("msgid") and (text := parts.get("msgstr") or parts.get("msgstr[0]")):
            translations[parts.get("msgctxt", ""), parts["msgid"]] = text
    return translations
