import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

import stretto
from stretto import Failed
from stretto.core import plain
from stretto.teamfile.editors import editor_schema
from stretto.teamfile.nodes import PATTERNS
from stretto.testing import ScriptedModel

AGENTS = """\
agents:
  a: {instructions: Be a., role: helper, capabilities: [sums]}
  b: {instructions: Be b.}
  c: {instructions: Be c.}
"""
SCHEMA = files("stretto.teamfile").joinpath("team.schema.json").read_text("utf-8")
EDITOR = Draft202012Validator(json.loads(SCHEMA))
ORDERS = [{"tasks": [{"worker": "b", "task": "Go."}]}, {"done": True}]
PLAN = {"tasks": [{"id": "1", "task": "Go.", "agent": "b"}]}
MOVES = {"a": [{"action": "propose", "text": "P"}], "b": [{"action": "agree"}]}

# A flow, what it gives (or a part of that) for "x y", and the replies that are not the usual ones.
FLOWS = [
    ("a", "A", {}),
    ("[a, logic.py:length]", 1, {}),
    ("{step: logic.py:shout}", "X Y", {}),
    ("{pipeline: [a, [b, c]]}", "C", {}),
    ("{parallel: [a, [b, c]], limit: 1}", ["A", "C"], {}),
    ("{concatenate: [a, {step: b, name: z}]}", "## a\n\nA\n\n## z\n\nB", {"z": ["B"]}),
    ("{vote: [a, b], key: logic.py:length, at_least: 1}", {"winner": "A"}, {}),
    ("{arbiter: [a, b], judge: c}", {"answer": "C"}, {"c": [{"disagreements": [], "answer": "C"}]}),
    ("[logic.py:words, {each: logic.py:shout, limit: 1}]", ["X", "Y"], {}),
    ("{race: [logic.py:length], accept: logic.py:yes, deadline_seconds: 60}", 3, {}),
    ("{race: [a, logic.py:shout], score: logic.py:length}", "X Y", {}),
    ("{route: {a: , b: {keywords: [y]}}, otherwise: c}", "B", {}),
    ("{route: {a: {pattern: x}, b: {pattern: y, priority: 1}}, otherwise: a}", "B", {}),
    ("{route: {z: {step: b, when: logic.py:yes}}, otherwise: c, several: true}", {"z": "B"}, {}),
    ("{route: {a: {}}, otherwise: [b, c], classifier: false}", "C", {}),
    ("{route: {a: {}}, otherwise: b, classifier: c}", "A", {"c": ["a"]}),
    ("{dag: {a: , z: {step: [b, c], needs: a}}}", {"a": "A", "z": "C"}, {}),
    ("[{dag: {a: {when: logic.py:no}, b: {needs: ['a?']}}}, logic.py:length]", 1, {}),
    ("{plan: [a, b], planner: c, max_tasks: 2}", {"results": {"1": "B"}}, {"c": [PLAN]}),
    ("{loop: a, until: logic.py:yes, max_rounds: 2}", "A", {}),
    ("{supervisor: a, workers: [b], writer: c}", "C", {"a": ORDERS}),
    ("{debate: a, critics: [b], judge: c}", "C", {"b": [{"objection": "", "agree": True}]}),
    ("{swarm: [a, b], start: a}", {"answer": "P", "ending": "agreed"}, MOVES),
    ("{blackboard: {a: {reads: input, writes: k}, b: {reads: [k], writes: m}}}", {"m": "B"}, {}),
    ("{map_reduce: a, reducer: b}", "B", {}),
    ("{confine: logic.py:note, keys: [note]}", {"changes": {"note": "x y"}}, {}),
    ("{role: helper, priority: 2}", "A", {}),
    ("{capability: sums}", "A", {}),
    ("{step: a, shadow: logic.py:shout, shadow_budget: {calls: 1}, within_budget: true}", "A", {}),
    ("{step: a, check: logic.py:is_upper, reask: true}", "A", {"a": ["a", "A"]}),
    ("{step: [a, b], budget: {calls: 2}}", "B", {}),
]


