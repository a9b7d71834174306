import pytest

import stretto
from stretto import Agent, UsageError, debate
from stretto.core import plain
from stretto.testing import ScriptedModel
from tests.patterns.players import asked_of, gives, in_turn, problems_of
from tests.support.steps import Probe, broken

AGREE, OBJECT = {"objection": "", "agree": True}, {"objection": "too dear", "agree": False}
proposer, judge = gives("proposer", "an idea"), Probe("judge").step


def test_the_proposer_meets_objections_and_agreement_ends_it_early():
    a, b, c, d = (Agent(name, "Argue.") for name in ("author", "cost", "risk", "judge"))
    script = {"author": ["gold", "tin"], "cost": [OBJECT, AGREE], "risk": [AGREE] * 2}
    with ScriptedModel(script | {"judge": ["Use tin"]}) as model:
        result = stretto.run(debate(a, [b, c], judge=d, max_rounds=5), "roof", model=model)
    assert (result.output, result.problems) == ("Use tin", [])
    assert all(text in asked_of(model, "author")[1] for text in ("gold", "too dear"))
    assert all(text in asked_of(model, "judge")[0] for text in ("gold", "tin", '"agreed": true'))


def test_at_its_bound_the_judge_decides_and_the_dissent_is_reported():
    critics = {"cost": gives("critic", OBJECT), "risk": gives("critic", AGREE)}
    result = stretto.run(debate(proposer, critics, judge=judge, max_rounds=2), "roof")
    round = {"proposal": "an idea", "critiques": {"cost": OBJECT, "risk": AGREE}}
    assert plain(result.output) == {"topic": "roof", "rounds": [round] * 2, "agreed": False}
    assert result.status == "ok"
    assert problems_of(result) == ["debate: cost still objected after 2 round(s)"]


def test_a_missing_critic_does_not_count_as_agreeing():
    flow = debate(
        proposer,
        [gives("a", AGREE), Probe("b", lambda _: AGREE, failures=1).step.optional()],
        judge=judge,
    )
    first, second = (stretto.run(flow, "roof", id="r") for _ in range(2))
    assert (first.status, first.output["agreed"]) == ("degraded", False)
    assert (second.status, second.output["agreed"], second.problems) == ("ok", True, [])


def test_a_critique_of_the_wrong_shape_says_what_is_wanted_and_is_retried_on_resume():
    flow = debate(proposer, [in_turn("critic", "I disagree", AGREE).step], judge=judge)
    [problem] = stretto.run(flow, "roof", id="r").problems
    assert problem.step == "critic[round 1]"
    assert '{"objection": text, "agree": true or false}' in problem.reason
    assert stretto.run(flow, "roof", id="r").status == "ok"


def test_a_debate_cannot_go_on_without_a_proposal():
    result = stretto.run(debate(broken().optional(), [gives("a", AGREE)], judge=judge), "roof")
    assert result.status == "failed"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: debate(proposer, [], judge=judge), "critics"),
        (lambda: debate(proposer, [judge], judge=None), "not a step"),
        (lambda: debate(proposer, [judge], judge=judge, max_rounds=0), "max_rounds"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
