"""A short slice of the campaign, and proof that each of its counts can rise."""

import pytest

from faults.__main__ import report
from faults.audit import Count, Reference, audit, repeated_in_flight
from faults.campaign import Campaign
from faults.damage import HARMS
from faults.subjects import SUBJECTS
from faults.trial import UNDISTURBED, Trial
from faults.troubles import KillAtCall, Lock, Outage
from tests.faults import sabotage

# The development team costs as much as all the others together, and test_build.py kills it.
QUICK = ["review", "contract", "each", "race", "swarm", "tools", "modifiers", "ask", "board"]


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return Campaign(1, tmp_path_factory.mktemp("faults"), subjects=QUICK)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with Trial(SUBJECTS["pipeline"], tmp_path_factory.mktemp("reference")) as trial:
        trial.finish()
    return Reference(trial.sittings, trial.calls)


def test_kills_lose_nothing_and_repeat_no_finished_call(campaign):
    tally = campaign.run("kill", faults=25)

    assert tally.failures == []
    assert tally.notes["during a resume"] and tally.in_flight


@pytest.mark.parametrize(
    ("kind", "trials"),
    [("disk", [0, 1]), ("lock", [0, 1]), ("clock", [0, 3]), ("server", [1, 2, 5, 9, 18, 27])],
)
def test_a_fault_is_ridden_out_or_reported_and_then_resumed(campaign, kind, trials):
    tally = campaign.run(kind, trials=trials)

    assert tally.failures == [] and tally.struck


def test_the_command_line_reports_a_damaged_store(campaign):
    tally = campaign.run("damage", trials=[3, 7, 11])

    assert tally.failures == [] and tally.notes["reported"] == 3


def test_many_runs_leave_a_process_no_larger(campaign):
    assert campaign.soak(200).failures == []


@pytest.mark.parametrize(
    ("flaw", "trouble", "counts"),
    [
        (sabotage.delay_commits, KillAtCall(4), {Count.EARLY, Count.REPEATED}),
        (sabotage.forget_the_history, KillAtCall(4), {Count.REPEATED}),
        (sabotage.drop_the_last_commit, UNDISTURBED, {Count.LOST}),
        (
            sabotage.call_every_run_ok,
            Outage("refuses with 400", 2, None),
            {Count.FALSE_SUCCESS, Count.LOST},
        ),
        (sabotage.crash_on_a_store_error, Lock(2, None), {Count.UNCLEAR}),
    ],
)
def test_a_flaw_in_stretto_raises_its_count(tmp_path, reference, flaw, trouble, counts):
    with Trial(SUBJECTS["pipeline"], tmp_path / "trial", [flaw]) as trial:
        trial.go_on(trouble)
        trial.finish()

    assert {violation.count for violation in audit(trial, reference)} == counts


def test_a_call_in_flight_at_a_kill_is_counted_apart(tmp_path, reference):
    with Trial(SUBJECTS["pipeline"], tmp_path / "trial") as trial:
        trial.go_on(KillAtCall(4))
        trial.finish()

    assert audit(trial, reference) == [] and repeated_in_flight(trial) == 1


def test_a_leak_of_each_kind_is_counted_and_fails_the_campaign(tmp_path, capsys):
    tally = Campaign(7, tmp_path, subjects=["pipeline"], sabotage=[sabotage.leak]).soak(50)

    assert tally.counts == {Count.LEAKED: 5}
    assert (
        report(7, {"soak": tally}) == 1
        and "python -m faults --only soak" in capsys.readouterr().out
    )


def test_a_store_that_is_written_over_is_counted(tmp_path):
    flawed = Campaign(7, tmp_path, subjects=["pipeline"], sabotage=[sabotage.empty_a_damaged_store])

    tally = flawed.run("damage", trials=[list(HARMS).index("bad header")])

    assert tally.counts == {Count.OVERWRITTEN: 1}


def test_a_failure_prints_the_command_that_repeats_it(tmp_path, capsys):
    flawed = Campaign(7, tmp_path, subjects=["pipeline"], sabotage=[sabotage.drop_the_last_commit])

    assert report(7, {"lock": flawed.run("lock", trials=[2])}) == 1
    assert "--seed 7 --only lock --subject pipeline --trial 2" in capsys.readouterr().out
