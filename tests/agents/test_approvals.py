"""A person sees a tool's call as data, and may allow it, change it, or refuse it with a reason."""

import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from stretto import Agent, Question, Runtime, UsageError, ask, context, step, tool
from stretto.coordination.answers import typed_in
from stretto.testing import ScriptedModel, call


def not_13(amount):
    if amount == 13:
        raise ValueError("never 13")
    return amount


class Shop:
    def __init__(self, approval=True, **first):
        self.paid, self.keys, self.trouble = [], [], None
        self.replies = [call("refund", **{"order": "A1", "amount": 80} | first)]
        self.model = ScriptedModel({"desk": self._reply})

        async def refund(order: str, amount: Annotated[int, AfterValidator(not_13)] = 5) -> str:
            self.paid.append(amount)
            self.keys.append(context().path)
            if trouble := self.trouble:
                self.trouble = None
                await trouble()
            return f"paid {amount}"

        self.refund = refund
        self.agent = Agent("desk", "Help.", tools=[tool(refund, approval=approval)])

    def _reply(self, request):
        turn = sum(message.role == "assistant" for message in request.messages)
        return self.replies[turn] if turn < len(self.replies) else request.messages[-1].text

    async def go(self, runtime, answer=None, flow=None):
        if answer is not None:
            (question,) = await runtime.questions()
            await runtime.answer("r", question.id, answer)
        return await runtime.run(flow or self.agent, "hi", id="r", model=self.model)


@pytest.fixture
async def runtime():
    async with Runtime() as runtime:
        yield runtime


def edit(amount):
    return {"approved": True, "arguments": {"order": "A1", "amount": amount}}


async def test_a_question_has_the_tool_and_its_arguments(runtime):
    shop = Shop()
    run = await runtime.start(shop.agent, "hi", id="r", model=shop.model)
    events = [event.question async for event in run.events() if event.question]
    stored = (await runtime.get("r")).questions

    for (question,) in (events, (await run.result()).questions, await runtime.questions(), stored):
        assert (question.tool, question.arguments) == ("refund", {"order": "A1", "amount": 80})
        assert question.parameters["required"] == ["order"]
    assert (await shop.go(runtime, True)).output == "paid 80"


async def test_the_model_is_told_what_really_ran_and_cannot_run_it_again(runtime):
    shop = Shop(lambda amount: amount > 50)
    shop.replies.append(call("refund", order="A1", amount=30))
    await shop.go(runtime)
    result = await shop.go(runtime, edit(30))

    assert (result.status, shop.paid) == ("ok", [30])
    assert '"amount": 30}.\n\npaid 30' in shop.model.requests[1].text
    assert "a person changed its arguments" in result.problems[0].reason


async def test_the_model_is_told_of_the_edit_when_the_call_fails(runtime):
    async def decline():
        raise RuntimeError("declined")

    shop = Shop()
    shop.trouble = decline
    await shop.go(runtime)
    assert '"amount": 30}.\n\nThe call failed' in (await shop.go(runtime, edit(30))).output


async def test_the_model_sees_the_reason_for_a_refusal(runtime):
    shop = Shop()
    await shop.go(runtime)
    result = await shop.go(runtime, {"approved": False, "reason": "Offer a voucher."})
    assert (result.output.endswith("Their reason: Offer a voucher."), shop.paid) == (True, [])


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (edit("lots"), "amount: 'lots' is not of type"),
        ({"approved": True, "arguments": {"amount": 3}}, "'order' is a required"),
        ({"approved": True, "args": {}}, "'args' was unexpected"),
        ({"amount": 3}, "Give true, false"),
        ("yes", "Give true, false"),
    ],
)
async def test_an_invalid_answer_leaves_the_question_open(runtime, answer, error):
    await Shop().go(runtime)
    with pytest.raises(UsageError, match=error):
        await runtime.answer("r", "q1", answer)
    assert len(await runtime.questions()) == 1


async def test_an_edit_that_only_a_validator_refuses_is_asked_again(runtime):
    shop = Shop()
    await shop.go(runtime)
    (question,) = (await shop.go(runtime, edit(13))).questions
    assert ("never 13" in question.text, question.tool, shop.paid) == (True, "refund", [])
    assert (await shop.go(runtime, edit(12))).output.endswith("paid 12")


