"""The nodes whose shape the file fixes."""

import graphlib
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from stretto.documents.yaml_file import likely
from stretto.patterns.dag import INPUT, dag
from stretto.patterns.each import each
from stretto.patterns.graph import Needs, read_needs
from stretto.patterns.loop import loop
from stretto.patterns.map_reduce import map_reduce
from stretto.patterns.merges import arbiter, concatenate, vote
from stretto.patterns.parallel import parallel
from stretto.patterns.race import race
from stretto.teamfile.nodes import AnyStep, Member, Node, Nodes, Pattern, build, build_all, function
from stretto.teamfile.sections import Count, Seconds, Text
from stretto.teamfile.settings import Amount
from stretto.teamfile.site import Site


class StepNode(Pattern):
    step: Node
    """An agent's name, file.py:name or any other node, to put modifiers on."""

    def build(self, site: Site) -> AnyStep:
        return build(self.step, site.at("step"))


class PipelineNode(Pattern):
    pipeline: Nodes
    """Each step's output is the next one's input."""

    def build(self, site: Site) -> AnyStep:
        return build(self.pipeline, site.at("pipeline"))


class ParallelNode(Pattern):
    parallel: Nodes
    """Gives the input to all of these at once, and gives their outputs as a list."""
    at_least: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        members = build_all(self.parallel, site.at("parallel"))
        return parallel(*members, **self.options(site))


class ConcatenateNode(Pattern):
    concatenate: Nodes
    """Like parallel, but gives one text."""
    at_least: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        members = build_all(self.concatenate, site.at("concatenate"))
        return concatenate(*members, **self.options(site))


class VoteNode(Pattern):
    vote: Nodes
    """Like parallel, but counts equal outputs."""
    key: Text | None = None
    """A file.py:function that gives what to compare of an output."""
    at_least: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        return vote(*build_all(self.vote, site.at("vote")), **self.options(site, key=function))


class ArbiterNode(Pattern):
    arbiter: Nodes
    """Like parallel, but a model merges the outputs."""
    judge: Node = None
    at_least: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        members = build_all(self.arbiter, site.at("arbiter"))
        return arbiter(*members, **self.options(site, judge=build))


class EachNode(Pattern):
    each: Node
    """Runs on every item of a list."""
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        return each(build(self.each, site.at("each")), **self.options(site))


class RaceNode(Pattern):
    race: Nodes
    """Gives the first acceptable output, and cancels the others."""
    accept: Text | None = None
    """A file.py:function of an output."""
    score: Text | None = None
    """A file.py:function of an output. With it, the best output wins."""
    deadline_seconds: Seconds | None = None
    delay: Amount | None = None

    def build(self, site: Site) -> AnyStep:
        options = self.options(site, accept=function, score=function)
        return race(*build_all(self.race, site.at("race")), **options)


class LoopNode(Pattern):
    loop: Node
    """Runs on its own output."""
    until: Text
    """A file.py:function of the output."""
    max_rounds: Count
    ask_person: bool = False

    def build(self, site: Site) -> AnyStep:
        return loop(build(self.loop, site.at("loop")), **self.options(site, until=function))


class MapReduceNode(Pattern):
    map_reduce: Node
    """Runs on each part of a long text."""
    reducer: Node
    """Merges a list of neighbouring results."""
    part_tokens: Count | None = None
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        mapper = build(self.map_reduce, site.at("map_reduce"))
        return map_reduce(mapper, **self.options(site, reducer=build))


class DagMember(Member):
    needs: Text | list[Text] | dict[str, Text] = Field(default=[])
    """Other nodes, or `input`. It gets a mapping of their outputs."""
    when: Text | None = None
    """Leave it out unless this file.py:function is true of its input."""
    priority: float = 0


class DagNode(Pattern):
    dag: Annotated[dict[str, DagMember | None], Field(min_length=1)]
    """Runs each node the moment its needs are met, and gives the outputs by name."""
    limit: Count | None = None

    def build(self, site: Site) -> AnyStep:
        members = {name: member or DagMember() for name, member in self.dag.items()}
        site, known = site.at("dag"), [INPUT, *members]
        for name, member in members.items():
            for source in (need.source for need in read_needs(member.needs)):
                if source not in known:
                    fault = f"no node is called {source!r}. {likely(source, known)}"
                    raise site.at(name, "needs").error(fault)
        nodes = {name: member.build(name, site.at(name)) for name, member in members.items()}
        when = {n: site.at(n, "when").function(m.when) for n, m in members.items() if m.when}
        needs = {name: member.needs for name, member in members.items()}
        priority = {name: member.priority for name, member in members.items()}
        cycle = _first_in_a_cycle(needs)
        with site.at(*cycle).blamed("Remove one of these needs." if cycle else ""):
            return dag(nodes, needs, when=when, priority=priority, limit=self.limit)


def _first_in_a_cycle(needs: Mapping[str, Needs]) -> tuple[str, ...]:
    """The keys that lead to one of its needs, or none if there is no cycle."""
    sources = {name: [need.source for need in read_needs(needs[name])] for name in needs}
    try:
        graphlib.TopologicalSorter(sources).prepare()
    except graphlib.CycleError as error:
        return error.args[1][0], "needs"
    return ()
