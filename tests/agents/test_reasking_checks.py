"""`.check(fn, reask=True)`."""

import pytest

import stretto
from stretto import Agent, Runtime, UsageError, ask, step
from stretto.testing import ScriptedModel, call, fail

writer = Agent("writer", "Write.")


async def is_short(text):
    if len(text) > 5:
        raise ValueError(f"it has {len(text)} letters, and may have 5")
    return True


@pytest.mark.parametrize("agent", [writer, writer.timeout(30).retry(1)])
def test_the_error_goes_back_to_the_model_in_the_same_conversation(agent):
    with ScriptedModel({"writer": ["too long", "brief"]}) as model:
        result = stretto.run(agent.check(is_short, reask=True), "go", model=model)
    assert (result.output, result.problems) == ("brief", [])
    first, (*same, answer, objection) = (request.messages for request in model.requests)
    assert (tuple(same), answer.text) == (first, "too long")
    assert "it has 8 letters, and may have 5" in objection.text


def test_it_fails_after_its_reasks_and_a_resume_asks_anew():
    flow = writer.check(str.isupper, reask=True)
    result = stretto.run(flow, "go", model=ScriptedModel({"writer": ["no"] * 3}), id="r")
    assert result.problems[0].reason == "its output did not pass the check isupper, in 3 tries."
    assert stretto.run(flow, "go", model=ScriptedModel({"writer": ["OK"]}), id="r").output == "OK"


def test_the_model_may_use_tools_to_pass_and_a_resume_keeps_the_objection():
    fixes = []

    @stretto.tool(effects=True)
    def fix() -> None:
        fixes.append(1)

    flow = Agent("a", "Go.", tools=[fix]).check(lambda _: fixes, reask=True)
    stretto.run(flow, "go", model=ScriptedModel({"a": ["early", call("fix"), fail()]}), id="r")
    result = stretto.run(flow, "go", model=ScriptedModel({"a": ["fixed"]}), id="r")
    assert (result.output, result.problems, fixes) == ("fixed", [], [1])


async def test_a_resume_applies_a_tightened_check_and_pays_no_judge_twice():
    judge = Agent("judge", "Judge.", output=bool)

    @step
    async def confirm(text: str) -> str:
        await ask("Go?", bool)
        return text

    judged = writer.check(judge, reask=True)
    with ScriptedModel({"writer": ["too long", "brief"], "judge": [True, True]}) as model:
        async with Runtime(model=model) as runtime:
            await runtime.run(judged >> confirm, "go", id="r")
            tightened = judged.check(is_short, reask=True) >> confirm
            (question,) = (await runtime.run(tightened, "go", id="r")).questions
            await runtime.answer("r", question.id, True)
            assert (await runtime.run(tightened, "go", id="r")).output == "brief"
            assert (await runtime.run(tightened, "go", id="r")).output == "brief"


def test_a_judge_that_fails_is_not_taken_for_an_objection():
    flow = writer.check(Agent("judge", "Judge.", output=bool), reask=True)
    with ScriptedModel({"writer": ["text"], "judge": [fail("it is down")]}) as model:
        result = stretto.run(flow, "go", model=model)
    assert (result.status, result.problems[0].reason) == ("failed", "it is down")


def test_a_fallback_that_is_no_agent_is_still_checked():
    flow = writer.fallback(step(str.upper)).check(is_short, reask=True)
    model = ScriptedModel({"writer": [fail()]})
    assert stretto.run(flow, "too long", model=model).status == "failed"


def test_a_step_with_no_model_cannot_be_asked_again():
    with pytest.raises(UsageError, match="upper is not an agent"):
        step(str.upper).check(is_short, reask=True)
