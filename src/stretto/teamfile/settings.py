"""The models, budget and arbitration rules of a team file."""

from typing import Annotated, ClassVar

from pydantic import Field

from stretto.coordination import Rule
from stretto.core import Budget
from stretto.documents.yaml_file import likely
from stretto.models.model import LOCAL, Model
from stretto.teamfile.sections import Count, Seconds, Section, Text
from stretto.teamfile.site import Site, is_reference

Amount = Annotated[float, Field(ge=0)]
Allowance = Annotated[int, Field(ge=0)]


class ModelSection(Section):
    advice: ClassVar = dict.fromkeys(
        ("api_key", "key", "token"),
        "A team file never holds a key. Set STRETTO_API_KEY, or the provider's own variable.",
    )

    name: Text
    """local, local:PATH_OR_REPO or provider:name. With base_url, that server's own name."""
    base_url: Text | None = None
    """Any OpenAI-compatible server."""
    context_tokens: Count | None = None
    concurrency: Count | None = None
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    deadline_seconds: Seconds | None = None
    """The longest that one request may take."""
    native_tools: bool | None = None
    """False for a server that has no tool calls. Tools then go through a schema."""
    price: Annotated[list[Amount], Field(min_length=2, max_length=2)] | None = None
    """US dollars for a million input tokens, and for a million output tokens."""


def model_of(written: str | ModelSection, site: Site) -> Model:
    named = site.declared.models
    if isinstance(written, str) and written in named:
        return named[written]
    section = ModelSection(name=written) if isinstance(written, str) else written
    name, price = section.name, section.price and (section.price[0], section.price[1])
    provider, _, own_name = name.partition(":")
    if provider.lower() == LOCAL and own_name and (file := site.path(own_name)).exists():
        name = f"{LOCAL}:{file.absolute()}"
    if named and isinstance(written, str) and not own_name and provider.lower() != LOCAL:
        raise site.error(f"no model is called {name!r}. {likely(name, list(named))}")
    with site.blamed("" if section.base_url else "In this file: {name: …, base_url: …}"):
        return Model(name, price=price or None, **section.model_dump(exclude={"name", "price"}))


class BudgetSection(Section):
    seconds: Amount | None = None
    calls: Allowance | None = Budget().calls
    """Model calls."""
    tokens: Allowance | None = None
    cost: Amount | None = None
    """US dollars."""

    def build(self) -> Budget:
        return Budget(**self.model_dump())


class RuleSection(Section):
    name: Text
    wins: Text
    """A source, or a file.py:function of the dispute that gives one."""
    topic: Text | None = None
    """Without one, the rule applies to every topic."""

    def build(self, site: Site) -> Rule:
        wins = site.at("wins").function(self.wins) if is_reference(self.wins) else self.wins
        return Rule(self.name, wins, self.topic)


class ArbitrationSection(Section):
    rules: list[RuleSection] = Field(default=[])
    """The first that applies decides."""
    defaults: bool = True
    """Whether the built-in rules follow these."""

    def build(self, site: Site) -> list[Rule]:
        return [rule.build(site.at("rules", n)) for n, rule in enumerate(self.rules)]
