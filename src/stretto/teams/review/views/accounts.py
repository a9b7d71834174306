"""What the formats say of the work that was done: coverage, trials, problems and spending."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from stretto import Problem, Result, Usage
from stretto.teams.review import Coverage, Report
from stretto.teams.review.language import Language, say, translated
from stretto.teams.review.report import Trial

MAX_PROBLEMS_SHOWN = 10
MAX_UNREMARKABLE_SHOWN = 20


@dataclass(frozen=True)
class Group:
    """Files that came to the same end, for the same reason."""

    state: str
    title: str
    names: Sequence[str]


def trials_title(report: Report) -> str:
    outcomes = Counter(trial.outcome for trial in report.trials)
    counts = ", ".join(f"{say(report.language, name)} {n:,}" for name, n in outcomes.items())
    return say(report.language, "Trials: {counts}", counts=counts)


def trials_shown(report: Report) -> list[Trial]:
    """The most telling first. Many that held are only counted."""
    order = ["reproduced", "differs", "not run", "held"]
    if sum(trial.outcome == "held" for trial in report.trials) > MAX_UNREMARKABLE_SHOWN:
        order.remove("held")
    return [trial for outcome in order for trial in report.trials if trial.outcome == outcome]


def coverage_title(report: Report) -> str:
    language, states = report.language, Counter(entry.state for entry in report.coverage)
    counts = ", ".join(
        _files(state, states[state], language)
        for state in ("reviewed", "skipped", "failed")
        if states[state]
    )
    return say(language, "Coverage: {counts}", counts=counts or say(language, "no files"))


def coverage_groups(report: Report) -> list[Group]:
    """The failed first. Many that were plainly reviewed are only counted, in the title."""
    files: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for entry in report.coverage:
        files[entry.state, entry.reason].append(entry.file)
    groups = []
    for state, reason in sorted(files, key=lambda k: ("failed", "skipped", "reviewed").index(k[0])):
        names = files[state, reason]
        if (state, reason) != ("reviewed", None) or len(names) <= MAX_UNREMARKABLE_SHOWN:
            title = say(report.language, state) + (f" ({reason})" if reason else "")
            groups.append(Group(state, title, names))
    return groups


def unread_line(entry: Coverage, language: Language) -> str:
    if entry.state == "skipped":
        line = say(language, "{file} was skipped", file=entry.file)
    else:
        line = say(language, "{file} could not be reviewed", file=entry.file)
    return f"{line}: {entry.reason}" if entry.reason else line


def problem_lines(problems: Sequence[Problem], language: Language = "en") -> list[str]:
    """One line for each cause, since one outage can fail hundreds of steps."""
    first: dict[str, Problem] = {}
    for problem in problems:
        first.setdefault(problem.reason, problem)
    times = Counter(problem.reason for problem in problems)
    lines = [_repeated(problem, times[reason] - 1, language) for reason, problem in first.items()]
    if (left := len(lines) - MAX_PROBLEMS_SHOWN) > 0:
        lines[-left:] = [say(language, "and {count} more: see stretto show", count=left)]
    return lines


def run_line(result: Result[Report], language: Language) -> str:
    status, spent = say(language, result.status.value), _spent(result.usage, language)
    return say(language, "Run {id}: {status}, {spent}", id=result.id, status=status, spent=spent)


def _files(state: str, count: int, language: Language) -> str:
    files = say(language, "1 file") if count == 1 else say(language, "{count} files", count=count)
    return {
        "reviewed": say(language, "{files} reviewed", files=files),
        "skipped": say(language, "{files} skipped", files=files),
        "failed": say(language, "{files} failed", files=files),
    }[state]


def _repeated(problem: Problem, more: int, language: Language) -> str:
    told = translated(language, str(problem))
    if more > 1:
        return say(language, "{problem} (and {count} more steps)", problem=told, count=more)
    return say(language, "{problem} (and 1 more step)", problem=told) if more else told


def _spent(usage: Usage, language: Language) -> str:
    calls = say(language, "{count} calls", count=f"{usage.calls:,}")
    parts = [
        say(language, "1 call") if usage.calls == 1 else calls,
        say(language, "{count} tokens", count=f"{usage.tokens:,}"),
    ]
    if usage.cost != 0:
        parts.append(say(language, "cost unknown") if usage.cost is None else f"${usage.cost:.4f}")
    if usage.reused_calls:
        parts.append(say(language, "{count} reused", count=f"{usage.reused_calls:,}"))
    return ", ".join(parts)
