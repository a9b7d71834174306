"""A playbook: what to look for in a contract, how much it matters, and what to ask for instead."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stretto.report.translation import Language
from stretto.teams import ratings
from stretto.teams.contract.search import require_term
from stretto.teams.settings import ANY_CASE

MAX_ENTRIES = 200
MAX_CHARACTERS = 4000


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
    if not 0 < max(len(text.en.strip()), len(text.zh.strip())) <= MAX_CHARACTERS:
        raise ValueError(f"give a text of 1 to {MAX_CHARACTERS:,} characters")
    return Text(text.en.strip(), text.zh.strip())


Severity = Annotated[ratings.Severity, ANY_CASE]
Words = Annotated[Text, BeforeValidator(_in_any_language), AfterValidator(_bounded)]
"""One text, or `{en: ..., zh: ...}`."""
Terms = tuple[Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(require_term)], ...]
Name = Annotated[str, Field(pattern=r"^[\w -]{1,60}$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Standard(_Section):
    position: Words
    """What an acceptable clause says, in a sentence."""
    question: Words | None = None
    """About one clause. Yes means that it meets the position."""
    wording: Words | None = None
    """Contract text that meets the position. It names no party, so that it fits any contract."""
    how: Literal["add", "replace"] = "add"
    """Whether the wording follows the clause, or takes the place of the sentence at fault."""


class Missing(_Section):
    severity: Severity
    why: Words
    when: Terms = ()
    """If given, the clause is needed only in a contract that matches one of these."""


class Check(_Section):
    title: Words
    search: Terms = ()
    """What a clause must match to be put to the question. With none, every clause is."""
    question: Words
    """About one clause, to be answered yes or no."""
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


class Playbook(_Section):
    name: Name
    topics: dict[Name, Topic] = Field(default={}, max_length=MAX_ENTRIES)
    compliance: dict[Name, Rule] = Field(default={}, max_length=MAX_ENTRIES)

    @model_validator(mode="after")
    def _has_distinct_checks(self) -> Self:
        if not (self.topics or self.compliance):
            raise ValueError("a playbook needs topics or compliance rules")
        if shared := self.topics.keys() & self.compliance.keys():
            raise ValueError(f"{min(shared)} names both a topic and a compliance rule")
        return self
