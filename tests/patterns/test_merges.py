import pytest

import stretto
from stretto import Agent, arbiter, concatenate, step, vote
from stretto.testing import ScriptedModel, fail
from tests.patterns.players import asked_of, gives, problems_of
from tests.support.steps import Probe, broken


def test_concatenate_heads_each_output_and_shows_what_is_missing():
    result = stretto.run(concatenate(gives("a", "one"), gives("b", 2), broken(), at_least=2), 0)
    assert result.status == "degraded"
    assert result.output == (
        "## a\n\none\n\n## b\n\n2\n\n"
        "## broken\n\n(Missing: broken failed: RuntimeError: broken broke)"
    )


def test_a_unanimous_vote_ignores_case_and_a_full_stop():
    result = stretto.run(vote(gives("a", "Yes."), gives("b", " yes")), 0)
    assert (result.output.winner, result.output.tied, result.problems) == ("Yes.", False, [])


def test_the_majority_wins_and_dissent_is_reported():
    result = stretto.run(vote(gives("a", "no"), gives("b", "yes"), gives("c", "yes")), 0)
    assert (result.status, result.output.winner) == ("ok", "yes")
    assert problems_of(result) == ["vote: the members disagree: b, c against a"]


def test_no_vote_is_lost_to_a_member_whose_name_looks_numbered():
    flow = vote(gives("a", "yes"), gives("a", "yes"), gives("a 2", "no"))
    assert stretto.run(flow, 0).output.winner == "yes"


def test_a_tie_has_no_winner():
    result = stretto.run(vote(gives("a", 1), gives("b", 2), broken().optional()), 0)
    tally = result.output
    assert (tally.winner, tally.tied, tally.missing) == (None, True, ["broken"])
    assert "vote: the vote is tied: a against b" in problems_of(result)


def test_one_agent_votes_several_times_by_a_key():
    voter = Agent("voter", "Pick.", output=int)
    with ScriptedModel({"voter": [1, 2, 3]}) as model:
        flow = vote(voter, voter, voter, key=lambda number: number % 2, limit=1)
        tally = stretto.run(flow, "x", model=model).output
    assert [choice.voters for choice in tally.choices] == [["voter 1", "voter 3"], ["voter 2"]]


@pytest.mark.parametrize("merge", [concatenate, vote, arbiter])
def test_nothing_is_merged_when_every_member_fails(merge):
    result = stretto.run(merge(broken().optional()), 0, model=ScriptedModel({}))
    assert result.status == "failed"
    assert "nothing to merge" in problems_of(result)[-1]


def test_the_arbiter_reads_every_opinion_and_reports_disagreement():
    with ScriptedModel({"arbiter": [{"disagreements": ["a: 4, b: 5"], "answer": "4"}]}) as model:
        result = stretto.run(arbiter(gives("a", "four"), gives("b", "five")), "2+2?", model=model)
    assert (result.output.answer, result.output.opinions) == ("4", {"a": "four", "b": "five"})
    assert problems_of(result) == ["arbiter: the members disagree: a: 4, b: 5"]
    assert all(word in asked_of(model, "arbiter")[0] for word in ("2+2?", "four", "five"))


def test_the_answer_has_the_type_of_the_judges_output():
    replies = [{"disagreements": [], "answer": answer} for answer in ("four", 4)]
    with ScriptedModel({"judge": replies}) as model:
        flow = arbiter(gives("a", "four"), judge=Agent("judge", "Merge.", output=int).timeout(30))
        assert stretto.run(flow, "2+2?", model=model).output.answer == 4


def test_a_function_can_be_the_judge():
    @step
    def highest(case: dict) -> dict:
        return {"disagreements": [], "answer": max(case["opinions"].values())}

    assert stretto.run(arbiter(gives("a", 1), gives("b", 2), judge=highest), 0).output.answer == 2


def test_resume_after_the_arbiter_failed_keeps_the_opinions():
    member = Probe("member")
    with ScriptedModel({"arbiter": [fail(), {"disagreements": [], "answer": "a"}]}) as model:
        runs = [stretto.run(arbiter(member.step), "x", id="r", model=model) for _ in range(2)]
    assert ([run.status for run in runs], member.calls) == (["failed", "ok"], ["x"])
