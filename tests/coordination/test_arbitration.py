import json

import pytest

import stretto
from stretto import Arbitration, Dispute, Position, Rule, UsageError, context, each, person, step
from tests.support.steps import records_of

SOURCES = ["developer", "reviewer", "benchmark", "configuration"]


def dispute(topic, sources=SOURCES):
    return Dispute(topic, "the cache", [Position(s, f"as {s} says") for s in sources])


@step
async def propose(source: str) -> str:
    entry = await Arbitration().write("k", f"as {source} says", topic="security", source=source)
    return entry.value


@step
async def standing(_: object) -> str:
    return await context().board.get("k")


@pytest.mark.parametrize(
    ("topic", "source"),
    [("security", "reviewer"), ("Performance", "benchmark"), ("style", "configuration")],
)
def test_the_default_table_settles_its_topics(topic, source):
    ruling = stretto.run(Arbitration(), dispute(topic)).output
    assert ruling.winner == Position(source, f"as {source} says")
    assert ruling.rule.startswith(f"on {topic.lower()} ")
    assert [p.source for p in ruling.dissent] == [s for s in SOURCES if s != source]


def test_the_journal_has_each_ruling_with_its_rule():
    result = stretto.run(Arbitration(), dispute("security"))
    (note,) = records_of(result, ["note"]).values()
    assert json.loads(note.output)["rule"] == "on security the reviewer wins"
    assert note.end.reason == "the cache: reviewer (on security the reviewer wins)"


def test_positions_that_agree_need_no_rule():
    agreed = Dispute(
        "naming", "x", [Position("a", {"n": 1, "m": 2}), Position("b", {"m": 2, "n": 1})]
    )
    ruling = stretto.run(Arbitration(), agreed).output
    assert (ruling.rule, ruling.dissent) == ("they agree", [])


@pytest.mark.parametrize(
    ("arbitration", "case"),
    [
        (Arbitration(), dispute("naming")),
        (Arbitration(), dispute("security", ["developer", "benchmark"])),
        (Arbitration(defaults=False), dispute("security")),
    ],
    ids=["another topic", "the source is absent", "no defaults"],
)
async def test_a_person_settles_what_no_rule_does(runtime, arbitration, case):
    (question,) = (await runtime.run(arbitration, case, id="r")).questions
    assert "- developer: as developer says" in question.text
    await runtime.answer("r", question.id, "developer")
    ruling = (await runtime.run(arbitration, case, id="r")).output
    assert (ruling.winner.source, ruling.rule) == ("developer", "a person decides")


async def test_a_source_that_disagrees_with_itself_goes_to_a_person(runtime):
    case = Dispute("security", "x", [Position("reviewer", "safe"), Position("reviewer", "unsafe")])
    await runtime.run(Arbitration(), case, id="r")
    await runtime.answer("r", "q1", "reviewer 2")
    assert (await runtime.run(Arbitration(), case, id="r")).output.winner.value == "unsafe"


def test_a_users_rules_come_first_and_in_their_order():
    arbitration = Arbitration(
        Rule("another topic", "benchmark", "style"),
        Rule("passes", lambda _: None),
        Rule("the owner decides", "developer"),
        Rule("too late", "configuration"),
    )
    ruling = stretto.run(arbitration, dispute("security")).output
    assert (ruling.winner.source, ruling.rule) == ("developer", "the owner decides")


async def test_a_resume_does_not_run_a_rule_again(runtime):
    measured = []

    async def fastest(case):
        measured.append(case.subject)
        return case.positions[0].source

    flow = Arbitration(Rule("measure", fastest)) >> person("Agreed?", bool)
    await runtime.run(flow, dispute("performance"), id="r")
    await runtime.answer("r", "q1", True)
    assert (await runtime.run(flow, dispute("performance"), id="r")).status == "ok"
    assert measured == ["the cache"]


def test_a_rule_that_names_a_stranger_fails_instead_of_passing():
    flow = Arbitration(Rule("measure", lambda _: "benchmrak"))
    (problem,) = stretto.run(flow, dispute("performance")).problems
    assert "'measure' chose 'benchmrak'" in problem.reason


@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("sources", [["developer", "reviewer"], ["reviewer", "developer"]])
def test_conflicting_writes_end_the_same_in_any_order(sources, limit):
    flow = each(propose, limit=limit) >> standing
    assert stretto.run(flow, sources).output == "as reviewer says"


def test_a_loser_is_given_the_entry_that_stands():
    output = stretto.run(each(propose, limit=1), ["reviewer", "developer"]).output
    assert output == ["as reviewer says"] * 2


def test_having_seen_a_write_does_not_outrank_it_and_a_source_may_revise_its_own():
    @step
    async def relay(_: object) -> list[str]:
        writes = [("reviewer", "unsafe"), ("developer", "safe"), ("reviewer", "mended")]
        return [
            (await Arbitration().write("k", value, topic="security", source=source)).value
            for source, value in writes
        ]

    assert stretto.run(relay, None).output == ["unsafe", "unsafe", "mended"]


async def test_a_person_settles_a_write_across_a_resume(runtime):
    flow, sources = each(propose, limit=1) >> standing, ["ann", "bob"]
    await runtime.run(flow, sources, id="r")
    await runtime.answer("r", "q1", "bob")
    assert (await runtime.run(flow, sources, id="r")).output == "as bob says"


def test_a_dispute_may_come_as_json():
    case = {"topic": "style", "subject": "x", "positions": [{"source": "a", "value": 1}]}
    assert stretto.run(Arbitration(), case).output.winner == Position("a", 1)


@pytest.mark.parametrize("case", ["text", Dispute("style", "x", []), Dispute("style", "x", ["a"])])
def test_what_is_no_dispute_fails_with_a_reason(case):
    assert "it needs a Dispute" in stretto.run(Arbitration(), case).problems[0].reason


@pytest.mark.parametrize("build", [lambda: Arbitration([Rule("a", "b")]), lambda: Rule("a", None)])
def test_a_bad_rule_is_refused_when_it_is_built(build):
    with pytest.raises(UsageError):
        build()
