"""An effect happens once, whatever is retried or deployed, unless a person says otherwise."""

import asyncio
import random

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Runtime, StepFailed, ask, each, parallel, race, step, tool
from stretto.core.journal import StepStarted
from stretto.store.records import NewRun, RunSpec
from stretto.testing import ScriptedModel, call, cut_off, fail
from tests.support.steps import FOREVER, Probe, broken, interrupt, until


class Bank:
    """Effects that log what they did, and fail while they are `down`."""

    def __init__(self):
        self.log, self.keys, self.down = [], [], set()

    def effect(self, name):
        async def act(value: object) -> object:
            self.keys.append(stretto.context().path)
            if name in self.down or (isinstance(value, int) and value in self.down):
                raise ConnectionError("down")
            self.log.append((name, value))
            return value

        return step(act, name=name, effects=True)

    def tool(self, **options):
        async def credit(amount: int) -> str:
            """Credit the account."""
            self.keys.append(stretto.context().path)
            self.log.append(amount)
            await asyncio.sleep(FOREVER if "slow" in self.down else 0)
            return "credited"

        return tool(credit, effects=True, **options)


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
async def runtime():
    async with Runtime() as runtime:
        yield runtime


def then_ask(inner):
    @step
    async def order(value: object) -> object:
        output = await inner(value)
        await ask("Ship it?", bool)
        return output

    return order


async def answered(runtime, flow, result, answer=True):
    await runtime.answer(result.id, result.questions[0].id, answer)
    return await runtime.resume(flow, result.id)


async def deploy(runtime, old, new, value=1):
    return await answered(runtime, then_ask(new), await runtime.run(then_ask(old), value))


async def test_a_renamed_effect_waits_for_a_person_and_names_both(runtime, bank):
    result = await deploy(runtime, bank.effect("charge"), bank.effect("bill"))
    (question,) = result.questions
    assert "order/bill with 1" in question.text and "order/charge with 1" in question.text
    assert (result.status, bank.log) == ("waiting", [("charge", 1)])


async def test_a_field_with_a_default_does_not_charge_again(runtime, bank):
    class Order(BaseModel):
        id: int

    class Priced(Order):
        currency: str = "USD"

    def shop(kind):
        return lambda number: bank.effect("charge")(kind(id=number))

    result = await deploy(runtime, shop(Order), shop(Priced))
    assert (result.status, len(bank.log)) == ("waiting", 1)


async def test_consent_lets_the_run_go_on_and_the_old_effect_is_listed(runtime, bank):
    new = then_ask(bank.effect("bill") >> bank.effect("ship"))
    parked = await answered(runtime, new, await runtime.run(then_ask(bank.effect("charge")), 1))
    result = await answered(runtime, new, parked)
    assert [name for name, _ in bank.log] == ["charge", "bill", "ship"]
    assert result.status == "ok"
    assert any("no longer leads to order/charge" in p.reason for p in result.problems)


async def test_after_a_refusal_nothing_has_happened_and_the_change_can_be_undone(runtime, bank):
    old, new = then_ask(bank.effect("charge")), then_ask(bank.effect("bill").retry(2))
    parked = await answered(runtime, new, await runtime.run(old, 1))
    assert (await answered(runtime, new, parked, False)).status == "failed"
    assert (await runtime.resume(new, parked.id)).status == "waiting"
    assert (await runtime.resume(old, parked.id)).status == "ok"
    assert bank.log == [("charge", 1)]


async def test_consent_to_one_effect_does_not_cover_repeating_another(runtime, bank):
    new = then_ask(bank.effect("audit") >> bank.effect("charge"))
    parked = await answered(runtime, new, await runtime.run(then_ask(bank.effect("charge")), 1))
    result = await answered(runtime, new, parked)
    assert (result.status, bank.log) == ("waiting", [("charge", 1), ("audit", 1)])


async def test_a_changed_batch_asks_once(runtime, bank):
    old, new = each(bank.effect("charge")), each(bank.effect("bill"), limit=2)
    parked = await deploy(runtime, old, new, list(range(20)))
    assert len(parked.questions) == 1 and "and 15 more" in parked.questions[0].text
    assert (await answered(runtime, then_ask(new), parked)).status == "ok"
    assert len(bank.log) == 40


