"""Lays out one figure's trend as columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from stretto.figures import Figure, Period

COLUMNS = 12

Slot = tuple[str, Period | None]
"""A column's label, and its period unless nothing ran then."""


@dataclass(frozen=True)
class Column:
    label: str
    text: str
    height: float | None
    """From 0 to 1. None is no data, which must not look like 0."""


@dataclass(frozen=True)
class Chart:
    figure: Figure
    columns: list[Column]
    top: str
    """The value at the top of the scale."""

    @property
    def latest(self) -> Column | None:
        return next((c for c in reversed(self.columns) if c.height is not None), None)


def weeks(periods: Sequence[Period]) -> list[Slot]:
    """The weeks up to the last that had runs. An idle week keeps its place on the axis."""
    by_label = {period.label: period for period in periods}
    last = datetime.fromtimestamp(periods[-1].start, UTC)
    labels = (f"{last - timedelta(weeks=back):%G-W%V}" for back in reversed(range(COLUMNS)))
    return [(label, by_label.get(label)) for label in labels]


def days_of(week: Period) -> str:
    """As in "Dec 21 to Dec 27"."""
    day = datetime.fromtimestamp(week.start, UTC)
    monday = day - timedelta(days=day.weekday())
    return " to ".join(f"{end:%b} {end.day}" for end in (monday, monday + timedelta(days=6)))


def versions(periods: Sequence[Period]) -> list[Slot]:
    return [(period.label.rpartition("@")[2], period) for period in periods[-COLUMNS:]]


def chart(figure: Figure, slots: Sequence[Slot]) -> Chart:
    idle = 0 if figure.unit == "count" else None  # No runs is a count of runs, but gives no rate.
    values = [figure.value(period) if period else idle for _, period in slots]
    top = 1 if figure.unit == "share" else _round_up(max(value or 0 for value in values))
    columns = [
        Column(label, period.text(figure) if period else figure.format(idle), value and value / top)
        for (label, period), value in zip(slots, values, strict=True)
    ]
    return Chart(figure, columns, figure.format(top))


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    power: float = 10 ** math.floor(math.log10(value))
    return next((n * power for n in (1, 2, 3, 4, 5, 6, 8) if n * power >= value), 10 * power)
