"""The names and the punctuation that every format uses."""

from collections.abc import Iterable

from stretto.teams.contract.text import Text
from stretto.teams.contract.wording import SEVERITY
from stretto.teams.ratings import Severity
from stretto.teams.review.language import Language

TITLE = Text("Contract review: {name}", "合同审查：{name}")
DISCLAIMER = Text(
    "This is an automated first review, not legal advice. Check each point against the text.",
    "本报告为自动生成的初步审查，不构成法律意见。请对照合同原文逐项核实。",
)
FINDINGS = Text("Findings", "审查发现")
MISSING = Text("Missing clauses", "缺失条款")
MINOR = Text("Minor points", "次要问题")
ADVANTAGES = Text("In your favour", "对己方有利的条款")
COVERAGE = Text("Coverage", "审查范围")
PROBLEMS = Text("Problems", "运行问题")
ABSENT = Text("Missing", "缺失")
AMENDMENT = Text("Proposed amendment", "修改建议")
RELATED = Text("See also", "相关条款")
IN_FULL = Text("The clause in full", "条款全文")
CLAUSES = Text("{n} clause{s}", "{n} 个条款")
PAGE = Text("Page {page}", "第 {page} 页")

COLON = Text(": ", "：")
COMMA = Text(", ", "，")
SPACE = {"en": " ", "zh": ""}
_IN_BRACKETS = Text("{text} ({aside})", "{text}（{aside}）")
_LIST_COMMA = Text(", ", "、")


def severity(level: Severity, language: Language) -> str:
    return SEVERITY[level](language)


def labelled(label: str, text: str, language: Language) -> str:
    return label + COLON(language) + text if label else text


def with_aside(text: str, aside: str, language: Language) -> str:
    return _IN_BRACKETS.fill(language, text=text, aside=aside)


def listed(items: Iterable[str], language: Language) -> str:
    return _LIST_COMMA(language).join(items)


def counted(number: int, noun: Text, language: Language) -> str:
    """`noun` has an `{n}` for the number and, in English, an `{s}` for the plural."""
    return noun.fill(language, n=f"{number:,}", s="" if number == 1 else "s")
