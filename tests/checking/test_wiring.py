from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "patterns").glob("*.py"))
NO_NUMBER, FAILED = "no field 'number'", "a Failed"


@pytest.mark.parametrize(
    ("flow", "edge", "words"),
    [
        ("triage >> on_order", "triage -> on_order", NO_NUMBER),
        ("triage.retry(1).timeout(9) >> on_order.optional()", "triage -> on_order", NO_NUMBER),
        ("triage.optional() >> on_ticket", "triage -> on_ticket", FAILED),
        ("triage.optional() >> agent('d', input=dict)", "triage -> d", FAILED),
        ("a.default(None) >> on_text", "a or its default -> on_text", "nothing"),
        ("triage.fallback(a) >> on_ticket", "triage or a -> on_ticket", "text"),
        ("triage >> on_ticket.fallback(on_order)", "triage -> on_order", NO_NUMBER),
        ("triage >> a.shadow(on_order)", "triage -> on_order", NO_NUMBER),
        ("triage >> confine(on_order, 'k')", "triage -> on_order", NO_NUMBER),
        ("parallel(a, triage) >> agent('d', input=tuple[str, str])", "parallel -> d", "item 2"),
        ("parallel(a, b, at_least=1) >> each(on_text)", "an item of parallel -> on_text", FAILED),
        ("a >> each(b)", "a -> each", "a list is wanted"),
        ("each(triage) >> each(on_order)", "an item of each triage -> on_order", NO_NUMBER),
        ("race(a, triage) >> on_text", "a or triage -> on_text", "an object"),
        ("vote(a, b) >> on_text", "vote -> on_text", "an object"),
        ("triage >> map_reduce(a, b)", "triage -> map_reduce", "text is wanted"),
        ("map_reduce(triage, agent('d', input=list[Ticket]))", "d (on a long text) -> d", "text"),
        ("dag({'number': a, 'x': on_order}, {'x': 'number'})", "{number} -> on_order", "number"),
        ("dag({'a': a}) >> on_order", "dag -> on_order", NO_NUMBER),
        ("triage >> route({'x': on_order}, default=a)", "triage -> on_order", NO_NUMBER),
        ("route({'x': triage}, default=a) >> on_ticket", "triage or a -> on_ticket", "text"),
        (
            "loop(on_ticket, until=bool, max_rounds=2)",
            "on_ticket (in the round before) -> on_ticket",
            "text",
        ),
        ("loop(triage, until=on_order, max_rounds=2)", "triage -> on_order", NO_NUMBER),
        ("debate(a, [on_order], judge=b)", "debate -> on_order", "it has topic, proposal"),
        ("supervisor(a, [on_order])", "supervisor -> on_order", "goal, reports, task"),
        ("swarm([a, b >> c])", "swarm -> pipeline", "does not fit its role"),
        ("plan([a], planner=on_order)", "plan -> on_order", NO_NUMBER),
        ("blackboard(Expert(on_order, 'input', 'x'))", "blackboard -> on_order", NO_NUMBER),
        ("triage >> Registry(on_order).role('on_order')", "triage -> on_order", NO_NUMBER),
        ("triage >> reading('{{ custmer }}')", "triage -> reader", "Did you mean 'customer'?"),
        ("triage >> reading('{{ input.name }}')", "triage -> reader", "input.name"),
        ("a >> reading('{{ customer }}')", "a -> reader", "no field 'customer'"),
        ("triage.optional() >> reading('{{ customer }}')", "triage -> reader", FAILED),
        ("dag({'t': triage, 'r': reading('{{ t.x }}')}, {'r': 't'})", "{t} -> reader", "t.x"),
        (
            "dag({'a': a, 'r': reading('{{ a }}')}, {'r': 'a?'}, when={'a': bool})",
            "{a} -> reader",
            "may be absent",
        ),
        ("debate(reading('{{ objections }}'), [a], judge=b)", "debate -> reader", "may be absent"),
    ],
)
def test_a_misfit_is_named_by_its_edge_and_field(check, flow, edge, words):
    first = check(f"flow = {flow}")["problems"][0]
    assert first["where"] == edge
    assert words in first["reason"]


@pytest.mark.parametrize(
    "flow",
    [
        "triage.optional() >> agent('d', input=Ticket | Failed)",
        "triage.default(Ticket(customer='x', urgent=False)) >> on_ticket",
        "race(triage.optional(), triage) >> on_ticket",
        "agent('d', output=object) >> on_order",
        "triage >> reading('{{ customer.upper() }} {{ input.model_dump() }} {{ x | default(1) }}')",
        "triage >> reading('{% for x in customer %}{{ x.y | default(loop.index) }}{% endfor %}')",
        "dag({'a': a, 'r': reading('{{ a if a is defined }}')}, {'r': 'a?'}, when={'a': bool})",
        "dag({'a': a, 'r': reading('{{ a }}')}, {'r': 'a?'})",
        "triage.optional() >> route({'x': Case(a, when=lambda v: isinstance(v, Failed))},"
        " default=on_ticket, classifier=None)",
        "debate(on_text, [b], judge=c)",
        "reading('{{ customer }} {{ input.plan }}')",
        "each(reading('{{ customer }}'))",
    ],
)
def test_what_can_work_is_no_problem(check, flow):
    assert check(f"flow = {flow}")["problems"] == []


def test_steps_that_code_calls_are_checked_inside(check):
    report = check("""
        inner = triage >> on_order
        @step
        async def flow(text: str) -> str:
            return await flow(text) if text == "again" else await inner(text)
    """)
    assert [problem["where"] for problem in report["problems"]] == ["triage -> on_order"]


def test_a_users_own_pattern_is_taken_at_its_word(check):
    report = check("""
        class Twice(Step):
            async def perform(self, value):
                return await self.parts[0]({"number": 2})
        flow = triage >> Twice("twice", [on_order]) >> on_text
    """)
    assert (report["problems"], report["status"], report["unreached"]) == ([], "ok", [])


def test_a_very_long_pipeline_is_followed_to_its_end(check):
    source = "flow = a\nfor _ in range(10_000):\n    flow >>= on_text\nflow >>= on_order"
    [problem] = check(source, "--timeout", "0.2")["problems"]
    assert problem["where"] == "on_text -> on_order"


def test_nesting_deeper_than_a_run_allows_is_a_problem(check):
    report = check("flow = a\nfor _ in range(200):\n    flow = flow.retry(0)")
    assert "nested more than" in report["problems"][0]["reason"]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_is_sound_and_wholly_reached(check, example):
    report = check(example.read_text("utf-8"))
    assert (report["status"], report["problems"], report["unreached"]) == ("ok", [], [])
