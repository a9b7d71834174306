import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture
def flows_file(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(Path(__file__).with_name("flows.py"), folder / "served.py")


@pytest.fixture
def offered(flows_file):
    """Teams as `stretto serve` would offer them."""
    from stretto.cli.offers import Terms
    from stretto.cli.options import BudgetOptions, ModelOptions

    return lambda *teams: Terms(ModelOptions(), BudgetOptions(), None, None).offers(teams)
