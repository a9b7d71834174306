import asyncio

import pytest

import stretto
from stretto import Agent, RunRefused, context, step
from stretto.testing import ScriptedModel
from tests.support.steps import records_of

writer = Agent("writer", "Write.")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @step(effects=True)
    def send(text: str) -> str:
        sent.append(text)
        return "sent"

    return send


def test_a_dry_run_records_an_effect_and_does_not_run_it(send, sent):
    result = stretto.run(send, "hello", dry_run=True)
    assert (result.status, result.output, sent) == ("ok", "(send was not run)", [])
    assert [(problem.step, problem.kind) for problem in result.problems] == [("send", "warning")]
    assert records_of(result)["send"].start.value == '"hello"'


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_step_can_tell_a_dry_run(dry_run):
    assert stretto.run(step(lambda _: context().dry_run), 0, dry_run=dry_run).output is dry_run


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_run_cannot_change_between_dry_and_real(send, dry_run):
    stretto.run(send, "hello", id="r", dry_run=dry_run)
    with pytest.raises(RunRefused, match="--reuse r"):
        stretto.run(send, "hello", id="r", dry_run=not dry_run)


def test_reuse_takes_a_dry_runs_answers_and_runs_the_effects_once(send, sent):
    with ScriptedModel({"writer": ["Dear all"]}) as model:
        stretto.run(writer >> send, "greet", id="dry", model=model, dry_run=True)
        for _ in range(2):
            result = stretto.run(writer >> send, "greet", model=model, reuse="dry")
    assert (result.usage.calls, result.usage.reused_calls) == (0, 1)
    assert sent == ["Dear all"]


def test_reuse_never_takes_a_persons_approval():
    async def main():
        async with stretto.Runtime() as runtime:
            approve = stretto.person("Deploy?", bool)
            await runtime.run(approve, "v1", id="first")
            await runtime.answer("first", "q1", True)
            assert (await runtime.run(approve, "v1", id="first")).output is True
            return await runtime.run(approve, "v1", reuse="first")

    assert asyncio.run(main()).status == "waiting"
