import json

import pytest

from tests.support.reviewer import command

GOOD = '{"input": "a", "expect": "a"}\n'
CHINESE = {"id": "退款", "input": "我被重复扣款了，请尽快处理。", "contains": "重复扣款"}
AS_YAML = "- " + "\r\n  ".join(f"{key}: {value}" for key, value in CHINESE.items())
AS_JSON = json.dumps(CHINESE, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("用例.JSONL", f"\r\n{AS_JSON}\r\n\r\n".encode("utf-8-sig")),
        ("cases.json", f"[\n{AS_JSON}\n]".encode("utf-16")),
        ("cases.Yml", AS_YAML.encode("gbk")),
    ],
)
def test_files_as_people_save_them_give_the_same_case(evaluate, name, content):
    (case,) = evaluate(content, name=name).json["cases"]
    assert (case["id"], case["output"], case["outcome"]) == ("退款", CHINESE["input"], "passed")


@pytest.mark.parametrize(
    ("target", "line", "message"),
    [
        ("echo", '{"input": "b"}', "checks nothing"),
        ("echo", '{"input": "b", "expect": {}}', "checks nothing"),
        ("echo", '{"input": "b", "not_contains": {"a": []}}', "checks nothing"),
        ("echo", '{"input": "b", "expected": "b"}', "Did you mean 'expect'?"),
        ("echo", '{"input": "b", "expect": 1, "expect": 2}', "given twice"),
        ("echo", '{"input": "a", "expect": "b"}', "also the id of the case on line 1"),
        ("echo", '{"expect": "b"}', "has no input"),
        ("echo", '{"input": "b", "expect": "b"', "not valid JSON"),
        ("echo", '{"input": "b", "matches": "("}', "not a regular expression"),
        ("echo", '{"input": "b", "status": "faild"}', "Did you mean 'failed'?"),
        ("echo", '{"input": "b", "status": "failed", "expect": 1}', "has no output"),
        ("echo", '{"file": "gone.txt", "expect": 1}', "gone.txt cannot be read"),
        ("echo", '{"input": "\\ud800", "expect": 1}', "cannot be stored"),
        ("echo", '{"input": ' + "[" * 200 + "]" * 200 + "}", "nested more than"),
        ("echo", '"b"', "a case is a mapping"),
        ("text", '{"input": 5, "expect": "5"}', "does not fit"),
        ("text", '{"input": "5", "expect": 5}', "Put it in quotes"),
        ("text", '{"input": "b", "expect": {"contains": "b"}}', "Write contains beside expect"),
    ],
)
def test_a_mistake_is_named_by_its_line_before_any_case_runs(
    evaluate, store, target, line, message
):
    printed = evaluate(f"{GOOD}\n{line}\n{GOOD.replace('a', 'z')}", target=target)
    assert printed.code == 2
    assert "cases.jsonl, line 3: " in printed.err
    assert message in printed.err
    assert not store.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.yaml", "- input: {item: a}\n  expect:\n    cuont: 1", "line 3: expect.cuont: "),
        ("c.yaml", "- status: ok\n  input: {item: a, cuont: 2}", "line 2: input.cuont: "),
        ("c.yaml", "- input: {item: a}\n  expect:\n", "line 2: expect: this is empty"),
        ("c.yaml", "cases:\n- input: a", "must be a list"),
        ("c.yaml", "# Later.\n", "has no cases"),
        ("c.json", '[\n{"input": {"item": "a"}, "status": "ok"},\n\n{"input": 1}]', "line 4: "),
        ("c.json", "[]", "has no cases"),
        ("c.jsonl", "\n", "is empty"),
        ("c.csv", "input,expect", "is no case file"),
    ],
)
def test_mistakes_in_other_formats_are_located_too(evaluate, name, content, message):
    printed = evaluate(content, name=name, target="order")
    assert (printed.code, printed.out) == (2, "")
    assert message in printed.err


def test_a_file_is_found_beside_the_cases(evaluate, folder):
    (folder / "suite").mkdir()
    (folder / "suite" / "a.txt").write_text("[1]")
    (folder / "suite" / "b.JSON").write_text("[1]")
    cases = [{"file": "a.txt", "expect": "[1]"}, {"file": "b.JSON", "expect": [1]}]
    printed = evaluate(cases, name="suite/cases.jsonl")
    assert (printed.code, [case["id"] for case in printed.json["cases"]]) == (
        0,
        ["a.txt", "b.JSON"],
    )


def test_a_case_with_no_id_keeps_its_name_when_another_is_put_before_it(evaluate):
    first, second = ({"input": "long " * 20 + end, "contains": "long"} for end in "ab")
    (alone,) = evaluate([second]).json["cases"]
    assert evaluate([first, second]).json["cases"][1]["id"] == alone["id"]


def test_the_fields_of_a_team_file_s_schemas_are_known(folder, capsys):
    (folder / "team.yaml").write_text("""
agents:
  clerk:
    instructions: Decide.
    input: {properties: {text: {type: string}, vip: {type: boolean}}}
    output: {properties: {queue: {type: string}, in-time: {type: boolean}}}
flow: clerk
""")
    (folder / "c.yaml").write_text(
        "- {input: {text: a}, expect: {in-time: true}}\n- {input: {vpi: true}, status: ok}"
    )
    printed = command(capsys)("eval", "team.yaml", "c.yaml")
    assert "line 2: input.vpi: the input has no such field" in printed.err


def test_a_picture_is_given_as_a_file(evaluate, folder):
    (folder / "杯子.PNG").write_bytes(b"\x89PNG\r\n\x1a\n\xff")
    (case,) = evaluate([{"file": "杯子.PNG", "expect": "image/png"}], target="kind").json["cases"]
    assert (case["id"], case["outcome"]) == ("杯子.PNG", "passed")
