import pytest

from stretto import UsageError

AGENTS = "agents:\n  fan: {instructions: Go.}\n  critic: {instructions: Stop.}\n"


def error_of(load, text):
    with pytest.raises(UsageError) as caught:
        load(text)
    return str(caught.value).removeprefix("team/team.yaml, ")


@pytest.mark.parametrize(
    ("flow", "where", "fix"),
    [
        ("fann", "4: flow", "Did you mean 'fan'?"),
        ("\n  - fan\n  - 3", "6: flow[1]", "not 3"),
        ("[]", "4: flow", "at least one step"),
        ("", "4: flow", "no value"),
        ("\n  paralel: [fan]", "5: flow.paralel", "Did you mean 'parallel'?"),
        ("\n  parallel: [fan]\n  race: [fan]", "6: flow.race", "write a list"),
        ("\n  parallel: fan", "5: flow.parallel", "[one, two]"),
        ("\n  parallel: [fan]\n  at_least: 2", "5: flow.parallel", "from 1 to 1"),
        ("\n  - fan: {optional: true}", "5: flow[0].fan", "{step: fan"),
        ("{optional: true}", "4: flow", "does not say what runs"),
        ("\n  step: fan\n  timeout: 30s", "6: flow.timeout", "plain digits"),
        ("\n  step: fan\n  timeout:", "6: flow.timeout", "no value"),
        ("\n  step: fan\n  retry: true", "6: flow.retry", "a whole number, not true"),
        ("\n  step: fan\n  optional: yes", "6: flow.optional", "true or false"),
        ("{step: fan, optional: true, default: 1}", "4: flow.optional", "Remove one"),
        ("{step: fan, retry_delay: 1}", "4: flow.retry_delay", "Add retry"),
        ("\n  dag:\n    fan: {need: [critic]}", "6: flow.dag.fan.need", "Did you mean 'needs'?"),
        ("\n  dag:\n    fan: [critic]", "6: flow.dag.fan", "a mapping, not a list"),
        ("\n  dag:\n    fan:\n    critic: {needs: fn}", "7: flow.dag.critic.needs", "'fan'?"),
        ("\n  dag:\n    fan:\n    critic: {needs: critic}", "7: flow.dag.critic.needs", "cycle"),
        ("\n  dag:\n    fan: {each: critic}", "6: flow.dag.fan.each", "under step"),
        ("{route: {fan: }, default: critic}", "4: flow.otherwise", "takes all the rest"),
        ("{route: {fan: {pattern: (}}, otherwise: fan}", "4: flow.route.fan.pattern", "invalid"),
        (
            "{route: {fan: {keywords: [404]}}, otherwise: fan}",
            "4: flow.route.fan.keywords[0]",
            "quotes",
        ),
        ("{loop: fan, until: len(x) > 3, max_rounds: 2}", "4: flow.until", "file.py:name"),
        ("{loop: fan, until: logic.py:LIMIT, max_rounds: 2}", "4: flow.until", "not a function"),
        ("{swarm: [fan, fan]}", "4: flow.swarm", "Rename one"),
        ("{role: judge}", "4: flow.role", "No agent has the role"),
        ("logic.py:shuot", "4: flow", "Did you mean 'shout'?"),
        ("absent.py:f", "4: flow", "cannot be read"),
        ("fan\nflow: critic", "5: the key 'flow' is a duplicate of line 4", "Remove one"),
        ("fan\nbudget: {call: 3}", "5: budget.call", "Did you mean 'calls'?"),
        ("fan\nmodel: gpt", "5: model", "base_url"),
        ("fan\nmodels: {fast: local}\nmodel: fsat", "6: model", "Did you mean 'fast'?"),
        ("fan\nroles: {critc: {}}", "5: roles.critc", "Did you mean 'critic'?"),
        ("fan\nroles: {fan: {output: {type: integer}}}", "2: agents.fan.role", "cannot serve"),
        ("fan\narbitration: {rules: [{name: a, wins: b}]}", "5: arbitration", "Add the node"),
        (
            "fan\narbitration: {rules: [{name: a, win: b}]}",
            "5: arbitration.rules[0].win",
            "'wins'?",
        ),
    ],
)
def test_an_error_in_the_flow_gives_line_key_and_fix(load, flow, where, fix):
    message = error_of(load, f"{AGENTS}flow: {flow}")
    assert message.startswith(f"line {where}"), message
    assert fix in message


