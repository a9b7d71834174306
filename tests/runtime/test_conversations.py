import asyncio
import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path

import pytest

import stretto
from stretto import Agent, File, Profile, RunRefused, Runtime, Status, Team, UsageError, step, tool
from stretto.agents.history import NO_ANSWER
from stretto.models.protocol import ContextOverflow, estimate_tokens
from stretto.store.conversations import AWAITS_APPROVAL, IN_DOUBT, NOT_APPROVED
from stretto.testing import ScriptedModel, call, cut_off, fail, slow
from tests.support.help_desk import Ledger, User, desk, model, refund, said

ANN = {"deps": User("ann"), "conversation": "c"}
chat = Agent("chat", "Be brief.", history=True)
clerk = Agent("clerk", "Refund.", history=True, tools=[tool(refund, effects=True, approval=True)])


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    is_file = request.param == "sqlite"
    return str(tmp_path / "runs.db") if is_file else request.getfixturevalue("postgres_url")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


@pytest.fixture
def process(ledger, monkeypatch, place):
    """Starts a turn of the help desk in a process of its own."""
    monkeypatch.setenv("STRETTO_STORE", place)
    started = []

    def start(run_id, text, when):
        command = [sys.executable, "-m", "tests.support.help_desk", ledger.path, run_id, text, when]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.communicate()


def echo(request):
    return f"re: {request.messages[-1].text[:20]}"


async def transcript(runtime, id="c"):
    return [(m.role, m.text) for m in (await runtime.conversation(id)).messages]


async def test_an_agent_sees_earlier_turns_of_its_own_conversation_in_their_roles(place):
    script = ScriptedModel({"chat": echo, "blind": echo})
    async with Runtime(store=place, model=script) as runtime:
        await runtime.run(chat, "one", conversation="c")
        await runtime.run(chat, "elsewhere", conversation="d")
        await runtime.run(Agent("blind", "Go."), "two", conversation="c")
        await runtime.run(chat, "三", conversation="c")
        whole = [("user", "one"), ("assistant", "re: one"), ("user", "two")]
        whole += [("assistant", "re: two"), ("user", "三"), ("assistant", "re: 三")]
        assert await transcript(runtime) == whole
        assert [(c.id, c.turns) for c in await runtime.conversations()] == [("c", 3), ("d", 1)]
    assert said(script.requests[2]) == [("user", "two")]
    assert said(script.requests[3]) == whole[:-1]


@pytest.mark.parametrize("native", [True, False])
async def test_later_turns_know_what_tools_did(ledger, native):
    agent = Agent("a", "Go.", history=True, tools=[tool(refund, effects=True)])
    replies = [call("refund", order=7), "Done.", "Yes."]
    script = ScriptedModel({"a": replies}, profile=Profile(native_tools=native))
    async with Runtime(model=script, resources=[ledger]) as runtime:
        await runtime.run(agent, "Refund 7", **ANN)
        await runtime.run(agent, "Did you?", **ANN)
        made = (await runtime.conversation("c")).messages[1]
    assert (made.tool, made.arguments, made.text) == ("refund", {"order": 7}, "refunded order 7")
    middle = ["assistant", "tool"] if native else []
    assert [role for role, _ in said(script.requests[-1])] == ["user", *middle, "assistant", "user"]
    assert "refunded order 7" in script.requests[-1].text


async def test_messages_at_once_are_taken_in_order_even_with_one_slot(place):
    script = ScriptedModel({"chat": lambda request: slow(0.01, echo(request))})
    async with Runtime(store=place, model=script, max_runs=1) as runtime:
        team = Team("t", chat)
        await asyncio.gather(*(runtime.run(team, str(n), conversation="c") for n in range(6)))
    expected = [text for n in range(6) for text in (str(n), f"re: {n}")]
    assert [text for _, text in said(script.requests[-1])] == expected[:-1]


