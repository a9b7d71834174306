import pytest

import stretto
from stretto import Agent
from stretto.stats import TREND_STATS
from stretto.testing import ScriptedModel
from tests.support.big_store import write_store
from tests.support.reviewer import command


@pytest.fixture
def stats(capsys):
    return lambda *arguments: command(capsys)("stats", *arguments)


def run(name, instructions):
    model = ScriptedModel({name: ["text"]}, cost_per_call=0.5)
    stretto.run(Agent(name, instructions), "x", model=model)


def lines(printed):
    return [" ".join(line.split()) for line in printed.out.splitlines()]


def test_an_empty_store_has_no_figures_and_an_unknown_team_is_refused(stats):
    assert stats().out.startswith("No runs to count yet.")
    assert stats("--format=json").json["periods"] == []
    run("writer", "Write.")
    refused = stats("--team", "writre")
    assert (refused.code, "Its teams: writer." in refused.err) == (2, True)


def test_text_and_json_give_the_same_figures_and_no_data_is_not_zero(stats):
    run("writer", "Write.")
    run("writer", "Write well.")
    run("[red]译者", "Translate.")

    text = lines(stats("--by=version", "--team=writer", "--explain"))
    assert {"Changed writer", "Runs 1 1", "Spend $0.5000 $0.5000"} <= set(text)
    assert {"Human intervention 0% 0%", "Adoption rate no data no data"} <= set(text)
    assert any(line.startswith("[red]译者 0 0") for line in text)
    assert all(figure.definition in " ".join(text) for figure in TREND_STATS)

    document = stats("--format=json").json
    [week] = document["periods"]
    assert (week["runs"], week["spend"], week["adoption_rate"]) == (3, 1.5, None)
    assert [(a["name"], a["tasks"]) for a in document["agents"]] == [
        ("[red]译者", 1),
        ("writer", 2),
    ]


def test_periods_that_do_not_fit_go_below_and_those_past_the_limit_are_owned_to(
    stats, store, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "60")
    write_store(store, [4] * 4)
    labels = [period["label"] for period in stats("--by=version", "--format=json").json["periods"]]
    printed = stats("--by=version", "--limit=3")
    assert [label in printed.out for label in labels] == [False, True, True, True]
    assert printed.out.count("Completion rate") == 2
    assert "1 earlier version left out. See all: --limit 4" in lines(printed)


def test_the_reviews_version_follows_its_prompts_and_not_its_input(stretto, reviewer, folder):
    (folder / "a.js").write_text("query(x); // FLAG security critical\n")
    (folder / "b.js").write_text("fine();\n")
    stretto("review", "a.js")
    stretto("review", "b.js")
    (folder / "stretto.yaml").write_text("review: {agents: {quality: {add: Be brief.}}}\n")
    stretto("review", "a.js")
    periods = stretto("stats", "--by=version", "--format=json").json["periods"]
    assert [(p["runs"], p["changed"]) for p in periods] == [(2, []), (1, ["review/prompts"])]
