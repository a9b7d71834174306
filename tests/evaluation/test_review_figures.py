import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_row_that_needs_no_model_is_the_one_in_the_docs():
    figures = runpy.run_path(str(ROOT / "evals" / "review" / "figures.py"))
    title, arm = list(figures["ARMS"].items())[-1]
    assert figures["row"](title, arm, []) in (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
