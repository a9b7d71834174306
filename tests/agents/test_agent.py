import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import stretto
from stretto import Agent, Failed, RunRefused, UsageError, each, parallel, step
from stretto.core.schemas import sketch
from stretto.testing import ScriptedModel, cut_off, fail
from tests.support.steps import Probe, broken, records_of


class Verdict(BaseModel):
    go: bool
    why: str


@dataclass
class Ticket:
    subject: str
    tags: set[str]


judge = Agent("judge", "Decide.", output=Verdict)
YES = {"go": True, "why": "sound"}


def run(agent, value, *replies, **options):
    with ScriptedModel({agent.name: replies}) as model:
        return stretto.run(agent, value, model=model, **options), model.requests


def test_an_agent_gives_text_by_default():
    agent = Agent("poet", "Write verse.", temperature=0.3, max_tokens=50)
    result, (request,) = run(agent, "autumn", "Leaves fall.")
    assert result.output == "Leaves fall."
    assert [message.text for message in request.messages] == ["Write verse.", "autumn"]
    assert (request.schema, request.temperature, request.max_tokens) == (None, 0.3, 50)


def test_a_step_records_its_time_tokens_and_cost():
    model = ScriptedModel({"judge": ["nonsense", YES]}, cost_per_call=0.25)
    result = stretto.run(judge, "idea", model=model)
    record = records_of(result)["judge"]
    assert record.usage == result.usage
    assert (record.usage.calls, record.usage.cost) == (2, 0.5)
    assert record.usage.tokens > 0
    assert record.end.at >= record.start.at


@pytest.mark.parametrize(
    "reply",
    [
        YES,
        '```json\n{"go": true, "why": "sound"}\n```',
        "Here you are: {'go': true, 'why': 'sound',}",
    ],
)
def test_a_structured_reply_is_read_through_small_slips(reply):
    assert run(judge, "idea", reply)[0].output == Verdict(**YES)


@pytest.mark.parametrize(
    ("output", "reply", "expected"),
    [
        (int, {"value": 3}, 3),
        (bool, "true", True),
        (list[Verdict], {"value": [YES]}, [Verdict(**YES)]),
    ],
)
def test_an_output_that_is_no_object_is_asked_for_inside_one(output, reply, expected):
    result, (request,) = run(Agent("a", "Answer.", output=output), "", reply)
    assert (result.output, request.schema["type"]) == (expected, "object")


@pytest.mark.parametrize(
    ("bad", "shown"),
    [
        ({"go": "perhaps"}, "go: Input should be a valid boolean"),
        ("", "was empty"),
        ("I cannot say.", "not complete, valid JSON"),
        (cut_off('{"go": true, "why": "so'), "cut off"),
        ('{"go": true, "why": "so', "not complete, valid JSON"),
        ("[" * 100_000 + "]" * 100_000, "valid JSON"),
    ],
    ids=["schema", "empty", "prose", "cut off", "broken off", "nested"],
)
def test_an_unusable_reply_is_shown_its_error(bad, shown):
    result, (_, again) = run(judge, "idea", bad, YES)
    assert (result.status, result.output) == ("ok", Verdict(**YES))
    assert [message.role for message in again.messages] == ["system", "user", "assistant", "user"]
    assert shown in again.messages[-1].text


def test_reasks_are_bounded_and_a_resume_asks_afresh():
    agent = Agent("a", "Answer.", reasks=1)
    result, _ = run(agent, "", cut_off("so"), cut_off("so"), id="r")
    assert "in 2 tries. Raise max_tokens" in result.problems[0].reason
    assert run(agent, "", "whole", id="r")[0].output == "whole"


def test_a_resume_keeps_the_turns_before_a_failed_call():
    result, _ = run(judge, "idea", "nonsense", fail("outage"), id="r")
    assert [str(problem) for problem in result.problems] == ["judge failed: outage"]
    result, (request,) = run(judge, "idea", YES, id="r")
    assert (result.status, len(request.messages)) == ("ok", 4)


def test_invalid_input_costs_no_call():
    result, _ = run(Agent("a", "Answer.", input=Ticket), {"subject": "Hi"})
    assert "tags: Field required" in result.problems[0].reason


@pytest.mark.parametrize("prompt", [None, "Notes: {{ input[1] }}", "{{ input }}"])
def test_an_agent_is_told_plainly_that_a_result_is_missing(prompt):
    flow = parallel(Probe("fan").step, broken("critic").optional()) >> Agent("a", "", prompt=prompt)
    model = ScriptedModel({"a": ["noted"]})
    stretto.run(flow, "idea", model=model)
    assert "MISSING: there is no result from critic" in model.requests[0].text


def test_an_agent_may_be_typed_to_take_a_failed():
    _, (request,) = run(Agent("a", "Sum up.", input=str | Failed), Failed("critic", "late"), "ok")
    assert request.messages[1].text.startswith("[MISSING")


