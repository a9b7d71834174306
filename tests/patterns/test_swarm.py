import pytest

import stretto
from stretto import Agent, UsageError, swarm
from stretto.testing import ScriptedModel
from tests.patterns.players import asked_of, in_turn, problems_of
from tests.support.steps import Probe, broken


def move(action, text="", to="everyone"):
    return {"action": action, "text": text, "to": to}


AGREE, PASS = move("agree"), move("pass")


def talk(start="a", max_moves=20, **moves):
    peers = [in_turn(name, *own).step for name, own in moves.items()]
    return stretto.run(swarm(peers, start=start, max_moves=max_moves), "task")


def test_peers_ask_answer_and_agree():
    script = {
        "a": [move("ask", "Which day?", "b"), move("propose", "Meet on Monday")],
        "b": [move("say", "Monday", "a"), AGREE],
    }
    with ScriptedModel(script) as model:
        flow = swarm([Agent("a", "Plan."), Agent("b", "Keeps the diary.")], start="a")
        result = stretto.run(flow, "Meet", model=model)
    discussion = result.output
    assert (discussion.answer, discussion.ending, result.problems) == (
        "Meet on Monday",
        "agreed",
        [],
    )
    assert [m.type for m in discussion.messages] == ["request", "response", "proposal", "agreement"]
    assert discussion.messages[1].reply_to == discussion.messages[0].id
    assert "Keeps the diary." in asked_of(model, "a")[0]
    assert "Which day?" in asked_of(model, "b")[0]


def test_a_hand_over_wakes_only_its_receiver_and_the_swarm_goes_quiet():
    result = talk(a=[move("hand_over", to="b"), PASS], b=[move("say", "Fixed", "a")], c=["never"])
    assert (result.status, result.output.answer, result.output.ending) == ("ok", "Fixed", "quiet")


def test_a_new_proposal_needs_agreement_anew():
    result = talk(a=[move("propose", "one"), PASS], b=[move("propose", "two")])
    assert (result.output.answer, result.output.ending) == ("two", "quiet")
    assert "not all had agreed" in problems_of(result)[0]


def test_agreeing_before_the_proposal_was_read_does_not_count():
    result = talk(None, a=[move("propose", "one")], b=[AGREE, PASS])
    assert result.output.ending == "quiet"


def test_a_question_that_is_passed_over_frees_the_peer_that_asked():
    result = talk(a=[move("ask", "Why?", "b"), move("propose", "So")], b=[PASS, AGREE])
    assert (result.output.ending, result.output.messages[1].type) == ("agreed", "error")


def test_peers_that_wait_on_each_other_are_a_deadlock_by_name():
    result = talk(**{name: [move("ask", "You?", to)] for name, to in ("ab", "bc", "ca")})
    assert problems_of(result) == ["swarm failed: deadlock: c waits for a waits for b waits for c"]


def test_resume_after_a_deadlock_talks_again():
    a = in_turn("a", move("ask", "You?", "b"), move("propose", "Me"))
    flow = swarm([a.step, in_turn("b", move("ask", "You?", "a"), AGREE).step], start="a")
    assert stretto.run(flow, "task", id="r").status == "failed"
    result = stretto.run(flow, "task", id="r")
    assert (result.status, result.output.answer, result.problems) == ("ok", "Me", [])


def test_endless_talk_is_bounded():
    result = talk(max_moves=5, a=[move("say", "ping")], b=[move("say", "pong")])
    assert (result.status, result.output.ending) == ("degraded", "limit")
    assert len(result.output.messages) == 5


def test_silence_is_a_failure():
    assert "no peer said" in problems_of(talk(None, a=[PASS], b=[PASS]))[0]


@pytest.mark.parametrize("bad", [move("ask", "Who?"), move("say", "Hi", "a"), move("propose")])
def test_an_impossible_move_is_asked_for_again(bad):
    with ScriptedModel({"a": [bad, move("propose", "So")]}) as model:
        flow = swarm([Agent("a", "Talk."), in_turn("b", AGREE).step], start="a")
        assert stretto.run(flow, "task", model=model).output.ending == "agreed"


def test_an_optional_peer_that_fails_passes_until_a_resume():
    a, b = in_turn("a", move("propose", "So")), Probe("b", lambda _: AGREE, failures=1)
    flow = swarm([a.step, b.step.optional()], start="a")
    first, second = (stretto.run(flow, "task", id="r") for _ in range(2))
    assert (first.status, first.output.ending) == ("degraded", "quiet")
    assert (second.status, second.output.ending, len(a.calls)) == ("ok", "agreed", 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: swarm([broken()]), "two or more"),
        (lambda: swarm([broken(), broken("everyone")]), "none called 'everyone'"),
        (lambda: swarm([broken("ann"), broken()], start="anne"), "Did you mean 'ann'"),
        (lambda: swarm([broken("ann"), broken()], max_moves=0), "max_moves"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
