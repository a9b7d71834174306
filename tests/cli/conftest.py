import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.reviewer import ServedReviewer, command


@pytest.fixture
def reviewer(server, monkeypatch):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    return ServedReviewer(server)


@pytest.fixture
def stretto(capsys, folder):
    return command(capsys)


@pytest.fixture
def flows(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Path(shutil.copy(Path(__file__).with_name("flows.py"), folder))


@pytest.fixture
def logged(folder):
    log = folder / "log"
    return lambda: log.read_text().split() if log.exists() else []


@pytest.fixture
def spawn(folder):
    """Starts the command in a process of its own."""
    started = []

    def start(*arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "stretto", *arguments]
        started.append(subprocess.Popen(command, text=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
