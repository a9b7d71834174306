import shutil
import sys
from pathlib import Path

import pytest

from stretto.cli.serve import load_teams


@pytest.fixture(autouse=True)
def quick_to_notice(monkeypatch):
    monkeypatch.setattr("stretto.store.store.POLL_SECONDS", 0.02)
    monkeypatch.setattr("stretto.server.service.LOOK_AGAIN_SECONDS", 0.05)


@pytest.fixture
def flows_file(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(Path(__file__).with_name("flows.py"), folder / "served.py")


@pytest.fixture
def offered(flows_file):
    """Teams as `stretto serve` would offer them."""
    return lambda *teams: load_teams(teams, None)