async def test_a_run_that_paid_on_a_fallback_value_does_not_pay_the_real_one_too(runtime, bank):
    quote = Probe("quote", lambda _: 9000, failures=1).step
    flow = quote.default(10) >> bank.effect("pay")
    degraded = await runtime.run(flow, 1)
    result = await runtime.resume(flow, degraded.id)
    assert (result.status, bank.log) == ("waiting", [("pay", 10)])


@pytest.mark.parametrize("form", ["modifier", "except"])
async def test_a_failed_effect_is_not_retried_unasked_once_its_stand_in_has_paid(
    runtime, bank, form
):
    card, transfer = bank.effect("card"), bank.effect("transfer")

    @step
    async def by_hand(value: int) -> object:
        try:
            return await card(value)
        except StepFailed:
            return await transfer(value)

    flow, bank.down = card.fallback(transfer) if form == "modifier" else by_hand, {"card"}
    degraded = await runtime.run(flow, 1)
    bank.down = set()
    assert (await runtime.resume(flow, degraded.id)).status == "waiting"
    assert bank.log == [("transfer", 1)]


@pytest.mark.parametrize("form", ["each", "loop"])
async def test_a_resume_sends_what_failed_in_a_batch_and_asks_nobody(runtime, bank, form):
    send = bank.effect("send").optional()

    @step
    async def in_turn(items: list[int]) -> list[object]:
        return [await send(item) for item in items]

    flow, bank.down = each(send, limit=2) if form == "each" else in_turn, {1, 2, 7}
    degraded = await runtime.run(flow, list(range(10)))
    bank.down = set()
    result = await runtime.resume(flow, degraded.id)
    assert (result.status, result.problems) == ("ok", [])
    assert sorted(item for _, item in bank.log) == list(range(10))


async def test_a_lost_race_with_an_effect_does_not_hold_up_a_resume(runtime, bank):
    slow, quick = Probe("slow", seconds=FOREVER).step, Probe("quick", seconds=0.05).step
    flow = then_ask(race(bank.effect("hold") >> slow, quick)) >> bank.effect("ship")
    result = await answered(runtime, flow, await runtime.run(flow, 1))
    assert (result.status, bank.log) == ("ok", [("hold", 1), ("ship", 1)])


async def test_a_retry_does_not_repeat_a_finished_effect(runtime, bank):
    flow = (bank.effect("charge") >> Probe("flaky", failures=2).step).retry(2)
    assert (await runtime.run(flow, 1)).status == "ok"
    assert bank.log == [("charge", 1)]


@pytest.mark.parametrize("retries", [0, 2])
async def test_an_effect_that_failed_halfway_goes_on_and_asks_nobody(runtime, bank, retries):
    inner = bank.effect("charge") >> Probe("flaky", failures=2).step >> bank.effect("ship")
    pay = step(lambda value: inner(value), name="pay", effects=True)
    flow = step(lambda value: pay(value), name="order", effects=True).retry(retries)
    for _ in range(3 - retries):
        result = await runtime.run(flow, 1, id="r")
    assert (result.status, bank.log) == ("ok", [("charge", 1), ("ship", 1)])


@pytest.mark.parametrize("retries", [0, 2])
async def test_a_run_inside_a_step_does_not_repeat_its_effects(runtime, bank, retries):
    charge, flaky = bank.effect("charge"), Probe("flaky", failures=2).step

    @step
    async def order(value: int) -> object:
        paid = [(await runtime.run(charge, amount)).output for amount in (value, value, 5)]
        return await flaky(paid)

    for _ in range(3 - retries):
        result = await runtime.run(order.retry(retries), 1, id="r")
    assert result.output == [amount for _, amount in bank.log] == [1, 1, 5]


@pytest.mark.parametrize("form", ["each", "nested", "gather"])
async def test_a_failure_lets_the_effects_beside_it_end_and_starts_no_more(runtime, bank, form):
    @step(effects=True)
    async def send(item: int) -> int:
        if item in bank.down:
            await until(lambda: len(bank.log) == 2)
            raise ConnectionError("down")
        bank.log.append(item)
        return await asyncio.sleep(0.2, item)

    @step
    async def gathered(items: list[int]) -> list[object]:
        return await asyncio.gather(*map(work, items))

    work, bank.down = send >> bank.effect("file"), {0}
    nested = each(step(lambda item: [item]) >> each(work))
    flow = {"each": each(work), "nested": nested, "gather": gathered}[form]
    failed = await runtime.run(flow, [0, 1, 2])
    assert (failed.status, sorted(bank.log)) == ("failed", [1, 2])
    bank.down = set()
    assert (await runtime.resume(flow, failed.id)).status == "ok"
    assert sorted(item for item in bank.log if isinstance(item, int)) == [0, 1, 2]


