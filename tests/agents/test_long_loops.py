"""Loops that outgrow the model's context, and what their requests leave to a prefix cache."""

import asyncio
import signal
import subprocess
import sys
from itertools import pairwise, takewhile

import pytest

import stretto
from stretto import Agent, Model, Runtime, parallel
from stretto.cli.main import run as command
from stretto.models.protocol import ContextOverflow, ModelError, estimate_tokens
from stretto.testing import ScriptedModel, call
from tests.support import reader as program
from tests.support.chat_server import completion, error, tool_calls
from tests.support.reader import CONTEXT_TOKENS, Reader, page_text

either_mode = pytest.mark.parametrize("native", [True, False], ids=["native", "schema"])


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls.log"


def codes(last_page):
    return f"7919 {last_page * 7919}"


def each_once(pages, turns):
    reads = [f"read {n}" for n in range(1, pages + 1)]
    return sorted([*reads, *(f"turn {n}" for n in range(1, turns + 1))])


def common_start(one, other):
    same = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return one[: sum(1 for _ in same)]


def share_already_sent(texts):
    return sum(len(common_start(*pair)) for pair in pairwise(texts)) / sum(map(len, texts))


def failing_at(last_turn):
    def before_reply(turn, _):
        if turn == last_turn:
            raise ModelError("the model is down")

    return before_reply


def refusing_over(tokens, refused):
    def before_reply(turn, request):
        if estimate_tokens(request.text) > tokens:
            refused.append(turn)
            raise ContextOverflow("the request is too long")

    return before_reply


@either_mode
def test_sixty_turns_read_five_times_the_context_and_keep_the_first_page(log, native, capsys):
    assert sum(estimate_tokens(page_text(n)) for n in range(1, 61)) > 5 * CONTEXT_TOKENS
    reader = Reader(60, log, native=native)
    result = reader.run()
    assert (result.status, result.problems, result.output) == ("ok", [], codes(60))
    assert sorted(reader.calls()) == each_once(60, 62)
    assert max(estimate_tokens(request.text) for request in reader.model.requests) <= 6000
    command(["show", "r"])
    assert "result(s) are set aside" in capsys.readouterr().out


def test_a_killed_loop_resumes_with_no_call_repeated_and_the_same_requests(log, tmp_path):
    killed = subprocess.run([sys.executable, program.__file__, "60", log, "41"])
    assert killed.returncode == -signal.SIGKILL
    reader = Reader(60, log)
    result = reader.run()
    assert (result.status, result.problems, result.output) == ("ok", [], codes(60))
    assert sorted(reader.calls()) == each_once(60, 62)

    whole = Reader(60, tmp_path / "whole.log")
    agent = Agent("reader", reader.agent.description, tools=[whole.read], max_turns=100)
    stretto.run(agent, "go", model=whole.model)
    assert [r.text for r in reader.model.requests] == [r.text for r in whole.model.requests[40:]]


@pytest.mark.parametrize("change", [{"max_tokens": 100}, {"max_tokens": 5000}, {"max_turns": 5}])
def test_finished_turns_stand_when_a_limit_changes(log, change):
    reader = Reader(15, log)
    reader.before_reply = failing_at(16)
    assert reader.run().status == "failed"
    reader = Reader(15, log)
    assert reader.run(**change).status == "ok"
    assert len(reader.calls()) == len(set(reader.calls()))


def test_finished_turns_stand_under_an_accepted_longer_prompt(log):
    reader = Reader(15, log)
    reader.before_reply = failing_at(13)
    reader.run()
    reader = Reader(15, log)
    agent = Agent("reader", "Be thorough. " * 500, tools=[reader.read], max_turns=100)

    async def resume():
        async with Runtime(model=reader.model) as runtime:
            return await runtime.resume(agent, "r", accept_changes=True)

    result = asyncio.run(resume())
    assert (result.status, result.output) == ("ok", codes(15))
    assert sorted(reader.calls()) == each_once(15, 17)
    assert max(estimate_tokens(request.text) for request in reader.model.requests) <= 6000


def test_an_output_that_was_cut_short_stays_so_when_max_tokens_changes(log):
    reader = Reader(2, log, context_tokens=2000)
    reader.before_reply = failing_at(3)
    reader.run(max_tokens=1200)
    result = Reader(2, log, context_tokens=2000).run(max_tokens=50)
    (cut,) = result.problems  # A warning, because the model then recalls the page whole.
    assert (cut.kind, "too long for the model" in cut.reason) == ("warning", True)
    assert len(reader.calls()) == len(set(reader.calls()))


@either_mode
def test_a_servers_overflow_sets_results_aside_and_is_not_met_again(log, native):
    reader, refused = Reader(20, log, native=native, context_tokens=100_000), []
    overflow, outage = refusing_over(5000, refused), failing_at(12)
    reader.before_reply = lambda *turn: overflow(*turn) or outage(*turn)
    assert reader.run().status == "failed"
    reader.before_reply = overflow
    result = reader.run()
    assert (result.status, result.problems, result.output) == ("ok", [], codes(20))
    assert (len(refused), sorted(reader.calls())) == (1, each_once(20, 22))


