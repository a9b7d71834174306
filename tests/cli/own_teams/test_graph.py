import re
import sys

import pytest

NODE = re.compile(r'^ *(?:subgraph )?(n\d+) ?[(\[{/]+"([^"]*)"[)\]}/]+$')
EDGE = re.compile(r'^ *(n\d+) (-->|-\.->)(?:\|"([^"]*)"\|)? (n\d+)$')


def text_of(label):
    return re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label.replace("<br>", "\n"))


@pytest.fixture
def graph(stretto, folder, monkeypatch):
    """Gives the labels of a flow's nodes and boxes, and its edges by their ends' names."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def draw(flow):
        prelude = (
            "from stretto import *\nprint('noise')\na, b, c = (Agent(n, 'Go.') for n in 'abc')"
        )
        (folder / "team.py").write_text(f"{prelude}\nflow = {flow}", "utf-8")
        heading, *lines = stretto("graph", "team.py:flow").out.splitlines()
        assert heading == "flowchart TD"
        assert all(NODE.match(n) or EDGE.match(n) or n.strip() == "end" for n in lines)
        labels = {m[1]: text_of(m[2]) for m in map(NODE.match, lines) if m}
        names = {node: label.partition("\n")[0] for node, label in labels.items()}
        edges = [
            " ".join(filter(None, [names[m[1]], m[2], text_of(m[3] or ""), names[m[4]]]))
            for m in map(EDGE.match, lines)
            if m
        ]
        return list(labels.values()), edges

    return draw


def test_a_pipeline_is_a_chain(graph):
    assert graph("a >> b.retry(2).optional()") == (
        ["input", "a", "b\noptional, retry 2", "output"],
        ["input --> a", "a --> b", "b --> output"],
    )


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        ("a.fallback(b) >> c", ["a -.-> on failure b", "a --> c", "b --> c"]),
        ("route({'x': a}, default=b)", ["which? --> x a", "which? --> default b"]),
        ("loop(a, until=bool, max_rounds=3)", ["until --> not yet, up to 3 rounds round"]),
        ("parallel(a, b) >> c", ["a --> all", "b --> all", "all --> c"]),
        ("a.shadow(b)", ["input -.-> shadow b", "a --> output"]),
        ("supervisor(a, [b])", ["a --> task b", "b -.-> report a"]),
    ],
)
def test_a_pattern_has_its_edges(graph, flow, expected):
    assert set(expected) <= set(graph(flow)[1])


def test_a_dag_marks_what_is_conditional(graph):
    flow = "dag({'a': a, 'x': b, 'c': c}, {'x': 'a', 'c': ['input', 'x?']}, when={'x': bool})"
    labels, edges = graph(f"{flow}.named('plan')")
    assert {"plan (dag)", "b\nas x, conditional"} <= set(labels)
    assert edges == ["input --> a", "a --> b", "input --> c", "b -.-> if it ran c", "c --> output"]


@pytest.mark.parametrize(
    "name", ['say "hi"', "a[0] --> b|c", "end", "审查员", "two\nlines", "<br>#35;", "`**x**`"]
)
def test_any_name_stays_text(graph, name):
    labels, _ = graph(f"route({{{name!r}: Agent({name!r}, 'Go.')}}, default=a).named({name!r})")
    assert {name, f"{name} (route)"} <= set(labels)


def test_a_team_file_is_drawn(stretto, folder):
    (folder / "team.yaml").write_text("agents: {a: {instructions: Go.}}\nflow: a\n")
    assert 'n1("a")' in stretto("graph", "team.yaml").out


def test_a_target_that_cannot_be_loaded_exits_2(stretto):
    printed = stretto("graph", "missing.py:flow")
    assert (printed.code, printed.out) == (2, "")
