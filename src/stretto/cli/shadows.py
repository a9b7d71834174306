"""`stretto shadows`."""

import asyncio

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stretto import UsageError
from stretto.cli.options import Count, FormatOption, StoreOption
from stretto.cli.terminal import console, count, one_line, print_json, safe, spend
from stretto.documents.printing import printable
from stretto.documents.run_json import as_json, usage_fields
from stretto.documents.yaml_file import likely
from stretto.runtime.shadows import Attempt, Comparison, Trial, compare_shadows
from stretto.stats import duration
from stretto.store.store import Store

MAX_CASES_SHOWN = 10
MAX_CHARACTERS_SHOWN = 600


def shadows(
    step: str | None = None,
    /,
    *,
    limit: Count = 1000,
    format: FormatOption = "text",
    store: StoreOption = None,
) -> None:
    """Compare each step with its shadow: agreement, failures, time, spend and differing cases.

    Parameters
    ----------
    step
        Only the step or candidate of this name.
    limit
        How many of the newest shadow runs to read.
    """
    everything = asyncio.run(_read(store, limit))
    chosen = [c for c in everything if step in (None, c.primary.name, c.candidate.name)]
    if step is not None and not chosen:
        names = {side.name for c in everything for side in (c.primary, c.candidate)}
        raise UsageError(f"No shadow of {step!r} has run. {likely(step, sorted(names))}")
    if format == "json":
        print_json({"comparisons": [_fields(comparison) for comparison in chosen]})
        return
    for comparison in chosen:
        _print(console(), comparison)
    if not everything:
        print("No shadow has run. Add step.shadow(candidate), or shadow: in a team file.")


async def _read(place: str | None, limit: int) -> list[Comparison]:
    async with Store(place, create=False) as store:
        return await compare_shadows(store, limit)


def _fields(comparison: Comparison) -> dict[str, object]:
    differing = [_with_sides(trial) for trial in comparison.differing]
    return _with_sides(comparison) | {"differing": differing}


def _with_sides(both: Comparison | Trial) -> dict[str, object]:
    """Each side's usage has the fields that a run's has."""
    primary, candidate = (
        vars(side) | {"usage": usage_fields(side.usage)} for side in (both.primary, both.candidate)
    )
    return vars(both) | {"primary": primary, "candidate": candidate}


def _print(out: Console, comparison: Comparison) -> None:
    sides = comparison.primary, comparison.candidate
    names = [printable(sides[0].name), printable(f"{sides[1].name} (shadow)")]
    unfinished = f", and {comparison.unfinished:,} unfinished" if comparison.unfinished else ""
    heading = f"{sides[0].name} and {sides[1].name}: {count(comparison.trials, 'trial')}"
    out.print(one_line(heading + unfinished, "bold"))
    if comparison.agreement is not None:
        fields = [f"{name} {share:.0%}" for name, share in comparison.agreement_by_field.items()]
        by_field = f" ({', '.join(fields)})" if fields else ""
        out.print(
            one_line(f"Where both answered, they agree on {comparison.agreement:.0%}{by_field}")
        )

    figures = Table("", *names, box=None, pad_edge=False)
    figures.add_row("Failures", *(f"{side.failures:,}" for side in sides))
    figures.add_row("Median time", *(duration(side.median_seconds) for side in sides))
    figures.add_row("Spent", *(spend(side.usage) for side in sides))
    out.print(figures, "")

    cases = Table("Run", "Input", *names, show_lines=True)
    for trial in comparison.differing[:MAX_CASES_SHOWN]:
        cases.add_row(
            one_line(trial.run),
            _cell(trial.input),
            *map(_outcome, (trial.primary, trial.candidate)),
        )
    if more := len(comparison.differing) - cases.row_count:
        cases.caption = f"and {more:,} more, which --format json lists"
    if cases.row_count:
        out.print(cases, "")


def _outcome(attempt: Attempt) -> Text:
    return safe(f"Failed: {attempt.failure}", "red") if attempt.failure else _cell(attempt.output)


def _cell(value: object) -> Text:
    text = value if isinstance(value, str) else as_json(value, ensure_ascii=False)
    return safe(text if len(text) <= MAX_CHARACTERS_SHOWN else f"{text[:MAX_CHARACTERS_SHOWN]}…")