def test_an_overflow_that_nothing_can_relieve_fails_the_agent(log):
    reader, refused = Reader(5, log), []
    overflow = refusing_over(0, refused)
    reader.before_reply = lambda turn, request: turn > 2 and overflow(turn, request)
    result = reader.run()
    assert (result.status, result.problems[-1].reason) == ("failed", "the request is too long")
    assert len(refused) < 10


def test_asking_again_for_a_result_that_was_set_aside_runs_no_tool(log):
    reader = Reader(0, log)
    reads = [call("read", page=page) for page in [*range(1, 13), 1]]
    replies = [*reads, call("recall_result", number=12), call("recall_result", number=99), "done"]
    reader.model = ScriptedModel({"reader": replies}, profile=reader.model.profile)
    assert reader.run().status == "ok"
    again, present, unknown = (r.messages[-1].text for r in reader.model.requests[-3:])
    assert (again, len(reader.calls())) == (page_text(1), 12)
    assert (present, "number must be" in unknown) == (page_text(12), True)


def scripted(reader, *turns):
    reader.model = ScriptedModel({"reader": [*turns, "done"]}, profile=reader.model.profile)
    return reader.run()


@pytest.mark.parametrize(("tool", "argument"), [("recall_result", "number"), ("read", "page")])
def test_a_result_asked_for_again_is_not_lost_to_the_same_turn(log, tool, argument):
    reader = Reader(0, log)
    reads = [call("read", page=page) for page in range(1, 13)]
    wanted = [1, 2, 9, 10]
    result = scripted(reader, *reads, [call(tool, **{argument: n}) for n in wanted])
    newest = [message.text for message in reader.model.requests[-1].messages[-len(wanted) :]]
    assert (result.problems, newest) == ([], [page_text(n) for n in wanted])


def test_pages_cut_short_by_one_greedy_turn_can_be_read_whole(log):
    reader = Reader(0, log)
    reads = [call("read", page=page) for page in range(1, 8)]
    result = scripted(reader, reads, *reads)
    assert "[Cut short" in reader.model.requests[1].messages[-1].text
    assert reader.model.requests[-1].messages[-1].text == page_text(7)
    assert (result.status, len(reader.calls())) == ("ok", 7)


def test_asking_on_and_on_for_an_output_that_never_fits_ends_the_loop(log):
    reader = Reader(0, log, context_tokens=1400)
    result = scripted(reader, *[call("read", page=1)] * 4)
    assert result.status == "degraded"
    assert any("repeat" in problem.reason for problem in result.problems)


@either_mode
@pytest.mark.parametrize(("context_tokens", "least"), [(32_768, 0.9), (16_000, 0.8)])
def test_most_of_the_input_of_twenty_turns_was_sent_before(log, native, context_tokens, least):
    reader = Reader(20, log, native=native, context_tokens=context_tokens)
    assert reader.run(max_turns=20).status == "ok"
    share = share_already_sent([request.text for request in reader.model.requests])
    assert share >= least


def served(server):
    return Model("vllm:stand-in", base_url=server.url, context_tokens=100_000)


def test_the_last_turn_only_adds_to_what_the_server_was_sent(server, log):
    reads = [tool_calls(("read", f'{{"page": {page}}}')) for page in (1, 2)]
    server.script(*reads, completion({"value": 1}))
    agent = Agent("a", "Go.", tools=[Reader(0, log).read], output=int, max_turns=2)
    assert stretto.run(agent, "go", model=served(server)).status == "ok"
    for before, after in pairwise(seen.body for seen in server.seen):
        assert after | {"messages": after["messages"][: len(before["messages"])]} == before


def test_a_model_that_calls_on_after_its_last_turn_is_then_forbidden_to(log):
    reader = Reader(0, log)
    replies = [*(call("read", page=page) for page in (1, 2, 3)), "done"]
    reader.model = ScriptedModel({"reader": replies})
    assert reader.run(max_turns=2, reasks=0).output == "done"
    assert [request.may_call for request in reader.model.requests] == [True, True, True, False]
    assert len(reader.calls()) == 2


def test_an_overflow_over_http_is_relieved(server, log):
    def respond(seen):
        if len(seen.text) > 12_000:
            message = "This model's maximum context length is 3000 tokens."
            return error(400, message, code="context_length_exceeded")
        page = 1 + sum(message["role"] == "tool" for message in seen.body["messages"])
        return tool_calls(("read", f'{{"page": {page}}}')) if page <= 6 else completion("done")

    server.respond = respond
    agent = Agent("a", "Go.", tools=[Reader(0, log).read])
    result = stretto.run(agent, "go", model=served(server))
    assert (result.output, result.problems) == ("done", [])


def test_agents_that_share_a_text_send_it_as_one_prefix():
    shared = "You review this contract.\n\n{{ input }}"
    risks = Agent("risks", shared, prompt="List the risks.", output=list[str])
    dates = Agent("dates", shared, prompt="Give the term in years.", output=int)
    model = ScriptedModel({"risks": [[]], "dates": [2]})
    assert stretto.run(parallel(risks, dates), page_text(1), model=model).status == "ok"
    assert page_text(1).strip() in common_start(*(request.text for request in model.requests))
