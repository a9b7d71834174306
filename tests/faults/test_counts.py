"""Each check of the campaign fails when a flaw is put into Stretto."""

from decimal import Decimal
from itertools import count
from random import Random

import pytest

from faults import audit, scenarios
from faults.audit import Count, Reference
from faults.changes import Change
from faults.injection import BrokenStream, KillInCall, Lock, Outage
from faults.person import Person
from faults.shapes import Node
from faults.subjects import SUBJECTS, Generated, support_desk, watched
from faults.trial import Trial
from faults.values import sample_for
from tests.faults import sabotage

AGENT, OTHER_AGENT, EFFECT = Node("agent", 1), Node("agent", 2), Node("effect", 3)
CHAIN = Node("pipeline", 6, (AGENT, Node("pipeline", 7, (OTHER_AGENT, Node("agent", 8)))))


@pytest.fixture
def flawed(tmp_path):
    """Opens a trial of a subject or a shape."""

    def trial_of(subject, flaw):
        subject = Generated(shape=subject) if isinstance(subject, Node) else subject
        return Trial(subject, tmp_path / "trial", [flaw])

    return trial_of


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with Trial(SUBJECTS["pipeline"], tmp_path_factory.mktemp("reference")) as trial:
        trial.finish()
    return Reference.of_trial(trial)


def counts_of(violations):
    return {violation.count for violation in violations}


@pytest.mark.parametrize(
    ("flaw", "faults", "counts"),
    [
        (
            sabotage.delay_commits,
            [KillInCall(4)],
            {Count.EARLY, Count.REPEATED_CALL, Count.REPEATED_EFFECT},
        ),
        (
            sabotage.forget_the_history,
            [KillInCall(4)],
            {Count.REPEATED_CALL, Count.REPEATED_EFFECT},
        ),
        (sabotage.drop_the_last_commit, [], {Count.LOST}),
        (
            sabotage.call_every_run_ok,
            [Outage("refuses with 400", 2, None)],
            {Count.FALSE_SUCCESS, Count.LOST},
        ),
        (sabotage.crash_on_a_store_error, [Lock(2, None)], {Count.UNCLEAR}),
    ],
)
def test_a_flaw_in_the_journal(flawed, reference, flaw, faults, counts):
    with flawed(SUBJECTS["pipeline"], flaw) as trial:
        trial.advance(*faults)
        trial.finish()

    assert counts_of(audit.audit(trial, reference)) == counts


def test_a_call_in_flight_at_a_kill_is_counted_apart(tmp_path, reference):
    with Trial(SUBJECTS["pipeline"], tmp_path / "trial") as trial:
        trial.advance(KillInCall(4))
        trial.finish()

    assert audit.audit(trial, reference) == [] and audit.repeated_in_flight(trial) == 1


def test_a_store_that_is_written_over(flawed, reference):
    with flawed(SUBJECTS["pipeline"], sabotage.empty_a_damaged_store) as trial:
        outcome = scenarios.damaged_store(trial, reference, Random(1), damage="bad header")

    assert counts_of(outcome.violations) == {Count.OVERWRITTEN}


def test_a_value_that_loses_its_type(flawed):
    seed = next(n for n in count() if sample_for(n)[:2] == (object, Decimal("1.10")))
    with flawed(Node("value", 1, edition=seed), sabotage.store_values_as_plain_json) as trial:
        trial.finish()

    assert counts_of(audit.judge_values(trial)) == {Count.ALTERED}


@pytest.mark.parametrize(
    ("flaw", "old", "new", "expected"),
    [
        (
            sabotage.overlook_abandoned_effects,
            EFFECT,
            Node("effect", 3, suffix="-new"),
            Count.REPEATED_EFFECT,
        ),
        (
            sabotage.keep_quiet_about_changed_code,
            Node("code", 3),
            Node("code", 3, edition=1),
            Count.FALSE_SUCCESS,
        ),
    ],
)
def test_a_change_that_goes_unnoticed(flawed, flaw, old, new, expected):
    before, after = (Node("pipeline", 0, (first, Node("question", 1))) for first in (old, new))
    with flawed(before, flaw) as trial:
        trial.advance()
        trial.deploy(Generated(shape=after))
        trial.finish()

    change = Change("", after, keeps_steps=False, is_visible=True)
    assert expected in counts_of(audit.judge_changes(trial, before, [change]))


@pytest.mark.parametrize("flaw", [sabotage.use_an_approval_again, sabotage.ignore_edited_arguments])
def test_an_effect_that_nobody_approved(flawed, flaw):
    with flawed(Node("teller", 1), flaw) as trial:
        trial.person = Person(decisions=("edit",))
        trial.advance()
        trial.advance(KillInCall(1, "effects"))
        trial.finish()

    assert counts_of(audit.judge_approvals(trial.calls)) == {Count.UNAUTHORIZED}


def test_an_effect_in_a_dry_run(flawed):
    shape = Node("nested", 1, (EFFECT,))
    with flawed(shape, sabotage.let_nested_runs_act_in_a_dry_run) as trial:
        outcome = scenarios.dry_run(trial, Reference({}, 1000), Random(1))

    assert counts_of(outcome.violations) == {Count.UNAUTHORIZED}


@pytest.mark.parametrize(
    ("flaw", "shape", "unit", "limit"),
    [
        (sabotage.start_each_resume_with_a_full_budget, CHAIN, "calls", 2),
        (sabotage.forget_calls_in_flight, CHAIN, "tokens", 400),
        (sabotage.forget_what_nested_runs_spent, Node("nested", 9, (CHAIN,)), "tokens", 700),
    ],
)
def test_a_budget_that_is_overspent(flawed, flaw, shape, unit, limit):
    shape = Node("pipeline", 0, (shape, Node("agent", 10)))
    with flawed(shape, flaw) as trial:
        trial.first_command += f"--max-{unit}", str(limit)
        trial.advance(KillInCall(2))
        trial.advance()

    assert counts_of(audit.judge_budget(trial, unit, {0: limit})) == {Count.OVERSPENT}


def test_a_nested_run_that_is_paid_for_again(flawed):
    with flawed(shape := Node("nested", 9, (CHAIN,)), sabotage.start_nested_runs_anew) as trial:
        trial.advance(KillInCall(2))
        trial.finish()

    assert counts_of(audit.audit(trial, Reference.of_shape(shape))) == {Count.REPEATED_CALL}


def test_a_window_that_drops_results(flawed):
    with flawed(Node("reader", 1), sabotage.drop_old_results_without_a_word) as trial:
        outcome = scenarios.windows(trial, Reference({}, 1000), Random(1))

    assert counts_of(outcome.violations) == {Count.ALTERED}


def test_a_reader_who_keeps_broken_text(flawed):
    with flawed(watched(AGENT), sabotage.keep_the_text_of_a_broken_stream) as trial:
        trial.advance(BrokenStream("reaches the token limit", 1, 0.5))

    assert counts_of(audit.judge_readers(trial)) == {Count.ALTERED}


@pytest.mark.parametrize(
    ("flaw", "expected"),
    [
        (sabotage.leave_a_message_out_of_each_summary, Count.ALTERED),
        (sabotage.take_messages_in_any_order, Count.ALTERED),
        (sabotage.forget_handoffs, Count.LOST),
        (sabotage.share_the_first_users_deps, Count.UNAUTHORIZED),
    ],
)
def test_a_flaw_in_a_conversation(flawed, flaw, expected):
    with flawed(support_desk("1"), flaw) as trial:
        trial.finish()

    assert expected in counts_of(audit.judge_conversations(trial))
