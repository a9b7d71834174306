"""Puts text into Markdown so that it stays text."""

import re

from stretto.documents.printing import printable

# Markup anywhere, what would start a heading or a rule, and what would become a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&@$]|^[#=]|^-(?=\s*-|\s*$)|:(?=//)|(?<=www)\.", re.MULTILINE)


def escaped(text: str) -> str:
    lines = "\n".join(line.strip() for line in printable(text).splitlines())
    return _MARKUP.sub(r"\\\g<0>", lines)


def escaped_line(text: str) -> str:
    return escaped(" ".join(text.split()))


def code_span(text: str) -> str:
    text = printable(text).replace("\n", " ")
    longest = _longest_run_of_backticks(text)
    fence, pad = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def code_block(text: str, language: str = "") -> str:
    fence = "`" * max(_longest_run_of_backticks(text) + 1, 3)
    return "\n".join([fence + language, *map(printable, text.splitlines()), fence])


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
