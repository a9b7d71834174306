"""How long Stretto takes to start, against importing LangGraph. Each is a whole new process."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peer import WITHOUT_TRACING, peer_python
from benchmarks.rows import Row, print_table

ROUNDS = 3
FLOW = "from stretto import step\n\n@step\ndef echo(text: str) -> str:\n    return text\n"
PYTHON, STRETTO = [sys.executable, "-c"], [Path(sys.executable).with_name("stretto")]
USUAL_IMPORT = "from stretto import Agent, Runtime, step"

# The share of LangGraph's time that each may take. The others show what use really costs, since
# `import stretto` and the help load next to nothing.
CASES = {
    "import stretto": ([*PYTHON, "import stretto"], 0.25),
    "stretto --help": ([*STRETTO, "--help"], 0.5),
    USUAL_IMPORT: ([*PYTHON, USUAL_IMPORT], None),
    "stretto run flow.py:echo hello": ([*STRETTO, "run", "flow.py:echo", "hello"], None),
    "stretto runs": ([*STRETTO, "runs"], None),
    "stretto review --help": ([*STRETTO, "review", "--help"], None),
}


def seconds(command, folder):
    environment = WITHOUT_TRACING | {"STRETTO_STORE": str(Path(folder) / "runs.db")}
    # So that the warm-up compiles a checkout, as pip does an installed package.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def rows() -> list[Row]:
    commands = [[peer_python(), "-c", "import langgraph.graph"], *(c for c, _ in CASES.values())]
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "flow.py").write_text(FLOW)
        _warm_up, *rounds = [[seconds(c, folder) for c in commands] for _ in range(1 + ROUNDS)]
    peer, *medians = map(statistics.median, zip(*rounds, strict=True))
    return [
        Row(
            f"`{case}`",
            f"{ours:.2f} s",
            f"{peer:.2f} s to import",
            f"{ours / peer:.0%} of the time",
            f"At most {share:.0%}" if share else "None",
            is_met=not share or ours <= share * peer,
        )
        for (case, (_, share)), ours in zip(CASES.items(), medians, strict=True)
    ]


if __name__ == "__main__":
    print_table(rows())
