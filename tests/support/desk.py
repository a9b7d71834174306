"""Runs that need a person: a question of each kind, and each built-in team's report."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

import stretto
from stretto import Agent, Arbitration, Dispute, Position, ask, context, step
from stretto.core.values import plain
from stretto.teams import build
from stretto.teams.build.report import Decision, Failure, FileChange, Overruled, Task, TaskReport
from stretto.teams.build.report import TestSummary as Summary
from stretto.testing import ScriptedModel, call
from tests.support.reports import OFF_BY_ONE

MARKUP = '<img src=x onerror="alert(1)"></textarea>退款'


class Contact(BaseModel):
    name: str
    paged: bool = False


class Rollout(BaseModel):
    region: Literal["eu", "us", "亚太"]
    replicas: Annotated[int, Field(ge=1, le=5, description="How many copies to start.")] = 2
    ticket: int
    reason: Annotated[str, Field(min_length=3)]
    day: date | None = None
    limit: float | None = 0.5
    owner: Contact | None = None
    watchers: list[Contact] = []
    labels: dict[str, Any] = {}

    @field_validator("reason")
    @classmethod
    def _is_a_reason(cls, reason):
        if reason == "because":
            raise ValueError("that is no reason")
        return reason


@step
async def rollout(version: str) -> Rollout:
    return await ask(f"How should {version} go out?", Rollout)


class Booking(BaseModel):
    amount: Annotated[Decimal, Field(gt=0)]
    starts: datetime
    ends: datetime = datetime.fromisoformat("2027-03-01T10:00:00+00:00")
    reminder: time
    lasts: timedelta = timedelta(hours=2)
    seats: dict[str, int] = {"front": 2}
    place: tuple[float, float]
    guest: Contact | int


@step
async def book(room: str) -> Booking:
    return await ask(f"Book {room}?", Booking)


@step
async def translate(text: str) -> str:
    return await ask(f"Translate this.\n\n{text}", str)


@stretto.tool(approval=True)
def refund(order: int, why: str) -> str:
    """Pay an order back."""
    return "refunded"


clerk = Agent("clerk", "Help the customer.", tools=[refund])


def refunding():
    return ScriptedModel({"clerk": [call("refund", order=7, why=MARKUP), "Done."]})


@step
async def settle(claim: str) -> str:
    positions = [Position("coder", claim), Position("tester", "Use spaces.")]
    return (await Arbitration()(Dispute("layout", "the indentation", positions))).winner.source


def parked(flow, value, run_id, **options):
    """As a program of the user's would leave it."""
    result = stretto.run(flow, value, id=run_id, interactive=False, **options)
    assert result.status == "waiting"
    return result.questions[0]


def stored(run_id, output, name="review", trouble=None):
    async def give(_: None) -> object:
        if trouble:
            context().degrade(trouble)
        return plain(output)

    stretto.run(step(give, name=name), None, id=run_id)


def _task(id, description):
    criteria = ("total(3) gives 6", "total(0) gives 0")
    fields = {"files": ("sums.py",), "output": "code", "criteria": criteria, "complexity": "low"}
    return Task(id=id, description=description, **fields)


BUILD = build.Report(
    summary="1 of 2 task(s) were done, so no branch was made.",
    base="4f2a9c1d07e5b3a8",
    changes=(FileChange("sums.py", 12, 3),),
    tests=Summary(passed=4, failed=("test_mean",)),
    tasks=(
        TaskReport(task=_task("a", "Add total."), state="merged", first_pass=True, tried=("ok",)),
        TaskReport(
            task=_task("b", "Add mean."),
            reason="its tests still fail",
            rounds=2,
            tried=("round 1: 2 tests failed", "round 2: 1 test failed"),
            failures=(Failure("test_mean", "tester", "assert 2 == 3", f"E  {MARKUP}"),),
            findings=(OFF_BY_ONE,),
            overruled=(Overruled("test_empty", "assert 0 == 1", "the example wins"),),
        ),
    ),
    decisions=(Decision("Is the mean of nothing an error?", "Yes.", "assumption"),),
    open_problems=("Task b failed: its tests still fail",),
    diff=OFF_BY_ONE.fix.patch,
)