async def test_a_failed_check_does_not_repeat_a_finished_effect(runtime, bank):
    charge = bank.effect("charge")
    failed = await runtime.run(charge.check(lambda _: False), 1)
    assert (await runtime.resume(charge.check(lambda _: True), failed.id)).status == "ok"
    assert bank.log == [("charge", 1)]


async def test_an_agent_that_is_retried_does_not_pay_another_amount_unasked(bank):
    model = ScriptedModel({"clerk": [call("credit", amount=5), fail(), call("credit", amount=6)]})
    async with Runtime(model=model) as runtime:
        result = await runtime.run(Agent("clerk", "Help.", tools=[bank.tool()]).retry(1), "x")
    assert (result.status, bank.log) == ("waiting", [5])


async def test_an_agent_that_stands_in_for_another_does_not_pay_again_unasked(bank):
    pay, tools = call("credit", amount=5), [bank.tool()]
    flow = Agent("first", "Help.", tools=tools).fallback(Agent("second", "Help.", tools=tools))
    async with Runtime(model=ScriptedModel({"first": [pay, fail()], "second": [pay]})) as runtime:
        assert ((await runtime.run(flow, "x")).status, bank.log) == ("waiting", [5])


async def test_a_fallback_may_undo_or_announce_without_asking(runtime, bank):
    notify, announce = bank.effect("notify"), step(lambda _: "failed")
    flow = (bank.effect("charge") >> notify >> broken()).fallback(
        bank.effect("refund") >> announce >> notify
    )
    assert ((await runtime.run(flow, 1)).status, len(bank.log)) == ("degraded", 4)


async def test_an_effect_whose_output_was_refused_is_not_run_again_unasked(runtime, bank):
    @step(effects=True)
    def charge(value: int) -> int:
        bank.log.append(value)
        return "paid"

    failed = await runtime.run(charge, 1)
    for result in (await runtime.resume(charge, failed.id), await runtime.run(charge.retry(1), 2)):
        assert "its output was refused" in result.questions[0].text
    assert bank.log == [1, 2]


async def test_an_effect_that_was_cut_off_keeps_its_key_under_new_modifiers(bank):
    model, bank.down = ScriptedModel({"clerk": [call("credit", amount=5), "Done."]}), {"slow"}
    clerk = Agent("clerk", "Help.", tools=[bank.tool()])
    async with Runtime(model=model) as runtime:
        await interrupt(runtime, clerk, "x", "r", lambda: bank.log)
        bank.down = set()
        assert (await runtime.resume(clerk.retry(1).timeout(60), "r")).status == "ok"
    assert bank.keys[0] == bank.keys[1]


async def test_an_effect_that_was_cut_off_is_not_replaced_unasked(runtime, bank):
    @step(effects=True)
    async def charge(value: int) -> int:
        bank.log.append("charge")
        return await asyncio.sleep(FOREVER)

    await interrupt(runtime, then_ask(charge), 1, "r", lambda: bank.log)
    (question,) = (await runtime.resume(then_ask(bank.effect("bill")), "r")).questions
    assert "charge with 1 (outcome unknown)" in question.text


async def test_a_function_cut_off_in_format_7_is_not_replaced_unasked(runtime, bank):
    start = StepStarted(key="k", parent="", name="charge", title="charge", kind="function")
    old = NewRun("r", "charge", "1", "", spec=RunSpec(format=7))
    async with runtime.store.own(old) as (journal, _):
        journal.append(start)
        await journal.commit()
    result = await runtime.resume(bank.effect("bill"), "r", accept_changes=True)
    assert "outcome unknown" in result.questions[0].text and not bank.log