async def test_a_turn_waits_for_one_in_another_process_and_outlives_its_death(process, ledger):
    first, script = process("one", "Hello", "told"), model()
    first.stdout.readline()
    async with Runtime(model=script, resources=[ledger]) as runtime:
        second = await runtime.start(desk(), "Still there?", **ANN)
        await asyncio.sleep(0.3)
        assert not script.requests
        print(file=first.stdin, flush=True)
        await second.result()
        assert said(script.requests[0])[-2] == ("assistant", "Answer to one.")

        (third := process("three", "Again", "told")).stdout.readline()
        fourth = await runtime.start(desk(), "Hello?", **ANN)
        third.kill()
        await fourth.result()
    assert said(script.requests[1])[-3:-1] == [("user", "Again"), ("assistant", NO_ANSWER)]


async def test_a_killed_turn_is_known_to_the_next_and_resumes_with_its_first_history(
    process, ledger
):
    script = model()
    async with Runtime(model=script, resources=[ledger]) as runtime:
        await runtime.run(desk(), "Hello", **ANN)
        killed = process("killed", "Refund it", "answering")
        first_view = [tuple(each) for each in json.loads(killed.stdout.readline())]
        assert killed.wait() == -signal.SIGKILL

        await runtime.run(desk(), "Any news?", **ANN)
        assert ("tool", "refunded order 7") in said(script.requests[-1])
        assert (await runtime.resume(desk(), "killed")).status is Status.OK
        assert said(script.requests[-1]) == first_view
        assert (await transcript(runtime))[3:] == [
            ("user", "Refund it"),
            ("tool", "refunded order 7"),
            ("user", "Any news?"),
            ("assistant", "Done."),
            ("assistant", "Done."),
        ]
    assert ledger.lines == ["ann 7"]


async def test_an_effect_that_was_cut_off_is_shown_as_unknown_and_its_handoff_stands(process):
    assert process("killed", "Refund it", "refunding").wait() == -signal.SIGKILL
    async with Runtime(model=(script := model())) as runtime:
        await runtime.run(desk(), "Any news?", **ANN)
    assert [request.agent for request in script.requests] == ["billing"]
    assert ("tool", IN_DOUBT) in said(script.requests[0])


async def test_the_user_writes_again_while_a_turn_waits_for_approval(place, ledger):
    replies = [call("refund", order=7), "It is waiting.", "Refunded.", "Bye."]
    script = ScriptedModel({"clerk": replies})
    async with Runtime(store=place, model=script, resources=[ledger]) as runtime:
        waiting = await runtime.run(clerk, "Refund 7", **ANN)
        assert (await runtime.run(clerk, "Well?", **ANN)).output == "It is waiting."
        assert ("tool", AWAITS_APPROVAL) in said(script.requests[1])
        await runtime.answer(waiting.id, waiting.questions[0].id, True)
        await runtime.resume(clerk, waiting.id)
        assert "Well?" not in script.requests[2].text
        await runtime.run(clerk, "Thanks", **ANN)
    assert said(script.requests[3]) == [
        ("user", "Refund 7"),
        ("assistant", NO_ANSWER),
        ("user", "Well?"),
        ("assistant", 'It is waiting.\nrefund {"order":7}'),
        ("tool", "refunded order 7"),
        ("assistant", "Refunded."),
        ("user", "Thanks"),
    ]


async def test_failed_and_cancelled_turns_keep_their_messages_and_hold_nothing_up():
    script = ScriptedModel({"clerk": [fail(), call("refund", order=7), slow(60, "late"), "ok"]})
    async with Runtime(model=script) as runtime:
        await runtime.run(clerk, "failed", **ANN)
        await runtime.cancel((await runtime.run(clerk, "parked", **ANN)).id)
        busy = await runtime.start(clerk, "busy", **ANN)
        queued = await runtime.start(clerk, "queued", **ANN)
        last = await runtime.start(clerk, "last", **ANN)
        assert await queued.cancel() is await busy.cancel() is Status.CANCELLED
        assert (await last.result()).output == "ok"
    seen = said(script.requests[-1])
    users = [text for role, text in seen if role == "user"]
    assert users == ["failed", "parked", "busy", "queued", "last"]
    assert ("tool", NOT_APPROVED) in seen


