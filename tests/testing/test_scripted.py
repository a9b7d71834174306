import pytest

import stretto
from stretto import Agent, UsageError, each
from stretto.testing import ScriptedModel, ScriptError

agent = Agent("a", "Answer.")


def test_an_extra_call_fails_the_test_even_if_the_flow_tolerates_it():
    with (
        pytest.raises(ScriptError, match="no reply left for a"),
        ScriptedModel({"a": ["one"]}) as model,
    ):
        stretto.run(each(agent.optional()), [1, 2], model=model)


def test_an_unused_reply_fails_the_test():
    with (
        pytest.raises(ScriptError, match="never asked for 1"),
        ScriptedModel({"a": ["1", "2"]}) as model,
    ):
        stretto.run(agent, 1, model=model)


def test_an_assertion_inside_a_reply_fails_the_test():
    def picky(request):
        assert "magic" in request.text

    with pytest.raises(ScriptError, match="assertion failed"), ScriptedModel({"a": picky}) as model:
        stretto.run(agent.optional(), "plain", model=model)


def test_one_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(UsageError, match="list of replies"):
        ScriptedModel({"a": "hello"})
