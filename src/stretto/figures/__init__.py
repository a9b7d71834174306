"""What a store says of its agents and its runs. Each figure is defined once, in `definitions`."""

from stretto.figures.definitions import (
    AGENT_FIGURES,
    BOTTLENECK,
    TREND_FIGURES,
    VERSION,
    WEEK,
    Figure,
)
from stretto.figures.formats import NO_DATA, dollars, duration, percent
from stretto.figures.periods import Grouping, Period, trends
from stretto.figures.workloads import AgentFigures, agents

__all__ = [
    "AGENT_FIGURES",
    "BOTTLENECK",
    "NO_DATA",
    "TREND_FIGURES",
    "VERSION",
    "WEEK",
    "AgentFigures",
    "Figure",
    "Grouping",
    "Period",
    "agents",
    "dollars",
    "duration",
    "percent",
    "trends",
]
