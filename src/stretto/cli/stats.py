"""`stretto stats`."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from rich.table import Table
from rich.text import Text

from stretto import UsageError
from stretto.cli.options import Count, FormatOption, StoreOption
from stretto.cli.terminal import console, count, one_line, print_json
from stretto.stats import (
    AGENT_STATS,
    BOTTLENECK,
    TREND_STATS,
    VERSION,
    WEEK,
    AgentStats,
    Grouping,
    Period,
    trends,
)
from stretto.stats import agents as agent_stats
from stretto.store.store import Store

MAX_TEAMS_SHOWN = 20
_GAP = 2


def stats(
    *,
    by: Grouping = "week",
    team: str | None = None,
    limit: Count = 12,
    explain: bool = False,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Print the trends of the stored runs, and how the agents are doing.

    Parameters
    ----------
    by
        Group the runs by the week of their start, or by their team's prompt version.
    team
        Count only this team's runs in the trends.
    limit
        The most weeks or versions to print, the latest ones.
    explain
        Add the definition of each figure.
    """
    periods, agents = asyncio.run(_read(store, by, team))
    shown = periods[-limit:]
    if format == "json":
        document: dict[str, object] = {
            "by": by,
            "team": team,
            "periods": [_fields(period) for period in shown],
            "earlier_periods": len(periods) - len(shown),
            "agents": [asdict(agent) for agent in agents],
        }
        print_json(document | ({"definitions": _definitions(by)} if explain else {}))
        return
    out = console()
    if not periods:
        out.print("No runs to count yet. Start one: stretto review")
    for table in _trend_tables(shown, out.width):
        out.print(table, "")
    if earlier := len(periods) - len(shown):
        out.print(f"{count(earlier, f'earlier {by}')} left out. See all: --limit {len(periods)}\n")
    if agents:
        out.print(_agent_table(agents, "Agent (all teams)" if team else "Agent"))
    for agent in agents:
        if agent.is_bottleneck:
            growth = f"its queue has gone from {agent.queue_before:,} to {agent.queue_length:,}"
            out.print(one_line(f"{agent.name} is a bottleneck: {growth}.", "yellow"))
    if explain:
        for title, definition in _definitions(by).items():
            out.print(Text.assemble("\n", (f"{title}. ", "bold"), definition))


async def _read(
    place: str | None, by: Grouping, team: str | None
) -> tuple[list[Period], list[AgentStats]]:
    async with Store(place, create=False) as store:
        if team is not None and team not in (teams := await store.call(store.overview.teams)):
            known = ", ".join(teams[:MAX_TEAMS_SHOWN]) or "none"
            raise UsageError(f"The store has no run of a team {team!r}. Its teams: {known}.")
        return await trends(store, by, team), await agent_stats(store)


def _fields(period: Period) -> dict[str, object]:
    start = datetime.fromtimestamp(period.start, UTC).isoformat(timespec="seconds")
    return asdict(period) | {"start": start}


def _definitions(by: Grouping) -> dict[str, str]:
    return {
        by.capitalize(): WEEK if by == "week" else VERSION,
        **{figure.title: figure.definition for figure in (*TREND_STATS, *AGENT_STATS)},
        "Bottleneck": BOTTLENECK,
    }


def _trend_tables(periods: Sequence[Period], width: int) -> list[Table]:
    """A column for each period, in as many tables as the terminal's width needs."""
    has_changes = any(period.changed for period in periods)
    titles = ["", *["Changed"] * has_changes, "Runs", *(figure.title for figure in TREND_STATS)]
    room = width - max(map(len, titles))
    parts: list[list[list[Text]]] = []
    left = 0
    for period in periods:
        column = _column(period, has_changes)
        needed = max(cell.cell_len for cell in column) + _GAP
        if needed > left:
            parts.append([])
            left = room
        parts[-1].append(column)
        left -= needed
    return [_side_by_side(titles, columns) for columns in parts]


def _column(period: Period, has_changes: bool) -> list[Text]:
    changed = [one_line(", ".join(period.changed))] * has_changes
    values = (_cell(period.text(figure), figure.value(period)) for figure in TREND_STATS)
    return [one_line(period.label), *changed, Text(f"{period.runs:,}"), *values]


def _side_by_side(titles: list[str], columns: list[list[Text]]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(no_wrap=True)
    for heading, *_ in columns:
        table.add_column(heading, justify="right", overflow="fold")
    for row in list(zip(titles, *columns, strict=True))[1:]:
        table.add_row(*row)
    return table


def _agent_table(agents: Sequence[AgentStats], heading: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(heading, overflow="fold")
    for figure in AGENT_STATS:  # A heading's last word has its own line, to fit 80 columns.
        table.add_column("\n".join(figure.title.rsplit(" ", 1)), justify="right", no_wrap=True)
    for agent in agents:
        values = [figure.value(agent) for figure in AGENT_STATS]
        cells = (
            _cell(f.format(value), value) for f, value in zip(AGENT_STATS, values, strict=True)
        )
        table.add_row(one_line(agent.name, "yellow" if agent.is_bottleneck else ""), *cells)
    return table


def _cell(text: str, value: float | None) -> Text:
    return Text(text, "dim" if value is None else "")