async def test_a_repeated_id_doubles_no_message_and_stays_in_its_conversation():
    async with Runtime(model=ScriptedModel({"chat": ["hi"]})) as runtime:
        for _ in range(2):
            await runtime.run(chat, "one", id="r", conversation="c")
        with pytest.raises(RunRefused, match="outside that conversation"):
            await runtime.run(chat, "one", id="r", conversation="d")
        with pytest.raises(RunRefused, match="only within it"):
            await runtime.run(chat, "one", reuse="r")
        with pytest.raises(UsageError, match="printable text"):
            await runtime.run(chat, "one", conversation=7)
        assert await transcript(runtime) == [("user", "one"), ("assistant", "hi")]


async def test_nested_runs_shadows_and_dry_runs_see_the_history_and_add_nothing():
    script = ScriptedModel({"chat": echo})

    @step
    async def outer(text: str) -> str:
        async with Runtime(model=script) as inner:
            await inner.run(chat, "nested", conversation="c")
            return (await inner.run(chat, text)).output

    async with Runtime(model=script) as runtime:
        await runtime.run(chat, "one", conversation="c")
        await runtime.run(chat, "dry", conversation="c", dry_run=True)
        await runtime.run(outer.shadow(chat), "two", conversation="c")
        await runtime.shadows.drain()
        assert [text for _, text in await transcript(runtime)] == [
            "one",
            "re: one",
            "two",
            "re: two",
        ]
        assert len(await runtime.delete_conversation("c")) == len(script.requests) + 1 == 6
    assert all(
        said(r)[:-1] == [("user", "one"), ("assistant", "re: one")] for r in script.requests[1:]
    )


async def test_a_step_that_is_tried_again_sends_its_message_once():
    script, tries = ScriptedModel({"chat": ["hi"]}), iter([0, 1])

    @step
    async def send(text: str) -> float:
        async with Runtime(model=script) as inner:
            await inner.run(chat, text, conversation="c")
        return 1 / next(tries)

    async with Runtime() as runtime:
        assert (await runtime.run(send.retry(1), "one")).output == 1
        assert await transcript(runtime) == [("user", "one"), ("assistant", "hi")]


def essay(number):
    return f"Message {number}. " + " ".join(f"w{number}x{n}" for n in range(40))


def summaries_in(script):
    return [request for request in script.requests if request.agent == "compaction"]


async def test_a_long_history_is_compacted_and_stays_readable(place):
    replies = {"chat": echo, "compaction": lambda _: f"Summary {len(summaries_in(script))}."}
    script = ScriptedModel(replies, profile=Profile(context_tokens=4000))
    async with Runtime(store=place, model=script) as runtime:
        for number in range(20):
            run = await runtime.start(chat, essay(number), conversation="c")
            streamed = "".join([e.text async for e in run.events() if e.kind == "text"])
            assert ((result := await run.result()).output, result.problems) == (streamed, [])
        whole = await runtime.conversation("c")
    written, last = summaries_in(script), script.requests[-1]
    assert 2 <= len(written) <= 5
    assert whole.summary == f"Summary {len(written)}."
    assert whole.summary in last.text
    assert "Summary 1." in written[1].text
    assert [m.text for m in whole.messages[::2]] == list(map(essay, range(20)))
    for number in range(20):
        assert sum(essay(number) in request.text for request in (*written, last)) == 1
    assert max(estimate_tokens(request.text) for request in script.requests) < 3000


