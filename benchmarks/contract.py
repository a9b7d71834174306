"""`stretto contract` against its critical path, and at ten times the pages.

    python benchmarks/contract.py

The model is scripted, and the store is on disk. Each size runs in a process of its own, from
reading the file to writing the page and the redline.
"""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stretto
from stretto import Budget, Profile
from stretto.teams.contract import Matter, contract, load_playbook, read_document
from stretto.teams.contract.documents.word.redlining import redline
from stretto.teams.contract.formats import edits_of, html_page
from stretto.testing import ScriptedModel, slow

CLAUSES_ON_A_PAGE = 6
LATENCY = 2.0
# The summary, the playbook's specialists at once, the reading of the whole, a draft and its check.
CALLS_ON_THE_CRITICAL_PATH = 5
RISKY = re.compile(r"^¶(\d+) .*indemnify", re.MULTILINE)
ISSUE = re.compile(r"^(\d+)\. ¶(\d+) ", re.MULTILINE)
PROFILE = Profile(context_tokens=200_000)


def page(number: int) -> str:
    """About 3,000 characters, with a definition, a cross-reference and one risky clause."""
    duty = f"Supplier shall perform Service {number} as Section {max(number - 1, 1)}.1 describes. "
    clauses = [f'"Service {number}" means the work in order {number}.']
    clauses += [duty * 10 + f"This is duty {n}." for n in range(CLAUSES_ON_A_PAGE - 2)]
    clauses += [f"Customer shall indemnify Supplier against all claims under order {number}."]
    numbered = (f"{number}.{n} {text}" for n, text in enumerate(clauses, 1))
    return "\n\n".join([f"{number}. Order {number}", *numbered, ""])


def model(latency: float) -> ScriptedModel:
    issue = {"topic": "indemnity", "quote": "", "title": "A wide indemnity", "severity": "high"}
    issue |= {"why": "It is one-sided.", "mutual": False, "ask": "Limit it", "fallback": ""}

    def risks(request) -> dict:
        clauses = RISKY.findall(request.text.partition("=== Contract")[2])
        found = [{"topic": issue["topic"], "clauses": clauses, "favourable": []}]
        return {"found": found, "issues": [issue | {"clause": n} for n in clauses], "unneeded": []}

    def drafts(request) -> dict:
        changes = {
            number: [{"clause": clause, "old": "all claims", "new": "proven claims"}]
            for number, clause in ISSUE.findall(request.text)
        }
        numbers = re.findall(r"^(\d+)\. ", request.text, re.MULTILINE)
        drafted = (
            {"issues": [n], "changes": changes.get(n, []), "comment": "Fair."} for n in numbers
        )
        return {"amendments": list(drafted)}

    replies = {
        "summary": lambda _: {"parties": "", "term": "", "money": ""},
        "risk": risks,
        "compliance": lambda _: {"matches": []},
        "whole": lambda _: {"issues": []},
        "amendments": drafts,
        "checker": lambda _: {"objections": []},
    }
    script = {agent: slow(latency, reply) for agent, reply in replies.items()}
    return ScriptedModel(script, profile=PROFILE)


def measure(pages: int, latency: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file, options = Path(folder, "contract.txt"), {"store": Path(folder, "runs.db")}
        playbook = load_playbook()
        for size in (1, pages):  # The first loads the libraries.
            file.write_text("".join(map(page, range(1, size + 1))))
            started = time.perf_counter()
            matter = Matter(read_document(file), playbook, "Customer")
            began = time.perf_counter()
            result = stretto.run(
                contract, matter, model=model(latency), budget=Budget(calls=None), **options
            )
            run_seconds = time.perf_counter() - began
            html_page(result.output, result)
            redline(matter.document, edits_of(result.output), None)
    amended = sum(bool(f.clause and f.amendments) for f in result.output.findings)
    assert (result.status, amended) == ("ok", pages), result.problems
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    whole = [time.perf_counter() - started, megabytes, result.usage.calls, result.usage.tokens]
    print(json.dumps([run_seconds, *whole]))


def medians(pages: int, latency: float) -> list[float]:
    command = [sys.executable, __file__, str(pages), str(latency)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main() -> None:
    print(f"| Pages | Time over the critical path, at {LATENCY:g} s a call |\n|---|---|")
    for pages in (10, 25):
        ratio = medians(pages, LATENCY)[0] / (CALLS_ON_THE_CRITICAL_PATH * LATENCY)
        print(f"| {pages} | {ratio:.3f} |", flush=True)
    print("\n| Pages | Time | Peak memory | Calls | Tokens |\n|---|---|---|---|---|")
    sizes = {pages: medians(pages, 0)[1:] for pages in (50, 500)}
    for pages, (seconds, megabytes, calls, tokens) in sizes.items():
        print(f"| {pages} | {seconds:.1f} s | {megabytes:.0f} MB | {calls:,} | {tokens:,} |")
    ratios = (f"{large / small:.1f}" for small, large in zip(*sizes.values(), strict=True))
    print(f"| Ratio | {' | '.join(ratios)} |")


if __name__ == "__main__":
    measure(int(sys.argv[1]), float(sys.argv[2])) if sys.argv[1:] else main()
