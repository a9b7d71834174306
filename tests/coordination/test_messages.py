import asyncio
import time
from dataclasses import dataclass

import pytest

import stretto
from stretto import Post, UsageError, ask, each, parallel, step
from tests.support.steps import FOREVER, Probe, interrupt


@dataclass
class Offer:
    price: int


POST = Post(["ann", "bob", "cat"], types={"offer": Offer})
ANN, BOB, CAT = map(POST.mailbox, ["ann", "bob", "cat"])
TIGHT = Post(["ann", "bob", "cat"], capacity=2)


def doing(act, name="member"):
    async def body(_: object) -> object:
        return await act()

    return step(body, name=name)


async def drain(mailbox):
    payloads = []
    while message := await mailbox.receive(seconds=0):
        payloads.append(message.payload)
    return payloads


def test_the_envelope_says_who_what_where_and_when():
    got = []

    async def act():
        got.append(await ANN.send("bob", {"price": 3}, type="offer", priority=2))
        got.append(await BOB.receive())

    before = time.time()
    assert stretto.run(doing(act), None, id="r").status == "ok"
    sent, message = got
    assert message == sent
    assert (message.sender, message.receiver, message.type) == ("ann", "bob", "offer")
    assert (message.payload, message.priority) == (Offer(3), 2)
    assert (message.run, message.session) == ("r", "main")
    assert message.trace == message.id != ""
    assert before <= message.at <= time.time()


def test_a_broadcast_gives_every_other_member_a_copy():
    async def act():
        await ANN.broadcast(["news"])
        first = await BOB.receive()
        first.payload.append("changed")
        return first.receiver, await drain(ANN), await drain(BOB), await drain(CAT)

    assert stretto.run(doing(act), None).output == (None, [], [], [["news"]])


def test_higher_priority_comes_first_and_then_the_oldest():
    async def act():
        for payload, priority in [("a", 0), ("b", 1), ("c", -1), ("d", 1), ("e", 0)]:
            await ANN.send("bob", payload, priority=priority)
        return await drain(BOB)

    assert stretto.run(doing(act), None).output == list("bdaec")


def test_sessions_and_runs_have_mailboxes_of_their_own():
    async def act():
        await ANN.send("bob", "main")
        await POST.mailbox("ann", session="side").send("bob", "side")
        await ANN.send("cat", "left unread")
        return await drain(POST.mailbox("bob", session="side")), await drain(BOB)

    assert stretto.run(doing(act), None).output == (["side"], ["main"])
    assert stretto.run(doing(lambda: drain(CAT)), None).output == []


def test_a_request_gets_its_own_reply_and_leaves_other_messages():
    async def asker():
        answer = await ANN.request("bob", 20)
        return answer.type, answer.payload, answer.trace == answer.reply_to, await drain(ANN)

    async def server():
        request = await BOB.receive()
        await BOB.send("ann", "working")
        await BOB.reply(request, request.payload + 1)

    output = stretto.run(parallel(doing(asker), doing(server)), None).output
    assert output[0] == ("response", 21, True, ["working"])


def test_a_reply_is_not_taken_by_another_reader_of_the_mailbox():
    async def asker():
        return (await ANN.request("bob", None)).payload

    async def listener():
        return (await ANN.receive()).payload

    async def server():
        await BOB.reply(await BOB.receive(), "reply")
        await BOB.send("ann", "news")

    flow = parallel(doing(listener), doing(asker), doing(server))
    assert stretto.run(flow, None).output == ("news", "reply", None)


async def test_a_reply_stays_with_its_request_across_a_resume(runtime):
    taken = []

    async def listener():
        return (await ANN.receive()).payload

    async def asker():
        await asyncio.sleep(0.05)
        return (await ANN.request("bob", None)).payload

    async def server():
        request = await BOB.receive()
        taken.append(request)
        await asyncio.sleep(FOREVER if len(taken) == 1 else 0)
        await BOB.reply(request, "reply")
        await BOB.send("ann", "news")

    flow = parallel(doing(listener), doing(asker), doing(server))
    await interrupt(runtime, flow, None, "r", lambda: taken)
    assert (await runtime.run(flow, None, id="r")).output == ("news", "reply", None)