async def test_a_summary_is_paid_for_once_by_failed_turns_resumes_and_parallel_agents():
    replies = {"chat": [fail(), fail(), "b", "c"], "twin": ["c"]}
    replies["compaction"] = ["Page.", cut_off("Sum"), "Summary.", "Page.", slow(0.01, "Another.")]
    plain = step(lambda _: "ok", name="plain")
    with ScriptedModel(replies, profile=Profile(context_tokens=4000)) as script:
        async with Runtime(model=script) as runtime:
            await runtime.run(plain, essay(0) * 9, conversation="c")
            result = await runtime.run(chat, "a", id="a", conversation="c")
            assert "cannot be compacted" in str(result.problems[-1])
            await runtime.resume(chat, "a")
            await runtime.resume(chat, "a")
            await runtime.run(chat, "b", conversation="c")
            assert "Summary." in script.requests[-1].text

            await runtime.run(plain, essay(1) * 9, conversation="d")
            await runtime.run(stretto.parallel(chat, chat.named("twin")), "c", conversation="d")
    assert all("Another." in request.text for request in script.requests[-2:])


async def test_a_server_with_less_context_than_stated_does_not_end_the_conversation():
    def narrow(request):
        if estimate_tokens(request.text) > 700:
            raise ContextOverflow("too long")
        return "ok"

    script = ScriptedModel(
        {"chat": narrow, "compaction": narrow}, profile=Profile(context_tokens=6000)
    )
    async with Runtime(model=script) as runtime:
        results = [await runtime.run(chat, essay(n), conversation="c") for n in range(16)]
        assert (await runtime.conversation("c")).summary == "ok"
    assert all(result.status is Status.OK for result in results)
    assert "left out" in str(results[6].problems[0])


async def test_the_store_grows_in_step_with_the_conversation(tmp_path):
    async def size_after(turns):
        async with Runtime(
            store=tmp_path / f"{turns}.db", model=ScriptedModel({"chat": echo})
        ) as rt:
            for number in range(turns):
                await rt.run(chat, essay(number), conversation="c")
        return (tmp_path / f"{turns}.db").stat().st_size

    none, some, more = [await size_after(turns) for turns in (0, 20, 60)]
    assert more - none < 3.5 * (some - none)


@pytest.mark.parametrize("is_busy", [False, True])
async def test_deleting_removes_the_text_from_the_stores_files(tmp_path, ledger, is_busy):
    replies = {"chat": echo, "clerk": [call("refund", order=7)], "other": [slow(60, "")]}
    store = tmp_path / "s" / "runs.db"
    async with Runtime(store=store, model=ScriptedModel(replies)) as runtime:
        for number in range(5):
            await runtime.run(
                chat.shadow(chat), "zanzibar " * 9**number, deps=User("zanzibar"), conversation="c"
            )
            await runtime.run(chat, "kept", conversation="d")
        await runtime.run(clerk, "zanzibar?", deps=User("zanzibar"), conversation="c")
        await runtime.shadows.drain()
        if is_busy:
            await runtime.start(Agent("other", "Go."), "x")
        await runtime.delete_conversation("c")
        assert await transcript(runtime) == await runtime.questions() == []
        assert len(await transcript(runtime, "d")) == 10
        stored = b"".join(file.read_bytes() for file in store.parent.iterdir() if file.is_file())
    assert b"kept" in stored
    assert b"zanzibar" not in stored


async def test_deleting_stops_a_turn_and_the_id_then_starts_afresh(place):
    script = ScriptedModel({"chat": ["hi", slow(60, "late"), "new"]})
    async with Runtime(store=place, model=script) as runtime:
        await runtime.run(chat, essay(0) * 3, id="one", conversation="c")
        busy = await runtime.start(chat, "two", id="two", conversation="c")
        while len(script.requests) < 2:
            await asyncio.sleep(0.01)
        assert await runtime.delete_conversation("c") == ["one", "two"]
        assert (await busy.result()).status is Status.CANCELLED
        left = "SELECT (SELECT count(*) FROM contents) + (SELECT count(*) FROM messages)"
        assert (await runtime.store.call(runtime.store.db.one, left))[0] == 0
        await runtime.run(chat, "three", conversation="c")
    assert said(script.requests[-1]) == [("user", "three")]


