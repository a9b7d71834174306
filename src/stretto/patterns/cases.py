"""`Case`: one way that a `route` can go, and the rules that choose it."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from stretto.core import Step, UsageError, plain, require_step
from stretto.patterns.arguments import require_number

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)

# Chinese, Japanese and Thai put no spaces between words, so their letters end a word too.
_WORD_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\U0003ffff]"


@dataclass(frozen=True)
class Case(Generic[In, Out]):
    """One way that `route` may go, and the signs of an input that should go there."""

    step: Step[In, Out]
    _: KW_ONLY
    keywords: str | Sequence[str] = ()
    """Whole words or phrases, in any letter case."""
    pattern: str | re.Pattern[str] | None = None
    """A regular expression to search for."""
    when: Callable[[In], object] | None = None
    """A heuristic: a function of the input, tried only if no case's rule matches."""
    priority: float = 0
    description: str = ""
    """For the model. The default is the step's."""

    def __post_init__(self) -> None:
        require_step(self.step)
        require_number(f"The priority of {self.step.name}", self.priority)
        if not all(isinstance(word, str) and word.strip() for word in self._words):
            raise UsageError(f"A keyword of {self.step.name} is not a word: {self.keywords!r}")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise UsageError(f"The pattern of {self.step.name} is invalid: {error}.") from None

    @property
    def _words(self) -> Sequence[str]:
        return [self.keywords] if isinstance(self.keywords, str) else self.keywords

    @cached_property
    def _keywords(self) -> re.Pattern[str]:
        return re.compile("|".join(_whole(_folded(word)) for word in self._words))

    def _has_rule_for(self, text: str) -> bool:
        if self._words and self._keywords.search(_folded(text)):
            return True
        return bool(self.pattern and re.search(self.pattern, text))


def text_of(value: object) -> str:
    """What rules look at: every piece of text in the value, and none of its field names."""
    return "\n".join(_texts(plain(value)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _whole(word: str) -> str:
    before = f"(?<!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[0]) else ""
    after = f"(?!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[-1]) else ""
    return f"{before}{re.escape(word)}{after}"
