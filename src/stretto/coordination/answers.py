"""Reads a person's answer, typed at the terminal or given elsewhere, and validates it."""

import asyncio
import json
import re
import shlex
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from pydantic import ValidationError

from stretto.core import Question, UsageError
from stretto.core.concurrency import in_thread
from stretto.core.schemas import constants, extract, sketch, violation
from stretto.core.values import ANY, canonical, explain, to_json
from stretto.documents.printing import printable
from stretto.documents.strict_json import read_json

_YES_AND_NO = {
    **dict.fromkeys(["y", "yes", "true", "是", "是的", "好", "同意"], True),
    **dict.fromkeys(["n", "no", "false", "否", "不", "不是", "不同意"], False),
}

MAX_REASON_LENGTH = 2000

_VERDICT = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "arguments": {"type": ["object", "null"]},
        "reason": {"type": ["string", "null"]},
    },
    "required": ["approved"],
    "additionalProperties": False,
}
_VERDICTS = (
    'true, false, {"approved": true, "arguments": {...}} or {"approved": false, "reason": "..."}'
)
_WORD_AND_MORE = re.compile(r"(\w+)[\s,:.，：。]+(\S.*)", re.DOTALL)


class InvalidAnswer(UsageError):
    def __init__(self, question: Question, fault: object, advice: str = "") -> None:
        self.brief = f"That does not answer {question.id}: {fault}."
        """Without what to type, which a form already shows."""
        super().__init__(f"{self.brief} {advice or f'Give {expected(question)}'}.")


def expected(question: Question) -> str:
    """What to type, in a few words."""
    if question.tool:
        edit = ", yes NAME=VALUE to change an argument" if question.parameters else ""
        return f"yes{edit}, no, or no and a reason"
    return "yes or no" if question.schema.get("type") == "boolean" else sketch(question.schema)


def checked(question: Question, value: object) -> str:
    """A value's stored form, if it answers the question."""
    given = json.loads(to_json(value))
    if question.tool and not isinstance(given, bool):
        return to_json(_verdict(question, given))
    if fault := violation(question.schema, given):
        raise InvalidAnswer(question, fault)
    try:
        return ANY.dump(value)
    except ValidationError as error:
        raise UsageError(f"That answer cannot be stored: {explain(error)}.") from None


def typed_in(question: Question, text: str) -> str:
    """The JSON of the first reading of `text` that answers the question."""
    if not text.strip():
        raise UsageError(f"The answer is empty. Give {expected(question)}.")
    require_text(text, "The answer")
    if question.tool and (verdict := _typed_verdict(question, text.strip())):
        return checked(question, verdict)
    readings = list(_readings(question.schema, text.strip()))
    fitting = (reading for reading in readings if not violation(question.schema, reading))
    reading = next(fitting, readings[0])
    if question.tool and not isinstance(reading, bool | dict):
        raise UsageError(f"That does not answer {question.id}. Give {expected(question)}.")
    return checked(question, reading)


def require_text(typed: str, name: str) -> None:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    try:
        typed.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{name} is not valid text. Set the terminal to UTF-8.") from None


class Prompter:
    """Puts a run's questions to the person at the terminal, one at a time."""

    def __init__(self) -> None:
        self.left = asyncio.Event()
        """Set once the person ends the input, after which runs park."""
        self.clear_the_screen: Callable[[], AbstractContextManager[object]] = nullcontext
        """Keeps whatever else draws on the terminal away from a prompt."""
        self._turn = asyncio.Lock()

    async def answer(self, question: Question) -> str | None:
        """The JSON of a valid answer, or None if the person has left."""
        async with self._turn:
            if self.left.is_set():
                return None
            with self.clear_the_screen():
                try:
                    return await self._ask_until_valid(question)
                except asyncio.CancelledError:
                    _say("\n(No longer asking here.)\n")
                    raise

    async def _ask_until_valid(self, question: Question) -> str | None:
        _drop_typed_ahead()
        _say(f"\n{question.text}\n({expected(question)}; Ctrl-D to answer later)\n> ")
        while line := await _read_line():
            try:
                return typed_in(question, line)
            except UsageError as error:
                _say(f"{error}\n> ")
        _say("\n")
        self.left.set()
        return None


def _verdict(question: Question, given: Any) -> object:
    """In its shortest form, which is true or false if it says no more than that."""

    def refusal(fault: object) -> UsageError:
        return UsageError(f"That does not answer {question.id}: {fault}.")

    if fault := violation(_VERDICT, given):
        raise refusal(f"{fault}. Give {_VERDICTS}")
    arguments, reason = given.get("arguments"), (given.get("reason") or "").strip()
    is_edited = arguments is not None and canonical(arguments) != canonical(question.arguments)
    if not given["approved"]:
        if len(reason) > MAX_REASON_LENGTH:
            raise refusal(f"a reason has at most {MAX_REASON_LENGTH:,} characters")
        return {"approved": False, "reason": reason} if reason else False
    if reason:
        raise refusal("only a refusal has a reason")
    if not is_edited:
        return True
    if question.parameters is None:
        raise refusal("the call may have worked as it is shown, so it cannot be changed now")
    if fault := violation(question.parameters, arguments, lenient=True):
        raise InvalidAnswer(question, fault, f"{question.tool} takes {sketch(question.parameters)}")
    return {"approved": True, "arguments": arguments}


def _typed_verdict(question: Question, text: str) -> dict[str, Any] | None:
    """`no REASON`, or `yes NAME=VALUE ...`, which leaves the other arguments as they are."""
    if not (typed := _WORD_AND_MORE.fullmatch(text)):
        return None
    approved = _YES_AND_NO.get(unicodedata.normalize("NFKC", typed[1]).casefold())
    if not approved:
        return None if approved is None else {"approved": False, "reason": typed[2]}
    words = shlex.shlex(typed[2], posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        changes = [word.partition("=") for word in words]
    except ValueError:  # A quote is left open.
        return None
    arguments, known = dict(question.arguments or {}), (question.parameters or {}).get("properties")
    for name, equals, value in changes:
        if not equals:
            return None
        if known is not None and name not in known:
            raise UsageError(f"{question.tool} has no argument {name}. It has: {', '.join(known)}.")
        schema = extract((known or {}).get(name, {}), question.parameters or {})
        readings = list(_readings(schema, value))
        fitting = (each for each in readings if not violation(schema, each, lenient=True))
        arguments[name] = next(fitting, readings[0])
    return {"approved": True, "arguments": arguments}


def _readings(schema: dict[str, Any], text: str) -> Iterator[object]:
    # A Chinese input method types full-width letters and digits.
    folded = unicodedata.normalize("NFKC", text).casefold()
    if schema.get("type") != "string":
        for spelling in (text, folded):
            with suppress(ValueError, RecursionError):
                yield read_json(spelling)
    yield text
    yield from (c for c in constants(schema) if folded.strip('"') == str(c).casefold())
    if folded in _YES_AND_NO:
        yield _YES_AND_NO[folded]


def _drop_typed_ahead() -> None:
    """What was typed before a question appeared was meant for something else."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error, OSError, ValueError):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _say(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)


async def _read_line() -> str:
    # A thread cannot be cancelled, and would swallow a later line. So it starts once one is typed.
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    if sys.stdin.isatty():
        with suppress(NotImplementedError):  # Windows.
            loop.add_reader(sys.stdin, typed.set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(sys.stdin)
    try:
        return await in_thread(sys.stdin.readline)
    except (OSError, ValueError):  # The terminal has closed, or sent what is not text.
        return ""
