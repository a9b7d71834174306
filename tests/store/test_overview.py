import asyncio
import sqlite3
from contextlib import closing

from stretto import Agent, Runtime, Status, ask, context, stats, step
from stretto.core.journal import RunStarted
from stretto.store.overview import RunQuery
from stretto.store.records import NewRun, RunOrigin, RunSpec
from stretto.store.store import Store
from stretto.testing import ScriptedModel
from tests.support.big_store import TEAMS, write_store
from tests.support.stores import on_both_engines


@step
async def echo(value: object) -> object:
    return value


@step
async def deploy(_: object) -> bool:
    return await ask("Deploy?", bool)


async def found(store, **query):
    return [run.id for run in (await store.call(store.overview.runs, RunQuery(**query))).runs]


async def abandon(store, run_id, mark=None):
    spec = RunSpec(origin=RunOrigin(target="echo", served=mark))
    async with store.own(NewRun(run_id, "echo", "null", "", spec=spec)) as (journal, _):
        journal.append(RunStarted())
        await journal.commit()


async def work_of(store, reading):
    """How many instructions SQLite runs for it."""
    ticks = []
    await store.call(store.db.connection.set_progress_handler, lambda: ticks.append(1), 1)
    await reading
    return len(ticks)


async def test_pages_of_a_filter_hold_each_run_once_though_runs_arrive_between_them(store):
    write_store(store, [1] * 40)
    async with Store() as opened:
        query = {"team": TEAMS[0], "status": Status.OK, "limit": 5}
        first = await opened.call(opened.overview.runs, RunQuery(**query))
        await abandon(opened, "late")
        last = await opened.call(opened.overview.runs, RunQuery(**query, before=first.next))
        assert await opened.call(opened.overview.teams) == sorted([*TEAMS, "echo"])
    expected = [f"run-{n}" for n in range(40, 0, -4) if n != 28]
    assert ([run.id for run in first.runs + last.runs], last.next) == (expected, None)


@on_both_engines
async def test_running_and_interrupted_runs_are_told_apart_and_shadows_are_left_out():
    async with Store() as owner, Store() as reader:
        await abandon(owner, "dead")
        async with (
            owner.own(NewRun("live", "echo", "null", "")),
            owner.own(NewRun("shadow", "other", "null", "", "live")),
        ):
            assert await found(reader, status=Status.RUNNING) == ["live"]
            assert await found(reader, status=Status.INTERRUPTED) == ["dead"]
            assert await found(reader) == ["live", "dead"]
            assert await reader.call(reader.overview.teams) == ["echo"]


@on_both_engines
async def test_search_finds_parts_of_ids_teams_and_inputs_and_obeys_no_syntax():
    async with Runtime() as runtime, Store() as store:
        await runtime.run(echo, {"title": 'Ärger: 100% "off"', "body": "word " * 200}, id="first")
        await runtime.run(echo.named("legal"), ["审查这份采购合同", 4711], id="second")
        searches = {
            "IRS": ["first"],
            "ärger word": ["first"],
            '% "off"': ["first"],
            "合同": ["second"],
            "采购合同 4711 leg": ["second"],
            " ": ["second", "first"],
            "title": [],
            "first OR second": [],
            'text:* NEAR(" \0 \ud800': [],
        }
        assert {text: await found(store, text=text) for text in searches} == searches
        assert await found(store, text="second", team="echo") == []


async def test_a_run_is_listed_with_one_short_line_of_its_input():
    files = [{"path": "a.py", "text": "pass"}, {"path": "合同.md", "text": "甲方"}]
    previews = {
        "a.py, 合同.md": {"number": 7, "title": " ", "files": files, "about": "later"},
        "Two lines": "\n Two\0\r\n\tlines\x1b",
        f"{'long ' * 23}long…": "long " * 1000,
        "1, 2.5": [1, True, 2.5],
        "": None,
    }
    async with Runtime() as runtime, Store() as store:
        for given in previews.values():
            await runtime.run(echo, given)
        page = await store.call(store.overview.runs, RunQuery())
    assert [run.preview for run in reversed(page.runs)] == list(previews)


@on_both_engines
async def test_the_inbox_holds_a_question_until_it_is_answered_and_then_its_run_can_go_on():
    async with Runtime() as runtime, Store() as store:
        overview, origin = store.overview, RunOrigin(target="deploy", served="ours")

        async def served(run):
            await (await runtime.start(deploy, "x", id=run, origin=origin)).result()

        await asyncio.gather(*(served(run) for run in ("a", "b")))
        await abandon(store, "crashed", "ours")
        await abandon(store, "foreign", "theirs")
        await runtime.answer("a", "q1", True)

        [waiting] = await store.call(overview.inbox, 10)
        assert (waiting.run, waiting.flow, waiting.question.text) == ("b", "deploy", "Deploy?")
        assert await store.call(overview.open_questions) == 1
        assert [q.answer for q in await store.call(overview.questions_of, "a")] == ["true"]
        assert [run.id for run in await store.call(overview.unfinished, "ours")] == ["a", "crashed"]


