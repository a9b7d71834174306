import json
import runpy

import pytest

from stretto import run

pytestmark = pytest.mark.usefixtures("flows")
JSON = "--format=json"


@pytest.fixture
def waiting(stretto, flows):
    return stretto("run", "flows.py:deploy", "x", "--id", "r", JSON)


def test_a_question_parks_the_run_with_exit_4(waiting):
    (question,) = waiting.json["questions"]
    assert (waiting.code, waiting.json["status"], waiting.json["output"]) == (4, "waiting", None)
    assert (question["id"], question["text"]) == ("q1", "Deploy?")
    assert question["schema"] == {"type": "boolean"}
    assert "stretto answer r q1 VALUE" in waiting.err


@pytest.mark.parametrize(("typed", "output"), [("Y", "deployed"), ("no", "held"), ("否", "held")])
def test_an_answer_continues_the_run(stretto, waiting, logged, typed, output):
    printed = stretto("answer", "r", "q1", typed, JSON)
    assert (printed.code, printed.json["status"], printed.json["output"]) == (0, "ok", output)
    assert logged().count("built") == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("r", "q1", "maybe"), "Give yes or no"),
        (("r", "q1", " "), "empty"),
        (("r", "q1", "\udce9"), "not valid text"),
        (("r", "q1", "--yes"), "Unknown option"),
        (("r", "q2", "yes"), "Open: q1"),
        (("other", "q1", "yes"), "no run 'other'"),
    ],
)
def test_a_bad_answer_leaves_the_question_open(stretto, waiting, arguments, said):
    printed = stretto("answer", *arguments)
    assert (printed.code, said in printed.err) == (2, True), printed.err
    assert stretto("answer", "r", "q1", "yes").code == 0


def test_a_run_waits_until_every_question_is_answered(stretto):
    asked = stretto("run", "flows.py:two_questions", "x", "--id", "r", JSON).json["questions"]
    number, order = (question["id"] for question in sorted(asked, key=lambda q: q["text"]))
    first = stretto("answer", "r", number, "-3", JSON)
    assert (first.code, [question["id"] for question in first.json["questions"]]) == (4, [order])
    assert "first answer stands" in stretto("answer", "r", number, "4").err
    last = stretto("answer", "r", order, '{"item": "tea"}', JSON)
    assert last.json["output"] == [-3, {"item": "tea", "number": 1}]


def test_of_two_processes_that_answer_at_once_one_is_refused(waiting, spawn, logged):
    processes = [spawn("answer", "r", "q1", "yes") for _ in range(2)]
    (_, won), (_, lost) = ended = sorted((p.wait(), p.communicate()) for p in processes)
    assert [code for code, _ in ended] == [0, 2]
    assert (won[0], "first answer stands" in lost[1]) == ("deployed\n", True)
    assert logged() == ["built", "deployed"]


def test_a_run_goes_on_in_its_own_folder_from_any_other(stretto, logged, tmp_path, monkeypatch):
    stretto("run", "flows.py:deploy", "x", "--id", "r", "--store", "runs.db")
    monkeypatch.chdir(tmp_path)
    assert stretto("resume", "r", "--store", "work/runs.db").code == 4
    assert stretto("answer", "r", "q1", "yes", "--store", "work/runs.db").code == 0
    assert logged() == ["built", "deployed"]


def test_an_answer_is_kept_while_the_code_is_missing(stretto, waiting, flows, folder):
    moved = flows.rename(folder / "moved.py")
    printed = stretto("answer", "r", "q1", "yes")
    assert (printed.code, "is recorded" in printed.err) == (2, True)
    assert str(folder) in printed.err
    moved.rename(flows)
    assert stretto("resume", "r").out == "deployed\n"


def test_code_that_a_shared_store_names_is_not_imported(stretto, waiting, flows, store, logged):
    store.chmod(0o660)
    printed = stretto("answer", "r", "q1", "yes")
    assert (printed.code, logged()) == (2, ["built"])
    assert "stretto run flows.py:deploy INPUT --id r" in printed.err
    assert stretto("run", "flows.py:deploy", "x", "--id", "r").out == "deployed\n"


def test_for_a_programs_run_an_answer_is_only_recorded(stretto, flows, logged):
    deploy = runpy.run_path(str(flows))["deploy"]
    run(deploy, "x", id="r", interactive=False)
    printed = stretto("answer", "r", "q1", "yes", JSON)
    assert (printed.code, printed.json["status"], printed.json["questions"]) == (0, "waiting", [])
    assert (stretto("resume", "r").code, logged()) == (2, ["built"])
    assert run(deploy, "x", id="r").output == "deployed"


def test_a_live_run_picks_up_its_answer(stretto, spawn, wait_until, logged, folder):
    process = spawn("run", "flows.py:asks_while_busy", "go", "--id", "r", JSON)
    wait_until(lambda: "Deploy?" in stretto("show", "r").out)
    printed = stretto("answer", "r", "q1", "yes", JSON)
    assert (printed.code, printed.json["status"]) == (0, "running")
    wait_until(lambda: "deployed" in logged())
    (folder / "go").touch()
    assert json.loads(process.communicate()[0])["output"] == ["deployed", "go"]
