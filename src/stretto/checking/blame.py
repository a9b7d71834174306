"""Tells a fault of the team from a failure that generated values are enough to explain."""

import re
from collections.abc import Iterator

from stretto.checking.stand_ins import GUESS, ON_PURPOSE
from stretto.core.history import History, StepRecord

_ALWAYS = re.compile(r"(NameError|UnboundLocalError|ImportError|ModuleNotFoundError)\b")
_WRONG_TYPE = re.compile(
    r"""
    (TypeError|AttributeError)\b
    | its\ prompt\ cannot\ be\ filled\ in:\ (?!.*has\ no\ element)
    | its\ (in|out)put\ (is\ invalid|does\ not\ fit\ its\ role):.*
      ( Field\ required | Extra\ inputs | it\ is\ missing,\ as | an\ instance\ of
      | is\ a\ required\ property | is\ not\ of\ type | Additional\ properties
      | be\ a\ valid\ (string|integer|number|boolean|list|array|tuple|dictionary)(?!,) )
    """,
    re.VERBOSE,
)
_MISSING_KEY = re.compile(r"KeyError: '(.*)'$")
_NOT_ABOUT_TEXT = re.compile(r"(Type|Attribute)Error(?!.*\bstr(ing)?\b)|.*it is missing, as")
# A value of no declared type, an effect's placeholder, and a dict whose keys no schema names.
_MADE_UP = (GUESS, " was not run)", "{}")


def failures_in(history: History) -> Iterator[tuple[StepRecord, str]]:
    """The steps in which a failure began, and why, except those that were made to fail."""
    for record in history.steps.values():
        failed = record.end and record.end.failed
        passed_on = any(child.end and child.end.failed == failed for child in record.children)
        if failed and not passed_on and failed.reason != ON_PURPOSE:
            yield record, failed.reason


def is_fault(record: StepRecord, reason: str) -> bool:
    """Whether real values of the same types would fail too."""
    given = record.start.value or ""
    if key := _MISSING_KEY.match(reason):
        # A key that is in the input came from a generated value, and not from the code.
        is_from_code = key[1].casefold() not in given.casefold()
        return is_from_code and given.startswith("{") and "{}" not in given
    if not _WRONG_TYPE.match(reason):
        return bool(_ALWAYS.match(reason))
    return bool(_NOT_ABOUT_TEXT.match(reason)) or not any(mark in given for mark in _MADE_UP)
