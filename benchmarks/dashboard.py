"""What the dashboard costs: its pages in a large store, and a run that is being watched.

    python benchmarks/dashboard.py [SCALE]

It asks `stretto serve` over HTTP, on stores on disk, and needs `chromium` on the PATH. The large
store has 10,000 runs of 100 steps and takes about 600 MB. A SCALE below 1 shrinks everything.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from stretto import step
from stretto.runtime import new_run_id
from stretto.store.store import Store

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.big_store import write_store
from tests.support.browser import chromium
from tests.support.site import Client, eventually

PAGES = ("/", "/?q=invoice", "/api/v1/runs", "/agents")
REQUESTS = 31
ROUNDS = 3
WATCHERS = ("Nobody", "An open dashboard", "A stalled event client")
PLACES = ("In the server", "In another process")
# Long enough for a browser to open the run's page, after which the run times itself.
LEAD_SECONDS = 1.0
STEP_SECONDS = 0.002
TEAM = f"{__file__}:work"


@step
async def pause(number: int) -> int:
    return await asyncio.sleep(STEP_SECONDS, number)


@step
async def work(steps: int) -> float:
    await asyncio.sleep(LEAD_SECONDS)
    began = time.perf_counter()
    for number in range(steps):
        await pause(number)
    return time.perf_counter() - began


def command(store: Path, *arguments: str) -> subprocess.Popen[str]:
    words = [sys.executable, "-m", "stretto", *arguments, "--store", str(store)]
    environment = {name: value for name, value in os.environ.items() if name != "STRETTO_TOKEN"}
    return subprocess.Popen(
        words, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


@contextmanager
def serving(store: Path) -> Iterator[Client]:
    with command(store, "serve", TEAM, "--port=0") as server:
        try:
            link = server.stdout.readline().strip()
            assert link, "stretto serve did not start"
            site = Client(*link.split("/?token="))
            with site.client:
                yield site
        finally:
            server.terminate()


def filled(store: Path, sizes: list[int]) -> Path:
    write_store(store, sizes)
    return store


def compare(title: str, *asked: tuple[Client, str], times: int = REQUESTS) -> None:
    """Two requests, in turns, so that a busy moment slows both."""
    seconds, sizes = defaultdict(list), {}
    for _ in range(1 + times):
        for side, (site, path) in enumerate(asked):
            began = time.perf_counter()
            sizes[side] = len(site.get(path).raise_for_status().content)
            seconds[side].append(time.perf_counter() - began)
    small, large = (median(seconds[side][1:]) for side in sizes)
    cells = [f"{t * 1000:.1f} ms, {sizes[s] / 1000:,.0f} kB" for s, t in enumerate((small, large))]
    print(f"| {title} | {' | '.join(cells)} | {large / small:.2f} |")


@contextmanager
def stalled(site: Client) -> Iterator[None]:
    """It asks for every event that the store has, and reads only the status line."""
    address = urlsplit(site.url)
    with socket.create_connection((address.hostname, address.port)) as client:
        headers = f"Host: {address.netloc}\r\nAuthorization: Bearer {site.token}\r\n"
        client.sendall(f"GET /api/v1/events HTTP/1.1\r\n{headers}Last-Event-ID: 0\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 200"
        yield


@asynccontextmanager
async def running(site: Client, store: Path, place: str, steps: int) -> AsyncIterator[str]:
    """Gives a run's id once it has started, and on leaving waits for its end."""
    if place == PLACES[0]:
        yield (run := site.start("work", steps))
        # By the store, because asking the server would be watching too.
        async with Store(store) as opened:
            while (await opened.run(run)).status == "running":
                await asyncio.sleep(0.25)
        return
    run = new_run_id()
    with command(store, "run", TEAM, str(steps), "--id", run) as process:
        eventually(lambda: site.get(f"/api/v1/runs/{run}").is_success)
        yield run
        await asyncio.to_thread(process.communicate)


async def slowdowns(site: Client, store: Path, steps: int, rounds: int) -> None:
    seconds = defaultdict(list)
    async with chromium() as browser, Store(store) as opened:
        for place, watcher in [(p, w) for p in PLACES for w in WATCHERS] * rounds:
            async with AsyncExitStack() as watching:
                if watcher == WATCHERS[1]:
                    page = await browser.new_page()
                    watching.push_async_callback(page.close)
                    await page.goto(site.link)
                    await page.wait_for_selector("main")
                elif watcher == WATCHERS[2]:
                    watching.enter_context(stalled(site))
                async with running(site, store, place, steps) as run:
                    if watcher == WATCHERS[1]:
                        await page.goto(f"{site.url}/runs/{run}")
                        await page.wait_for_selector("#actions", state="attached")
            seconds[place, watcher].append(
                json.loads(await opened.call(opened.overview.output, run))
            )

    print(f"\n| A run of {steps:,} steps, watched by | {' | '.join(PLACES)} |\n|---|---|---|")
    for watcher in WATCHERS:
        pairs = [(median(seconds[p, watcher]), median(seconds[p, WATCHERS[0]])) for p in PLACES]
        cells = [f"{took:.2f} s ({took / alone - 1:+.1%})" for took, alone in pairs]
        print(f"| {watcher} | {' | '.join(cells)} |")


async def main(scale: float) -> None:
    many, steps = max(round(10_000 * scale), 100), max(round(1_000 * scale), 10)
    # Not in the system's temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        small = filled(Path(folder, "small.db"), [100] * 100)
        large = filled(Path(folder, "large.db"), [100] * (many - 1) + [many])
        with serving(large) as of_many:
            with serving(small) as of_few:
                print(f"\n| Median | 100 runs | {many:,} runs | Ratio |\n|---|---|---|---|")
                for path in PAGES:
                    compare(f"`{path}`", (of_few, path), (of_many, path))
            print(f"\n| Median | 100 steps | {many:,} steps | Ratio |\n|---|---|---|---|")
            runs = [(of_many, f"/runs/run-{number}") for number in (1, many)]
            compare("A run's page", *runs, times=5)
            await slowdowns(of_many, large, steps, ROUNDS if scale >= 1 else 1)


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 1))
