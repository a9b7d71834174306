import pytest

import stretto
from stretto import Agent, Profile, Runtime, Status, UsageError, step
from stretto.agents.handoffs import MAX_HANDOFFS
from stretto.testing import ScriptedModel, call, fail, slow
from tests.support.help_desk import Ledger, User, desk, model, said

TO_BILLING, BACK = call("transfer_to_billing"), call("transfer_to_triage")
billing = Agent("billing", "You do billing.")


def find(order: int) -> str:
    return f"order {order} is late"


triage = Agent("triage", "You sort requests.", tools=[find], handoffs=[billing])


@pytest.mark.parametrize("native", [True, False])
async def test_the_specialist_sees_everything_answers_and_keeps_the_turn_until_it_hands_back(
    native,
):
    replies = {
        "triage": ["Hello.", call("find", order=7), TO_BILLING, "We open at nine.", "Bye."],
        "billing": ["I will refund it.", "Tomorrow.", BACK],
    }
    with ScriptedModel(replies, profile=Profile(native_tools=native)) as script:
        async with Runtime(model=script) as runtime:
            answers = []
            for text in ("Hi", "Where is 7?", "When?", "Opening hours?", "Thanks"):
                result = await runtime.run(triage, text, conversation="c")
                assert result.problems == []
                answers.append((result.output, (await runtime.conversation("c")).agent))
    assert answers == [
        ("Hello.", None),
        ("I will refund it.", "billing"),
        ("Tomorrow.", "billing"),
        ("We open at nine.", "triage"),
        ("Bye.", "triage"),
    ]
    taking_over = script.requests[3]
    assert taking_over.messages[0].text.startswith("You do billing.")
    assert said(taking_over)[:2] == [("user", "Hi"), ("assistant", "Hello.")]
    assert said(taking_over)[2][1].startswith("Where is 7?")
    assert "order 7 is late" in taking_over.text


def test_a_reply_that_calls_a_tool_and_two_transfers_makes_the_call_and_the_first():
    first = Agent("triage", "Sort.", tools=[find], handoffs=[billing, Agent("sales", "Sell.")])
    turn = [TO_BILLING, call("transfer_to_sales"), call("find", order=7)]
    with ScriptedModel({"triage": [turn], "billing": ["ok"]}) as script:
        assert stretto.run(first, "x", model=script).output == "ok"
    assert "order 7 is late" in script.requests[1].text
    assert "sales" not in script.requests[1].text


def test_agents_that_pass_a_message_back_and_forth_have_to_answer():
    def reply(transfer):
        return lambda request: transfer if request.tools else "I give up."

    script = ScriptedModel({"triage": reply(TO_BILLING), "billing": reply(BACK)})
    result = stretto.run(triage, "x", model=script)
    assert (result.output, len(script.requests)) == ("I give up.", MAX_HANDOFFS + 1)
    assert "handed over 5 times" in str(result.problems[0])


def test_a_small_model_is_not_made_to_hand_back():
    replies = {"triage": [call("find", order=7), TO_BILLING], "billing": ["ok"]}
    script = ScriptedModel(replies, profile=Profile(native_tools=False, small=True))
    assert stretto.run(triage, "x", model=script).output == "ok"
    assert "transfer_to" not in str(script.requests[0].schema)
    assert "First use a tool" not in script.requests[2].text


async def test_an_edited_prompt_or_a_removed_specialist_does_not_stop_the_conversation():
    async with Runtime(model=(script := model())) as runtime:
        await runtime.run(desk(), "Hello", conversation="c")
        result = await runtime.run(desk(billing="Be kind."), "More", conversation="c")
        assert (result.problems, script.requests[-1].text.count("Be kind.")) == ([], 1)
        without = Agent("triage", "Sort.", handoffs=[Agent("sales", "Sell.")])
        alone = ScriptedModel({"triage": ["Me again."]})
        assert (
            await runtime.run(without, "x", conversation="c", model=alone)
        ).output == "Me again."


async def test_a_specialist_that_was_edited_while_it_waited_goes_on_once_that_is_accepted(tmp_path):
    ledger, edited = Ledger(tmp_path / "ledger"), desk(approval=True, billing="Be kind.")
    async with Runtime(model=(script := model()), resources=[ledger]) as runtime:
        run = await runtime.start(desk(approval=True), "Refund", deps=User("ann"), conversation="c")
        steps = [event.step async for event in run.events() if event.kind == "started"]
        await runtime.answer(run.id, "q1", True)
        assert (await runtime.resume(edited, run.id, accept_changes=True)).output == "Done."
    assert steps[1:] == ["triage/transfer_to_billing", "triage/billing", "triage/billing/refund"]
    assert [request.agent for request in script.requests] == ["triage", "billing", "billing"]
    assert ledger.lines == ["ann 7"]


def test_the_first_agents_checks_apply_to_the_answer_and_its_time_limit_does_not():
    first = Agent("triage", "Sort.", timeout_seconds=5, handoffs=[billing.retry(1)])
    deadlines = []

    def is_polite(text):
        deadlines.append(stretto.context().deadline)
        return text != "No."

    replies = {"triage": [TO_BILLING], "billing": [fail(), "No.", slow(0, "Sorry, no.")]}
    result = stretto.run(first.check(is_polite, reask=True), "x", model=ScriptedModel(replies))
    assert (result.status, result.output, deadlines) == (Status.OK, "Sorry, no.", [None, None])


@pytest.mark.parametrize(
    ("handoffs", "advice"),
    [
        (billing, "as a list"),
        (["billing"], "with the Agent itself"),
        ([step(find)], "only to an agent"),
        ([Agent("sums", "Add.", output=int)], "the same output"),
        ([billing, Agent("billing", "Other.")], "Rename one"),
        ([Agent("triage", "Other.")], "Rename one"),
    ],
)
def test_unfit_handoffs_are_refused(handoffs, advice):
    with pytest.raises(UsageError, match=advice):
        Agent("triage", "Sort.", handoffs=handoffs)
