"""Scores contract reviewers against the lawyers' labels of CUAD.

    python evals/contract/figures.py CUAD_FOLDER [--skip 0] [--take 10] [--model local]

It takes the shortest contracts first. Every run is kept in runs.db beside this file, so it can be
stopped and started again, and scored in parts. To measure a changed team, raise `--round`, which
reuses the last round's answer to each unchanged request, or delete runs.db*.
"""

import argparse
import asyncio
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Literal

from labels import CATEGORIES, Labelled, Score, contracts
from pydantic import BaseModel

from stretto import Agent, Budget, Failed, Runtime, Status, each
from stretto.cli.options import ModelOptions
from stretto.teams.contract import Document, Matter, contract, load_playbook
from stretto.teams.contract.checklist.screening import Strength, select
from stretto.teams.contract.matter import CaseFile

ARMS = {
    "team": "The team",
    "keywords": "Keyword search",
    "hints": "Keyword search, with its hints",
    "conclusive": "Keyword search, conclusive matches only",
    "plain": "One plain call for each chunk",
}
SEARCHES = {"keywords": Strength.SEARCH, "hints": Strength.HINT, "conclusive": Strength.CONCLUSIVE}
CHUNK_CHARACTERS = 4000
PLAYBOOK = load_playbook()


@dataclass(frozen=True)
class Outcome:
    reported: list[tuple[str, int]]
    tokens: int = 0
    seconds: float = 0
    is_complete: bool = True


class Topics(BaseModel):
    topics: dict[str, Literal["none", *CATEGORIES]]


# Asked for a list of hits, a small model lists every clause. With "none" it can pass over one.
plain_reviewer = Agent(
    "reviewer",
    "You review a contract. For each number in square brackets, give the topic whose question "
    'that clause answers with yes, or else "none". Most clauses are "none". '
    'For example: {"topics": {"1": "none", "2": "audit"}}\n'
    + "\n".join(f"- {name}: {PLAYBOOK.topics[name].question.en}" for name in CATEGORIES),
    input=str,
    output=Topics,
    temperature=0,
    max_tokens=800,
)


def chunks(document: Document) -> list[str]:
    texts = [""]
    for clause in document.clauses:
        if texts[-1] and len(texts[-1]) + len(clause.text) > CHUNK_CHARACTERS:
            texts.append("")
        texts[-1] += f"[{clause.id}] {clause.text}\n"
    return texts


def searched(document: Document, least: Strength) -> list[tuple[str, int]]:
    """The team's own leads, with no model to confirm them."""
    selection = select(CaseFile(Matter(document, PLAYBOOK)))
    excerpts = (excerpt for each in selection.excerpts.values() for excerpt in each)
    return [(lead.check, e.clause) for e in excerpts for lead in e.leads if lead.strength >= least]


async def reviewed(runtime: Runtime, arm: str, document: Document, **options) -> Outcome:
    started = perf_counter()
    if arm in SEARCHES:
        return Outcome(searched(document, SEARCHES[arm]), seconds=perf_counter() - started)
    if arm == "plain":
        flow = each(plain_reviewer.optional(), limit=1)
        result = await runtime.run(flow, chunks(document), **options)
        replies = (reply.topics for reply in result.output if not isinstance(reply, Failed))
        pairs = (pair for topics in replies for pair in topics.items())
        reported = [(topic, int(id.strip("[]"))) for id, topic in pairs if id.strip("[]").isdigit()]
    else:
        result = await runtime.run(contract, Matter(document, PLAYBOOK), **options)
        findings = (finding for finding in result.output.findings if finding.clause)
        reported = [(point.topic, f.clause) for f in findings for point in f.points]
    seconds = perf_counter() - started
    return Outcome(reported, result.usage.tokens, seconds, result.status is Status.OK)


def total(outcomes: dict[Labelled, Outcome], topics=CATEGORIES) -> Score:
    return sum((case.score(o.reported, topics) for case, o in outcomes.items()), Score())


def row(arm: str, outcomes: dict[Labelled, Outcome]) -> str:
    for topic in CATEGORIES:
        print(arm, topic, total(outcomes, [topic]), file=sys.stderr)
    print(arm, sum(not o.is_complete for o in outcomes.values()), "incomplete", file=sys.stderr)
    score = total(outcomes)
    cells = [
        ARMS[arm],
        f"{score.precision:.2f} ({score.right} of {score.reported})",
        f"{score.recall:.2f} ({score.found} of {score.labelled})",
        f"{score.f1:.2f}",
        f"{sum(outcome.tokens for outcome in outcomes.values()):,}",
        f"{sum(outcome.seconds for outcome in outcomes.values()) / len(outcomes):.1f} s",
    ]
    return f"| {' | '.join(cells)} |"


async def recorded(runtime: Runtime, arm: str, case: Labelled, options) -> Outcome:
    """A resume would take no time, so a finished run is read from its record."""
    if arm in SEARCHES:
        return await reviewed(runtime, arm, case.document)
    (folder := options.store.with_name(f"{options.store.name}-outcomes")).mkdir(exist_ok=True)
    earlier, record = (
        folder / f"{arm}-{case.name}{f'-{round}' * (round > 1)}.json"
        for round in (options.round - 1, options.round)
    )
    if not record.exists():
        reuse = earlier.stem if earlier.exists() else None
        outcome = await reviewed(
            runtime, arm, case.document, id=record.stem, reuse=reuse, budget=Budget(calls=None)
        )
        record.write_text(json.dumps(asdict(outcome)), "utf-8")
    return Outcome(**json.loads(record.read_text("utf-8")))


async def main(options: argparse.Namespace) -> None:
    cases, rows = contracts(options.folder)[options.skip :][: options.take], []
    options.store.parent.mkdir(parents=True, exist_ok=True)
    cases = [case for case in cases if not options.only or case.name in options.only]
    model = ModelOptions(
        model=options.model,
        base_url=options.base_url,
        context_tokens=options.context_tokens,
        model_timeout=options.model_timeout,
    ).build()
    async with Runtime(store=options.store, model=model) as runtime:
        for arm in options.arms:
            outcomes = {}
            for case in cases:
                outcomes[case] = await recorded(runtime, arm, case, options)
                print(arm, case.name, case.score(outcomes[case].reported), file=sys.stderr)
            rows.append(row(arm, outcomes))
    print("| Reviewer | Precision | Recall | F1 | Tokens | Time for a contract |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--take", type=int, default=10)
    parser.add_argument("--round", type=int, default=1)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--model-timeout", type=float)
    parser.add_argument("--only", nargs="+", help="of those taken, the contracts with these ids")
    parser.add_argument("--store", type=Path, default=Path(__file__).with_name("runs.db"))
    asyncio.run(main(parser.parse_args()))
