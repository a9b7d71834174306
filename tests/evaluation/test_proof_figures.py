import importlib.util
import json
from pathlib import Path

import pytest

from stretto import Runtime

FOLDER = Path(__file__).parents[2] / "evals" / "proof"


@pytest.fixture
def figures(sandbox, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    spec = importlib.util.spec_from_file_location("proof_figures", FOLDER / "figures.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


async def test_a_seed_gives_a_change_of_each_sort_and_running_tells_them_apart(
    figures, shared_data
):
    lines = (shared_data / "humaneval" / "problems.jsonl").read_text("utf-8").splitlines()
    changes = await figures.cases(list(map(json.loads, lines)), seed=0, each=1)
    assert [(case.breaks, case.before != case.after) for case in changes] == [
        (True, True),
        (False, True),
    ]

    async with Runtime(model=figures.silent_model()) as runtime:
        outcomes = {c: await figures.reviewed(runtime, "examples", c, c.name) for c in changes}
    assert "| 1 of 1 (100%) | 1 of 1 (100%) | 0 |" in figures.row("examples", outcomes)
