"""Instructions that a function writes."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any

from stretto.core import StrettoError, UsageError, digest
from stretto.core.function import Function, invoke
from stretto.core.journal import INSTRUCTIONS


class InstructionsFunction(Function[Any, str]):
    """A step, so that a resume gives the model the same text, whatever the function read."""

    kind = INSTRUCTIONS

    def __init__(self, function: Callable[..., Any], owner: str) -> None:
        super().__init__(function, INSTRUCTIONS, object, str)
        self.takes_input = _takes_input(function, owner)
        self.wording = digest(*sorted(set(_texts_in(function))))
        """A digest of the text in its code. Unlike that of the code, every Python agrees on it."""

    async def perform(self, value: Any, /) -> str:
        arguments = [value] if self.takes_input else []
        text = await invoke(
            self.function, *arguments, is_async=inspect.iscoroutinefunction(self.function)
        )
        if not isinstance(text, str):
            raise StrettoError(f"the function must return text, not {type(text).__name__}")
        return text


def _takes_input(function: Callable[..., Any], owner: str) -> bool:
    for arguments in ((), (None,)):
        try:
            inspect.signature(function).bind(*arguments)
        except (TypeError, ValueError):
            continue
        return bool(arguments)
    raise UsageError(
        f"The instructions of {owner} may take the agent's input, and nothing else: "
        "def instructions(input) -> str. Read the rest with context().deps(User)."
    )


def _texts_in(function: Callable[..., Any]) -> Iterator[str]:
    while isinstance(function, partial):
        function = function.func
    code = getattr(function := inspect.unwrap(function), "__code__", None)
    constants: list[object] = [code]
    for constant in constants:
        if isinstance(constant, CodeType):
            constants += constant.co_consts
        elif isinstance(constant, str) and constant != function.__doc__:
            yield constant
