"""Text in `run.events()`: as it is written, taken back when it does not stand, alike for all."""

import asyncio
import threading
from dataclasses import replace

import pytest

import stretto
from stretto import Agent, Runtime, each, step, tool
from stretto.models.protocol import Profile, Reply
from stretto.testing import ScriptedModel, call, cut_off, fail, streamed
from tests.support.texts import read, texts_of, written

writer = Agent("writer", "Write.")


@pytest.fixture
async def runtime():
    async with asyncio.timeout(30), Runtime() as runtime:
        yield runtime


def writing(*replies, **options):
    return ScriptedModel({"writer": replies}, **options)


async def test_text_arrives_while_it_is_written_and_a_late_reader_gets_the_same(runtime):
    one, two = asyncio.Event(), asyncio.Event()
    run = await runtime.start(writer, "x", model=writing(streamed("Once ", one, "upon ", two, "a")))
    events = await read(run, one, two)
    assert [(e.kind, e.step, e.text) for e in events] == [
        ("started", "writer", ""),
        *(("text", "writer", piece) for piece in ("Once ", "upon ", "a")),
        ("ended", "writer", ""),
    ]
    assert written(await read(run)) == [("text", "Once upon a")]


async def test_a_reader_that_stalls_holds_nothing_up_and_misses_nothing(runtime):
    read_once = asyncio.Event()
    run = await runtime.start(writer, "x", model=writing(streamed("a", read_once, *"b" * 2000)))
    events = run.events()
    first = [await anext(events), await anext(events)]
    read_once.set()
    output = (await run.result()).output
    assert written([*first, *[e async for e in events]]) == [("text", "a"), ("text", output[1:])]


async def test_each_item_of_a_batch_has_its_own_text_and_ends_by_itself(runtime):
    seen = asyncio.Event()
    model = writing(streamed("slow", seen, "ly"), "quick")
    events = []
    async for event in (await runtime.start(each(writer), ["a", "b"], model=model)).events():
        events.append(event)
        if (event.kind, event.output) == ("ended", "quick"):
            seen.set()
    assert texts_of(events) == {"writer[0]": "slowly", "writer[1]": "quick"}


@pytest.mark.parametrize(
    ("flow", "first"),
    [
        (writer, cut_off("bad")),
        (writer.check(lambda text: text == "good", reask=True), "bad"),
        (writer.check(lambda text: text == "good").retry(2), "bad"),
        (writer.retry(2), None),
    ],
    ids=["cut off", "re-asked", "rejected", "broken"],
)
async def test_a_reply_that_is_asked_for_again_is_taken_back(runtime, flow, first):
    seen = asyncio.Event()
    model = writing(first or streamed("bad", seen, fail()), "good")
    run = await runtime.start(flow, "x", model=model)
    events = await read(run, seen)
    assert written(events) == [("text", "bad"), ("discarded", "bad"), ("text", "good")]
    assert texts_of(await read(run)) == {"writer": "good"}


@pytest.mark.parametrize("stop", ["interrupt", "suspend"])
async def test_half_a_reply_is_taken_back_and_never_stored_and_a_resume_ends_the_same(
    runtime, stop
):
    @tool
    def look() -> str:
        """Look."""
        return "seen"

    agent = Agent("writer", "Write.", tools=[look])
    looking = Reply("Looking. ", calls=(replace(call("look"), id="1"),))
    model = writing(looking, streamed("Half of", asyncio.Event()), "All of it.")
    run, events = await runtime.start(agent, "x", model=model), []
    async for event in run.events():
        events.append(event)
        if "Half of" in event.text:
            getattr(run, stop)()
    assert "Half" not in texts_of(events)["writer"]
    assert "Half" not in repr(await runtime.store.events(run.id))
    resumed = await runtime.reopen(agent, run.id)
    assert texts_of(await read(resumed)) == {"writer": "Looking. All of it."}


async def test_an_answer_that_a_resume_only_replays_comes_back(runtime):
    checking, passed = asyncio.Event(), asyncio.Event()

    async def is_good(text: str) -> bool:
        checking.set()
        return await passed.wait()

    flow = writer.check(step(is_good), reask=True)
    run = await runtime.start(flow, "x", model=writing("good"))
    await checking.wait()
    await run.cancel()
    assert texts_of(await read(run)) == {}
    passed.set()
    assert texts_of(await read(await runtime.reopen(flow, run.id))) == {"writer": "good"}