async def test_prune_takes_a_conversation_whole_or_not_at_all(place):
    async with Runtime(store=place, model=ScriptedModel({"chat": echo})) as runtime:
        for id in ("live", "idle", "idle"):
            await runtime.run(chat, essay(0) * 3, conversation=id)
        before = time.time()
        last = await runtime.run(chat, "still here", conversation="live")
        with pytest.raises(UsageError, match="only whole"):
            await runtime.store.prune([last.id], 0, False)
        pruned = await runtime.store.prune([], before, False)
        assert [run.spec.conversation for run in pruned] == ["idle", "idle"]
        assert (await transcript(runtime, "live"))[0] == ("user", essay(0) * 3)
        assert await transcript(runtime, "idle") == []


PICTURE = File(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, name="broken.png")


async def test_a_picture_stays_in_the_history_as_a_file_for_the_model_and_its_tools(place):
    def measure(photo: File) -> int:
        return len(photo.data)

    agent = Agent("chat", "Look.", history=True, tools=[measure])
    script = ScriptedModel({"chat": ["I see it.", call("measure", photo=PICTURE.id), "Large."]})
    message = {"text": "Look", "photo": PICTURE, "notes": File("价格".encode(), name="a.txt")}
    async with Runtime(store=place, model=script) as runtime:
        await runtime.run(agent, message, conversation="c")
        assert not (await runtime.run(agent, "How large?", conversation="c")).problems
        assert (await runtime.conversation("c")).messages[0].content == message
    first = script.requests[-1].messages[1]
    assert (first.files, "价格" in first.text) == ((PICTURE,), True)
    assert script.requests[-1].messages[-1].text == str(len(PICTURE.data))


async def test_a_file_that_the_model_refuses_fails_its_own_turn_and_no_later_one():
    script = ScriptedModel({"chat": echo})
    script.takes_files = False
    async with Runtime(model=script) as runtime:
        assert (await runtime.run(chat, PICTURE, conversation="c")).status is Status.FAILED
        result = await runtime.run(chat, "Never mind", conversation="c")
    assert (result.status, "not sent: broken.png" in str(result.problems[0])) == (Status.OK, True)
    assert "You cannot see this file" in script.requests[-1].text


@dataclass
class Guest:
    pass


@dataclass
class Member:
    room: int
    name: str = field(compare=False)


@pytest.mark.parametrize("stranger", [User("bob"), None, Guest(), {"name": "bob"}])
async def test_a_conversation_belongs_to_the_first_deps_that_it_is_given(place, stranger):
    async with Runtime(store=place, model=ScriptedModel({"chat": echo})) as runtime:
        await runtime.run(chat, "signed out", conversation="c")
        await runtime.run(chat, "my secret", **ANN)
        for dry_run in (False, True):
            with pytest.raises(RunRefused, match="belongs to other deps"):
                await runtime.run(chat, "?", deps=stranger, conversation="c", dry_run=dry_run)
        await runtime.run(chat, "as JSON", deps={"name": "ann"}, conversation="c")
        assert len(await runtime.runs()) == 3


async def test_the_class_of_the_deps_says_what_may_change_between_turns():
    extended = make_dataclass("User", [("name", str), ("plan", str, "free")])
    async with Runtime(model=ScriptedModel({"chat": echo})) as runtime:
        for name in ("ann", "bob"):
            await runtime.run(chat, name, deps=Member(1, name), conversation="group")
        with pytest.raises(RunRefused):
            await runtime.run(chat, "?", deps=Member(2, "ann"), conversation="group")
        await runtime.run(chat, "one", **ANN)
        await runtime.run(chat, "two", deps=extended("ann"), conversation="c")
        assert [each.turns for each in await runtime.conversations()] == [2, 2]


