"""How `stretto review` grows with the diff: time and peak memory, at ten times the size.

    python benchmarks/review.py [LINES]

It reviews a real repository with `--base`, on a store on disk. The model is scripted and instant,
and has one finding in every 100 changed lines, with a patch wherever it is asked for one. Each
size runs in a process of its own, and fails unless every specialist was shown every changed line.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path

import stretto
from stretto import Budget
from stretto.cli.review import origin_of
from stretto.cli.terminal import console
from stretto.report import to_terminal
from stretto.teams.project import ReviewSection
from stretto.teams.review import formats
from stretto.teams.review.findings import SPECIALTIES
from stretto.teams.review.policy import briefed
from stretto.testing import ScriptedModel

LINES_IN_A_HUNK = 10
SHAPES = {"Files of 100 changed lines": 100, "One file": None}
FLAW = re.compile(r"^=== (.*)|^(\d+)\|\+(.*# flaw)", re.MULTILINE)
CLAIM = re.compile(r"^(C\d+) \(.*\n  (.*?):(\d+): (.*)", re.MULTILINE)
WANTED = re.compile(r"^Finding (\d+), at (.*?):\d+: (.*)", re.MULTILINE)
ADDED = re.compile(r"^\d+\|\+(.*)", re.MULTILINE)


def function(number: int, is_changed: bool) -> str:
    lines = [f"    x += {n} {'*' if is_changed else '+'} {number}" for n in range(LINES_IN_A_HUNK)]
    lines[0] += "  # flaw" * (is_changed and number % 10 == 0)
    return "\n".join([f"def step_{number}(x):", *lines, "    return x\n\n\n"])


def commit(lines: int, in_a_file: int, is_changed: bool) -> None:
    for first in range(0, lines, in_a_file):
        numbers = range(first // LINES_IN_A_HUNK, (first + in_a_file) // LINES_IN_A_HUNK)
        Path(f"part_{first}.py").write_text("".join(function(n, is_changed) for n in numbers))
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=Multiply"]):
        subprocess.run(["git", *command], check=True, capture_output=True)


def claims(listing: str) -> Iterator[dict]:
    flaw = {"category": "logic", "severity": "high", "message": "Wrong.", "suggestion": "Fix it."}
    file = ""
    for heading, line, quote in FLAW.findall(listing):
        file = heading or file
        if line:
            yield flaw | {"places": [{"file": file, "line": line, "quote": quote}]}


def rulings(task: str) -> Iterator[dict]:
    for name, file, line, quote in CLAIM.findall(task):
        evidence = [{"file": file, "line": line, "quote": quote}]
        yield {"id": name, "verdict": "confirmed", "reason": "It is.", "evidence": evidence}


def patches(task: str) -> Iterator[dict]:
    for number, file, quote in WANTED.findall(task):
        yield {"finding": number, "edits": [{"path": file, "old": quote, "new": "x += 1"}]}


def model() -> ScriptedModel:
    return ScriptedModel(
        {
            "correctness": lambda r: {"findings": list(claims(r.text))},
            "security": lambda _: {"findings": []},
            "quality": lambda _: {"findings": []},
            "verifier": lambda r: {"rulings": list(rulings(r.text))},
            "fixer": lambda r: {"patches": list(patches(r.text))},
            "writer": lambda _: "It multiplies.",
        }
    )


def measure(lines: int, in_a_file: int) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for is_changed in (False, True):
            commit(lines, in_a_file, is_changed)
        started, settings, scripted = time.perf_counter(), ReviewSection(), model()
        origin = origin_of((), False, "HEAD~1", None)
        change = briefed(origin, settings)
        result = stretto.run(
            settings.flow(), change, model=scripted, store=".git/runs.db", budget=Budget(calls=None)
        )
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            to_terminal(formats.document(result.output, result), console())
        seconds = time.perf_counter() - started
    verified = sum(finding.evidence == "verified" for finding in result.output.findings)
    assert (result.status, verified) == ("ok", lines // 100), result.problems
    assert any(finding.fix for finding in result.output.findings)
    for specialist in SPECIALTIES:
        prompts = (request.text for request in scripted.requests if request.agent == specialist)
        assert len({line for text in prompts for line in ADDED.findall(text)}) == lines
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def main(most: int) -> None:
    print(
        "| Shape | Changed lines | Time | Peak memory | Against a tenth of it |\n"
        + "|---" * 5
        + "|"
    )
    for shape, in_a_file in SHAPES.items():
        last = None
        for lines in (most // 100, most // 10, most):
            command = [sys.executable, __file__, str(lines), str(in_a_file or lines)]
            seconds, megabytes = json.loads(subprocess.check_output(command))
            ratios = f"{seconds / last[0]:.1f} and {megabytes / last[1]:.1f}" if last else ""
            print(
                f"| {shape} | {lines:,} | {seconds:.1f} s | {megabytes:.0f} MB | {ratios} |",
                flush=True,
            )
            last = seconds, megabytes


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:]))
    measure(*sizes) if len(sizes) == 2 else main(*sizes or [100_000])