@on_both_engines
async def test_events_and_values_are_read_by_run_and_no_position_is_given_out_twice():
    @step
    async def post(text: str) -> str:
        await context().board.set("draft", text)
        return text

    async with Runtime() as runtime, Store() as store:
        overview = store.overview
        await runtime.run(post, "长" * 500, id="a")
        between = await store.call(overview.last_position)
        await runtime.run(post, "short", id="b")

        later = await store.call(overview.events, None, between, 100)
        assert {(run, event.value) for _, run, event in later} == {("b", None)}
        assert await store.call(overview.events, "b", 0, 2) == later[:2]
        values = await store.call(overview.step_values, "a", [1, 2, between + 2])
        assert values == {2: f'"{"长" * 500}"'}

        await store.prune(["b"], 0, False)
        await runtime.run(post, "again", id="c")
        last_seen = later[-1][0]
        assert len(await store.call(overview.events, None, last_seen, 100)) == len(later)


async def test_the_run_list_and_the_agents_cost_no_more_in_a_store_ten_times_the_size(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("stretto.stats.RECENT_TASKS", 10)
    queries = [
        {},
        {"before": 20},
        {"team": TEAMS[1]},
        {"team": "nobody"},
        {"status": Status.FAILED},
        {"status": Status.INTERRUPTED},
        {"team": TEAMS[1], "status": Status.WAITING},
        {"text": "invoice"},
        {"text": "invoice", "before": 20},
        {"text": "no7x"},
    ]
    costs = []
    for runs in (40, 400):
        write_store(tmp_path / f"{runs}.db", [7] * runs)
        async with Store(tmp_path / f"{runs}.db") as store:
            readings = [found(store, limit=3, **query) for query in queries]
            readings += [stats.agents(store), store.call(store.overview.teams)]
            readings += [store.shadows(3), store.call(store.overview.unfinished, "ours")]
            readings += [store.call(store.facts.unfinished_runs)]
            readings += [store.call(store.overview.last_position, run) for run in (None, "run-1")]
            costs.append([await work_of(store, reading) for reading in readings])
    assert all(large <= 1.5 * small for small, large in zip(*costs, strict=True)), costs


async def test_a_function_step_touches_no_table_but_its_run_and_its_events():
    @step
    async def chain(count: int) -> None:
        for number in range(count):
            await echo(number)

    async def other_statements(count):
        seen = []
        async with Runtime() as runtime:
            store = runtime.store
            await store.call(store.db.connection.set_trace_callback, seen.append)
            await runtime.run(chain, count)
        usual = ("BEGIN", "COMMIT", "INSERT INTO events", "UPDATE runs SET updated")
        return len([sql for sql in seen if not sql.startswith((*usual, "--", "PRAGMA", "SELECT"))])

    assert await other_statements(1) == await other_statements(10)


@on_both_engines
async def test_a_users_own_notes_fail_no_write_and_count_as_no_route():
    @step
    async def noter(_: object) -> None:
        for value in ({"layer": "network"}, [10**5000], "\0", float("nan")):
            for name in ("route", "prompts", "assignment"):
                await context().note(name, value, "")
        await Agent("wri\0ter", "Write.")("\0")

    async with Runtime(model=ScriptedModel({"wri\0ter": ["a"]})) as runtime, Store() as store:
        assert (await runtime.run(noter, "\0")).problems == []
        [version] = await stats.trends(store, "version")
        assert version.routed_without_model is None
        assert [agent.name for agent in await stats.agents(store)] == ["wri\0ter"]


async def test_pruning_a_run_takes_its_figures_and_its_words_with_it(store):
    async with Runtime(model=ScriptedModel({"old": ["a"], "kept": ["b"]})) as runtime:
        await runtime.run(Agent("old", "Write."), "qzqzqz", id="one")
        await runtime.run(Agent("kept", "Write."), "plain", id="two")
    async with Store() as opened:
        await opened.prune(["one"], 0, False)
        assert [agent.name for agent in await stats.agents(opened)] == ["kept"]
        assert [period.runs for period in await stats.trends(opened)] == [1]
        assert await found(opened, text="plain") == ["two"]
    assert b"zqz" not in store.read_bytes()
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("SELECT name FROM prompts").fetchall() == [("kept",)]
