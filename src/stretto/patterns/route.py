"""`route`: rules, then heuristics, then a model, then the default."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar, overload

from stretto.agents import Agent, Role
from stretto.core import (
    Step,
    StepFailed,
    UsageError,
    Wire,
    Wiring,
    context,
    list_of,
    one_of,
    plain,
    predicate,
    require_step,
    shared_input,
)
from stretto.patterns.arguments import label, require_name, require_number, suggest
from stretto.patterns.parallel import together

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)

ROUTE = "route"
WITHOUT_A_MODEL = ("rule", "heuristic", "default")
NO_ROUTE = "none of these"
ROUTER = Agent("router", "Decide where the input should go.", temperature=0)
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
        return re.compile("|".join(_whole_word(_folded(word)) for word in self._words))

    def _has_rule_for(self, text: str) -> bool:
        if self._words and self._keywords.search(_folded(text)):
            return True
        return bool(self.pattern and re.search(self.pattern, text))


@overload
def route(
    cases: Mapping[str, Step[In, Out] | Case[In, Out]],
    *,
    default: Step[In, Out] | str,
    classifier: Step[Any, Any] | None = ROUTER,
    several: Literal[False] = False,
) -> Step[In, Out]: ...
@overload
def route(
    cases: Mapping[str, Step[In, Out] | Case[In, Out]],
    *,
    default: Step[In, Out] | str,
    classifier: Step[Any, Any] | None = ROUTER,
    several: Literal[True],
) -> Step[In, dict[str, Out]]: ...
def route(
    cases: Mapping[str, Step[In, Any] | Case[In, Any]],
    *,
    default: Step[In, Any] | str,
    classifier: Step[Any, Any] | None = ROUTER,
    several: bool = False,
) -> Step[In, Any]:
    """Give the input to the case that its rules choose, else its heuristics, else `classifier`.

    `default`, a step or a case's name, takes the rest. With `several`, every case that the deciding
    layer chose runs, and the output is a dict by name.
    """
    return Route(cases, default, classifier, several)


class Route(Step[In, Any]):
    kind = ROUTE

    def __init__(
        self,
        cases: Mapping[str, Step[In, Any] | Case[In, Any]],
        default: Step[In, Any] | str,
        classifier: Step[Any, Any] | None,
        several: bool,
    ) -> None:
        if not (isinstance(cases, Mapping) and cases):
            raise UsageError('Give the cases as a dict: route({"billing": step}, default=other)')
        for name in cases:
            require_name("A case", name, [NO_ROUTE])
        given = {name: c if isinstance(c, Case) else Case(c) for name, c in cases.items()}
        self._cases = dict(sorted(given.items(), key=lambda item: -item[1].priority))
        self._steps = {name: case.step for name, case in self._cases.items()}
        self._tests = {n: predicate(c.when, "heuristic") for n, c in self._cases.items() if c.when}
        self._default = default if isinstance(default, str) else "default"
        if (
            not isinstance(default, str)
            and self._steps.setdefault("default", default) is not default
        ):
            raise UsageError('A case is called "default". Rename it, or write default="default".')
        if self._default not in self._steps:
            raise UsageError(f"The default {default!r} is no case. {suggest(self._default, cases)}")
        self._several = several
        self._classifier = classifier and self._role_of(classifier)
        super().__init__(ROUTE, [*self._steps.values(), *filter(None, [self._classifier])])

    @property
    def takes(self) -> Any:
        return shared_input(self._steps.values())

    async def perform(self, value: In, /) -> Any:
        layer, names = await self._choose(value)
        names = names if self._several else names[:1]
        summary = f"{', '.join(names)} (by {layer})"
        await context().note(ROUTE, {"layer": layer, "routes": names}, summary)
        jobs = [(self._steps[name], value, label(self._steps[name], name)) for name in names]
        outputs = await together(jobs)
        return dict(zip(names, outputs, strict=True)) if self._several else outputs[0]

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        wiring.hints.keywords.extend(case._words[0] for case in self._cases.values() if case._words)
        labels = {self._default: f"{self._default} (default)"} | {"default": "default"}
        with wiring.box(self):
            asked = wiring.node("which?", value, "choice")
            for name, test in self._tests.items():
                wiring.callback(asked, test, f"{name}?")
            if self._classifier:
                wiring.send(asked.via("if no rule decides", dashed=True), self._classifier)
            chosen = asked.narrowed() if self._tests else asked
            outputs = Wire.any_of(
                wiring.send(chosen.via(labels.get(name, name)), step)
                for name, step in self._steps.items()
            )
        return outputs.as_type(dict[str, Any], self.name) if self._several else outputs

    async def _choose(self, value: In) -> tuple[str, list[str]]:
        text = "\n".join(_texts(plain(value)))
        if names := [name for name, case in self._cases.items() if case._has_rule_for(text)]:
            return "rule", names
        if names := await self._by_heuristics(value):
            return "heuristic", names
        if self._classifier is None:
            return "default", [self._default]
        with suppress(StepFailed):
            answer = await self._classifier(value)
            chosen = answer if isinstance(answer, list) else [answer]
            if names := [name for name in self._cases if name in chosen]:
                return "model", names
        return "default after model", [self._default]

    async def _by_heuristics(self, value: In) -> list[str]:
        names = []
        for name, test in self._tests.items():
            with suppress(StepFailed):
                if await test(value, branch=name):
                    names.append(name)
            if names and not self._several:
                break
        return names

    def _role_of(self, classifier: Step[Any, Any]) -> Role[Any]:
        described = {n: c.description or c.step.description for n, c in self._cases.items()}
        menu = "\n".join(f"- {name}: {text}".rstrip(": ") for name, text in described.items())
        how = "every route that fits" if self._several else "the one route that fits best"
        name = one_of([*self._cases, NO_ROUTE])
        guidance = f'Name {how}, or "{NO_ROUTE}". The routes:\n{menu}'
        shape = list_of(name) if self._several else name
        role = Role[Any](classifier, shape, guidance)
        return role if role.is_played_by_agent else Role(classifier, shape | None)


def _texts(value: Any) -> Iterator[str]:
    """What rules look at: every piece of text in the value, and none of its field names."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _whole_word(word: str) -> str:
    before = f"(?<!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[0]) else ""
    after = f"(?!{_WORD_LETTER})" if re.match(_WORD_LETTER, word[-1]) else ""
    return f"{before}{re.escape(word)}{after}"
