import pytest

import stretto
from stretto import Agent, Model, race, step
from stretto.testing import ScriptedModel
from tests.support.chat_server import error
from tests.support.steps import ALWAYS, Probe, history_of


@step
def double(number: int) -> int:
    return 2 * number


@pytest.mark.parametrize(
    "nest",
    [
        lambda inner: inner.retry(2),
        lambda inner: (inner >> double).retry(2),
        lambda inner: race(inner).retry(2),
    ],
    ids=["stacked", "in pipelines", "in races"],
)
def test_only_two_levels_of_retries_act_on_a_failure(nest):
    def tries(depth):
        broken = Probe("broken", failures=ALWAYS)
        flow = broken.step
        for _ in range(depth):
            flow = nest(flow)
        assert stretto.run(flow, 1).status == "failed"
        return len(broken.calls)

    assert tries(30) == tries(2) == 3 * tries(1)


def test_a_thousand_retries_keep_the_journal_small():
    flow = Probe("broken", failures=ALWAYS).step
    for _ in range(1000):
        flow = flow.retry(1)
    result = stretto.run(flow, 1)
    assert (result.status, len(history_of(result.id).steps) < 1100) == ("failed", True)


def test_an_outer_retry_outlasts_what_an_inner_one_gave_up_on():
    flaky = Probe("flaky", failures=3)
    assert stretto.run((flaky.step.retry(1) >> double).retry(1), 1).output == 2


def test_an_invalid_input_is_not_tried_again():
    result = stretto.run(double.retry(5), "one")
    kinds = [record.start.kind for record in history_of(result.id).steps.values()]
    assert (result.status, kinds.count("function")) == ("failed", 1)


def test_an_invalid_input_that_an_earlier_stage_made_is_made_again():
    model = ScriptedModel({"a": ["one", "1"]})
    flow = Agent("a", "Count.") >> step(lambda text: 1 if text == "1" else text) >> double
    assert stretto.run(flow.retry(1), "x", model=model).output == 2


def test_a_refused_key_is_not_tried_again(server):
    server.script(error(401))
    before = Probe("before")
    flow = (before.step >> Agent("a", "Go.")).retry(5)
    result = stretto.run(flow, "x", model=Model("m", base_url=server.url))
    assert (result.status, len(before.calls)) == ("failed", 1)


def test_a_permanent_failure_of_a_fallback_leaves_its_step_to_be_retried():
    flaky = Probe("flaky", failures=1)
    assert stretto.run(flaky.step.fallback(double).retry(1), "one").output == "one"
