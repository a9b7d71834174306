"""What any report says of the run that made it: its problems, its status and its cost."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from stretto.core import Problem, Result, Usage
from stretto.documents.run_json import finite, run_fields
from stretto.report.document import Bullets, Section
from stretto.report.translation import Language, gettext, ngettext, pgettext

MAX_PROBLEMS_SHOWN = 10


def json_with_run(result: Result[Any], fields: Mapping[str, object]) -> str:
    """A report's JSON, which starts with the same fields as any run's."""
    return json_text(
        {**run_fields(result.id, result.status, result.problems, result.usage), **fields}
    )


def json_text(value: object) -> str:
    return json.dumps(finite(value), indent=2)


def problems_section(problems: Sequence[Problem], language: Language = "en") -> Section:
    lines = problem_lines(problems, language)
    return Section(gettext(language, "Problems"), [Bullets(lines)] if lines else [], is_aside=True)


def problem_lines(problems: Sequence[Problem], language: Language = "en") -> list[str]:
    """One line for each cause, since one outage can fail hundreds of steps."""
    first: dict[str, Problem] = {}
    for problem in problems:
        first.setdefault(problem.reason, problem)
    times = Counter(problem.reason for problem in problems)
    lines = [_repeated(problem, times[reason] - 1, language) for reason, problem in first.items()]
    if (left := len(lines) - MAX_PROBLEMS_SHOWN) > 0:
        lines[-left:] = [gettext(language, "and {count} more: see stretto show", count=left)]
    return lines


def problem_line(problem: Problem, language: Language) -> str:
    """The engine gives its reasons in English, so it is their kind that is translated."""
    step, reason = problem.step, problem.reason
    if problem.kind == "failed":
        return gettext(language, "{step} failed: {reason}", step=step, reason=reason)
    if problem.kind == "budget":
        return pgettext(language, "budget", "{step}: {reason}", step=step, reason=reason)
    return str(problem)


def run_line(result: Result[Any], language: Language = "en") -> str:
    status, spent = gettext(language, result.status.value), _spent(result.usage, language)
    return gettext(
        language, "Run {id}: {status}, {spent}", id=result.id, status=status, spent=spent
    )


def _repeated(problem: Problem, more: int, language: Language) -> str:
    line = problem_line(problem, language)
    if not more:
        return line
    return ngettext(
        language, "{line} (and {n} more step)", "{line} (and {n} more steps)", more, line=line
    )


def _spent(usage: Usage, language: Language) -> str:
    parts = [
        ngettext(language, "{n} call", "{n} calls", usage.calls),
        ngettext(language, "{n} token", "{n} tokens", usage.tokens),
    ]
    if usage.cost is None:
        parts.append(gettext(language, "cost unknown"))
    elif usage.cost:
        parts.append(f"${usage.cost:.4f}")
    if usage.reused_calls:
        parts.append(gettext(language, "{count} reused", count=f"{usage.reused_calls:,}"))
    return ", ".join(parts)