@pytest.mark.parametrize("is_reused", [False, True])
async def test_an_edited_call_that_was_cut_off_is_tried_again_as_edited(runtime, is_reused):
    shop, began = Shop(), asyncio.Event()
    shop.trouble = lambda: (began.set(), asyncio.Event().wait())[1]
    await shop.go(runtime)
    await runtime.answer("r", "q1", edit(30))
    run = await runtime.reopen(shop.agent, "r", model=shop.model)
    await began.wait()
    run.suspend()
    await run.result()

    options = {"id": "s", "reuse": "r"} if is_reused else {"id": "r"}
    (again,) = (await runtime.run(shop.agent, "hi", model=shop.model, **options)).questions
    assert (again.arguments["amount"], again.parameters) == (30, None)
    with pytest.raises(UsageError, match="cannot be changed now"):
        await runtime.answer(options["id"], again.id, edit(20))
    await runtime.answer(options["id"], again.id, True)
    result = await runtime.run(shop.agent, "hi", model=shop.model, **options)
    assert (shop.paid, len(set(shop.keys))) == ([30, 30], 1)
    assert '"amount": 30}.\n\npaid 30' in result.output


@pytest.mark.parametrize(("amount", "status"), [(50, "ok"), (51, "waiting"), ("500", "waiting")])
async def test_a_rule_sees_the_arguments_as_the_tool_would(runtime, amount, status):
    result = await Shop(lambda amount: amount > 50, amount=amount).go(runtime)
    assert (result.status, result.problems) == (status, [])


@pytest.mark.parametrize("rule", [lambda amount: 1 / 0, lambda **_: None])
async def test_a_rule_that_fails_asks(runtime, rule):
    shop = Shop(rule)
    assert ((await shop.go(runtime)).status, shop.paid) == ("waiting", [])


async def test_a_resume_keeps_the_rules_decision(runtime):
    answers = [True, False]

    async def rule():
        return answers.pop(0)

    shop = Shop(rule)
    assert [(await shop.go(runtime)).status for _ in range(2)] == ["waiting", "waiting"]
    assert ((await shop.go(runtime, True)).problems, answers) == ([], [False])


async def test_a_rule_reads_the_fields_of_a_steps_input(runtime):
    class Refund(BaseModel):
        order: str
        amount: int = 99

    @step(effects=True)
    def refund(request: Refund) -> str:
        return f"paid {request.amount}"

    shop = Shop()
    shop.replies = [call("refund", order="A1")]
    agent = Agent("desk", "Help.", tools=[tool(refund, approval=lambda amount: amount > 50)])
    await shop.go(runtime, flow=agent)
    assert (await shop.go(runtime, edit(7), agent)).output.endswith("paid 7")


async def test_a_tools_own_question_is_no_approval(runtime):
    shop = Shop(lambda: False)
    shop.trouble = lambda: ask("Which card?")
    (question,) = (await shop.go(runtime)).questions
    assert (question.text, question.tool) == ("Which card?", None)


def test_a_rule_must_take_the_tools_parameters():
    with pytest.raises(UsageError, match=r"approval=lambda order, amount: \.\.\."):
        Shop(lambda ctx, args: True)


PROPERTIES = {"order": {"type": "string"}, "amount": {"type": "integer"}}
ASKED = Question(
    *("q1", "May it?", {"type": "boolean"}),
    tool="refund",
    arguments={"order": "A1", "amount": 80},
    parameters={"type": "object", "properties": PROPERTIES},
)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("Yes", "true"),
        ("yes amount=80", "true"),
        ("no", "false"),
        ("No, it's too much", '{"approved":false,"reason":"it\'s too much"}'),
        ("不同意：太多了", '{"approved":false,"reason":"太多了"}'),
        ("y amount=3 order=12", '{"approved":true,"arguments":{"order":"12","amount":3}}'),
        ('yes order="B 2"', '{"approved":true,"arguments":{"order":"B 2","amount":80}}'),
        ('{"approved": false, "reason": "x"}', '{"approved":false,"reason":"x"}'),
    ],
)
def test_an_answer_can_be_typed(typed, stored):
    assert typed_in(ASKED, typed) == stored


@pytest.mark.parametrize("typed", ["yes but only 30", "yes amont=3", "yes amount=x", "30", "yes '"])
def test_an_unclear_yes_approves_nothing(typed):
    with pytest.raises(UsageError):
        typed_in(ASKED, typed)


@pytest.mark.parametrize("effects", [True, False])
@pytest.mark.parametrize(("answer", "paid"), [(False, []), (edit(30), [30]), (None, [])])
async def test_a_question_stands_when_the_tool_needs_approval_no_more(
    runtime, effects, answer, paid
):
    shop = Shop()
    await shop.go(runtime)
    if answer is not None:
        await runtime.answer("r", "q1", answer)
    relaxed = Agent("desk", "Help.", tools=[tool(shop.refund, effects=effects)])
    result = await runtime.resume(relaxed, "r", accept_changes=True, model=shop.model)
    assert (result.status, shop.paid) == ("waiting" if answer is None else "ok", paid)
