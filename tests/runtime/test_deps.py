import io
import sqlite3
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, SecretStr

import stretto
from stretto import Agent, RunRefused, Runtime, Status, Team, UsageError, ask, context, step
from stretto.testing import ScriptedModel, call, fail
from tests.support.help_desk import Ledger, User, desk, model


@step
def whose(_: object) -> str:
    return context().deps(User).name


class Account(BaseModel):
    since: datetime
    limit: object


async def test_a_refund_runs_for_its_user_whoever_resumes_it(tmp_path):
    ledger, flow = Ledger(tmp_path / "ledger"), desk(approval=True)
    async with Runtime(model=model(), resources=[ledger]) as runtime:
        result = await runtime.run(flow, "Refund it", id="r", deps=User("ann"))

    @step
    async def approve(run_id: str) -> str:
        async with Runtime(model=model()) as theirs:  # It has the outer run's resources.
            await theirs.answer(run_id, result.questions[0].id, True)
            return (await theirs.resume(flow, run_id)).output

    async with Runtime(model=model(), resources=[ledger]) as runtime:
        assert (await runtime.run(approve, "r", deps=User("approver"))).output == "Done."
        assert (await runtime.get("r")).deps == {"name": "ann"}
    assert ledger.lines == ["ann 7"]


async def test_deps_come_back_exactly_and_as_a_copy():
    paris = datetime(2026, 1, 2, tzinfo=ZoneInfo("Europe/Paris"))
    given, seen = Account(since=paris, limit=(Decimal("1.10"), {1: {2}})), []

    @step
    async def wait(_: object) -> None:
        context().deps(Account).limit = None
        seen.append(context().deps(Account))
        await ask("Go on?", bool)

    async with Runtime() as runtime:
        await runtime.run(wait, 0, id="r", deps=given)
        await runtime.resume(wait, "r")
    assert [repr(each) for each in seen] == [repr(given)] * 2


@dataclass(frozen=True)
class Admin:
    name: str


@pytest.mark.parametrize("other", [User("bob"), Admin("ann")])
def test_an_id_is_not_run_or_read_with_other_deps(other):
    assert stretto.run(whose, 0, id="r", deps=User("ann")).output == "ann"
    with pytest.raises(RunRefused, match="other deps"):
        stretto.run(whose, 0, id="r", deps=other)
    assert stretto.run(whose, 0, id="r", deps=User("ann")).output == "ann"
    assert stretto.run(whose, 0, id="r").output == "ann"


@pytest.mark.parametrize("other", [User("bob"), None])
def test_reuse_takes_no_other_users_results(other):
    agent, script = Agent("a", "Go."), ScriptedModel({"a": ["for ann"]})
    stretto.run(agent, "x", id="r", deps=User("ann"), model=script)
    with pytest.raises(RunRefused, match="another user's"):
        stretto.run(agent, "x", reuse="r", deps=other, model=script)
    assert stretto.run(agent, "x", reuse="r", deps=User("ann"), model=script).output == "for ann"


async def test_nested_runs_and_shadows_inherit_deps_and_resources():
    seen = []

    @step
    def note(_: object) -> None:
        seen.append((context().deps(User).name, context().resource(Ledger).path.name))

    @step
    async def outer(value: object) -> None:
        async with Runtime() as inner:
            await inner.run(note, value)
            await inner.run(note, value, deps=User("bob"))

    async with Runtime() as runtime:
        team = Team("t", outer.shadow(note), resources=[Ledger("books")])
        await runtime.run(team, 0, deps=User("ann"))
    assert sorted(seen) == [("ann", "books"), ("ann", "books"), ("bob", "books")]


@dataclass
class Holder:
    thing: object


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda: SecretStr("hunter2"), "a secret"),
        (lambda: sqlite3.connect(":memory:"), "not data"),
        (lambda: io.StringIO("hunter2"), "not data"),
        (lambda: Ledger("books"), "not data"),
    ],
)
def test_a_secret_or_a_handle_in_deps_is_refused_with_the_right_call(make, what):
    thing = make()
    with pytest.raises(UsageError, match=rf"deps.thing is {what}.*resources=\[db\]") as refusal:
        stretto.run(whose, 0, deps=Holder(thing))
    getattr(thing, "close", str)()
    assert "hunter2" not in str(refusal.value)


def test_a_resource_is_never_stored(tmp_path):
    @step
    def length(_: object) -> int:
        return len(context().resource(SecretStr).get_secret_value())

    result = stretto.run(length, 0, resources=[SecretStr("hunter2")], store=tmp_path / "s" / "db")
    assert result.output == 7
    assert not any(
        b"hunter2" in f.read_bytes() for f in (tmp_path / "s").glob("db*") if f.is_file()
    )


def test_what_is_missing_is_named_and_a_resume_can_supply_a_resource():
    @step
    def path(_: object) -> str:
        return str(context().resource(Ledger).path)

    assert "deps=User(...)" in str(stretto.run(whose, 0).problems[0])
    assert "are no User" in str(stretto.run(whose, 0, deps={"id": 1}).problems[0])
    assert "Runtime(resources=" in str(stretto.run(path, 0, id="r").problems[0])
    assert "2 resources" in str(stretto.run(path, 0, resources=[Ledger("a")] * 2).problems[0])
    assert Path(stretto.run(path, 0, id="r", resources=[Ledger("a")]).output).name == "a"
    with pytest.raises(UsageError, match="as a list"):
        Runtime(resources=Ledger("a"))
    with pytest.raises(UsageError, match="do not fit"):
        stretto.run(Team("t", whose, deps_type=User), 0, deps={"id": 1})


def lookup() -> str:
    return "found"


def test_instructions_may_be_a_function_and_a_resume_keeps_their_text():
    clock = iter(range(9))

    async def instructions(question):
        return f"{{{{ 1 }}}} Help {context().deps(User).name} with {question} at {next(clock)}."

    agent = Agent("a", instructions, tools=[lookup])
    script = ScriptedModel({"a": [call("lookup"), fail(), "ok"]})
    assert stretto.run(agent, "tax", id="r", deps=User("ann"), model=script).status is Status.FAILED
    assert stretto.run(agent, "tax", id="r", model=script).problems == []
    assert {r.messages[0].text for r in script.requests} == {"{{ 1 }} Help ann with tax at 0."}


async def test_reworded_instructions_are_a_changed_agent():
    old, new = (Agent("a", text, tools=[lookup]) for text in (lambda: "Old.", lambda: "New."))
    script = ScriptedModel({"a": [call("lookup"), fail(), "ok"]})
    async with Runtime(model=script) as runtime:
        await runtime.run(old, "x", id="r")
        with pytest.raises(RunRefused, match="have changed"):
            await runtime.resume(new, "r")
        result = await runtime.resume(new, "r", accept_changes=True)
    assert [r.messages[0].text for r in script.requests] == ["Old.", "Old.", "New."]
    assert len(result.problems) == 1


def test_written_instructions_do_not_bind_a_run_to_a_model_that_never_answered():
    agent = Agent("a", lambda: "Go.", history=True)
    wrong, right = ScriptedModel({"a": [fail()]}, name="w"), ScriptedModel({"a": ["ok"]})
    stretto.run(agent, "x", id="r", conversation="c", model=wrong)
    assert stretto.run(agent, "x", id="r", model=right).output == "ok"


def test_an_unfit_instructions_function_is_refused():
    with pytest.raises(UsageError, match=r"context\(\).deps"):
        Agent("a", lambda ctx, agent: "")
    result = stretto.run(Agent("a", lambda: None), "x", model=ScriptedModel({}))
    assert "must return text" in str(result.problems[0])