def test_templates_see_the_inputs_fields_as_text():
    agent = Agent("a", "On {{ subject }}.", input=Ticket, prompt="{{ tags }} {{ input.subject }}")
    _, (request,) = run(agent, Ticket("{{ 7 * 7 }}", {"b", "a"}), "ok")
    assert request.messages[0].text == "On {{ 7 * 7 }}."
    assert request.messages[1].text.split() == ["[", '"a",', '"b"', "]", "{{", "7", "*", "7", "}}"]


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("{{ subjet }}", "subjet.*input, subject, tags"),
        ("{{ subject", "line 1"),
        ("Hi", "never uses"),
    ],
)
def test_a_wrong_template_is_refused_when_the_agent_is_made(prompt, said):
    with pytest.raises(UsageError, match=said):
        Agent("a", "Answer.", input=Ticket, prompt=prompt)


@pytest.mark.parametrize("prompt", ["{{ name }}", "{{ input.name }}", "{{ input.__class__ }}"])
def test_a_variable_with_no_value_fails_the_agent_before_any_call(prompt):
    result, _ = run(Agent("a", "Answer.", prompt=prompt), {"other": 1})
    assert "prompt cannot be filled in" in result.problems[0].reason


def test_a_schema_is_described_by_its_shape():
    class Node(BaseModel):
        kind: Literal["a", "b"]
        score: int = Field(ge=1, description="the higher the better")
        children: "list[Node] | None"

    assert sketch(Node.model_json_schema()) == (
        '{"kind": "a" or "b", "score": integer (at least 1; the higher the better), '
        '"children": [another Node, of the same shape, ...] or null}'
    )


@pytest.mark.parametrize(
    "change",
    [{"instructions": "Be brief."}, {"output": int}, {"model": ScriptedModel({}, name="x")}],
)
def test_resuming_over_a_changed_agent_is_refused(change):
    flaky = Probe("flaky", failures=1).step
    run_with = {"id": "r", "model": ScriptedModel({"first": ["one"]})}

    def flow(**change):
        agent = Agent("first", **{"instructions": "Answer."} | change)

        @step
        async def finished(value: object) -> object:
            return await agent(value)

        return finished >> flaky

    stretto.run(flow(), 1, **run_with)
    with pytest.raises(RunRefused, match=r"'first'.*--accept-changes"):
        stretto.run(flow(**change), 1, **run_with)
    assert stretto.run(flow(), 1, **run_with).output == "one"


def test_a_changed_agent_that_a_body_makes_is_refused_too():
    instructions, model = ["Answer."], ScriptedModel({"made": ["one"]})

    @step
    async def flow(value: int) -> object:
        return await (Agent("made", instructions[0]) >> broken()).optional()(value)

    stretto.run(flow, 1, id="r", model=model)
    instructions[0] = "Be brief."
    with pytest.raises(RunRefused, match="'made'"):
        stretto.run(flow, 1, id="r", model=model)


def test_an_agent_with_no_answers_may_be_mended_before_a_resume():
    run(Agent("a", "Answer.", reasks=0), 1, "", id="r")
    assert run(Agent("a", "Answer in words."), 1, "one", id="r")[0].output == "one"


def test_reuse_pays_only_for_what_changed():
    def flow(last):
        return Agent("a", "First.") >> Agent("b", "Second.") >> Agent("c", last)

    first = ScriptedModel({"a": ["1"], "b": ["2"], "c": ["3"]})
    stretto.run(flow("Third."), 0, id="old", model=first)
    with ScriptedModel({"c": ["new"]}) as model:
        result = stretto.run(flow("Changed."), 0, model=model, reuse="old")
    assert (result.output, result.usage.calls, result.usage.reused_calls) == ("new", 1, 2)


def test_reuse_keeps_samples_independent_and_serves_no_rejected_answer():
    sample = each(Agent("a", "Pick.").check(lambda text: text != "bad").retry(1), limit=1)
    stretto.run(sample, [0, 0], id="old", model=ScriptedModel({"a": ["bad", "x", "y"]}))
    with ScriptedModel({"a": [fail(), fail(), "z"]}) as model:
        stretto.run(sample, [0, 0, 0], id="new", model=model, reuse="old")
        result = stretto.run(sample, [0, 0, 0], id="new", model=model, reuse="old")
    assert (result.output, result.usage.reused_calls) == (["x", "y", "z"], 2)


async def test_a_resume_asks_again_if_the_agent_was_stopped_as_it_gave_up():
    class Stopping(BaseModel):
        go: bool

        def model_post_init(self, _):
            if not self.go and len(model.requests) == 3 and stops:
                raise stops.pop()
            assert self.go, "say go"

    stops, agent = [asyncio.CancelledError], Agent("judge", "Decide.", output=Stopping)
    model = ScriptedModel({"judge": [{"go": False}] * 3 + [{"go": True}]})
    async with stretto.Runtime(model=model) as runtime:
        with suppress(asyncio.CancelledError):
            await runtime.run(agent, "x", id="r")
        assert not stops and (await runtime.run(agent, "x", id="r")).output.go
