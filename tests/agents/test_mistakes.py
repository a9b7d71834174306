"""A call that is written as for another library gets an error that shows the right one."""

import re
from typing import Annotated, Literal, NewType

import pytest
from pydantic import BaseModel
from pydantic_ai import RunContext
from pydantic_ai import Tool as ForeignTool
from pydantic_ai.models.test import TestModel as ForeignModel

import stretto
from stretto import Agent, File, Model, UsageError, tool

GPT = "openai:gpt-4o"


class Answer(BaseModel):
    text: str = ""


def search(query: str) -> str:
    return query


def balance(ctx: RunContext[int]) -> int:
    return ctx.deps


MISTAKES = [
    (lambda: Agent(GPT), 'lacks its instructions. The call is like this: Agent("helper"'),
    (lambda: Agent(GPT, instructions="Help."), f'model="{GPT}")'),
    (lambda: Agent("a", GPT), f'model="{GPT}")'),
    (lambda: Agent(GPT, system_prompt="Help."), "instructions are the second argument"),
    (lambda: Agent(GPT, [search]), "as its instructions, not list"),
    (lambda: Agent(GPT, name="a", instructions="Help."), "got its name twice"),
    (lambda: Agent(Model(GPT), "Help."), "takes text as its name, not Model"),
    (lambda: Agent(model=GPT, tools=[search], prompt="Help."), "lacks its name and instructions"),
    (lambda: Agent("a", "Help.", GPT), "by position. Name the rest"),
    (lambda: Agent("a", "Help.", output_type=Answer), "Write output=."),
    (lambda: Agent("a", "Help.", deps_type=int), "context().deps("),
    (lambda: Agent("a", "Help.", temprature=1), "Did you mean temperature=?"),
    (lambda: Agent("a", "Help.", colour=1), "It has: name, instructions, input"),
    (lambda: Agent("a", "Help.", temperature="0.2"), "a number as its temperature, not str"),
    (lambda: Agent("a", "Help.", max_turns=None), "a number as its max_turns"),
    (lambda: Agent("a", "Help.", stop=["\n"]), "text as its stop, not list"),
    (lambda: Agent("a", "Help.", model=ForeignModel()), f'model="{GPT}"'),
    (lambda: Agent("a", "Help.", tools=search), "tools=[search]"),
    (lambda: Agent("a", "Help.", tools=[ForeignTool(search)]), "Give a plain function"),
    (lambda: Agent("a", "Help.", tools=[balance]), "remove ctx"),
    (lambda: Agent("a", "Help.", output=[Answer, str]), "Join several with |"),
    (lambda: Agent("a", "Help.", output=Answer()), "output=Ticket"),
    (lambda: Agent("a", "Help.", output={"type": "object"}), "and not a dict"),
    (lambda: Agent("a", "Help.", input="Where is my order?"), "input=Ticket"),
    (lambda: Agent("a", "Help.", output=list[File]), "cannot write a File"),
    (lambda: tool("lookup"), '@tool(name="...")'),
    (lambda: tool(search, needs_approval=True), "Write approval=."),
    (lambda: tool(search, approval="never"), "True or False or a function as its approval"),
    (lambda: tool(effect=True), "Did you mean effects=?"),
    (lambda: Model(model="gpt-4o"), f'Model("{GPT}"'),
    (lambda: Model("openai", "gpt-4o"), f'Model("{GPT}"'),
    (lambda: Model(GPT, temperature=0), "Give it to the Agent."),
    (lambda: Model(GPT, context_tokens="8k"), "a number as its context_tokens"),
    (lambda: Model(GPT, price=2.5), "a tuple as its price"),
    (lambda: Model(None), "text as its name"),
    (lambda: stretto.run(Agent("a", "Help."), "hi", model=[GPT]), f'model="{GPT}"'),
]


@pytest.mark.parametrize(("mistake", "fix"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_wrong_call_shows_the_right_one(mistake, fix):
    with pytest.raises(UsageError, match=re.escape(fix)):
        mistake()


def test_another_librarys_method_names_ours():
    with pytest.raises(AttributeError, match=re.escape("stretto.run(agent, value)")):
        Agent("a", "Help.").run_sync("hi")


def test_an_error_shows_no_key():
    with pytest.raises(TypeError) as raised:
        Model(GPT, api_key=b"sk-secret")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "output", [int | None, Literal["a"], Annotated[int, "x"], NewType("Id", int), list, None]
)
def test_what_was_only_loosely_typed_still_works(output):
    loose = {"description": None, "max_tokens": 1e3, "capabilities": {"law"}, "model": GPT}
    assert Agent(GPT, "Note: help.", output=output, **loose).name == GPT
