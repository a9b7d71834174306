import asyncio

import pytest

import stretto
from stretto import Agent, Profile, Runtime, ask, context, each, parallel, step
from stretto.core.journal import StepPaused
from stretto.models.protocol import ModelUnavailable
from stretto.store.store import Store
from stretto.testing import ScriptedModel

writer = Agent("writer", "Write.")


async def steps_of(run_id, kind):
    async with Store() as store:
        return [s for s in (await store.history(run_id)).steps.values() if s.start.kind == kind]


async def paused(run_id):
    """Returns once the run has journaled a pause."""
    async with Store() as store:
        while not any(isinstance(event, StepPaused) for _, event in await store.events(run_id)):
            await asyncio.sleep(0.01)


async def test_a_call_that_queues_is_paused_and_one_that_does_not_writes_nothing(monkeypatch):
    monkeypatch.setattr("stretto.core.scope.MIN_PAUSE_SECONDS", 0.25)

    async def reply(_):
        await paused("r")
        return "text"

    model = ScriptedModel({"writer": reply}, profile=Profile(concurrency=1))
    async with Runtime(model=model) as runtime:
        await runtime.run(each(writer), ["a", "b"], id="r")

    first, second = await steps_of("r", "turn")
    [pause] = second.pauses
    assert (first.pauses, pause.reason) == ([], "queue")
    assert second.start.at <= pause.start < pause.end <= second.end.at
    assert pause.end - pause.start == pytest.approx(second.end.queued, abs=0.1)
    assert [agent.pauses for agent in await steps_of("r", "agent")] == [[], []]


async def test_waits_for_a_peer_and_a_person_are_told_apart_and_the_run_still_resumes():
    @step
    async def listen(_: str) -> object:
        return await context().board.wait("answer")

    @step
    async def enquire(_: str) -> None:
        await context().board.set("answer", await ask("Go?", bool))

    async with Runtime() as runtime:
        await runtime.run(parallel(listen, enquire), "x", id="r")
        async with Store() as store:
            pauses = [p for s in (await store.history("r")).steps.values() for p in s.pauses]
        await runtime.answer("r", "q1", True)
        result = await runtime.run(parallel(listen, enquire), "x", id="r")

    assert sorted(pause.reason for pause in pauses) == ["peer", "person"]
    assert (result.output, result.problems) == ((True, None), [])


def test_a_call_keeps_why_each_of_its_tries_was_repeated(quick_backoff):
    troubles = ["It is down.", "It is still down."]

    def reply(_):
        if troubles:
            raise ModelUnavailable(troubles.pop(0))
        return "text"

    stretto.run(writer, "x", id="r", model=ScriptedModel({"writer": reply}))
    [turn] = asyncio.run(steps_of("r", "turn"))
    assert turn.end.retries == ("It is down.", "It is still down.")
