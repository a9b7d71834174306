import pytest

import stretto
from stretto import Agent, Profile, UsageError, map_reduce
from stretto.models.protocol import estimate_tokens
from stretto.testing import ScriptedModel
from tests.patterns.players import asked_of, problems_of
from tests.support.steps import Probe, broken


def paragraphs(count):
    return [f"Clause {n % 10} binds both sides for a year and a day.\n\n" for n in range(count)]


def run(flow, text, **options):
    return stretto.run(flow, text, model=ScriptedModel({}), **options)


def test_parts_end_at_paragraphs_and_are_reduced_in_order_as_a_tree():
    mapper, reducer = Probe("mapper"), Probe("reducer", "".join)
    text = "".join(paragraphs(20))
    assert run(map_reduce(mapper.step, reducer.step, part_tokens=20), text).output == text
    assert sorted(mapper.calls) == sorted(paragraphs(20))
    assert sorted(map(len, reducer.calls)) == [2, 4, 16]


def test_every_request_fits_the_context_of_the_model():
    script = {"note": lambda _: "word " * 100, "merge": lambda _: "word " * 100}
    model = ScriptedModel(script, profile=Profile(context_tokens=600))
    flow = map_reduce(*(Agent(name, "Be brief.", max_tokens=150) for name in script))
    assert stretto.run(flow, "".join(paragraphs(200)), model=model).status == "ok"
    assert max(estimate_tokens(request.text) for request in model.requests) <= 600 - 150
    assert sum(text.count("Clause") for text in asked_of(model, "note")) == 200
    assert len(asked_of(model, "merge")) > 1


def test_short_text_is_still_reduced():
    assert run(map_reduce(Probe("map").step, Probe("reduce").step), "Hi").output == ["Hi"]


def test_functions_alone_need_no_model():
    flow = map_reduce(Probe("map").step, Probe("reduce").step, part_tokens=20)
    assert stretto.run(flow, "Hi").output == ["Hi"]


def test_a_lost_part_is_named_and_only_it_is_mapped_on_resume():
    mapper = Probe("mapper", len, failures=1)
    count = Probe("count", lambda sizes: sum(isinstance(size, int) for size in sizes))
    flow = map_reduce(mapper.step.optional(), count.step, part_tokens=20, limit=1)
    first, second = (run(flow, "".join(paragraphs(3)), id="r") for _ in range(2))
    assert (first.status, first.output, first.problems[0].step) == ("degraded", 2, "mapper[part 1]")
    assert (second.status, second.output, len(mapper.calls)) == ("ok", 3, 4)


@pytest.mark.parametrize(
    ("mapper", "text", "message"),
    [
        (broken().optional(), "text", "every part failed"),
        (broken(), " \n", "needs text"),
        (broken(), ["text"], "needs text"),
        (Agent("greedy", "Read.", max_tokens=10**7), "text", "leaves greedy no room"),
    ],
)
def test_it_fails_when_there_is_nothing_to_reduce(mapper, text, message):
    result = run(map_reduce(mapper, Probe("reduce").step), text)
    assert result.status == "failed"
    assert message in problems_of(result)[-1]


@pytest.mark.parametrize("bad", [{"part_tokens": 1}, {"limit": 0}])
def test_bad_arguments_are_refused(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        map_reduce(broken(), broken(), **bad)
