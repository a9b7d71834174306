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


def test_metrics_follow_the_runs_of_others_through_a_resume_and_a_prune():
    usage = write("text", id="first").usage
    with Site() as site:
        assert scrape(site)["runs", "ok", "writer"] == 1
        write(fail(), id="second")
        write("text", ODD_NAME, cost=None)
        stretto.run(approve, "x")
        metrics = scrape(site)
        assert metrics["runs", "failed", "writer"] == metrics["runs", "waiting", "approve"] == 1
        assert metrics["input_tokens", "writer"] == usage.input_tokens
        assert metrics["agent_success_rate", "writer"] == 0.5
        assert metrics["agent_p95_seconds", "writer"] > 0 < metrics["run_seconds", "ok", "writer"]
        assert metrics["unpriced_runs", ODD_NAME] == metrics["open_questions",] == 1

        write("text", id="second")
        metrics = scrape(site)
        assert (metrics["runs", "ok", "writer"], metrics["runs", "failed", "writer"]) == (2, 0)
        assert (metrics["cost_dollars", "writer"], metrics["model_calls", "writer"]) == (0.5, 3)

        command(["prune", "second"])
        write("text", cost=1)  # As many runs as before.
        metrics = scrape(site)
        assert (metrics["runs", "ok", "writer"], metrics["cost_dollars", "writer"]) == (2, 1.25)

        newer = site.get("/metrics", headers={"Accept": "application/openmetrics-text"}).text
        assert {f.type for f in openmetrics.text_string_to_metric_families(newer)} == {"gauge"}
        assert site.get("/metrics", headers={"Authorization": "Bearer no"}).status_code == 401


def test_queues_are_shown_and_no_data_is_no_sample():
    flow = each(Agent("writer", "Write.", max_concurrent_tasks=1))
    model = ScriptedModel({"writer": lambda _: asyncio.Future()})
    with Site(flow, model=model, max_runs=1) as site:
        assert scrape(site)["runs", "failed", "each"] == 0
        site.start("each", [1, 2, 3, 4])
        site.start("each", [5])
        eventually(lambda: scrape(site).get(("agent_queue_length", "writer")) == 3)
        metrics = scrape(site)
    assert metrics["agent_active", "writer"] == metrics["agent_bottleneck", "writer"] == 1
    assert (metrics["runs", "running", "each"], metrics["server_queued_runs",]) == (2, 1)
    assert ("agent_success_rate", "writer") not in metrics


def test_labels_are_bounded(monkeypatch):
    monkeypatch.setattr("stretto.server.web.metrics.MAX_TEAMS", 1)
    monkeypatch.setattr("stretto.server.web.metrics.MAX_AGENTS", 1)
    for name in "abc":
        write("text", name)
    with Site() as site:
        metrics = scrape(site)
    assert (metrics["runs", "ok", "a"], metrics["runs", "ok", "(other)"]) == (1, 2)
    assert not any("b" in key or "c" in key for key in metrics)
    assert metrics["agents_left_out",] == 2
