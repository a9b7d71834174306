"""Runs on a fleet of one worker, in a process of its own."""

import asyncio

import pytest
from temporalio.client import Client

from stretto import Budget, Failed, RunRefused, Runtime, Status, UsageError, step
from stretto.cluster import Fleet, FleetError
from stretto.runtime import new_run_id
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.support import fleet_teams as teams
from tests.support.fleet_teams import Verdict, trail, until, worker_process
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def shared(temporal_server, tmp_path_factory):
    store = tmp_path_factory.mktemp("fleet") / "runs.db"
    with worker_process(temporal_server.address, store, "default"):
        yield store


@pytest.fixture
async def rt(shared, temporal_address):
    async with Runtime(store=shared, fleet=Fleet(temporal_address)) as runtime:
        yield runtime


async def workflow_of(rt, address, run_id):
    identity = await rt.store.call(rt.fleet_client.submissions.identity)
    return (await Client.connect(address)).get_workflow_handle(f"default@{identity}/{run_id}")


async def test_a_result_is_typed_as_it_is_locally(rt, tmp_path):
    alone, together = await asyncio.gather(
        rt.run(teams.judge, "发布？"), rt.run(teams.panel, str(tmp_path))
    )
    assert (alone.status, alone.output, alone.usage.calls) == (Status.OK, Verdict(go=True), 1)
    verdict, missing = together.output
    assert (together.status, verdict, type(missing)) == (Status.DEGRADED, Verdict(go=True), Failed)


async def test_a_failure_is_a_result_until_the_run_is_submitted_again(
    rt, tmp_path, temporal_address
):
    failed = await rt.run(teams.fragile, str(tmp_path))
    assert failed.status is Status.FAILED
    workflow = await workflow_of(rt, temporal_address, failed.id)
    await workflow.result()
    history = b"".join(e.SerializeToString() for e in (await workflow.fetch_history()).events)
    assert failed.id.encode() in history
    assert tmp_path.name.encode() not in history  # It is in both the input and the failure.

    (tmp_path / "open").write_text("mended")
    for _ in range(2):
        assert (await rt.run(teams.fragile, str(tmp_path), id=failed.id)).output == "mended"
    assert [word for word, _ in trail(tmp_path)] == ["first", "brittle", "brittle"]


async def test_the_budget_reaches_the_worker(rt):
    result = await rt.run(teams.judge, "Go?", budget=Budget(calls=0))
    assert [problem.kind for problem in result.problems] == ["budget"]


async def test_a_run_outlives_its_caller_and_stops_on_request(rt, shared, tmp_path):
    run_id, folder = new_run_id(), str(tmp_path)
    caller = asyncio.create_task(rt.run(teams.gated, folder, id=run_id))
    await until(lambda: len(trail(folder)) == 2)
    caller.cancel()
    assert await rt.submit(teams.gated, folder, id=run_id) == run_id
    with pytest.raises(RunRefused, match="another input"):
        await rt.submit(teams.gated, "elsewhere", id=run_id)
    async with Runtime(store=shared) as local:
        with pytest.raises(RunRefused, match="with a fleet"):
            await local.run(teams.gated, folder, id=run_id)
        assert await rt.cancel(run_id) is Status.CANCELLED
        (tmp_path / "open").touch()
        assert (await local.run(teams.gated, folder, id=run_id)).status is Status.OK
    assert [word for word, _ in trail(folder)] == ["first", "gate", "gate"]


async def result_of(rt, flow, run_id):
    return await (await rt.follow(flow, run_id)).result()


async def test_answers_wake_a_run_even_if_they_are_only_stored(rt, shared):
    parked = await rt.run(teams.survey, 2)
    assert [question.text for question in parked.questions] == ["Number 0?"]
    await rt.answer(parked.id, "q1", 7)
    assert (await result_of(rt, teams.survey, parked.id)).questions[0].id == "q2"
    async with Store(shared) as store:
        await store.answer(parked.id, "q2", "8")
    assert (await result_of(rt, teams.survey, parked.id)).output == [7, 8]


async def test_a_deadline_wakes_a_run(rt, temporal_address):
    run_id = await rt.submit(teams.hurried, None)
    await (await workflow_of(rt, temporal_address, run_id)).result()
    assert (await result_of(rt, teams.hurried, run_id)).output == "nobody"


async def test_a_team_that_the_worker_lacks_is_refused(rt):
    @step
    def stranger(text: str) -> str:
        return text

    with pytest.raises(RunRefused, match=r"'stranger'.* has only: judge, panel"):
        await rt.run(stranger, "hello")


async def test_a_changed_agent_is_refused(rt, shared, tmp_path):
    model = ScriptedModel({"judge": [{"go": False}]}, name="another")
    async with Runtime(store=shared, model=model) as local:
        begun = await local.run(teams.panel, str(tmp_path))
    with pytest.raises(RunRefused, match="answers from the agent 'judge'"):
        await rt.run(teams.panel, str(tmp_path), id=begun.id)


async def test_a_run_of_another_store_waits_for_its_own_workers(rt, store, temporal_address):
    async with Runtime(store=store, fleet=Fleet(temporal_address)) as other:
        run_id = await other.submit(teams.judge, "Go?")
        assert (await rt.run(teams.judge, "Stop?", id=run_id)).status is Status.OK
        assert (await other.store.call(other.fleet_client.submissions.find, run_id)).is_due
        assert await other.cancel(run_id) is Status.CANCELLED


async def test_an_unusable_fleet_leaves_no_run(store, temporal_address):
    for fleet, message in [
        (Fleet(temporal_address, namespace="absent"), "no namespace 'absent'"),
        (Fleet(f"127.0.0.1:{free_port()}", api_key="hunter2"), "cannot be used"),
    ]:
        async with Runtime(store=store, fleet=fleet) as runtime:
            with pytest.raises(FleetError, match=message) as raised:
                await runtime.submit(teams.judge, "Go?")
            assert "hunter2" not in f"{raised.value} {fleet}"
            assert await runtime.store.runs(1) == []


@pytest.mark.parametrize(
    ("address", "settings", "message"),
    [
        ("https://me:hunter2@127.0.0.1:1", {}, "HOST:PORT"),
        ("127.0.0.1:1", {"queue": ""}, "name of a queue"),
        ("127.0.0.1:1", {"priority": 6}, "from 1"),
        ("127.0.0.1:1", {"tls_cert": "me.pem"}, "both a certificate and its key"),
    ],
)
def test_bad_settings_are_refused(address, settings, message):
    with pytest.raises(UsageError, match=message) as raised:
        Fleet(address, **settings)
    assert "hunter2" not in str(raised.value)
