import asyncio

from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families

import stretto
from stretto import Agent, ask, each, step
from stretto.cli.main import run as command
from stretto.testing import ScriptedModel, fail
from tests.support.site import Site, eventually

ODD_NAME = '作者 "one" \\ {two}'


def scrape(site):
    families = text_string_to_metric_families(site.get("/metrics").raise_for_status().text)
    return {
        (sample.name.removeprefix("stretto_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def write(reply, name="writer", cost=0.25, **options):
    model = ScriptedModel({name: [reply]}, cost_per_call=cost)
    return stretto.run(Agent(name, "Write."), "x", model=model, **options)


@step
async def approve(_: object) -> bool:
    return await ask("Go?", bool)


def test_counters_follow_the_runs_of_others_and_outlast_a_resume_and_a_prune():
    usage = write("text", id="first").usage
    with Site() as site:
        write(fail(), id="second")
        write("text", ODD_NAME, cost=None)
        stretto.run(approve, "x")
        before = scrape(site)
        assert before["runs_ended_total", "failed", "writer"] == 1
        assert before["input_tokens_total", "writer"] == usage.input_tokens
        assert before["agent_tasks_total", "writer", "failed"] == 1
        assert before["agent_response_seconds_bucket", "writer", "640.0"] == 2
        assert before["agent_response_seconds_sum", "writer"] > 0
        assert before["run_seconds_total", "ok", "writer"] > 0
        assert before["unpriced_calls_total", ODD_NAME] == 1
        assert before["unfinished_runs", "waiting", "approve"] == before["open_questions",] == 1

        write("text", id="second")
        write("text", cost=1, dry_run=True)
        command(["prune", "first", "second"])
        after = scrape(site)
        assert all(after[key] >= amount for key, amount in before.items())
        assert after["runs_ended_total", "ok", "writer"] == 2
        assert after["agent_tasks_total", "writer", "ok"] == 2
        assert after["cost_dollars_total", "writer"] == 1.5

        newer = site.get("/metrics", headers={"Accept": "application/openmetrics-text"}).text
        kinds = {family.type for family in openmetrics.text_string_to_metric_families(newer)}
        assert kinds == {"counter", "gauge", "histogram"}
        assert site.get("/metrics", headers={"Authorization": "Bearer no"}).status_code == 401


def test_queues_are_shown_and_names_past_the_limit_are_summed(monkeypatch):
    monkeypatch.setattr("stretto.server.metrics.MAX_NAMES", 2)
    flow = each(Agent("writer", "Write.", max_concurrent_tasks=1))
    model = ScriptedModel({"writer": lambda _: asyncio.Future()})
    with Site(flow, model=model, max_runs=1) as site:
        assert scrape(site)["runs_ended_total", "failed", "each"] == 0
        site.start("each", [1, 2, 3, 4])
        site.start("each", [5])
        eventually(lambda: scrape(site).get(("agent_queue_length", "writer")) == 3)
        busy = scrape(site)
        for name in "abc":
            write("text", name)
        crowded = scrape(site)
    assert busy["agent_active", "writer"] == busy["agent_bottleneck", "writer"] == 1
    assert (busy["unfinished_runs", "running", "each"], busy["server_queued_runs",]) == (2, 1)
    assert [crowded["runs_ended_total", "ok", team] for team in ("a", "(other)")] == [1, 2]
    assert not any("c" in key for key in crowded)
