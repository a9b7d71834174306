"""The fields of every command's JSON, from what the commands really print.

An example leaves a list empty or a field null, so the types behind it fill in the rest.
"""

import json
from pathlib import Path
from typing import Any, get_type_hints

from stretto import Problem, Question, Status, Usage
from stretto.checking.dry_runs import CheckReport
from stretto.evaluation.results import CaseResult
from stretto.evaluation.results import Comparison as BaselineComparison
from stretto.runtime.shadows import Comparison
from stretto.stats import AgentStats, Period
from stretto.store.feedback import Answer, NewFeedback
from stretto.teams import build, contract, review
from tests.store.frozen.setting import ServedDepot
from tests.support.reviewer import ServedReviewer
from tests.support.served_counsel import ServedCounsel
from tests.surface.promises import under
from tests.surface.shapes import Shape, schema_of

_OF_A_RUN = {
    "status": Status,
    "problems": list[Problem],
    "questions": list[Question],
    "usage": Usage,
}
_OF_A_FLOW = _OF_A_RUN | {"output": Any}
_READ = {name: get_type_hints(contract.Document)[name] for name in ("unread", "caveats")}
_CASE = {"id": "one", "input": "books", "expect": "From the clerk."}


def record(stretto, server):
    """`stretto` runs a command on a frozen store, in its working folder."""

    def of(*words, whole=None, **parts):
        return _shape([stretto(*words).json], whole, parts)

    ServedDepot(server)
    shapes = {
        "run": of("run", "flows.py:clerk", "books", **_OF_A_FLOW),
        "resume, of a flow": of("resume", "waiting", **_OF_A_FLOW),
        "answer": of("answer", "waiting", "q1", "no", **_OF_A_FLOW),
        "cancel": of("cancel", "killed", **_OF_A_RUN),
        "runs": _runs(stretto),
        "show --prompts": _show(stretto),
        "prune": of("prune", "finished", "--dry-run", folders=list[str], conversations=list[str]),
        "conversation": _conversation(stretto),
        "shadows": of("shadows", comparisons=list[Comparison]),
        "stats --explain": _stats(stretto),
        "feedback": of(
            *("feedback", "reviewed", "1", "rejected"), whole=NewFeedback, replaces=Answer | None
        ),
        "check": of("check", "flows.py:clerk", whole=CheckReport),
        "eval": _eval(stretto),
        "contract --outline": of("contract", "contract.txt", "--outline", whole=contract.Document),
        # With no time, it stops at once, and its document still has every field.
        "build": of(
            *("build", "Add double.", "--no-sandbox", "--timeout=0"),
            whole=build.Report,
            **_OF_A_RUN,
        ),
    }
    ServedReviewer(server)
    shapes["review"] = of("resume", "reviewed", whole=review.Report, **_OF_A_RUN)
    ServedCounsel(server)
    shapes["contract"] = of("rerun", "contract", whole=contract.Report, **_OF_A_RUN, **_READ)
    lines = (
        under(f"stretto {name}", s.lines(is_input=False)) for name, s in sorted(shapes.items())
    )
    return [line for each in lines for line in each]


def _shape(documents, whole, parts):
    shape = Shape().declare(schema_of(whole)) if whole else Shape()
    for name, annotation in parts.items():
        shape.fields[name] = Shape().declare(schema_of(annotation))
    for document in documents:
        shape.observe(document)
    return shape


def _runs(stretto):
    shape = Shape()
    shape.fields["runs"] = _shape([], None, _OF_A_RUN)
    return shape.observe(stretto("runs").json)


def _conversation(stretto):
    stretto("run", "desk.py:desk", "Refund it.", "--conversation=c", '--deps={"name": "ann"}')
    words = ((), ("c",), ("c", "--delete"))
    return _shape([stretto("conversation", *each).json for each in words], None, {})


def _show(stretto):
    """Every level of the tree has the same fields, so its steps count as one list."""

    def flat(steps):
        for step in steps:
            yield step | {"steps": None}
            yield from flat(step["steps"])

    documents = [stretto("show", run, "--prompts").json for run in ("failed", "killed")]
    documents = [document | {"steps": list(flat(document["steps"]))} for document in documents]
    shape = _shape([], None, _OF_A_FLOW | {"routes": dict[str, int]})
    shape.fields["steps"] = _shape([], None, {"status": Status, "usage": Usage, "value": Any})
    shape.fields["steps"].fields["steps"] = Shape({"list of the same again"}, is_declared=True)
    for document in documents:
        shape.observe(document)
    return shape


def _stats(stretto):
    parts = {"periods": list[Period], "agents": list[AgentStats], "definitions": dict[str, str]}
    shape = _shape([], None, parts | {"team": str | None})
    del shape.fields["periods"].fields["start"]  # It is written as a date.
    return shape.observe(stretto("stats", "--explain").json)


def _eval(stretto):
    Path("cases.json").write_text(json.dumps([_CASE]))
    Path("score.py").write_text("def score(case, output):\n    return 1.0\n")
    words = "eval", "flows.py:clerk", "cases.json", "--score=score.py:score"
    document = stretto(*words).json
    document["metrics"] = {"*": document["metrics"].popitem()[1]}
    parts = {"usage": Usage, "cases": list[CaseResult], "baseline": BaselineComparison | None}
    return _shape([document], None, parts)
