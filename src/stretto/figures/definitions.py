"""Each figure's name, title, definition and format, for the terminal, the pages and the docs."""

from dataclasses import dataclass
from typing import Literal

from stretto.figures.formats import NO_DATA, dollars, duration, percent

RECENT_TASKS = 100
BOTTLENECK_TASKS = 3
BOTTLENECK_SECONDS = 30

BOTTLENECK = (
    f"An agent is a bottleneck while at least {BOTTLENECK_TASKS} of its tasks are queued, and that "
    f"is more than were queued {BOTTLENECK_SECONDS} seconds ago."
)
WEEK = "A run belongs to the week in which it first started, from Monday to Sunday in UTC."
VERSION = (
    "Runs of a team have the same prompt version unless an agent that both used differs in its "
    "instructions, schema, tools or model. An agent that takes several forms within one run is "
    "not compared, and a team may declare its prompts instead."
)


@dataclass(frozen=True)
class Figure:
    name: str
    """The field of `Period` or `AgentFigures` that holds it, and its key in JSON."""
    title: str
    unit: Literal["count", "share", "seconds", "dollars"]
    definition: str

    def value(self, row: object) -> float | None:
        value: float | None = getattr(row, self.name)
        return value

    def format(self, value: float | None) -> str:
        match self.unit:
            case "count":
                return NO_DATA if value is None else f"{value:,}"
            case "share":
                return percent(value)
            case "dollars":
                return dollars(value)
            case "seconds":
                return duration(value)


TREND_FIGURES = (
    Figure(
        "completion_rate",
        "Completion rate",
        "share",
        "Of the runs that have ended, the share that ended ok. A degraded, failed, cancelled or "
        "interrupted run counts against it until a resume completes it.",
    ),
    Figure(
        "mean_seconds",
        "Mean time",
        "seconds",
        "The mean time of the runs that ended ok, summed over their resumes. Time queued counts. "
        "Time spent only waiting for a person, or stopped before a resume, does not.",
    ),
    Figure(
        "intervention_rate",
        "Human intervention",
        "share",
        "Of the runs that have ended or asked, the share that put a question, an approval or a "
        "conflict to a person.",
    ),
    Figure(
        "first_pass_rate",
        "First-pass rate",
        "share",
        "Of the tasks that the build team attempted and reported on, the share whose first draft "
        "passed every test that stood.",
    ),
    Figure(
        "adoption_rate",
        "Adoption rate",
        "share",
        "Of the findings that a person accepted or rejected, the share accepted.",
    ),
    Figure(
        "routed_without_model",
        "Routed without a model",
        "share",
        "Of the choices that routes made, the share made by a rule, a heuristic or the default "
        "with no classifier asked.",
    ),
    Figure(
        "spend",
        "Spend",
        "dollars",
        "What the runs paid for model calls, in US dollars. A run that used a model of unknown "
        "price is left out, and the sum is then marked as a lower bound.",
    ),
)

AGENT_FIGURES = (
    Figure(
        "queue_length",
        "Queue length",
        "count",
        "Its tasks that are waiting for one of its places, for a model or for a tool server. A "
        "task that any of several agents could take counts for each.",
    ),
    Figure(
        "active",
        "Active tasks",
        "count",
        "Its tasks that are under way, and waiting for no turn, person or peer.",
    ),
    Figure(
        "mean_seconds",
        "Mean response",
        "seconds",
        f"The mean time of its last {RECENT_TASKS} tasks, without time queued or waiting for a "
        "person.",
    ),
    Figure(
        "p95_seconds",
        "p95 response",
        "seconds",
        "The time within which 95% of those tasks ended, by nearest rank.",
    ),
    Figure(
        "mean_queued_seconds",
        "Mean wait",
        "seconds",
        "The mean time that those tasks spent queued or waiting for a person.",
    ),
    Figure(
        "success_rate",
        "Success rate",
        "share",
        "The share of those tasks that gave a valid answer. A timeout is a failure. A task that "
        "was cancelled, as a race's loser is, or that only reused answers, is not counted.",
    ),
)