async def test_one_approval_allows_one_try(bank):
    script = {"clerk": lambda request: "Done." if len(request.messages) > 2 else pay}
    pay, bank.down = call("credit", amount=5), {"slow"}
    clerk = Agent("clerk", "Help.", tools=[bank.tool(approval=True, timeout_seconds=0.05)])
    async with Runtime(model=ScriptedModel(script)) as runtime:
        degraded = await answered(runtime, clerk, await runtime.run(clerk, "x"))
        for _ in range(2):
            parked = await runtime.resume(clerk, degraded.id)
            assert "outcome is unknown" in parked.questions[0].text and bank.log == [5]
        bank.down = set()
        assert (await answered(runtime, clerk, parked)).status == "ok"
    assert bank.log == [5, 5] and bank.keys[0] == bank.keys[1]


@pytest.mark.parametrize("change", ["removed", "tightened"])
async def test_a_finished_call_stands_when_its_tool_has_changed(bank, change):
    def credit(amount: int, currency: str) -> str:
        """Credit the account."""
        raise AssertionError

    def close(ticket: int) -> str:
        """Close the ticket."""
        return "closed"

    def clerk(*tools):
        return Agent("clerk", "Help.", tools=[tool(close, approval=True), *tools])

    script = [call("credit", amount=5), call("close", ticket=1), "Done."]
    new = clerk() if change == "removed" else clerk(tool(credit, effects=True))
    async with Runtime(model=ScriptedModel({"clerk": script})) as runtime:
        parked = await runtime.run(clerk(bank.tool()), "x")
        await runtime.answer(parked.id, parked.questions[0].id, True)
        result = await runtime.resume(new, parked.id, accept_changes=True)
    assert (result.status, result.usage.calls, bank.log) == ("ok", 3, [5])
    assert [problem.step for problem in result.problems] == ["clerk"]


def test_raising_max_tokens_keeps_the_finished_turns(bank):
    script = [call("credit", amount=5), cut_off("Do"), "Done."]
    with ScriptedModel({"clerk": script}) as model:
        for limit, status in ((50, "failed"), (500, "ok")):
            clerk = Agent("clerk", "Help.", tools=[bank.tool()], max_tokens=limit, reasks=0)
            assert stretto.run(clerk, "x", id="r", model=model).status == status
    assert bank.log == [5]


@pytest.mark.parametrize(("amount", "status"), [(5, "ok"), (6, "waiting")])
def test_reuse_after_a_prompt_edit_does_not_pay_again(bank, amount, status):
    def run(prompt, amount, **options):
        model = ScriptedModel({"clerk": [call("credit", amount=amount), "Done."]})
        return stretto.run(Agent("clerk", prompt, tools=[bank.tool()]), "x", model=model, **options)

    second = run("Help kindly.", 5, reuse=run("Help.", 5).id)
    assert "its effect was not repeated" in second.problems[0].reason
    assert (run("Help well.", amount, reuse=second.id).status, bank.log) == (status, [5])


@pytest.mark.parametrize("then", [{"reuse": "first"}, {"id": "first"}])
def test_what_a_run_that_reused_another_has_done_is_not_done_again(bank, then):
    flow, bank.down = bank.effect("charge") >> bank.effect("ship"), {"ship"}
    stretto.run(flow, 1, id="first")
    bank.down = set()
    assert stretto.run(flow, 1, reuse="first").status == "ok"
    assert stretto.run(flow, 1, **then).status == "ok"
    assert bank.log == [("charge", 1), ("ship", 1)]


async def test_reuse_asks_again_about_a_call_that_was_refused(bank):
    model = ScriptedModel({"clerk": [call("credit", amount=5), "Refused.", "Done."]})
    clerk = Agent("clerk", "Help.", tools=[bank.tool(approval=True)])
    async with Runtime(model=model) as runtime:
        refused = await answered(runtime, clerk, await runtime.run(clerk, "x"), False)
        parked = await runtime.run(clerk, "x", reuse=refused.id)
        assert parked.questions[0].text == 'May clerk call credit with {"amount": 5}?'
        assert ((await answered(runtime, clerk, parked)).output, bank.log) == ("Done.", [5])


def test_reuse_on_another_input_asks_before_an_effect(bank):
    notify = step(lambda _: "done") >> bank.effect("notify")
    assert stretto.run(notify, 2, reuse=stretto.run(notify, 1).id).status == "waiting"