def run(load, flow, value="x y", replies=None, top=""):
    text = f"{top}{AGENTS}flow: {flow}"
    EDITOR.validate(yaml.safe_load(text))
    script = dict.fromkeys("abc", lambda request: request.agent.upper()) | (replies or {})
    return stretto.run(load(text).flow, value, model=ScriptedModel(script))


def test_a_part_fails_at_its_own_budget(load):
    result = run(load, "[{step: [a, b], budget: {calls: 1}, optional: true}, c]")
    assert (result.output, "budget of 1 model" in result.problems[0].reason) == ("C", True)


@pytest.mark.parametrize(("flow", "expected", "replies"), FLOWS, ids=[flow[0] for flow in FLOWS])
def test_a_pattern_does_what_it_does_in_python(load, flow, expected, replies):
    result = run(load, flow, replies=replies)
    assert result.status == "ok", result.problems
    output = plain(result.output)
    assert ({k: output[k] for k in expected} if isinstance(expected, dict) else output) == expected


def test_every_pattern_is_tried_here():
    tried = {flow.strip("{[").partition(":")[0] for flow, _, _ in FLOWS}
    assert PATTERNS.keys() - tried == {"each", "person", "arbitration"}


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        ("{step: logic.py:broken, fallback: b}", "B"),
        ("{step: logic.py:broken, default: null}", None),
        ("{default: [1], parallel: [a, b], check: logic.py:no}", [1]),
        ("{dag: {a: {check: logic.py:no, default: 0}}}", {"a": 0}),
    ],
)
def test_a_modifier_makes_up_for_a_failure(load, flow, expected):
    result = run(load, flow)
    assert (result.status, result.output) == ("degraded", expected)


def test_modifiers_apply_in_one_order_however_they_are_written(load):
    flow = "{optional: true, retry: 2, timeout: 60, check: logic.py:no, name: z, step: a}"
    result = run(load, flow)
    assert isinstance(result.output, Failed)
    assert result.usage.calls == 3
    kinds = [(step.kind, step.name) for step in load(f"{AGENTS}flow: {flow}").flow.walk()]
    assert kinds[:5] == [(kind, "z") for kind in ("optional", "retry", "timeout", "check", "agent")]


def test_a_person_is_asked_and_the_deadline_has_its_answer(load):
    [question] = run(load, "{person: 'Go?', answer: {type: boolean}}").questions
    assert question.schema == {"type": "boolean"}
    assert (
        run(load, "{person: 'Go?', deadline_seconds: 0.001, otherwise: later}").status != "failed"
    )


def test_a_nodes_rules_come_before_the_files(load):
    top = "arbitration: {rules: [{name: the last, wins: logic.py:last}]}\n"
    positions = [{"source": "p", "value": 1}, {"source": "q", "value": 2}]
    dispute = {"topic": "law", "subject": "it", "positions": positions}
    assert run(load, "{arbitration: }", dispute, top=top).output.winner.source == "q"
    own = "{arbitration: {rules: [{name: mine, wins: p, topic: law}]}}"
    assert run(load, own, dispute, top=top).output.rule == "mine"


def test_the_deepest_flow_that_loads_also_runs(load):
    flow = "{optional: true, step: " * 57 + "a" + "}" * 57
    team = load(f"{AGENTS}flow: {flow}")
    assert stretto.run(team.flow, "x", model=ScriptedModel({"a": ["A"]})).output == "A"


def test_the_editors_schema_is_current():
    assert editor_schema() == SCHEMA, "Write it again, as CONTRIBUTING.md says."
    Draft202012Validator.check_schema(EDITOR.schema)


@pytest.mark.parametrize(
    "flow", ["{paralel: [a]}", "[{each: a, limit: x}]", "{step: a, timeout: }"]
)
def test_an_editor_marks_a_mistake(flow):
    assert not EDITOR.is_valid(yaml.safe_load(f"flow: {flow}"))


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ("flow: [a, b]", "team"),
        ("name: billing\nflow: {parallel: [a, b], timeout: 5}", "billing"),
        ("name: billing\nflow: {pipeline: [a, b], name: invoices}", "invoices"),
        ("name: billing\nflow: a", "a"),
    ],
)
def test_an_unnamed_pattern_is_listed_under_the_name_of_its_team(load, lines, name):
    assert load(AGENTS + lines).flow.name == name
