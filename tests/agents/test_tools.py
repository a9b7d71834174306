"""Each behaviour, with native tool calls and through a schema."""

import asyncio
import json
import re
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import stretto
from stretto import Agent, Profile, RunRefused, Runtime, UsageError, context, step, tool
from stretto.agents import Role
from stretto.cli.main import run as command
from stretto.testing import ScriptedModel, call, cut_off, fail


class Place(BaseModel):
    city: str


@pytest.fixture(params=[True, False], ids=["native", "schema"])
def scripted(request):
    def make(*replies, context_tokens=32_768, **others):
        profile = Profile(native_tools=request.param, context_tokens=context_tokens)
        return ScriptedModel({"a": replies, **others}, profile=profile)

    return make


class Desk:
    """Tools that count their calls."""

    def __init__(self):
        self.log, self.keys, self.text, self.broken = [], [], "old", set()
        self.write = tool(self._write, name="write", effects=True)

    def read(self, page: int = 1) -> str:
        """Read a page."""
        self.log.append("read")
        if page in self.broken:
            raise OSError("no such page")
        return f"<{self.text}>"

    def _write(self, text: str) -> None:
        self.log.append("write")
        self.keys.append(context().path)
        if text in self.broken:
            raise OSError("disk full")
        self.text = text

    def agent(self, **options):
        return Agent("a", "Work.", **{"tools": [self.read, self.write], **options})


@pytest.fixture
def desk():
    return Desk()


def heard(request):
    return request.messages[-1].text


def test_arguments_arrive_typed_and_the_answer_is_validated(scripted):
    def weather(place: Place, /, copy: int = 2, *, schema: str = "C") -> dict[str, str]:
        """Tell the weather."""
        return {"said": place.city * copy + schema}

    agent = Agent("a", "Go.", tools=[weather], output=Place)
    with scripted(call("weather", place={"city": "北京"}), {"city": "x"}) as model:
        result = stretto.run(agent, "go", model=model)
    assert (result.output, result.problems) == (Place(city="x"), [])
    assert "Tell the weather." in model.requests[0].text
    assert "北京北京C" in heard(model.requests[1])


def test_the_calls_of_a_turn_run_together(scripted):
    barrier = asyncio.Barrier(2)

    @tool(timeout_seconds=5)
    async def meet(who: str) -> str:
        await barrier.wait()
        return who

    model = scripted([call("meet", who="x"), call("meet", who="y")], "met")
    assert stretto.run(Agent("a", "Go.", tools=[meet]), "go", model=model).status == "ok"


def test_calls_with_effects_keep_their_order_among_the_reads(scripted):
    log, barrier = [], asyncio.Barrier(2)

    @tool(timeout_seconds=5)
    async def look(who: str) -> str:
        await barrier.wait()
        return f"{who} saw {log}"

    @tool(effects=True)
    async def act(yields: int) -> None:
        for _ in range(yields):
            await asyncio.sleep(0.001)
        log.append(yields)

    looks = [call("look", who="x"), call("look", who="y")]
    model = scripted([*looks, call("act", yields=30), call("act", yields=0), *looks], "done")
    assert stretto.run(Agent("a", "Go.", tools=[look, act]), "go", model=model).problems == []
    assert re.findall(r"saw (.*)", model.requests[1].text) == ["[]"] * 2 + ["[30, 0]"] * 2


def test_a_repeated_turn_of_effects_is_not_made_again(scripted, desk):
    both = [call("write", text="x"), call("write", text="y")]
    stretto.run(desk.agent(), "go", model=scripted(both, both, both, "done"))
    assert desk.log == ["write"] * 2


def test_an_effect_is_made_again_after_another_in_the_same_turn(scripted, desk):
    turns = [[call("write", text=edit), call("write", text="test")] for edit in "xy"]
    assert stretto.run(desk.agent(), "go", model=scripted(*turns, "done")).problems == []
    assert desk.log == ["write"] * 4