def test_a_real_run_may_reuse_a_dry_one(bank):
    charge = bank.effect("charge")
    result = stretto.run(charge, 1, reuse=stretto.run(charge, 1, dry_run=True).id)
    assert (result.status, result.problems, bank.log) == ("ok", [], [("charge", 1)])


MODIFIERS = [
    lambda inner: inner.timeout(60),
    lambda inner: inner.retry(1),
    lambda inner: inner.optional(),
    lambda inner: inner.default(0),
    lambda inner: inner.check(lambda _: True),
    lambda inner: inner.fallback(step(lambda _: 0)),
    lambda inner: inner.within_budget(),
]


class Draft:
    """A random flow that can be edited. Each effect logs a serial number that edits keep."""

    def __init__(self, rng, depth=3):
        self.rng, self.serial = rng, rng.getrandbits(32)
        self.name, self.offset, self.modifiers = f"s{self.serial}", 0, []
        kinds = ["effect", "effect", "pure", *["pipeline", "parallel", "body"] * depth]
        self.kind = rng.choice(kinds)
        is_leaf = self.kind in ("effect", "pure")
        self.parts = [] if is_leaf else [Draft(rng, depth - 1) for _ in range(2)]
        for _ in range(rng.randrange(2)):
            self.edit_modifiers()

    def walk(self):
        return [self, *(inner for part in self.parts for inner in part.walk())]

    def edit_modifiers(self):
        if self.modifiers and self.rng.random() < 0.4:
            self.modifiers.pop(self.rng.randrange(len(self.modifiers)))
        else:
            self.modifiers.insert(
                self.rng.randint(0, len(self.modifiers)), self.rng.choice(MODIFIERS)
            )

    def edit(self):
        match self.rng.randrange(5):
            case 0:
                self.name += "x"
            case 1:
                self.offset += 1
            case 2:
                self.parts.reverse()
            case 3 if self.parts:
                self.parts.insert(0, Draft(self.rng, 0))
            case _ if self.parts:
                self.kind = self.rng.choice(["pipeline", "parallel", "body"])

    def build(self, log):
        parts = [part.build(log) for part in self.parts]

        async def leaf(value: object) -> object:
            log.extend([self.serial] * (self.kind == "effect"))
            return [value, self.offset]

        async def body(value: object) -> object:
            return [await part([value, self.offset]) for part in parts]

        if self.kind == "pipeline":
            built = parts[0]
            for part in parts[1:]:
                built >>= part
            built = built.named(self.name)
        elif self.kind == "parallel":
            built = parallel(*parts)
        else:
            built = step(body if parts else leaf, name=self.name, effects=self.kind == "effect")
        for modifier in self.modifiers:
            built = modifier(built)
        return built


def parked_between(drafts, log):
    first, second = (draft.build(log) for draft in drafts)
    return then_ask(first) >> second


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in range(0, 60, 20)])
async def test_no_edit_between_a_park_and_a_resume_repeats_an_effect_unasked(runtime, seeds):
    async def trial(seed):
        rng, log = random.Random(seed), []
        drafts = [Draft(rng), Draft(rng, 1)]
        parked = await runtime.run(parked_between(drafts, log), 1)
        for _ in range(rng.randint(1, 3)):
            rng.choice(drafts[0].walk()).edit()
            rng.choice(drafts[0].walk()).edit_modifiers()
        result = await answered(runtime, parked_between(drafts, log), parked)
        assert len(log) == len(set(log)), seed
        return result.status

    assert set(await asyncio.gather(*map(trial, seeds))) == {"ok", "waiting"}


async def test_no_change_of_modifiers_strands_a_waiting_run(runtime):
    async def trial(seed):
        rng, log = random.Random(seed), []
        drafts = [Draft(rng), Draft(rng, 1)]
        parked = await runtime.run(parked_between(drafts, log), 1)
        for _ in range(2):
            for _ in range(4):
                rng.choice(drafts[0].walk()).edit_modifiers()
            parked = await runtime.resume(parked_between(drafts, log), parked.id)
        result = await answered(runtime, parked_between(drafts, log), parked)
        assert (result.status, result.problems, len(log)) == ("ok", [], len(set(log))), seed

    await asyncio.gather(*map(trial, range(40)))