async def test_a_specialists_text_follows_a_handoff_and_goes_if_a_check_rejects_it(runtime):
    seen, triage = asyncio.Event(), Agent("triage", "Route.", handoffs=[writer])
    script = {
        "triage": lambda r: call(r.tools[0].name),
        "writer": [streamed("b", seen, "ad"), "ok"],
    }
    flow = triage.check(lambda text: text == "ok").retry(1)
    run = await runtime.start(flow, "x", model=ScriptedModel(script))
    assert texts_of(await read(run, seen)) == texts_of(await read(run)) == {"triage/writer": "ok"}


async def test_a_tools_output_is_the_text_that_it_gave_the_model(runtime):
    def look() -> list[int]:
        """Look."""
        return [1]

    model = writing(call("look"), "Done.")
    events = await read(await runtime.start(Agent("writer", "W.", tools=[look]), "x", model=model))
    outputs = [event.output for event in events if event.kind == "ended"]
    assert outputs == [model.requests[-1].messages[-1].text, "Done."]


async def test_text_comes_from_an_agent_that_is_a_tool(runtime):
    seen, boss = asyncio.Event(), Agent("boss", "Lead.", tools=[Agent("writer", "W.", input=str)])
    script = {"boss": [call("writer", input="x"), "Done."], "writer": [streamed("a", seen, "b")]}
    texts = texts_of(await read(await runtime.start(boss, "x", model=ScriptedModel(script)), seen))
    assert list(texts.values()) == ["ab", "Done."]


@pytest.mark.parametrize("in_a_thread", [False, True])
async def test_text_comes_from_a_nested_run_and_goes_with_the_step_that_failed(
    runtime, in_a_thread
):
    seen, tries = threading.Event(), []

    async def rest(_):
        await streamed("a")(_)
        await asyncio.to_thread(seen.wait, 20)
        return "a" + await streamed("b")(_)

    def kept(result):
        tries.append(result)
        assert len(tries) == 2
        return result.output

    async def on_the_loop(text: str) -> str:
        return kept(await runtime.run(writer, text, model=model))

    def blocking(text: str) -> str:
        return kept(stretto.run(writer, text, model=model))

    model, function = writing(rest, "c"), blocking if in_a_thread else on_the_loop
    run = await runtime.start(step(function).retry(2), "x")
    events = await read(run, seen)
    assert written(events) == [("text", "a"), ("text", "b"), ("discarded", "ab"), ("text", "c")]
    assert texts_of(events) == texts_of(await read(run)) == {f"{function.__name__}/writer": "c"}
    assert (events[-1].kind, events[-1].step) == ("ended", function.__name__)


async def test_a_long_reply_does_not_wake_its_reader_for_every_piece(runtime):
    model = writing(streamed(*["word ", 0] * 10_000))
    events = await read(await runtime.start(writer, "x", model=model))
    assert texts_of(events) == {"writer": "word " * 10_000}
    assert 1000 < len(events) < 5000


async def test_a_model_that_calls_tools_in_json_shows_only_its_answer(runtime):
    @tool
    def look() -> str:
        """Look."""
        return "seen"

    seen = asyncio.Event()
    answer = streamed('{"action": {"answer": "It is\\', 'n \\"her', seen, 'e\\""}}')
    model = writing(call("look"), answer, profile=Profile(native_tools=False))
    run = await runtime.start(Agent("writer", "Write.", tools=[look]), "x", model=model)
    events = await read(run, seen)
    assert texts_of(events) == texts_of(await read(run)) == {"writer": 'It is\n "here"'}
    assert [kind for kind, _ in written(events)] == ["text", "text"]


async def test_a_source_that_cannot_stream_gives_its_text_whole(runtime):
    class Redacting:
        name, profile, inner = "redacting", Profile(), writing(streamed("se", 0.1, "cret"))

        def __getattr__(self, name):
            return getattr(self.inner, name)

        async def connect(self):
            return self

        async def complete(self, request):
            return replace(await self.inner.complete(request), text="hidden")

    run = await runtime.start(writer, "x", model=Redacting())
    assert written(await read(run)) == [("text", "hidden")]
