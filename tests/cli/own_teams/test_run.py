import io
import json
import os
import sys

import pytest

pytestmark = pytest.mark.usefixtures("flows")
JSON = "--format=json"


def test_the_json_of_a_finished_run(stretto):
    printed = stretto("run", "flows.py:greeter", "Ada", "--id", "r", JSON)
    report = printed.json
    assert report.pop("usage")["calls"] == 1
    assert printed.code == 0
    assert report == {
        "run": "r",
        "status": "ok",
        "problems": [],
        "output": "Hello.",
        "questions": [],
    }


def test_standard_output_holds_only_the_output(stretto):
    assert stretto("run", "flows.py:echo", "合同").out == "合同\n"
    assert stretto("run", "flows.py:echo", '{"a": "é"}').out == '{\n  "a": "é"\n}\n'


@pytest.mark.parametrize(
    ("flow", "argument", "value"),
    [
        ("order", '{"item": "tea"}', "Order(item='tea', number=1)"),
        ("point", '{"x": 1, "y": 2}', "Point(x=1, y=2)"),
        ("numbers", "[1, 2]", "[1, 2]"),
        ("text", "1.10", "'1.10'"),
        ("text", '{"a": 1}', """'{"a": 1}'"""),
        ("text", '"@ada"', "'@ada'"),
        ("maybe_text", "12", "'12'"),
        ("maybe_text", "null", "None"),
        ("anything", "-12", "-12"),
        ("anything", "[WIP] Fix it", "'[WIP] Fix it'"),
        ("anything", "1e999", "'1e999'"),
    ],
)
def test_the_input_is_read_as_the_flows_type(stretto, flow, argument, value):
    assert stretto("run", f"flows.py:{flow}", argument, JSON).json["output"] == value


@pytest.mark.parametrize(
    ("flow", "name", "data", "value"),
    [
        ("order", "a.json", '{"item": "é"}'.encode("utf-16"), "Order(item='é', number=1)"),
        ("order", "a.txt", b'\xef\xbb\xbf{"item": "t"}', "Order(item='t', number=1)"),
        ("text", "quote", b'"So be it."\r\n', repr('"So be it."\n')),
        ("anything", "log.txt", b'{"a": 1}\n{"a": 2}', repr('{"a": 1}\n{"a": 2}')),
    ],
)
def test_the_input_comes_from_a_file(stretto, folder, flow, name, data, value):
    (folder / name).write_bytes(data)
    assert stretto("run", f"flows.py:{flow}", f"@{name}", JSON).json["output"] == value


def test_the_input_comes_from_standard_input(stretto, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"[1, 2]\n")))
    assert stretto("run", "flows.py:echo", "-", JSON).json["output"] == [1, 2]