@pytest.mark.parametrize(
    ("line", "key", "fix"),
    [
        ("max_token: 5", "max_token", "Did you mean 'max_tokens'?"),
        ("max_tokens: 5.5", "max_tokens", "a whole number"),
        ("temperature: 3", "temperature", "2 or less"),
        ("prompt: 12", "prompt", "in quotes"),
        ("prompt: {file: absent.md}", "prompt", "cannot be read"),
        ("prompt: {fil: a.md}", "prompt.fil", "Did you mean 'file'?"),
        ("prompt: prompts/a.md", "prompt", "{file: prompts/a.md}"),
        ("prompt: '{{ input'", "prompt", "invalid at line 1"),
        ("prompt: '{{ " + "(" * 2000 + "'", "prompt", "nested too deeply"),
        ("prompt: '{{ size }}'\n    input: {properties: {n: {}}}", "prompt", "can use: input, n"),
        ("output: string", "output", "{type: string}"),
        ("output: logic.py:LIMIT", "output", "not a type"),
        ("output: {type: strng}", "output.type", "Did you mean 'string'?"),
        ("output: {requried: [a]}", "output.requried", "Did you mean 'required'?"),
        ("output: {properties: {why: {}}, required: [wy]}", "output.required", "'why'?"),
        ("output: {$ref: other.json}", "output.$ref", "never read"),
        ("output: {$dynamicRef: other.json}", "output.$dynamicRef", "no keyword"),
        ("output: {items: {$ref: '#'}}", "output", "refers to itself"),
        ("output: {$ref: '#/$defs/a'}", "output.$ref", "leads to no schema"),
        ("tools: [serch]", "tools[0]", "file.py:name"),
        ("tools: [a]", "tools", "a -> a"),
        ("tools: [{mcp: x, arg: [y]}]", "tools[0].arg", "Did you mean 'args'?"),
        ("tools: [logic.py:LIMIT]", "tools[0]", "tool"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_in_an_agent_gives_line_key_and_fix(load, line, key, fix):
    message = error_of(load, f"agents:\n  a:\n    instructions: Go.\n    {line}\nflow: a")
    assert message.startswith(f"line 4: agents.a.{key}: "), message
    assert fix in message


def test_a_comma_between_braces_does_not_cut_instructions_short(load):
    text = "agents: {a: {instructions: Judge names, tests and style.}}\nflow: a"
    assert "put quotes around text that holds a comma" in error_of(load, text)


@pytest.mark.parametrize("text", ["# only a comment", "- fan", "hello"])
def test_a_file_that_is_no_team_points_to_the_starter(load, text):
    assert "stretto init" in error_of(load, text)


def test_a_key_in_the_file_is_refused_and_not_shown(load):
    message = error_of(load, f"{AGENTS}flow: fan\nmodel: {{name: 'openai:x', api_key: sk-secret}}")
    assert "never holds a key" in message
    assert "sk-secret" not in message


def test_a_remote_schema_is_refused(load, server):
    text = (
        f"agents: {{a: {{instructions: Go., input: {{not: {{$ref: '{server.url}'}}}}}}}}\nflow: a"
    )
    assert "never read" in error_of(load, text)


def test_a_deep_or_multiplied_flow_is_refused(load):
    assert "nested more than 60 deep" in error_of(load, "flow: " + "[" * 100_000)
    levels = "".join(f"  - &n{n + 1} [*n{n}, *n{n}, *n{n}]\n" for n in range(30))
    assert "aliases expanded" in error_of(load, f"{AGENTS}flow:\n  - &n0 fan\n{levels}")