def test_a_reply_that_comes_after_its_request_timed_out_is_an_ordinary_message():
    async def late():
        await BOB.reply(await BOB.receive(), "late")
        return await drain(ANN)

    flow = doing(lambda: ANN.request("bob", None)).timeout(0.3).optional() >> doing(late)
    assert stretto.run(flow, None).output == ["late"]


def test_an_error_reply_fails_the_asker():
    async def server():
        await BOB.reply(await BOB.receive(), "sold out", type="error")

    flow = parallel(doing(lambda: ANN.request("bob", "tea"), "asker"), doing(server))
    (problem,) = stretto.run(flow, None).problems
    assert str(problem) == "asker failed: bob replied with an error: sold out"


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (lambda: ANN.send("bob", {"price": "low"}, type="offer"), "does not fit 'offer': price"),
        (lambda: ANN.send("bob", 1, type="bid"), "'bid' is not one of the message types"),
        (lambda: ANN.send("dan", 1), "'dan' is not one of the members: ann, bob, cat"),
        (lambda: ANN.send("bob", 1, priority="high"), "priority must be a whole number"),
        (lambda: ANN.send("bob", 1, trace=1), "trace must be text"),
        (lambda: ANN.reply("bob", 1), "the message that it answers"),
        (lambda: ANN.receive(seconds=-1), "seconds must be"),
    ],
)
def test_a_bad_message_fails_its_sender_with_a_reason(act, reason):
    (problem,) = stretto.run(doing(act), None).problems
    assert reason in problem.reason


@pytest.mark.parametrize(
    "build",
    [
        lambda: Post("ann"),
        lambda: Post([]),
        lambda: Post(["ann", "ann"]),
        lambda: Post(["ann"], capacity=0),
        lambda: Post(["ann"], capacity=10_001),
        lambda: Post(["ann"], capacity=None),
        lambda: Post(["ann"], types=[Offer]),
        lambda: POST.mailbox("dan"),
    ],
)
def test_a_bad_post_is_refused_when_it_is_built(build):
    with pytest.raises(UsageError):
        build()


def test_a_sender_waits_while_the_mailbox_is_full():
    sent, ahead = [], []

    async def sender():
        for number in range(6):
            await TIGHT.mailbox("ann").send("bob", number)
            sent.append(number)

    async def receiver():
        got = []
        for _ in range(6):
            await asyncio.sleep(0.02)
            ahead.append(len(sent) - len(got))
            got.append((await TIGHT.mailbox("bob").receive()).payload)
        return got

    assert stretto.run(parallel(doing(sender), doing(receiver)), None).output[1] == list(range(6))
    assert max(ahead) <= 2


def test_a_full_mailbox_that_nobody_reads_is_a_deadlock():
    @step
    async def send(number: int) -> None:
        await TIGHT.mailbox("ann").send("bob", number)

    assert stretto.run(each(send), [1, 2]).status == "ok"
    (problem,) = stretto.run(each(send), [1, 2, 3]).problems
    assert problem.reason == "deadlock: ann waits for room in the mailbox of bob"


def test_an_awaited_reply_gets_into_a_full_mailbox():
    ann, bob = TIGHT.mailbox("ann"), TIGHT.mailbox("bob")

    async def asker():
        return (await ann.request("bob", None)).payload

    async def server():
        for progress in ("a third", "two thirds"):
            await bob.send("ann", progress)
        await bob.reply(await bob.receive(), "done")

    assert stretto.run(parallel(doing(asker), doing(server)), None).output[0] == "done"


def test_members_that_wait_on_each_other_are_named():
    flow = parallel(doing(lambda: ANN.request("bob", 1)), doing(lambda: BOB.request("ann", 2)))
    result = stretto.run(flow, None)
    assert result.status == "failed"
    assert result.problems[0].reason == (
        "deadlock: ann waits for a reply from bob; bob waits for a reply from ann"
    )


def test_waiting_for_a_slow_sender_is_no_deadlock_even_under_a_limit():
    async def slow():
        await asyncio.sleep(0.3)
        await ANN.send("bob", "late")

    output = stretto.run(parallel(doing(BOB.receive), doing(slow), limit=1), None).output
    assert output[0].payload == "late"


