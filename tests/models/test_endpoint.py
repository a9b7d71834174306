import asyncio
import random
from types import SimpleNamespace

import pytest

import stretto
from stretto import Agent, Budget, Profile, Runtime, each, parallel
from stretto.models import endpoint
from stretto.models.protocol import ModelUnavailable, RateLimited
from stretto.testing import ScriptedModel, slow
from tests.support.steps import FOREVER, Probe, records_of

agent = Agent("a", "Answer.")
ONE_SLOT = Profile(concurrency=1)


def raising(error):
    def respond(_):
        raise error

    return respond


@pytest.fixture
def waits(monkeypatch):
    """The backoffs that were asked for, none of which is waited out."""
    asked, sleep = [], asyncio.sleep
    hurried = SimpleNamespace(**vars(asyncio) | {"sleep": lambda s: sleep(asked.append(s) or 0)})
    monkeypatch.setattr(endpoint, "asyncio", hurried)
    return asked


async def test_all_of_a_runtimes_runs_share_one_limit():
    running, peak = [], []

    async def respond(_):
        running.append(1)
        peak.append(len(running))
        await asyncio.sleep(0.01)
        return str(running.pop())

    model = ScriptedModel({"a": respond}, profile=Profile(concurrency=3))
    async with Runtime(model=model) as runtime:
        await asyncio.gather(*(runtime.run(each(agent), [1, 2, 3]) for _ in range(6)))
    assert (len(peak), max(peak)) == (18, 3)


def test_time_queued_for_a_slot_is_not_the_agents_time():
    model = ScriptedModel({"hog": [slow(1.5, "done")], "a": ["quick"]}, profile=ONE_SLOT)
    flow = parallel(Agent("hog", "Hog."), (agent >> Probe("after").step).timeout(1))
    result = stretto.run(flow, 1, model=model)
    assert result.output == ("done", "quick")
    assert records_of(result)["a"].end.queued > 1


def test_a_time_limit_runs_while_any_part_is_working():
    model = ScriptedModel({"a": [slow(FOREVER, "late"), "queued"]}, profile=ONE_SLOT)
    assert stretto.run(parallel(agent, agent).timeout(0.05), 1, model=model).status == "failed"


def test_queued_calls_do_not_overrun_a_budget():
    model = ScriptedModel({"a": slow(0.001, "fine")}, profile=ONE_SLOT, cost_per_call=1)
    result = stretto.run(each(agent, limit=50), [0] * 50, model=model, budget=Budget(cost=2))
    assert result.usage.cost == 2


def test_backoff_doubles_with_jitter_and_ends(waits):
    random.seed(1)
    model = ScriptedModel({"a": raising(ModelUnavailable("It is down."))})
    result = stretto.run(agent, 1, model=model)
    assert result.problems[0].reason == "It is down. Gave up after 4 tries."
    assert all(full / 2 < wait < full for wait, full in zip(waits, [0.5, 1, 2], strict=True))


def test_a_wait_of_hours_is_reported_and_not_sat_out():
    model = ScriptedModel({"a": raising(RateLimited("Slow down.", retry_after=7200))})
    assert "wait of 7,200 s" in stretto.run(agent, 1, model=model).problems[0].reason
