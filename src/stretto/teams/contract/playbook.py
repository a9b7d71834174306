"""A playbook: what to look for in a contract, how much it matters, and what to ask for instead.

It is one that is shipped, or the user's YAML file, which may extend one that is.
"""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from stretto import UsageError
from stretto.documents.yaml_file import Limits, Place, YamlFile, likely
from stretto.report.translation import Language
from stretto.teams import ratings
from stretto.teams.contract.search import require_term
from stretto.teams.settings import ANY_CASE

OTHER, TEMPLATE = "other", "template"
"""The topics of findings that do not come from the playbook."""
_MAX_ENTRIES = 200
_MAX_SIDES = 10
_MAX_LOOKALIKES = 10
_MAX_CHARACTERS = 4000

Severity = Annotated[ratings.Severity, ANY_CASE]
Terms = tuple[Annotated[str, Field(max_length=_MAX_CHARACTERS), AfterValidator(require_term)], ...]
Name = Annotated[str, Field(pattern=r"^[\w -]{1,60}$")]

_SHIPPED = ("commercial", "software", "nda")
_LIMITS = Limits(depth=10, values=50_000, characters=5_000_000)
_DISPLACES = {
    "burdens": ("protects",),
    "protects": ("burdens",),
    "search": ("conclusive", "hints"),
    "question": ("conclusive", "contrast"),
}
"""The inherited keys that no longer fit an entry once the user gives this one."""

Values = dict[str, Any]

_TEXT = "it must be text. Put it in quotes."
_MAPPING = "it must be a mapping, with its keys indented below it."
_ADVICE = {
    "string_type": _TEXT,
    "dataclass_type": _TEXT,
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "bool_parsing": "it must be true or off.",
    "tuple_type": "it must be a list. Write it as [one, two].",
    "literal_error": "it must be {expected}.",
    "string_pattern_mismatch": "a name takes 1 to 60 letters, digits, spaces, _ or -.",
    "string_too_long": "it takes at most {max_length:,} characters.",
    "too_long": "it takes at most {max_length} entries.",
    "value_error": "{error}.",
}


@dataclass(frozen=True)
class Text:
    """A playbook's own words, in one or both of the report's languages."""

    en: str = ""
    zh: str = ""

    def __call__(self, language: Language) -> str:
        """In that language, or else in the one that it has."""
        return (self.zh or self.en) if language == "zh" else (self.en or self.zh)


def _in_any_language(value: object) -> object:
    if isinstance(value, dict) and (unknown := value.keys() - {"en", "zh"}):
        raise ValueError(f"the languages are en and zh, not {unknown.pop()}")
    return {"en": value} if isinstance(value, str) else value


def _bounded(text: Text) -> Text:
    if not 0 < max(len(text.en.strip()), len(text.zh.strip())) <= _MAX_CHARACTERS:
        raise ValueError(f"give a text of 1 to {_MAX_CHARACTERS:,} characters")
    return Text(text.en.strip(), text.zh.strip())


Words = Annotated[Text, BeforeValidator(_in_any_language), AfterValidator(_bounded)]
"""One text, or `{en: ..., zh: ...}`."""


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Standard(_Section):
    position: Words
    """What an acceptable clause says, in a sentence."""
    question: Words | None = None
    """About one clause. Yes means that it meets the position."""
    wording: Words | None = None
    """Contract text that meets the position. `{us}` and `{them}` stand for the parties."""
    how: Literal["add", "replace"] = "add"
    """Whether the wording follows the clause, or takes the place of the sentence at fault."""
    comment: Words | None = None
    """The reason for the wording, as the other side may read it."""
    fallback: Words | None = None
    """What to settle for. The other side never sees it."""


class Missing(_Section):
    severity: Severity
    why: Words
    when: Terms = ()
    """If given, the clause is needed only in a contract that matches one of these."""
    wording: Words | None = None
    """The clause to add, if it is not the standard's wording."""


class Stance(_Section):
    """What differs in a topic or a rule when the user is on one side. Each key replaces its own."""

    severity: Severity | None = None
    why: Words | None = None


class TopicStance(Stance):
    standard: Standard | None = None
    missing: Missing | None = None


class Contrast(_Section):
    """Answers to "What does this clause mainly do?", for a small model to choose from."""

    does: Words
    lookalikes: tuple[Words, ...] = Field(min_length=1, max_length=_MAX_LOOKALIKES)
    """What other clauses do that have the same words."""