@pytest.mark.parametrize(
    ("target", "argument", "said"),
    [
        ("flows.py:order", "tea", 'takes: {"item": text'),
        ("flows.py:order", '{"number": 2}', "item: Field required"),
        ("flows.py:numbers", "[1, 2,]", "not valid JSON"),
        ("flows.py:anything", "[1, 2,]", "not valid JSON"),
        ("flows.py:anything", "{'a': 1}", "not valid JSON"),
        ("flows.py:anything", "{a: 1}", "not valid JSON"),
        ("flows.py:anything", '{"a": NaN}', "NaN is not a finite number"),
        ("flows.py:anything", '{"a": 1, "a": 2}', "'a' is given twice"),
        ("flows.py:text", "caf\udce9", "not valid text"),
        ("flows.py:text", "--dryrun", "Unknown option"),
        ("flows.py:text", "@missing", "missing cannot be read"),
        ("flows.py:text", "@~no-such-user/a", "cannot be read"),
        ("flows.py:text", "@", "after the @"),
        ("flows.py", "x", "greeter"),
        ("flows.py:nothing", "x", "has no 'nothing'"),
        ("flows.py:Order", "x", "is not a step"),
        ("missing.py:flow", "x", "missing.py cannot be read"),
        ("flows:echo", "x", "team.py:flow"),
    ],
)
def test_bad_usage_exits_2_and_starts_no_run(stretto, target, argument, said):
    printed = stretto("run", target, argument)
    assert (printed.code, printed.out) == (2, "")
    assert said in printed.err
    assert stretto("runs", JSON).json["runs"] == []


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (b"\ndef f(:", "line 2"),
        (b"\n\nimport no_such_module", "line 3: ModuleNotFoundError"),
        (b"raise SystemExit(0)", "line 1: SystemExit"),
        ("x = 1".encode("utf-16"), "Save the file as UTF-8"),
        ("x = 'café'".encode("cp1252"), "Save the file as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_imported_is_explained(stretto, folder, source, said):
    (folder / "bad.py").write_bytes(source)
    printed = stretto("run", "bad.py:flow", "x")
    assert (printed.code, said in printed.err) == (2, True), printed.err


def test_a_failed_run_has_no_output_and_resumes_once_mended(stretto, flows):
    printed = stretto("run", "flows.py:broken", "x", "--id", "r")
    assert (printed.code, printed.out) == (3, "")
    assert "ValueError: no luck" in printed.err
    assert "stretto resume r" in printed.err
    flows.write_text(flows.read_text().replace('raise ValueError("no luck")', "return 7"))
    assert stretto("resume", "r").out == "7\n"


def test_a_degraded_run_marks_what_failed_in_its_output(stretto):
    printed = stretto("run", "flows.py:partial", "1", JSON)
    failed = {"step": "broken", "reason": "ValueError: no luck", "type": "stretto.Failed"}
    assert (printed.code, printed.json["status"]) == (3, "degraded")
    assert printed.json["output"] == [1, failed]


def test_a_step_that_exits_does_not_choose_the_exit_code(spawn):
    process = spawn("run", "flows.py:quits", "x", JSON)
    output, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors) == (3, False), errors
    assert "sys.exit(0)" in json.loads(output)["problems"][0]["reason"]


def test_a_number_that_json_lacks_is_written_as_a_string(stretto):
    assert stretto("run", "flows.py:undefined", "x", JSON).json["output"] == {"mean": "NaN"}


def test_what_user_code_prints_stays_out_of_the_json(spawn, flows):
    more = "\nprint('on import')\nimport atexit\natexit.register(print, 'at exit')\n"
    flows.write_text(flows.read_text() + more)
    output, errors = spawn("run", "flows.py:noisy", "1", JSON).communicate()
    assert json.loads(output)["output"] == 1
    for printed in ("on import", "from the step", "from its child", "at exit"):
        assert printed in errors


def test_an_output_is_still_json_where_the_terminal_is_not_unicode(spawn):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    output, _ = spawn("run", "flows.py:echo", '["é"]', env=environment).communicate()
    assert json.loads(output) == ["é"]


def test_an_id_is_kept_from_another_input_and_another_flow(stretto):
    stretto("run", "flows.py:deploy", "x", "--id", "r")
    assert "another input" in stretto("run", "flows.py:deploy", "y", "--id", "r").err
    assert "a run of flows.py:deploy" in stretto("run", "flows.py:echo", "x", "--id", "r").err
    assert stretto("answer", "r", "q1", "yes").out == "deployed\n"


def test_a_run_in_memory_offers_no_command_that_cannot_work(stretto):
    printed = stretto("run", "flows.py:deploy", "x", "--store", ":memory:")
    assert (printed.code, "stretto answer" in printed.err) == (4, False)


def test_an_input_whose_float_has_a_whole_default_can_be_resumed(stretto, folder):
    (folder / "rates.py").write_text(
        "from dataclasses import dataclass\nfrom stretto import step\n\n"
        "@dataclass\nclass Loan:\n    rate: float = 1\n\n"
        "@step\ndef rate(loan: Loan) -> float:\n    return loan.rate\n"
    )

    assert stretto("run", "rates.py:rate", "{}", "--id", "r").code == 0
    assert stretto("resume", "r").code == 0
