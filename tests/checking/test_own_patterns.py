import ast
from pathlib import Path

import stretto
from tests.support.reviewer import command

BOTH = """
class Both(Step):
    def __init__(self, *members):
        super().__init__("both", members)

    async def perform(self, value, /):
        return [await member(value, branch=n) for n, member in enumerate(self.parts)]

    def wire(self, wiring, value, /):
        with wiring.box(self):
            outputs = Wire.any_of(wiring.send(value, member) for member in self.parts)
            return wiring.node("collect", outputs).as_list()
"""


def test_the_edges_into_and_out_of_a_users_pattern_are_checked(check):
    problems = check(f"{BOTH}flow = triage >> Both(on_ticket, on_order) >> on_text")["problems"]
    assert [problem["where"] for problem in problems] == [
        "triage -> on_order",
        "on_ticket or on_order -> on_text",
    ]
    assert check(f"{BOTH}flow = triage >> Both(on_ticket, a) >> each(on_text)")["sound"]


def test_a_users_pattern_is_drawn_as_it_says(check, capsys):
    check(f"{BOTH}flow = Both(a, b)")
    lines = [line.strip() for line in command(capsys)("graph", "team.py:flow").out.splitlines()]
    assert lines[3:7] == ['n2("a")', 'n3("b")', 'n4(["collect"])', "end"]
    assert lines[8:] == ["n0 --> n2", "n0 --> n3", "n2 --> n4", "n3 --> n4", "n4 --> n6"]


def test_a_wire_method_that_returns_nothing_is_told_what_to_return(check, capsys, folder):
    check(f"{BOTH}flow = Both(a, b)")
    file = folder / "team.py"
    file.write_text(file.read_text("utf-8").replace("return wiring.node", "wiring.node"), "utf-8")
    printed = command(capsys)("graph", "team.py:flow")
    assert printed.code == 2
    assert "Both.wire must return the Wire of its output" in printed.err


def test_the_built_in_patterns_import_only_what_stretto_exports():
    files = (Path(stretto.__file__).parent / "patterns").glob("*.py")
    imported = {
        alias.name
        for file in files
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("stretto")
        if not node.module.startswith("stretto.patterns")
        for alias in node.names
    }
    assert "Role" in imported
    assert imported - set(stretto.__all__) == set()
