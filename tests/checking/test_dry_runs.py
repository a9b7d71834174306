from textwrap import dedent

import pytest

from tests.support.reviewer import command


def trials(report):
    return {trial.pop("agent"): trial for trial in report["failures"]}


def test_each_failure_shows_what_the_team_then_does(check):
    report = check("flow = a.fallback(b) >> triage.optional() >> c >> on_text.default('none')")
    found = {name: tuple(trial.values()) for name, trial in trials(report).items()}
    assert found == {
        "a": ([], "degraded", [], ["a fell back to b"]),
        "b": (["a"], "failed", ["triage", "c", "on_text"], []),
        "triage": ([], "degraded", [], ["went on without triage"]),
        "c": ([], "failed", ["on_text"], []),
        "on_text": ([], "degraded", [], ["on_text gave its default"]),
    }


def test_no_model_is_called_and_nothing_is_stored(check, server, store, monkeypatch):
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    server.respond = lambda seen: pytest.fail("a model was called")
    report = check(f"""
        own = Model("m", base_url="{server.url}")
        flow = a >> agent("named", model="big") >> agent("own", model=own)
    """)
    assert (report["status"], report["unreached"]) == ("ok", [])
    assert not store.parent.exists()


def test_effects_are_not_run_and_other_functions_are(check, folder):
    report = check("""
        from pathlib import Path
        @step
        def plain(text: str) -> str:
            print("noise")
            return str(Path("plain").touch())
        @step(effects=True)
        def send(text: str) -> None:
            Path("sent").touch()
        flow = plain >> send
    """)
    assert (report["functions_run"], report["effects_not_run"]) == (["plain"], ["send"])
    assert ((folder / "plain").exists(), (folder / "sent").exists()) == (True, False)


@pytest.mark.parametrize(
    "flow",
    [
        "route({'x': route({'y': a, 'z': b}, default=c), 'w': triage}, default=on_text)",
        "route({'x': Case(a, keywords='退款'), 'y': Case(b, keywords='bug')}, default=c,"
        " classifier=None)",
        "triage >> route({'x': Case(a, when=lambda t: t.urgent)}, default=b, classifier=None)",
        "supervisor(triage, [a, b, c, on_text])",
        "plan([a, agent('typed', input=Letter)])",
        "swarm([a, b, c])",
        "Registry(agent('d', role='r'), agent('e', role='r')).role('r')",
        "person('Go?', bool) >> route({'x': Case(a, when=bool)}, default=b, classifier=None)",
    ],
)
def test_every_case_and_worker_is_reached(check, flow):
    report = check(f"class Letter(BaseModel):\n    to: str\nflow = {flow}")
    assert (report["status"], report["unreached"], report["notes"]) == ("ok", [], [])


def test_an_agent_that_no_value_reaches_is_named_and_the_input_can_reach_it(check):
    source = r"flow = route({'x': Case(a, pattern=r'\d{4}')}, default=b, classifier=None)"
    assert check(source)["unreached"] == ["a"]
    assert check(source, "--input", "order 1234")["unreached"] == ["b"]


@pytest.mark.parametrize(
    "flow",
    [
        "a.check(lambda text: 'Dear' in text)",
        "loop(a, until=lambda text: len(text) > 99, max_rounds=3)",
        "a >> step(lambda text: int(text))",
        "triage >> step(lambda ticket: {'Acme': 1}[ticket.customer])",
        "agent('d', output=Annotated[str, Field(pattern='^[0-9]+$')])",
        "agent('d', input=Annotated[str, Field(pattern='^[0-9]+$')])",
        "person('Code?', Annotated[str, Field(pattern='^[0-9]+$')])",
        "step(lambda undeclared: undeclared['customer'])",
    ],
)
def test_what_only_a_generated_value_causes_is_a_note(check, flow):
    report = check(f"flow = {flow}")
    assert report["problems"] == []
    assert report["notes"]


@pytest.mark.parametrize(
    ("flow", "where", "words"),
    [
        ("triage >> step(lambda t: t.custmer, name='f')", "f", "custmer"),
        ("step(lambda text: undefined, name='f')", "f", "NameError"),
        (
            "triage.optional() >> step(lambda t: t.customer, name='f')",
            "f, after triage failed",
            "Failed",
        ),
        ("a >> step(lambda text: 1) >> on_ticket", "on_ticket", "its input is invalid"),
        ("dag({'a': a, 'b': b}, {'b': 'a'}, when={'b': lambda n: n['zz']})", "condition[b]", "zz"),
    ],
)
def test_a_fault_in_undeclared_code_is_a_problem(check, flow, where, words):
    [problem] = check(f"flow = {flow}")["problems"]
    assert problem["where"] == where
    assert words in problem["reason"]


def test_a_retrys_delay_is_not_waited_for(check):
    report = check("flow = a.retry(3, delay=300).fallback(b)", "--timeout", "20")
    assert trials(report)["a"]["recoveries"] == ["a fell back to b"]


def test_a_step_that_never_ends_is_stopped(check):
    report = check("flow = a >> step(lambda _: asyncio.Event().wait())", "--timeout", "1")
    assert (report["status"], report["untried"], report["problems"]) == ("cancelled", ["a"], [])
    assert "time limit" in report["notes"][0]["reason"]


def test_no_mcp_server_is_started_and_only_tools_that_are_steps_are_called(check, folder):
    (folder / "server.py").write_text("open('started', 'w')")
    report = check("""
        import sys
        def search(query: str) -> str:
            return open("searched", "w").name
        servers = [McpServer(sys.executable, ["server.py"], approval=n) for n in (False, ["x"])]
        flow = agent("lead", output=Order, tools=[search, on_ticket, a, *servers])
    """)
    assert (report["status"], report["unreached"], report["notes"]) == ("ok", [], [])
    assert trials(report)["on_ticket"]["status"] != "failed"
    assert {path.name for path in folder.iterdir()} == {"server.py", "team.py"}


@pytest.mark.parametrize("mark", ["effects", "approval"])
def test_a_marked_tool_is_not_run_even_if_it_is_a_step(check, folder, mark):
    check(f"""
        @step
        def send(text: str) -> str:
            return open("sent", "w").name
        flow = agent("lead", tools=[tool(send, {mark}=True)])
    """)
    assert not (folder / "sent").exists()


def test_the_functions_that_will_run_are_named_before_any_does(capsys, folder):
    (folder / "named.py").write_text(
        dedent("""
        import sys
        from stretto import step
        @step
        def plain(text: str) -> str:
            print("it ran", file=sys.stderr)
            return text
        @step(effects=True)
        def send(text: str) -> None: ...
        def is_short(text):
            return True
        flow = plain.check(is_short) >> send
    """)
    )
    first, second, *_ = command(capsys)("check", "named.py:flow").err.splitlines()
    assert (first.endswith("effects=True: plain, is_short (check)"), second) == (True, "it ran")


def test_a_run_inside_a_step_calls_no_model_and_stores_nothing(check, server, store):
    report = check(f"""
        import stretto
        @step
        def flow(text: str) -> str:
            return stretto.run(a, text, model=Model("m", base_url="{server.url}")).output
    """)
    assert (report["status"], server.seen, store.exists()) == ("ok", [], False)


@pytest.mark.parametrize("flow", ["step(send)", "step(lambda text: send(text))"])
def test_a_marked_tool_is_not_run_by_code_either(check, folder, flow):
    check(f"""
        from pathlib import Path
        @tool(effects=True)
        def send(text: str) -> None:
            Path("sent").touch()
        flow = {flow}
    """)
    assert not (folder / "sent").exists()