class Check(_Section):
    title: Words
    search: Terms = ()
    """What a clause must match to be put to the question. With none, every clause is."""
    conclusive: Terms = ()
    """What settles the question without a small model, in a sentence that `search` matches."""
    hints: Terms = ()
    """Wider terms than `search`. A match counts only if a small model confirms it plainly."""
    question: Words
    """About one clause, to be answered yes or no."""
    contrast: Contrast | None = None
    """Takes the question's place on a small model, for a contract in its language."""
    severity: Severity
    why: Words


class Topic(Check):
    """A kind of clause. `severity` and `why` are for the side that it burdens."""

    burdens: Words | None = None
    """Asks which party it burdens."""
    protects: Words | None = None
    """Or asks which party it protects, where that is easier to tell."""
    standard: Standard | None = None
    missing: Missing | None = None
    """Makes it a required clause."""
    red_flag: bool = False
    """Whether a clause that its search matches is too dangerous for a small model to clear."""
    sides: dict[Name, TopicStance] = {}

    @model_validator(mode="after")
    def _asks_one_way(self) -> Self:
        if self.burdens and self.protects:
            raise ValueError("give burdens or protects, not both")
        return self


class Rule(Check):
    """A compliance rule, which holds whichever side the user is on."""

    kind: Literal["forbids", "requires"]
    """A yes for any clause breaks a rule that forbids, and satisfies one that requires."""
    when: Terms = ()
    """If given, the rule holds only for a contract that matches one of these."""
    source: Words | None = None
    """The statute or policy. A report cites no other."""
    wording: Words | None = None
    """Contract text that complies."""
    comment: Words | None = None
    """The reason for the wording, as the other side may read it."""
    sides: dict[Name, Stance] = {}


Entry = TypeVar("Entry", Topic, Rule)


class Playbook(_Section):
    name: Name
    sides: dict[Name, tuple[Name, ...]] = Field(default={}, max_length=_MAX_SIDES)
    """For each side, what contracts call it."""
    topics: dict[Name, Topic] = Field(default={}, max_length=_MAX_ENTRIES)
    compliance: dict[Name, Rule] = Field(default={}, max_length=_MAX_ENTRIES)

    @model_validator(mode="after")
    def _has_distinct_checks(self) -> Self:
        if not (self.topics or self.compliance):
            raise ValueError("a playbook needs topics or compliance rules")
        if shared := self.topics.keys() & self.compliance.keys():
            raise ValueError(f"{min(shared)} names both a topic and a compliance rule")
        for name, entry in (self.topics | self.compliance).items():
            if unknown := entry.sides.keys() - self.sides.keys():
                raise ValueError(f"{name} has the side {min(unknown)}. List that under sides")
        return self

    def side_named(self, name: str) -> str:
        """As the playbook spells it. Raises `UsageError` if it has no such side."""
        for side in self.sides:
            if side.casefold() == name.strip().casefold():
                return side
        advice = likely(name, list(self.sides)) if self.sides else "It has no sides."
        raise UsageError(f"The playbook {self.name} has no side {name!r}. {advice}")

    def for_side(self, side: str | None) -> Self:
        def taken(entry: Entry) -> Entry:
            stance = entry.sides.get(side or "", Stance())
            return entry.model_copy(update={key: value for key, value in stance if value})

        topics = {name: taken(topic) for name, topic in self.topics.items()}
        rules = {name: taken(rule) for name, rule in self.compliance.items()}
        return self.model_copy(update={"topics": topics, "compliance": rules})


def load_playbook(name_or_path: str | os.PathLike[str] = "commercial") -> Playbook:
    """Read `commercial`, `software`, `nda` or a YAML file. A `UsageError` has a fault's line."""
    file = _opened(name_or_path)
    inherited = _inherited(file)
    try:
        playbook = Playbook.model_validate(_settings(file, inherited))
    except ValidationError as error:
        raise file.error(*_diagnose(error, inherited)) from None
    for section in ("topics", "compliance"):
        if reserved := getattr(playbook, section).keys() & {OTHER, TEMPLATE}:
            raise file.error((section, min(reserved)), "reports use this name. Choose another.")
    return playbook


def is_stock(text: Text) -> bool:
    """Whether it is a shipped playbook's, and so not one that the user has chosen."""
    written = re.compile(rf'en: "?{re.escape(text.en)}"?\r?\n')
    return bool(text.en) and any(written.search(_shipped(name).decode()) for name in _SHIPPED)


@cache
def _shipped(name: str) -> bytes:
    return (files("stretto.teams.contract") / "playbooks" / f"{name}.yaml").read_bytes()