def test_steps_and_agents_are_tools_and_parts(scripted):
    @step
    def shout(word: str) -> str:
        return word.upper()

    expert, guide = Agent("专家", "Know things."), Agent("guide", "Guide.", input=Place)
    agent = Agent("a", "Go.", tools=[shout, expert, guide])
    calls = [call("shout", word="hi"), call("专家", input="why?"), call("guide", city="Oslo")]
    with scripted(calls, "done", guide=["go north"], 专家=["because"]) as model:
        assert stretto.run(agent, "go", model=model).problems == []
    assert all(word in model.requests[-1].text for word in ("HI", "because", "go north"))
    assert all(spec.name.isascii() for spec in model.requests[0].tools)
    assert agent.parts == [shout, expert, guide]


def test_a_recast_agent_keeps_its_tools(scripted, desk):
    model = scripted(call("read"), {"city": "x"})
    assert stretto.run(Role(desk.agent(), Place), "go", model=model).output == Place(city="x")
    assert desk.log == ["read"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (call("reed"), "no such tool. The tools are: read, write"),
        (call("read", page="one"), "page: Input should be a valid integer"),
        (call("read", pages=1), "pages: Extra inputs"),
    ],
)
def test_a_models_mistake_goes_back_to_it_and_is_a_warning(scripted, desk, mistake, words):
    result = stretto.run(desk.agent(), "go", model=scripted(mistake, heard))
    assert (result.status, desk.log) == ("ok", [])
    assert words in result.output
    assert words in result.problems[0].reason


def test_a_failure_degrades_the_run_unless_it_is_made_good(scripted, desk):
    desk.broken = {9, "x"}
    left = stretto.run(desk.agent(), "go", model=scripted(call("read", page=9), heard))
    assert "OSError: no such page" in left.output
    assert (left.status, left.problems[0].step) == ("degraded", "a/read")

    model = scripted(call("read", page=9), call("read"), "done")
    mended = stretto.run(desk.agent(), "go", model=model)
    assert (mended.status, "no such page" in mended.problems[0].reason) == ("ok", True)

    model = scripted(call("write", text="x"), call("write", text="y"), "done")
    assert stretto.run(desk.agent(), "go", model=model).status == "degraded"


def test_the_model_may_try_a_failed_read_again_but_not_a_failed_effect(scripted, desk):
    desk.broken = {9, "x"}
    for failing in (call("read", page=9), call("write", text="x")):
        stretto.run(desk.agent(), "go", model=scripted(failing, failing, failing, "done"))
    assert desk.log == ["read", "read", "write"]


def test_a_call_times_out(scripted):
    stuck = tool(asyncio.Event().wait, name="stuck", timeout_seconds=0.02)
    result = stretto.run(
        Agent("a", "Go.", tools=[stuck]), "x", model=scripted(call("stuck"), heard)
    )
    assert (result.status, "timed out after 0.02 s" in result.output) == ("degraded", True)


def test_a_reply_that_was_cut_off_makes_no_call(scripted, desk):
    broken = cut_off('{"action": {"tool": "write", "arguments": {"text": "half"}}}')
    assert stretto.run(desk.agent(), "go", model=scripted(broken, "done")).output == "done"
    assert desk.log == []


def test_at_the_limit_the_model_must_answer_and_the_run_only_has_a_warning(scripted, desk):
    model = scripted(call("read", page=1), "enough")
    result = stretto.run(desk.agent(max_turns=1), "go", model=model)
    assert (result.status, "max_turns (1)" in result.problems[0].reason) == ("ok", True)
    assert (model.requests[1].may_call, model.requests[1].schema) == (False, None)


def test_a_resume_may_raise_max_turns(scripted, desk):
    stretto.run(desk.agent(max_turns=1), "go", model=scripted(call("read"), fail()), id="r")
    result = stretto.run(desk.agent(), "go", model=scripted(call("read", page=2), "all"), id="r")
    assert (result.problems, result.output, desk.log) == ([], "all", ["read"] * 2)


def test_a_persistent_repeat_is_stopped_and_a_resume_repeats_no_call(scripted, desk):
    with scripted(*[call("write", text="x")] * 6) as model:
        result = stretto.run(desk.agent(), "go", model=model, id="r")
    assert "repeats an earlier call" in heard(model.requests[2])
    assert result.status == "failed"
    assert "had to answer, in 3 tries" in result.problems[-1].reason
    assert stretto.run(desk.agent(), "go", model=scripted("new"), reuse="r").output == "new"

    desk.log.clear()
    assert stretto.run(desk.agent(), "go", model=scripted("done"), id="r").output == "done"
    assert desk.log == []


