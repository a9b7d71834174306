"""A short slice of the campaign, and how it keeps and reports what it finds."""

import pytest

from faults.__main__ import report
from faults.audit import Count
from faults.campaign import SOAK, Campaign, quotas_of
from faults.scenarios import KINDS
from tests.faults import sabotage

# The development team costs as much as all the others together, and test_build.py kills it.
QUICK = ["review", "contract", "race", "swarm", "ask", "board"]


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return Campaign(1, tmp_path_factory.mktemp("faults"), subjects=QUICK)


@pytest.mark.parametrize(
    ("kind", "trials"),
    [
        *[(kind, [0]) for kind in ("effects", "values", "change", "budget", "stream")],
        *[(kind, [0]) for kind in ("window", "conversation", "replies", "kill")],
        *[(kind, [0, 1]) for kind in ("disk", "lock", "clock")],
        ("server", [5]),
        ("damage", [7]),
    ],
)
def test_faults_of_each_kind_raise_no_count(campaign, kind, trials):
    records = [campaign.try_one(kind, number) for number in trials]

    assert [record.failure for record in records if record.failure] == []
    assert any(record.faults for record in records)


def test_many_runs_leave_a_process_no_larger(campaign):
    assert campaign.soak(200).failure == ""


def test_the_total_is_shared_out_and_each_kind_gets_some():
    quotas = quotas_of(10_000, [SOAK, *KINDS])

    assert quotas.pop(SOAK) == sum(quotas.values()) == 10_000
    assert all(quotas_of(1, list(KINDS)).values())


def test_a_campaign_goes_on_from_its_log_and_keeps_what_it_found(tmp_path, capsys):
    options = {"subjects": ["pipeline"], "log": tmp_path / "log"}
    Campaign(7, tmp_path, **options, sabotage=[sabotage.drop_the_last_commit]).run({"lock": 1})
    with options["log"].open("a") as log:
        log.write('\n{"seed": 7, "kind": "lo')  # As a kill may leave it.

    stopped = Campaign(7, tmp_path, **options)
    stopped.run({"lock": 1, "damage": 1}, seconds=0)
    assert stopped.missing({"lock": 1, "damage": 1}) == ["damage"]
    stopped.run({"lock": 1, "damage": 1})
    tallies = Campaign(7, tmp_path, **options).tallies

    assert (tallies["lock"].trials, tallies["damage"].trials) == (1, 1)
    assert report(7, tallies) == 1
    assert "--seed 7 --only lock --subject pipeline --trial 0" in capsys.readouterr().out
    assert not Campaign(8, tmp_path, **options).tallies


def test_a_file_that_is_no_log_is_refused(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("My notes\n")

    with pytest.raises(ValueError, match="is not a campaign's log"):
        Campaign(1, tmp_path, log=notes)


def test_a_leak_of_each_kind_is_counted(tmp_path):
    record = Campaign(7, tmp_path, sabotage=[sabotage.leak]).soak(50)

    assert record.counts == {Count.LEAKED: 5} and "python -m faults --only soak" in record.failure