def test_a_wait_with_a_time_limit_ends_by_that_limit():
    assert stretto.run(doing(lambda: BOB.receive(seconds=0.15)), None).output is None
    assert "timed out" in stretto.run(doing(BOB.receive).timeout(0.15), None).problems[0].reason


def test_a_timed_receive_ends_before_the_run_parks_and_a_resume_replays_it():
    got = []

    async def listener():
        got.append(await BOB.receive(seconds=0.2))
        await ANN.send("bob", "too late")
        await ask("And now?")

    flow = parallel(doing(lambda: ask("Go?")), doing(listener))
    for _ in range(2):
        assert len(stretto.run(flow, None, id="r").questions) == 2
    assert got == [None, None]


def test_each_message_goes_to_one_of_several_readers():
    @step
    async def send(number: int) -> None:
        await ANN.send("bob", number)

    @step
    async def take(_: int) -> int:
        return (await BOB.receive()).payload

    numbers = list(range(20))
    assert sorted(stretto.run(parallel(each(take), each(send)), numbers).output[0]) == numbers


async def test_a_resume_delivers_each_message_once_and_in_the_same_order(runtime):
    arrivals, sittings = [], []

    @step
    async def send(number: int) -> None:
        await asyncio.sleep(0.01 * (6 - number if len(sittings) < 2 else number))
        await ANN.send("bob", number)
        arrivals.append(number)

    @step
    async def read(_: object) -> list[int]:
        sittings.append(got := [])
        for _ in range(6):
            got.append((await BOB.receive()).payload)
            if len(got) == 3 and len(sittings) == 1:
                await asyncio.sleep(FOREVER)
        return got + await drain(BOB)

    flow, numbers = parallel(read, each(send)), list(range(6))
    await interrupt(runtime, flow, numbers, "r", lambda: len(arrivals) == 6 and sittings[0][2:])
    output = (await runtime.run(flow, numbers, id="r")).output[0]
    assert output == arrivals
    assert output[:3] == sittings[0]


async def test_a_receiver_parks_with_a_sender_that_asks_a_person(runtime):
    async def sender():
        await ANN.send("bob", "before")
        await ANN.send("bob", await ask("What next?"))

    async def receiver():
        return [(await BOB.receive()).payload for _ in range(2)] + await drain(BOB)

    flow = parallel(doing(sender), doing(receiver))
    assert (await runtime.run(flow, None, id="r")).status == "waiting"
    await runtime.answer("r", "q1", "after")
    assert (await runtime.run(flow, None, id="r")).output[1] == ["before", "after"]


def test_a_retry_gets_back_what_it_took_and_sends_it_once():
    flaky = Probe("flaky", failures=3).step

    async def fill():
        await ANN.send("bob", "first")
        await ANN.send("bob", "second")

    async def forward():
        await BOB.send("cat", (await BOB.receive()).payload)
        await flaky(None)

    async def left():
        return [await drain(CAT), await drain(BOB)]

    flow = doing(fill) >> doing(forward).retry(1, delay=0) >> doing(left)
    assert stretto.run(flow, None, id="r").status == "failed"
    assert stretto.run(flow, None, id="r").output == [["first"], ["second"]]


def test_a_retry_asks_again_after_an_error_and_keeps_any_other_reply():
    flaky, asked = Probe("flaky", failures=1).step, []

    async def serve():
        while (request := await BOB.receive()).type == "request":
            asked.append(request.payload)
            await BOB.reply(request, "no", type="error" if len(asked) == 1 else "response")

    async def call():
        return await flaky((await ANN.request("bob", "price")).payload)

    async def hang_up():
        await ANN.send("bob", "bye")

    flow = parallel(doing(call).retry(2, delay=0) >> doing(hang_up), doing(serve, "server"))
    assert (stretto.run(flow, None).status, asked) == ("ok", ["price", "price"])


def test_resuming_a_failed_step_gives_it_the_message_that_it_took():
    flaky = Probe("flaky", failures=1).step

    async def act():
        await ANN.send("bob", "first")
        await ANN.send("bob", "second")
        return await flaky((await BOB.receive()).payload), await drain(BOB)

    assert stretto.run(doing(act), None, id="r").status == "failed"
    assert stretto.run(doing(act), None, id="r").output == ("first", ["second"])
