import inspect
import sys
from pathlib import Path

import pytest

import stretto
from stretto import Agent, Model, UsageError
from stretto.core import Schema, incompatibility
from stretto.teamfile.agents import AgentSection
from stretto.testing import ScriptedModel
from tests.support.chat_server import completion

ORDER = """
    agents:
      reader:
        instructions: Read.
        output: &order
          $defs: {count: {type: integer, minimum: 1}}
          properties: {count: {$ref: '#/$defs/count'}, part-no: {type: string}, note: {}}
          required: [count]
      clerk: {instructions: Serve., input: *order, prompt: "{{ count }} pieces"}
    flow: [reader, clerk]
"""


def echo(request):
    return request.text


def test_an_agent_takes_every_argument_that_it_does_in_python():
    assert {"name", *AgentSection.model_fields} == set(inspect.signature(Agent).parameters)


def test_an_inline_schema_checks_the_reply_and_fills_the_next_prompt(load):
    model = ScriptedModel({"reader": [{"count": 0}, {"count": "2"}, {"count": 2}], "clerk": echo})
    result = stretto.run(load(ORDER).flow, "two", model=model)
    assert "2 pieces" in result.output
    assert result.usage.calls == 4


def test_an_inline_schema_keeps_a_value_as_it_is(load):
    order = {"count": 1, "part-no": "007", "other": [1]}
    reader = load(ORDER).agents["reader"]
    assert stretto.run(reader, "x", model=ScriptedModel({"reader": [order]})).output == order


def test_an_inline_schema_checks_the_input_before_anything_is_spent(load):
    schema = Schema(load(ORDER).agents["clerk"].takes)
    with pytest.raises(ValueError, match="count: 0 is less than the minimum of 1"):
        schema.check({"count": 0})
    assert "no field 'count'" in incompatibility({"properties": {"size": {}}}, schema.json_schema)


def test_a_python_file_is_imported_once_even_by_another(load):
    Path("team/shapes.py").write_text(
        "import dataclasses\nopen('log', 'a').write('x')\n"
        "@dataclasses.dataclass\nclass Size:\n    n: int\n"
    )
    Path("team/uses.py").write_text("from shapes import Size\ndef twice(s: Size): return 2 * s.n")
    team = load("""
        agents: {a: {instructions: Count., output: shapes.py:Size, input: ./shapes.py:Size}}
        flow: [a, uses.py:twice]
    """)
    assert Path("log").read_text() == "x"
    assert stretto.run(team.flow, {"n": 1}, model=ScriptedModel({"a": [{"n": 4}]})).output == 8


@pytest.mark.parametrize("text", ["请检查main.py:是否有错误", "main.py:12", "{{input}}.py:main"])
def test_instructions_that_only_mention_a_file_are_text(load, text):
    team = load(f"agents: {{a: {{instructions: '{text}'}}}}\nflow: a")
    stretto.run(team.flow, "x", model=(model := ScriptedModel({"a": ["ok"]})))
    assert text.replace("{{input}}", "x") in model.requests[0].text


def test_two_teams_may_each_have_a_file_of_one_name(load):
    for number in (1, 2):
        Path("team/number.py").write_text(f"def get(_): return {number}")
        assert stretto.run(load("flow: number.py:get").flow, "").output == number


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_prompt_file_reads_alike_however_it_was_saved(load, encoding):
    Path("team/提示").mkdir()
    Path("team/提示/甲.md").write_bytes("请审查这份合同。\r\n{{ input }}\r\n".encode(encoding))
    team = load("agents: {a: {instructions: {file: 提示\\甲.md}}}\nflow: a")
    model = ScriptedModel({"a": lambda request: request.messages[0].text})
    assert stretto.run(team.flow, "x", model=model).output == "请审查这份合同。\nx"


def test_an_agent_may_have_one_of_the_named_models(load, server):
    team = load(f"""
        models: {{near: {{name: small, base_url: "{server.url}", price: [1, 2]}}}}
        model: near
        agents: {{a: {{instructions: Go., model: near}}}}
        flow: a
    """)
    assert team.model == Model("small", base_url=server.url, price=(1, 2))
    server.script(completion("from there"))
    assert stretto.run(team.flow, "x", model=ScriptedModel({})).output == "from there"


def test_tools_are_functions_and_agents_declared_anywhere(load, server):
    team = load("""
        agents:
          a:
            instructions: Go.
            tools: [logic.py:words, b, {tool: logic.py:shout, name: yell, approval: true}]
          b: {instructions: Help.}
        flow: a
    """)
    assert list(team.agents) == ["a", "b"]
    stretto.run(team.flow, "x", model=Model("m", base_url=server.url))
    assert all(name in str(server.seen[0].body) for name in ("words", "Help.", "yell"))


def test_an_mcp_server_starts_in_the_teams_folder_with_the_variables_named(
    load, server, monkeypatch
):
    Path("team/served.py").write_text(
        "import os\nfrom mcp.server.mcpserver import MCPServer\napp = MCPServer('notes')\n"
        "app.tool(name=os.environ['OWN'] + os.environ['HANDED'])(lambda: 'x')\napp.run()"
    )
    text = f"""
        agents:
          a:
            instructions: Go.
            tools:
              - mcp: '{sys.executable}'
                args: [served.py]
                env: {{OWN: look}}
                pass_env: [HANDED]
        flow: a
    """
    with pytest.raises(UsageError, match="HANDED is not set"):
        load(text)
    monkeypatch.setenv("HANDED", "_up")
    stretto.run(load(text).flow, "x", model=Model("m", base_url=server.url))
    assert "look_up" in str(server.seen[0].body)