def _opened(name_or_path: str | os.PathLike[str]) -> YamlFile:
    if isinstance(name_or_path, str) and (name := name_or_path.lower()) in _SHIPPED:
        return YamlFile(Path(f"{name}.yaml"), data=_shipped(name))
    path = Path(name_or_path)
    if not (path.suffix or path.is_file()):
        name = os.fspath(name_or_path)
        raise UsageError(f"No playbook or file is called {name!r}. {likely(name, _SHIPPED)}")
    return YamlFile(path, limits=_LIMITS)


def _inherited(file: YamlFile) -> Values:
    if not isinstance(file.value, dict):
        raise file.error((), "a playbook is a mapping. Start it with `extends:` or `topics:`.")
    if "extends" not in file.value:
        return {}
    if (name := str(file.value["extends"]).lower()) not in _SHIPPED:
        fault = f"only a shipped playbook can be extended. {likely(name, _SHIPPED)}"
        raise file.error(("extends",), fault)
    parent = _opened(name)
    return _settings(parent, _inherited(parent))


def _settings(file: YamlFile, inherited: Values) -> Values:
    name = re.sub(r"[^\w -]", "-", file.path.stem)[:60]
    own = {key: value for key, value in file.value.items() if key != "extends"}
    return _merged(file, (), inherited, {"name": name} | own)


def _merged(file: YamlFile, place: Place, inherited: Values, own: Values) -> Values:
    """A text is replaced in both languages at once, or they would come to say different things."""
    replaced = {other for key in own for other in _DISPLACES.get(key, ())}
    merged = {key: value for key, value in inherited.items() if key not in replaced}
    if len(place) == 2 and "sides" in merged:
        merged["sides"] = {side: _without(keys, own) for side, keys in merged["sides"].items()}
    for key, value in own.items():
        here = (*place, key)
        if value is None:
            raise file.error(here, "it has no value. Give one, write off, or remove the key.")
        if _is_off(value):
            if key not in (known := _keys_at(place) or list(inherited)):
                raise file.error(here, f"there is none to turn off. {likely(key, known)}")
            merged.pop(key, None)
        elif isinstance(value, dict) and _keys_at(here) is not None:
            merged[key] = _merged(file, here, merged.get(key, {}), value)
        else:
            merged[key] = value
    return merged


def _without(stance: Values, own: Values) -> Values:
    """What the user sets for an entry holds for every side, over any that it inherits."""
    return {key: value for key, value in stance.items() if key not in own}


def _is_off(value: object) -> bool:
    # Tools that follow YAML 1.1 save `off` as `false`.
    return value is False or (isinstance(value, str) and value.lower() == "off")


def _keys_at(place: Place) -> list[str] | None:
    """The keys of the mapping there: empty if the user names them, None if it is a value."""
    match place:
        case []:
            return ["extends", *Playbook.model_fields]
        case ["sides" | "topics" | "compliance"] | ["topics" | "compliance", _, "sides"]:
            return []
        case ["topics", _]:
            return list(Topic.model_fields)
        case ["compliance", _]:
            return list(Rule.model_fields)
        case [section, _, "sides", _]:
            return list((TopicStance if section == "topics" else Stance).model_fields)
        case ["topics", *_, "standard"]:
            return list(Standard.model_fields)
        case [_, _, "contrast"]:
            return list(Contrast.model_fields)
        case ["topics", *_, "missing"]:
            return list(Missing.model_fields)
    return None


def _diagnose(error: ValidationError, inherited: Mapping[str, Any]) -> tuple[Place, str]:
    """The place of the error to fix first, and what to say about it."""
    # A mistyped key is also a missing one.
    detail = max(error.errors(), key=lambda detail: detail["type"] == "extra_forbidden")
    place = [part for part in detail["loc"] if part != "[key]"]
    if detail["type"] == "extra_forbidden":
        return place, f"this key is unknown. {likely(str(place[-1]), _keys_at(place[:-1]) or [])}"
    if detail["type"] == "missing":
        return _of_missing_key(place, inherited)
    return place, _described(detail)


def _of_missing_key(place: Place, inherited: Mapping[str, Any]) -> tuple[Place, str]:
    """An entry that lacks a key may be an override whose name is mistyped."""
    if len(place) > 2:
        name, known = str(place[1]), list(inherited.get(str(place[0]), ()))
        if name not in known and (close := difflib.get_close_matches(name.lower(), known, 1)):
            return place[:2], f"as a new entry it needs {place[-1]}. Did you mean {close[0]!r}?"
    return place, "this key is missing. Add it."


def _described(detail: ErrorDetails) -> str:
    if fault := _ADVICE.get(detail["type"]):
        return fault.format(**detail.get("ctx", {}))
    return f"{detail['msg']}."
