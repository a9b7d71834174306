import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import stretto as library
from stretto.cli.options import ModelOptions
from stretto.cli.serve import load_teams
from stretto.server.service import read_request
from stretto.testing import ScriptedModel
from tests.server.api.flows import echo, fetch, held, hurried, namer, release
from tests.support.counsel import lawyer
from tests.support.reviewer import script
from tests.support.site import Site, eventually, team_of

RUNS = "/api/v1/runs"


def keyed(site, key, team, value):
    return site.post(RUNS, json={"team": team, "input": value}, headers={"Idempotency-Key": key})


def refusal(response):
    return response.status_code, response.json()["detail"]


def test_a_run_is_started_read_listed_and_run_again(stretto):
    model = ScriptedModel({"namer": ["水壶", "Boil"]})
    with Site(namer, fetch, model=model) as site:
        assert [t["name"] for t in site.get("/api/v1/teams").json()["teams"]] == ["namer", "fetch"]
        started = site.post(RUNS, json={"team": "namer", "input": "a kettle"})
        first = site.until(started.json()["run"], "ok")
        assert site.get(started.headers["location"]).json() == first
        shown = json.loads(stretto("show", first["run"], "--format", "json").out)
        shared = shown.keys() - {"routes", "steps"}
        assert {name: first[name] for name in shared} == {name: shown[name] for name in shared}

        again = site.until(site.post(f"{RUNS}/{first['run']}/rerun").json()["run"], "ok")
        assert (again["output"], again["usage"]["reused_calls"]) == ("水壶", 1)
        anew = site.post(f"{RUNS}/{first['run']}/rerun", json={"reuse": False}).json()["run"]
        assert site.until(anew, "ok")["output"] == "Boil"

        failed = site.until(site.start("fetch", "page"), "failed")
        assert (
            site.get(RUNS, params={"status": "failed"}).json()["runs"][0].items() < failed.items()
        )
        Path("page").write_text("mended")
        assert site.post(f"{RUNS}/{failed['run']}/resume").json()["status"] != "failed"
        assert site.until(failed["run"], "ok")["output"] == "mended"

        page = site.get(RUNS, params={"team": "namer", "limit": 2}).json()
        rest = site.get(RUNS, params={"team": "namer", "before": page["next"]}).json()
        assert [r["run"] for r in page["runs"] + rest["runs"]] == [anew, again["run"], first["run"]]
        assert rest["next"] is None

        for body, status, words in [
            ({"team": "teams.py:namer", "input": 1}, 404, "Its teams: namer, fetch"),
            ({"team": "fetch", "input": 1}, 422, "does not fit fetch"),
            ({"team": "namer", "input": 1, "model": "other"}, 422, "body.model"),
        ]:
            code, detail = refusal(site.post(RUNS, json=body))
            assert code == status and words in detail
        assert refusal(site.get(f"{RUNS}/nothing")) == (404, "There is no run 'nothing'.")


def test_a_key_gives_one_run_however_often_and_wherever_it_is_sent(folder):
    value = {"a": 1, "b": 2}
    with Site(echo, held) as site, Site(echo) as other, ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda s: keyed(s, "k", "echo", value), [site, other] * 4))
        assert sorted(reply.status_code for reply in replies) == [200] * 7 + [202]
        (run,) = {reply.json()["run"] for reply in replies}
        assert keyed(other, "k", "echo", {"b": 2, "a": 1}).json()["run"] == run
        assert keyed(site, "k", "echo", {"a": 2}).status_code == 409
        assert keyed(site, "other", "echo", "x").json()["run"] != run
        assert keyed(site, "other", "held", "x").status_code == 409
        assert len(site.get(RUNS).json()["runs"]) == 2


def that_first(act, team):
    """The team, which calls `act` as the server works out a run's budget."""

    class Acting(library.Team):
        def budget_for(self, value, model):
            act()
            return library.Budget()

    return Acting(**vars(team))


def test_a_key_that_another_server_has_just_used_runs_nothing_again(folder):
    def overtaken():
        site.until(keyed(site, "k", "fetch", "page").json()["run"], "failed")
        Path("page").touch()

    slow = that_first(overtaken, team_of(fetch, ScriptedModel({})))
    with Site(fetch) as site, Site(slow) as other:
        reply = keyed(other, "k", "fetch", "page")
    assert (reply.status_code, reply.json()["status"]) == (200, "failed")


