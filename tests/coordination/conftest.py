import time

import pytest

from stretto import Runtime


@pytest.fixture
async def runtime():
    async with Runtime() as runtime:
        yield runtime


@pytest.fixture
def skip_time(monkeypatch):
    """Moves the wall clock, which deadlines and expiry go by, forward by some seconds."""

    def skip(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return skip