async def test_a_nested_run_for_another_user_sees_no_history():
    script = ScriptedModel({"chat": echo})

    @step
    async def tell_bob(text: str) -> str:
        async with Runtime(model=script) as inner:
            return (await inner.run(chat, text, deps=User("bob"))).output

    async with Runtime(model=script) as runtime:
        await runtime.run(chat, "my secret", **ANN)
        await runtime.run(tell_bob, "hello", **ANN)
    assert said(script.requests[-1]) == [("user", "hello")]


@pytest.mark.parametrize(("consents", "lines"), [(False, ["ann 7"]), (True, ["ann 7", "ann 8"])])
async def test_a_recovered_turn_asks_before_it_does_what_a_later_turn_did(
    place, ledger, consents, lines
):
    agent = Agent("a", "Go.", history=True, tools=[tool(refund, effects=True)])
    async with Runtime(
        store=place, model=(stuck := ScriptedModel({"a": [slow(60, "")]}))
    ) as runtime:
        await runtime.start(agent, "Refund it", id="stopped", **ANN)
        while not stuck.requests:
            await asyncio.sleep(0.01)
    script = ScriptedModel({"a": [call("refund", order=7), "Done.", call("refund", order=8), "OK"]})
    async with Runtime(store=place, model=script, resources=[ledger]) as runtime:
        await runtime.run(agent, "Refund it, I said", id="again", **ANN)
        (recovered,) = await runtime.recover(agent)
        (question,) = (await recovered.result()).questions
        assert ("run again" in question.text, ledger.lines) == (True, ["ann 7"])
        await runtime.answer("stopped", question.id, consents)
        assert (await runtime.resume(agent, "stopped")).output == "OK"
    assert ledger.lines == lines


async def test_a_turn_asks_before_it_does_what_one_that_was_resumed_meanwhile_did(ledger):
    agent = Agent("a", "Go.", history=True, tools=[tool(refund, effects=True)])
    may_go_on, refunding = asyncio.Event(), call("refund", order=7)

    @step
    async def held(text: str) -> str:
        has_begun.set()
        await may_go_on.wait()
        return await agent(text)

    script, has_begun = ScriptedModel({"a": [fail(), refunding, "OK", refunding]}), asyncio.Event()
    async with Runtime(model=script, resources=[ledger]) as runtime:
        await runtime.run(agent, "Refund it", id="failed", **ANN)
        second = await runtime.start(held, "Refund it, I said", **ANN)
        await has_begun.wait()
        await runtime.resume(agent, "failed")
        may_go_on.set()
        assert ((await second.result()).status, ledger.lines) == (Status.WAITING, ["ann 7"])


async def test_turns_that_do_different_things_or_know_of_each_other_ask_nothing_more(ledger):
    flow = clerk >> step(lambda text: ledger.write(text), name="send", effects=True)
    seven, eight = call("refund", order=7), call("refund", order=8)
    script = ScriptedModel({"clerk": [seven, eight, "8 is done", "7 is done", "7 is done"]})
    async with Runtime(model=script, resources=[ledger]) as runtime:
        waiting = [await runtime.run(flow, text, **ANN) for text in ("7", "8")]
        for run in reversed(waiting):
            await runtime.answer(run.id, "q1", True)
            assert (await runtime.resume(flow, run.id)).status is Status.OK
        assert (await runtime.run(flow, "Say it again", **ANN)).status is Status.OK
    assert ledger.lines == ["ann 8", "8 is done", "ann 7", "7 is done", "7 is done"]


async def test_a_check_around_the_first_agent_takes_back_the_specialists_text():
    async with Runtime(model=model()) as runtime:
        run = await runtime.start(desk().check(lambda _: False), "Hello", **ANN)
        texts = [(e.kind, e.text) async for e in run.events() if e.kind in ("text", "discarded")]
    assert texts == [("text", "Done."), ("discarded", "Done.")]