def test_any_id_is_reached_and_none_is_taken_for_another(folder):
    ids = ["a", "a/events", "a/cancel", "a/findings", "a%2Fevents", "a/../a", "/", "评审 ?#+%"]
    segments = {run: quote(run, safe="") for run in ids} | {".": "-.", "..": "-.."}
    for run in segments:
        library.run(release, run, id=run)
    with Site() as site:
        for run, segment in segments.items():
            address = f"{RUNS}/{segment}"
            assert site.get(address).json()["questions"][0]["text"] == f"Deploy {run}?"
            answered = site.post(f"{address}/questions/q1/answer", json={"value": True})
            assert answered.json()["run"] == site.post(f"{address}/cancel").json()["run"] == run
            assert f'"run": {json.dumps(run)}' in site.get(f"{address}/events").text
            assert f"Run {run} is not a review" in site.get(f"{address}/findings").json()["detail"]
        assert site.post(f"{RUNS}/a%2Fcancel").status_code == 405


def test_runs_take_turns_and_a_full_queue_refuses(stretto, logged):
    # On a server of its own, since a run reads as waiting a moment before it gives up its slot.
    with Site(release) as site:
        site.until(waiting := site.start("release", "v1"), "waiting")
    with Site(held, release, max_runs=1, max_queued=2) as site:
        first, second, third = (keyed(site, n, "held", n).json() for n in ("a", "b", "c"))
        assert [run["queued"] for run in (first, second, third)] == [False, True, True]
        eventually(lambda: logged() == ["v1", "a"])
        full = keyed(site, "d", "held", "d")
        assert (full.status_code, full.headers["retry-after"]) == (429, "5")
        assert keyed(site, "c", "held", "c").status_code == 200
        assert "running already" in refusal(site.post(f"{RUNS}/{first['run']}/resume"))[1]

        # An answer is never refused for want of room.
        answered = site.post(f"{RUNS}/{waiting}/questions/q1/answer", json={"value": True})
        assert answered.json()["queued"] and site.service.queue_length == 3
        assert stretto("cancel", second["run"]).code == 0
        assert site.post(f"{RUNS}/{first['run']}/cancel").json()["status"] == "cancelled"
        Path("go").touch()
        assert site.until(waiting, "ok")["output"] == "deployed"
        assert site.read(third["run"])["status"] == "ok"
        assert site.read(second["run"])["status"] == "cancelled"
        assert logged() == ["v1", "a", "c"]


def test_an_answer_says_that_its_run_goes_on_though_the_server_noticed_it_first(folder):
    noticed = asyncio.Event()
    with Site(release) as site:
        run = site.until(site.start("release", "v1"), "waiting")["run"]
        runtime = site.service.runtime
        answer, reopen = runtime.answer, runtime.reopen

        async def answer_and_be_overtaken(*given):
            await answer(*given)
            await noticed.wait()

        async def reopen_slowly(*given, **options):
            noticed.set()
            await asyncio.sleep(0.2)
            return await reopen(*given, **options)

        runtime.answer, runtime.reopen = answer_and_be_overtaken, reopen_slowly
        answered = site.post(f"{RUNS}/{run}/questions/q1/answer", json={"value": True})
        assert answered.json()["status"] in ("running", "ok")


def test_a_waiting_run_goes_on_when_answered_from_anywhere_or_out_of_time(stretto, logged):
    with Site(release, hurried) as site:
        late = site.start("hurried", "")
        by_api, by_hand = (site.until(site.start("release", v), "waiting")["run"] for v in "12")
        asked = site.get("/api/v1/questions").json()["questions"]
        assert [q["question"]["text"] for q in asked][-2:] == ["Deploy 1?", "Deploy 2?"]

        def answer(question, value):
            return site.post(f"{RUNS}/{by_api}/questions/{question}/answer", json={"value": value})

        tries = [("q2", True), ("q1", "perhaps"), ("q1", False), ("q1", True)]
        assert [answer(*attempt).status_code for attempt in tries] == [404, 422, 200, 409]
        assert "goes on in its server" in stretto("answer", by_hand, "q1", "yes").err
        outputs = [site.until(run, "ok")["output"] for run in (by_api, by_hand, late)]
        assert outputs == ["held", "deployed", "nobody"]
        assert logged() == ["1", "2"]


