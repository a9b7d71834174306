import asyncio
import logging
import subprocess
import sys

import stretto
from stretto import Agent, Post, Profile, ask, context, each, parallel, step
from stretto.testing import ScriptedModel, fail, slow

WRITER = Agent("writer", "Secret instructions.")
POST = Post(["buyer", "seller"])


def test_every_step_is_logged_with_its_agent_duration_and_outcome(records, caplog):
    model = ScriptedModel({"writer": ["Secret reply."], "critic": [fail("down\nagain")]})
    result = stretto.run(WRITER >> Agent("critic", "Judge."), "Secret.", model=model, id="r")
    lines = records()
    ended = [line for line in lines if line["event"].endswith("_ended")]
    assert [(line["operation"], line["agent"], line["outcome"]) for line in ended] == [
        ("turn", "writer", "ok"),
        ("agent", "writer", "ok"),
        ("turn", "critic", "failed"),
        ("agent", "critic", "failed"),
        ("pipeline", None, "failed"),
        ("run", None, "failed"),
    ]
    assert sum(line["event"].endswith("_started") for line in lines) == len(ended)
    assert len({(line["run_id"], line["trace_id"]) for line in lines}) == 1
    assert ended[-1]["duration_seconds"] > ended[1]["duration_seconds"] > 0
    assert ended[-1]["usage"]["tokens"] == result.usage.tokens
    assert (ended[0]["model"], ended[2]["reason"]) == ("scripted", "down\nagain")
    assert ended[0]["parent_id"] == ended[1]["step_id"]
    assert caplog.records[-1].levelno == logging.ERROR
    assert len(caplog.text.splitlines()) == len(lines)
    assert "secret" not in f"{lines}{caplog.text}".lower()


def test_messages_are_logged_without_their_payload(records, caplog):
    @step
    async def buyer(_: object) -> None:
        await POST.mailbox("buyer").request("seller", "secret bid")
        await context().note("deal", "secret", "secret summary")

    @step
    async def seller(_: object) -> None:
        mailbox = POST.mailbox("seller")
        await mailbox.reply(await mailbox.receive(), "secret price")

    stretto.run(parallel(buyer, seller), "x")
    messages = [line for line in records() if "sender" in line]
    assert [(m["operation"], m["agent"], m["receiver"], m["message_type"]) for m in messages] == [
        ("send", "buyer", "seller", "request"),
        ("receive", "seller", "seller", "request"),
        ("send", "seller", "buyer", "response"),
        ("receive", "buyer", "buyer", "response"),
    ]
    assert len({message["exchange"] for message in messages}) == 1
    assert "secret" not in f"{records()}{caplog.text}"


def test_a_wait_is_in_the_log_and_on_the_span_which_share_their_ids(records, spans):
    async def once_the_other_waits(_):
        while not any(line["event"] == "step_paused" for line in records()):
            await asyncio.sleep(0.01)
        return "done"

    script = {"writer": [once_the_other_waits, slow(0, "done")]}
    model = ScriptedModel(script, profile=Profile(concurrency=1))
    stretto.run(each(WRITER), ["a", "b"], model=model, budget=stretto.Budget(seconds=30))
    by_id = {f"{span.context.span_id:016x}": span for span in spans()}
    assert {line["span_id"] for line in records()} == set(by_id)
    assert {line["trace_id"] for line in records()} == {
        f"{span.context.trace_id:032x}" for span in by_id.values()
    }
    paused = next(line for line in records() if line["event"] == "step_paused")
    assert (paused["waits_for"], paused["agent"]) == ("queue", "writer")
    events = [event.name for event in by_id[paused["span_id"]].events]
    assert events[:2] == ["stretto.step_paused", "stretto.step_resumed"]


def test_a_run_that_parks_names_its_questions(records):
    @step
    async def approve(_: object) -> bool:
        return await ask("Go?", bool)

    stretto.run(approve, "x")
    assert (records()[-1]["outcome"], records()[-1]["questions"]) == ("waiting", ["q1"])


def test_nothing_is_imported_or_written_unless_it_is_set_up(folder):
    (folder / "flow.py").write_text("import stretto\n@stretto.step\ndef f(x: str) -> str: return x")
    program = (
        "import sys; from stretto.cli.main import run; run(['run', 'flow.py:f', 'hello'])\n"
        "print([name for name in sys.modules if name.startswith(('opentelemetry', 'prometheus'))])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["hello", "[]"]
    assert "started" not in done.stderr
