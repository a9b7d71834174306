import json
from pathlib import Path

import pytest

from stretto import Runtime
from stretto.testing import ScriptedModel

PROBLEM = {
    "task_id": "Toy/1",
    "prompt": 'def double(n):\n    """\n    >>> double(3)\n    6\n    """\n',
    "entry_point": "double",
    "test": "def check(candidate):\n    assert candidate(5) == 10\n",
}


@pytest.fixture
def figures(sandbox, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "evals" / "build")
    return __import__("figures")


async def test_the_judge_passes_the_published_solution_and_nothing_less(figures, shared_data):
    problem = json.loads((shared_data / "humaneval" / "problems.jsonl").read_text().split("\n")[0])

    assert await figures.is_right(problem, problem["prompt"] + problem["canonical_solution"])
    assert not await figures.is_right(problem, "")
    assert not await figures.is_right(problem, "raise SystemExit(0)")


async def test_the_vote_is_on_behaviour_and_not_on_wording(figures):
    bodies = ["n * n", "2 * n", "n + n", *["n * 2"] * 9]
    model = ScriptedModel({"plain": [f"def double(n):\n    return {body}\n" for body in bodies]})

    async with Runtime(model=model) as runtime:
        first = await figures.one_call(runtime, PROBLEM)
        voted = await figures.vote(runtime, PROBLEM, budget=3 * first.tokens)

    assert (first.is_right, voted.is_right, len(model.requests)) == (False, True, 3)