def test_the_command_lines_run_goes_on_here_only_as_it_began(stretto, offered):
    obstacles = {
        "dry": (["served.py:fetch", "--dry-run"], "it is a dry run"),
        "model": (["served.py:fetch", "--model", "ollama:other"], "another model"),
        "team": (["served.py:release"], "not named at start-up"),
    }
    for run, (words, _) in obstacles.items():
        stretto("run", words[0], "page", "--id", run, *words[1:])
    stretto("run", "./served.py:fetch", "page", "--id", "plain")
    library.run(fetch, "page", id="program")
    library.run(echo, "page", id="done")

    with Site(*offered("served.py:fetch")) as site:
        for run, (_, reason) in obstacles.items():
            for action in ("resume", "rerun"):
                status, detail = refusal(site.post(f"{RUNS}/{run}/{action}"))
                assert status == 409 and reason in detail and f"stretto resume {run}" in detail
        assert "and id='program'" in refusal(site.post(f"{RUNS}/program/resume"))[1]
        assert "with reuse='done'" in refusal(site.post(f"{RUNS}/done/rerun"))[1]
        answered = site.post(f"{RUNS}/team/questions/q1/answer", json={"value": True})
        assert answered.json()["status"] == "waiting"

        served = site.until(keyed(site, "k", "fetch", "page").json()["run"], "failed")["run"]
        Path("page").write_text("mended")
        assert site.post(f"{RUNS}/plain/resume").status_code == 202
        assert site.until("plain", "ok")["output"] == "mended"
        assert stretto("resume", served).out == "mended\n"
        assert [keyed(site, "k", "fetch", page).status_code for page in ("page", "x")] == [200, 409]


def test_a_run_whose_agent_has_changed_is_refused_once_and_can_be_run_again(folder, caplog):
    def team(instructions):
        return (library.Agent("namer", instructions) >> held).named("team")

    model = ScriptedModel({"namer": lambda _: "kettle"})
    with Site(team("Be brief."), model=model) as site:
        run = site.start("team", "x")
        eventually(Path("log").exists)
    with Site(that_first(lambda: 1 / 0, team_of(team("Be brief."), model))) as site:
        assert site.read(run)["status"] == "interrupted" and "ZeroDivisionError" in caplog.text
    caplog.clear()
    with Site(team("Be bold."), model=model) as site:
        assert site.read(run)["status"] == "interrupted"
        status, detail = refusal(site.post(f"{RUNS}/{run}/resume"))
        assert status == 409 and "have changed since" in detail
        Path("go").touch()
        site.until(site.post(f"{RUNS}/{run}/rerun").json()["run"], "ok")
    assert caplog.text.count(f"Run {run} cannot go on") == 1


def test_a_reviews_budget_suits_the_weakest_of_its_models(folder):
    def calls(model, config):
        (team,) = load_teams(["review"], ModelOptions(model=model), config=config)
        change = read_request(team, {"text": "x = 1;\n" * 2000, "filename": "app.js"})
        return team.budget_for(change, team.model).calls

    Path("own.yaml").write_text("review: {agents: {security: {model: local}}}")
    large = "openai:gpt-5-mini"
    assert calls(large, Path("own.yaml")) == calls("local", None) > calls(large, None)


def test_the_built_in_reviews_read_only_the_text_that_is_sent(offered):
    review, contract = offered("review", "contract")
    models = ScriptedModel(script(fixer=[{"patches": []}])), lawyer()
    with Site(replace(review, model=models[0]), replace(contract, model=models[1])) as site:
        code = {"text": "x = 1;  // FLAG security high\n", "filename": "/no/such/app.js"}
        report = site.until(site.start("review", code), "ok")["output"]
        assert [finding["line"] for finding in report["findings"]] == [1]

        text = "1. Liability\nThe Client shall bear unlimited liability.\n\n2. Term\nOne year.\n"
        report = site.until(site.start("contract", {"text": text}), "ok")["output"]
        assert "unlimited" in report["findings"][0]["points"][0]["quote"]
        for extra in ({"playbook": "mine.yaml"}, {"party": "Nobody"}, {"text": " "}):
            given = {"team": "contract", "input": {"text": text} | extra}
            assert site.post(RUNS, json=given).status_code == 422


def test_a_commands_run_keeps_its_own_budget_here_until_a_resume_raises_it(stretto, offered):
    stretto("run", "served.py:fetch", "page", "--id", "r", "--max-calls", "3")
    with Site(*offered("served.py:fetch"), limits={"calls": 1, "tokens": 500}) as site:

        def budget_after(**body):
            site.post(f"{RUNS}/r/resume", json=body).raise_for_status()
            site.until("r", "failed")
            budget = asyncio.run(stored_budget())
            return budget.calls, budget.tokens

        async def stored_budget():
            async with library.Runtime() as runtime:
                return (await runtime.get("r")).spec.budget

        assert budget_after() == (3, 500)
        assert budget_after(budget={"tokens": 400}) == budget_after() == (3, 400)
        over_the_servers = {"tokens": 501}, {"tokens": None}
        for bad in ({"calls": -1}, {"calls": 1.5}, {"dollars": 1}, *over_the_servers):
            assert site.post(f"{RUNS}/r/resume", json={"budget": bad}).status_code == 422
