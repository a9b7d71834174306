"""A run as JSON, the same for the command line and for the servers."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from stretto.core import Problem, Result, Status, Usage, plain


def run_fields(
    run_id: str, status: Status, problems: Sequence[Problem], usage: Usage
) -> dict[str, object]:
    """What every run's JSON starts with."""
    return {"run": run_id, "status": status, "problems": problems, "usage": usage_fields(usage)}


def result_fields(result: Result[Any]) -> dict[str, object]:
    output = result.output if result.status in (Status.OK, Status.DEGRADED) else None
    fields = run_fields(result.id, result.status, result.problems, result.usage)
    if result.partial is not None:
        fields["partial"] = result.partial
    return fields | {"output": output, "questions": result.questions}


def usage_fields(usage: Usage) -> dict[str, object]:
    return {**asdict(usage), "tokens": usage.tokens}


def local_time(at: float) -> datetime:
    return datetime.fromtimestamp(int(at)).astimezone()


def finite(value: object) -> Any:
    """As plain data. JSON has no NaN or Infinity, so they become strings."""
    return json.loads(json.dumps(plain(value)), parse_constant=str)


def as_json(value: object, *, ensure_ascii: bool = True) -> str:
    return json.dumps(finite(value), ensure_ascii=ensure_ascii, indent=2)