def test_a_read_after_an_effect_is_no_repeat(scripted, desk):
    model = scripted(call("read"), call("write", text="new"), call("read"), heard)
    result = stretto.run(desk.agent(), "go", model=model)
    assert ("<new>" in result.output, result.problems) == (True, [])


def test_long_output_is_never_trimmed_in_silence(scripted, desk):
    desk.text = "word " * 50_000
    model = scripted(call("read"), "done", context_tokens=4096)
    result = stretto.run(desk.agent(), "go", model=model)
    assert "of 250,002 characters. Ask for less" in heard(model.requests[1])
    assert len(model.requests[1].text) < 12_000
    assert (result.status, "too long" in result.problems[0].reason) == ("degraded", True)


def test_a_context_that_is_full_without_any_result_ends_the_calls(scripted, desk):
    model = scripted(call("write", text="word " * 1200), "done", context_tokens=2000)
    result = stretto.run(desk.agent(), "go", model=model)
    assert (result.status, "context was full" in result.problems[0].reason) == ("degraded", True)


def test_a_resume_repeats_no_finished_turn_or_call(scripted, desk):
    stretto.run(desk.agent(), "go", model=scripted(call("write", text="x"), fail()), id="r")
    assert stretto.run(desk.agent(), "go", model=scripted("done"), id="r").status == "ok"
    assert desk.log == ["write"]


def test_a_resume_retries_a_failed_effect_with_its_key_and_reads_anew(scripted, desk):
    desk.broken, script = {"new"}, (call("write", text="new"), call("read"), heard)
    assert "<old>" in stretto.run(desk.agent(), "go", model=scripted(*script), id="r").output
    desk.broken = set()
    result = stretto.run(desk.agent(), "go", model=scripted(*script[1:]), id="r")
    assert ("<new>" in result.output, result.problems) == (True, [])
    assert desk.keys == [desk.keys[0]] * 2


def test_a_resume_over_changed_tools_is_refused(scripted, desk):
    stretto.run(desk.agent(), "go", model=scripted(call("read"), fail()), id="r")
    with pytest.raises(RunRefused, match="--accept-changes"):
        stretto.run(desk.agent(tools=[desk.read]), "go", model=scripted(), id="r")


def test_reuse_takes_the_turns_and_runs_the_tools_anew(scripted, desk):
    stretto.run(desk.agent(), "go", model=scripted(call("read"), "first"), id="r")
    same = stretto.run(desk.agent(), "go", model=scripted(), reuse="r")
    assert (same.output, same.usage.reused_calls, desk.log) == ("first", 2, ["read"] * 2)
    desk.text = "changed"
    assert stretto.run(desk.agent(), "go", model=scripted("second"), reuse="r").output == "second"


@pytest.mark.parametrize(("answer", "log"), [(True, ["write"]), (False, [])])
async def test_a_person_approves_or_refuses(scripted, desk, answer, log):
    agent = desk.agent(tools=[tool(desk.write, approval=True)])
    async with Runtime(model=scripted(call("write", text="x"), heard)) as runtime:
        (question,) = (await runtime.run(agent, "go", id="r")).questions
        assert (question.text, desk.log) == ('May a call write with {"text": "x"}?', [])
        await runtime.answer("r", question.id, answer)
        result = await runtime.run(agent, "go", id="r")
    assert (result.status, desk.log) == ("ok", log)
    assert ("refused" in result.output) == bool(result.problems) == (not answer)


async def test_waiting_for_approval_is_not_the_tools_time(scripted):
    @tool(approval=True, timeout_seconds=0.05)
    async def quick() -> str:
        return "done"

    async def slow() -> None:  # It keeps the run from parking for longer than that timeout.
        await asyncio.sleep(0.2)

    model = scripted([call("quick"), call("slow")])
    async with Runtime(model=model) as runtime:
        result = await runtime.run(Agent("a", "Go.", tools=[quick, slow]), "go")
    assert (result.status, len(result.questions)) == ("waiting", 1)


def test_a_dry_run_records_effects_and_asks_nobody(scripted, desk):
    send = step(desk._write, name="send", effects=True).retry(1)
    agent = desk.agent(tools=[desk.read, tool(desk.write, approval=True), send])
    model = scripted([call("read"), call("write", text="x"), call("send", input="x")], "done")
    result = stretto.run(agent, "go", model=model, dry_run=True)
    assert (result.status, desk.log) == ("ok", ["read"])
    assert sorted(problem.step for problem in result.problems) == ["a/send", "a/write"]
    assert all("dry run" in problem.reason for problem in result.problems)


