"""The nodes whose course is decided while they run."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from stretto.patterns.blackboard import Expert, blackboard
from stretto.patterns.cases import Case
from stretto.patterns.debate import debate
from stretto.patterns.plan import plan
from stretto.patterns.route import route
from stretto.patterns.supervisor import supervisor
from stretto.patterns.swarm import swarm
from stretto.teamfile.nodes import (
    AnyStep,
    Member,
    Node,
    Nodes,
    Pattern,
    build,
    build_team,
    function,
)
from stretto.teamfile.sections import Count, Text
from stretto.teamfile.settings import Allowance
from stretto.teamfile.site import Site


class CaseMember(Member):
    keywords: list[Text] = Field(default=[])
    """Whole words or phrases, in any letter case."""
    pattern: Text | None = None
    """A regular expression to search for."""
    when: Text | None = None
    """A file.py:function of the input, tried only if no keyword or pattern matches."""
    priority: float = 0

    def case(self, name: str, site: Site) -> Case[Any, Any]:
        when = site.at("when").function(self.when) if self.when else None
        step, words = self.build(name, site), self.keywords
        with site.at("pattern").blamed():
            return Case(
                step, keywords=words, pattern=self.pattern, when=when, priority=self.priority
            )


class RouteNode(Pattern):
    advice: ClassVar = {"otherwise": "It names the case, or the step, that takes all the rest."}

    route: Annotated[dict[str, CaseMember | None], Field(min_length=1)]
    """Gives the input to the case that rules, then heuristics, then a model choose."""
    otherwise: Node
    """A case's name, or a node, that takes the rest."""
    classifier: bool | Node = True
    """The node that chooses where no rule can, or false to ask no model."""
    several: bool = False
    """Run every case that is chosen, and give the outputs by name."""

    def build(self, site: Site) -> AnyStep:
        cases = {n: (m or CaseMember()).case(n, site.at("route", n)) for n, m in self.route.items()}
        is_case = isinstance(self.otherwise, str) and self.otherwise in cases
        default = self.otherwise if is_case else build(self.otherwise, site.at("otherwise"))
        options: dict[str, Any] = {"several": self.several}
        if self.classifier is False:
            options["classifier"] = None
        elif self.classifier is not True:
            options["classifier"] = build(self.classifier, site.at("classifier"))
        return route(cases, default=default, **options)


class PlanNode(Pattern):
    plan: Nodes
    """The steps that a model plans tasks for."""
    planner: Node = None
    max_tasks: Count | None = None
    replans: Allowance | None = None
    approve: bool = False
    """Show each plan to a person first."""
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        return plan(build_team(self.plan, site.at("plan")), **self.options(site, planner=build))


class SupervisorNode(Pattern):
    supervisor: Node
    """The lead, which gives out tasks until it is done."""
    workers: Nodes
    writer: Node = None
    """Sums up in place of the lead."""
    max_turns: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        lead = build(self.supervisor, site.at("supervisor"))
        step: AnyStep = supervisor(lead, **self.options(site, workers=build_team, writer=build))
        return step


class DebateNode(Pattern):
    debate: Node
    """The proposer, which revises until no critic objects."""
    critics: Nodes
    judge: Node
    max_rounds: Count | None = None

    def build(self, site: Site) -> AnyStep:
        proposer = build(self.debate, site.at("debate"))
        return debate(proposer, **self.options(site, critics=build_team, judge=build))


class SwarmNode(Pattern):
    swarm: Nodes
    """Peers that message each other until they agree or go quiet."""
    start: Text | None = None
    max_moves: Count | None = None

    def build(self, site: Site) -> AnyStep:
        return swarm(build_team(self.swarm, site.at("swarm")), **self.options(site))


class ExpertMember(Member):
    reads: Text | list[Text]
    """The keys that wake it. It does not wait for one that is written `name?`."""
    writes: Text

    def expert(self, name: str, site: Site) -> Expert:
        with site.at("writes").blamed():
            return Expert(self.build(name, site), self.reads, self.writes)


class BlackboardNode(Pattern):
    blackboard: Annotated[dict[str, ExpertMember], Field(min_length=1)]
    """Experts that wake when the keys that they read change."""
    until: Text | None = None
    """A file.py:function of all the keys."""
    max_wakes: Count | None = None

    def build(self, site: Site) -> AnyStep:
        experts = [
            m.expert(name, site.at("blackboard", name)) for name, m in self.blackboard.items()
        ]
        return blackboard(*experts, **self.options(site, until=function))
