"""From `stretto review` to its first request, for a small diff. Each is a whole new process.

    python benchmarks/first_request.py [--against CHECKOUT] [--repository FOLDER]

It reviews the last commit of a made-up repository, and of any that you name. The model is a
server on this machine, which notes when the first prompt arrives. With `--against`, the source of
another checkout takes turns with this one's, on the same libraries.
"""

import argparse
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE

from review import commit

MODELS = ("anthropic:claude-sonnet-5-5", "openai:gpt-6.1-sol", "on-your-own-server")
PATIENCE_SECONDS = 120


class Server(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        self.server.arrivals.put(time.perf_counter())
        self.rfile.read()  # No reply, until the review is stopped.

    def log_message(self, *_: object) -> None:
        pass


def measure(checkout: Path, repository: Path, model: str) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Server) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        server.arrivals = queue.SimpleQueue()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        command = [sys.executable, "-m", "stretto", "review", "--base=HEAD~1", f"--model={model}"]
        url = f"http://127.0.0.1:{server.server_port}"
        provider, _, own_name = model.upper().partition(":")
        environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "TMPDIR": folder}
        environment["STRETTO_STORE"] = str(Path(folder, "runs.db"))
        environment.pop("STRETTO_BASE_URL", None)
        if own_name:
            environment |= {f"{provider}_BASE_URL": url, f"{provider}_API_KEY": "unused"}
        else:
            command.append(f"--base-url={url}/v1")
        # So that the warm-up compiles a checkout, as pip does an installed package.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        began, cpu = time.perf_counter(), sum(os.times()[2:4])
        with subprocess.Popen(command, cwd=repository, env=environment, stderr=PIPE) as process:
            try:
                arrival = server.arrivals.get(timeout=PATIENCE_SECONDS)
            except queue.Empty:
                process.kill()
                sys.exit(f"No request came from {checkout}: {process.stderr.read().decode()}")
            process.kill()
        server.shutdown()
    return arrival - began, sum(os.times()[2:4]) - cpu


def row(checkouts: list[Path], repository: Path, model: str, rounds: int) -> list[str]:
    _warm_up, *taken = [
        [measure(checkout, repository, model) for checkout in checkouts] for _ in range(1 + rounds)
    ]
    ours, *others = medians = [
        [statistics.median(figures) for figures in zip(*own, strict=True)]
        for own in zip(*taken, strict=True)
    ]
    shares = [f"{ours[0] / clock:.0%} ({ours[1] / cpu:.0%})" for clock, cpu in others]
    times = [f"{clock:.2f} s ({cpu:.2f} s)" for clock, cpu in medians]
    return [repository.name, f"`{model}`", *times, *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, help="another checkout, such as a release's")
    parser.add_argument("--repository", type=Path, action="append", default=[])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    checkouts = [path.resolve() for path in (Path(__file__).parents[1], options.against) if path]
    columns = ["Repository", "Model", "Time (CPU)", *["Against", "Share"] * bool(options.against)]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as folder:
        (made_up := Path(folder, "made-up")).mkdir()
        with chdir(made_up):
            for is_changed in (False, True):
                commit(20, 10, is_changed)
        for repository in (made_up, *map(Path.resolve, options.repository)):
            for model in MODELS:
                cells = row(checkouts, repository, model, options.rounds)
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