def test_a_shadow_runs_no_tool_with_effects(scripted, desk):
    flow = step(str.upper).shadow(desk.agent())
    with scripted([call("read"), call("write", text="x")], "done") as model:
        stretto.run(flow, "go", model=model)
    assert desk.log == ["read"]


def test_show_has_each_call_and_stores_each_message_once(scripted, desk, capsys):
    model = scripted(call("read", page=3), call("write", text="x"), "done")
    stretto.run(desk.agent(), "the question", model=model, id="r")
    command(["show", "r", "--prompts"])
    shown = capsys.readouterr().out
    assert '{"page":3}' in shown
    assert (shown.count("Work."), shown.count("<old>")) == (1, 2)


def test_a_small_model_must_first_look_and_is_never_made_to_act(desk):
    profile = Profile(small=True, native_tools=False)
    model = ScriptedModel({"a": [call("read"), {"action": {"answer": "ok"}}]}, profile=profile)
    assert stretto.run(desk.agent(), "go", model=model).output == "ok"
    first, second = (json.dumps(request.schema) for request in model.requests)
    assert [word in first for word in ('"read"', '"write"', '"answer"')] == [True, False, False]
    assert all(word in second for word in ('"read"', '"write"', '"answer"'))


def test_types_of_the_same_name_stay_apart_in_the_schema():
    import jsonschema
    from pydantic import create_model

    def go(to: Place) -> None: ...
    def pin(at: create_model("Place", latitude=(float, ...))) -> None: ...

    model = ScriptedModel({"a": [{"action": {"answer": [1]}}]}, profile=Profile(native_tools=False))
    agent = Agent("a", "Go.", tools=[go, pin], output=list[int])
    assert stretto.run(agent, "go", model=model).output == [1]
    fits = jsonschema.Draft202012Validator(model.requests[0].schema).is_valid
    assert fits({"action": {"tool": "go", "arguments": {"to": {"city": "x"}}}})
    assert not fits({"action": {"tool": "pin", "arguments": {"at": {"city": "x"}}}})


def anything(*words): ...
def unwritable(loop: asyncio.Event): ...
def fine(): ...


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tools": fine}, "as a list"),
        ({"tools": ["fine"]}, "is not a tool"),
        ({"tools": [lambda: 1]}, "needs a name"),
        ({"tools": [anything]}, "Name each"),
        ({"tools": [unwritable]}, "as JSON"),
        ({"tools": [fine, fine]}, "2 tools named fine"),
        ({"max_turns": 0}, "1 or more"),
    ],
)
def test_a_bad_tool_is_refused_when_the_agent_is_built(options, words):
    with pytest.raises(UsageError, match=words):
        Agent("a", "Go.", **options)


@pytest.mark.parametrize(
    ("first", "error", "second", "status"),
    [
        ("a", OSError("the disk failed"), "b", "degraded"),
        ("a.txt", FileNotFoundError("a.txt"), "b.txt", "degraded"),
        ("sales-2023.csv", FileNotFoundError(), "sales-2024.csv", "degraded"),
        ("invoice", ValueError("it is corrupt"), "receipt", "degraded"),
        ("report", ConnectionError("reset"), "reports", "degraded"),
        ("secrets.txt", PermissionError("denied"), "docs/secrets.txt", "degraded"),
        ("reprot.txt", FileNotFoundError(), "report.txt", "ok"),
        ("notes.md", FileNotFoundError(), "docs/notes.md", "ok"),
        ("total(", re.error("missing )"), r"total\(", "ok"),
        ("3/1/2024", ValueError("bad date"), "2024-03-01", "ok"),
        ("France", ValueError("query must be a country code"), "FR", "ok"),
        ("Pariss", RuntimeError("unknown city"), "Paris", "ok"),
    ],
)
def test_another_read_excuses_a_failed_one_only_if_it_corrects_it(
    scripted, first, error, second, status
):
    def find(query: str) -> str:
        if query == first:
            raise error
        return "found"

    model = scripted(call("find", query=first), call("find", query=second), "done")
    result = stretto.run(Agent("a", "Go.", tools=[find]), "go", model=model)
    assert (result.status, len(result.problems)) == (status, 1)


