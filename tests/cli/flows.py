"""A user's file of flows. The `flows` fixture copies it into the working folder."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from stretto import Agent, Case, ask, context, each, parallel, person, route, step
from stretto.testing import ScriptedModel


class Order(BaseModel):
    item: str
    number: int = 1


@dataclass
class Point:
    x: int
    y: int


def describing(takes):
    def describe(value: takes) -> str:
        return repr(value)

    return step(describe)


order, point, numbers = describing(Order), describing(Point), describing(list[int])
text, maybe_text, anything = describing(str), describing(str | None), describing(object)
echo = step(lambda value: value, name="echo")
undefined = step(lambda _: {"mean": float("nan")}, name="undefined")
quits = step(lambda _: sys.exit(0), name="quits")
greeter = Agent("greeter", "Greet.", model=ScriptedModel({"greeter": ["Hello."]}))


@step
def broken(_):
    raise ValueError("no luck")


partial = parallel(echo, broken.optional())


@step
def noisy(value):
    print("from the step")
    subprocess.run([sys.executable, "-c", "print('from its child')"], check=True)
    return value


@step
def log(word: str) -> str:
    with Path("log").open("a") as file:
        print(word, file=file)
    return word


@step
async def until_there_is(name: str) -> str:
    while not Path(name).exists():
        await asyncio.sleep(0.01)
    return name


@step
async def deploy(_):
    await log("built")
    return await log("deployed") if await ask("Deploy?", bool) else "held"


two_questions = parallel(person("How many?", int), person("Which order?", Order))
hurried = person("Deploy?", bool, deadline_seconds=7200, default=False)
asks_while_busy = parallel(deploy, until_there_is)
held_up = log >> until_there_is


@step
async def interview(_):
    await until_there_is("first")
    go = await ask("Go?", bool)
    await until_there_is("second")
    return [go, await ask("How many?", int)]


@step
async def shares(note: str) -> None:
    await context().board.shared("team").set("note", note)


@step
async def reads_shared(_):
    return await context().board.shared("team").get("note")


sorter = Agent("sorter", "Sort.", model=ScriptedModel({"sorter": lambda _: '"bills"'}))
triage = each(route({"bills": Case(echo, keywords="invoice")}, default=echo, classifier=sorter))
