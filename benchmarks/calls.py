"""Agent calls over HTTP: against a limit that the server hides, their CPU, and the first token."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial
from pathlib import Path

import httpx2
import pydantic_ai
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.limited_server import TOOL_TURNS
from benchmarks.peer import ROOT
from benchmarks.rows import Row, print_table
from stretto import Agent, Model, Runtime, each
from tests.support.limits import AtOnce, Bucket, FixedWindow, SlidingWindow

LIMITED_CALLS, LATENCY = 1000, 0.1
LIMITS = {
    "a bucket of 10 at 100 a second": Bucket(100, burst=10),
    "100 in a fixed second": FixedWindow(100),
    "100 in a sliding second": SlidingWindow(100),
    "8 at once": AtOnce(8 / LATENCY, LATENCY),
}
TIMED_CALLS, ROUNDS = 200, 5
TRIALS = 50
INSTRUCTIONS = "Answer in one word."

agent = Agent("answerer", INSTRUCTIONS)


@contextmanager
def served(latency, limit=None):
    """The address of a server in another process."""
    described = [type(limit).__name__, *astuple(limit)[:2]] if limit else []
    command = [sys.executable, "-m", "benchmarks.limited_server", *map(str, [latency, *described])]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def questions(count):
    return [f"How is part {n} of the plan?" for n in range(count)]


async def under_a_limit(name, limit, store, latency=LATENCY):
    with served(latency, limit) as url:
        async with Runtime(store=store, model=Model("unknown", base_url=url)) as runtime:
            flow = each(agent.optional(), limit=LIMITED_CALLS)
            result = await runtime.run(flow, questions(LIMITED_CALLS))
        accepted, refused, seconds = httpx2.get(url).json()
    failed = LIMITED_CALLS - result.output.count("fine")
    reached, wasted = accepted / seconds / limit.rate, refused / (accepted + refused)
    return Row(
        f"{LIMITED_CALLS:,} agent calls, with a hidden limit of {name}",
        f"{accepted / seconds:.0f} a second",
        f"{limit.rate:.0f} allowed",
        f"{failed} failed, {reached:.0%} of the rate, {wasted:.0%} refused",
        "None fails, 90% of the rate, under 10% refused",
        is_met=not failed and reached >= 0.9 and wasted < 0.1,
    )


async def cpu_for_a_call(store):
    """One call at a time, so that calls share no commit and no turn of the loop."""

    async def through_stretto():
        result = await runtime.run(each(agent, limit=1), questions(TIMED_CALLS))
        assert result.usage.calls == len(result.output) == TIMED_CALLS

    async def through_the_sdk():
        for question in questions(TIMED_CALLS):
            system, user = {"role": "system"}, {"role": "user"}
            messages = [system | {"content": INSTRUCTIONS}, user | {"content": question}]
            await sdk.chat.completions.create(model="unknown", messages=messages)

    async def milliseconds(calls):
        began = time.process_time()  # Of every thread.
        await calls()
        return (time.process_time() - began) / TIMED_CALLS * 1000

    with served(latency=0) as url:
        async with (
            Runtime(store=store, model=Model("unknown", base_url=url)) as runtime,
            AsyncOpenAI(base_url=url, api_key="none") as sdk,
        ):
            _warm_up, *rounds = [
                (await milliseconds(through_stretto), await milliseconds(through_the_sdk))
                for _ in range(1 + ROUNDS)
            ]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    return Row(
        "CPU for one agent call over HTTP",
        f"{ours:.2f} ms",
        f"{bare:.2f} ms (openai SDK)",
        f"{ours / bare:.1f} times",
        "At most 1.5 times",
        is_met=ours <= 1.5 * bare,
    )


async def ten_tool_turns(store):
    """pydantic-ai's agent saves nothing, where Stretto commits each turn and each call."""
    looked_up = []

    async def look_up(part: int) -> str:
        """Say how a part of the plan is."""
        looked_up.append(part)
        return f"Part {part} is on time."

    async def milliseconds(run):
        looked_up.clear()
        began = time.perf_counter()
        assert (await run("How is the plan?")).output == "fine" and len(looked_up) == TOOL_TURNS
        return (time.perf_counter() - began) * 1000

    with served(latency=0) as url:
        model = OpenAIChatModel("unknown", provider=OpenAIProvider(base_url=url, api_key="none"))
        peer = pydantic_ai.Agent(model, instructions=INSTRUCTIONS, tools=[look_up])
        asker = Agent("asker", INSTRUCTIONS, tools=[look_up], max_turns=TOOL_TURNS + 1)
        async with peer, Runtime(store=store, model=Model("unknown", base_url=url)) as runtime:
            _warm_up, *rounds = [
                [await milliseconds(run) for run in (partial(runtime.run, asker), peer.run)]
                for _ in range(1 + TRIALS)
            ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return Row(
        "An agent with ten tool turns",
        f"{ours:.0f} ms",
        f"{theirs:.0f} ms (pydantic-ai {pydantic_ai.__version__}, which saves nothing)",
        f"{ours / theirs:.2f} times the time",
        "None",
        is_met=True,
    )


async def time_to_first_token(store):
    """From before the run is stored, until its reader has the first text."""

    async def through_stretto(question):
        async for event in (await runtime.start(agent, question)).events():
            if event.kind == "text":
                yield event.text

    async def through_the_sdk(question):
        messages = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": question},
        ]
        chunks = await sdk.chat.completions.create(model="unknown", messages=messages, stream=True)
        async for chunk in chunks:
            yield chunk.choices[0].delta.content

    async def milliseconds(pieces):
        began = time.perf_counter()
        (first, at), *_ = [(piece, time.perf_counter()) async for piece in pieces]
        assert first == "fi", "the reply came whole"
        return (at - began) * 1000

    with served(LATENCY) as url:
        async with (
            Runtime(store=store, model=Model("unknown", base_url=url)) as runtime,
            AsyncOpenAI(base_url=url, api_key="none") as sdk,
        ):
            _warm_up, *rounds = [
                [await milliseconds(way(question)) for way in (through_stretto, through_the_sdk)]
                for question in questions(1 + TRIALS)
            ]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    return Row(
        "Time to the first token of a new run",
        f"{ours:.1f} ms",
        f"{bare:.1f} ms (openai SDK)",
        f"{ours - bare:.1f} ms more",
        "At most 20 ms more",
        is_met=ours - bare <= 20,
    )


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "runs.db"
        cpu = asyncio.run(cpu_for_a_call(store))  # First, since it warms up the rest.
        token = asyncio.run(time_to_first_token(store))
        turns = asyncio.run(ten_tool_turns(store))
        limited = [asyncio.run(under_a_limit(*case, store)) for case in LIMITS.items()]
        return [*limited, cpu, token, turns]


if __name__ == "__main__":
    print_table(rows())
