import asyncio
import os
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.reviewer import command


@pytest.fixture
def teams(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Path(shutil.copy(Path(__file__).with_name("teams.py"), folder))


@pytest.fixture
def stretto(capsys, folder):
    return command(capsys)


@pytest.fixture
def serving(teams):
    """The official client, joined to the command in a process of its own."""

    @asynccontextmanager
    async def connect(*arguments, **options):
        words = ["-m", "stretto", "serve", "--mcp", *arguments]
        process = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
        with teams.with_name("stderr").open("w") as errors:
            transport = stdio_client(process, errlog=errors)
            async with Client(transport, read_timeout_seconds=60, **options) as client:
                yield client

    return connect


@pytest.fixture
def logged(folder):
    log = folder / "log"
    return lambda: log.read_text().split() if log.exists() else []


@pytest.fixture
def until():
    async def wait(condition):
        async with asyncio.timeout(60):
            while not await asyncio.to_thread(condition):
                await asyncio.sleep(0.02)

    return wait