@pytest.mark.parametrize(("second", "status"), [("log errors", "ok"), ("readme", "degraded")])
def test_a_long_output_is_excused_only_by_asking_for_less_of_it(scripted, second, status):
    def find(query: str) -> str:
        return "word " * (5000 if query == "log" else 1)

    calls = call("find", query="log"), call("find", query=second)
    model = scripted(*calls, "done", context_tokens=4096)
    assert stretto.run(Agent("a", "Go.", tools=[find]), "go", model=model).status == status


class NoResultsError(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (LookupError("no results for 'x'"), "ok"),
        (ValueError("No documents match the query"), "ok"),
        (KeyError("nothing found"), "ok"),
        (NoResultsError(), "ok"),
        (RuntimeError("no results, because the index is down"), "degraded"),
        (ConnectionError("no results"), "degraded"),
        (RuntimeError("No API key found"), "degraded"),
        (FileNotFoundError("no such file"), "degraded"),
    ],
)
def test_a_search_that_finds_nothing_is_no_failure(scripted, error, status):
    def search(query: str) -> str:
        raise error

    model = scripted(call("search", query="x"), "There is none.")
    result = stretto.run(Agent("a", "Go.", tools=[search]), "go", model=model)
    assert (result.status, len(result.problems)) == (status, 1)


DOCSTRINGS = {
    "google": "Find it.\n\nArgs:\n    query: What to look for.\n    limit (int): How many.",
    "numpy": "Find it.\n\nParameters\n----------\nquery : str\n    What to look for.\n"
    "limit : int\n    How many.",
    "sphinx": "Find it.\n\n:param query: What to look for.\n:param int limit: How many.",
}


def offered(function):
    model = ScriptedModel({"a": ["done"]})
    stretto.run(Agent("a", "Go.", tools=[function]), "go", model=model)
    (spec,) = model.requests[0].tools
    return spec.description, [p.get("description") for p in spec.parameters["properties"].values()]


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_parameters_are_described_by_the_docstring(style):
    def find(query: str, limit: int = 5) -> str: ...

    find.__doc__ = DOCSTRINGS[style]
    assert offered(find) == ("Find it.", ["What to look for.", "How many."])


async def test_describing_parameters_keeps_the_fingerprint_that_stored_runs_have():
    def find(query: str, limit: int = 5) -> str: ...

    find.__doc__ = DOCSTRINGS["google"]
    async with Runtime(model=ScriptedModel({"a": ["done"]})) as runtime:
        await runtime.run(Agent("a", "Go.", tools=[find]), "go", id="r")
        (agent,) = (await runtime.store.history("r")).roots
    assert agent.start.fingerprint == "091f09efcafc1bcf718eb31e"


def test_no_word_of_a_docstring_is_lost_and_a_field_comes_first():
    def find(query: str, limit: Annotated[int, Field(description="At most.")] = 5) -> str: ...

    find.__doc__ = DOCSTRINGS["google"] + "\n\nNever use it twice."
    description, parameters = offered(find)
    assert ("Never use it twice." in description, "How many." in description) == (True, True)
    assert parameters == ["What to look for.", "At most."]


def test_a_resume_rebuilds_what_stateful_tools_changed_and_repeats_no_other_call(scripted):
    reads = []

    @step
    async def drafting(text: str) -> str:
        words = []

        def add(word: str) -> None:
            words.append(word)

        def count() -> int:
            reads.append(len(words))
            return len(words)

        await Agent("a", "Draft.", tools=[tool(add, stateful=True), count])(text)
        return await Agent("b", "Sign.")(" ".join(words))

    turns = [[call("add", word=word), call("count")] for word in ("one", "two")]
    stretto.run(drafting, "x", model=scripted(*turns, "Done.", b=[fail()]), id="r", dry_run=True)
    model = scripted(b=["Signed."])

    assert stretto.run(drafting, "x", model=model, id="r", dry_run=True).output == "Signed."
    assert reads == [1, 2] and model.requests[0].messages[-1].text == "one two"
    with pytest.raises(UsageError, match="cannot have effects"):
        tool(Desk().read, stateful=True, effects=True)
