"""Reads a built-in team's report back from the store."""

import asyncio
import json
from contextlib import suppress

from pydantic import ValidationError

from stretto.core import Schema
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams import build, contract, review

Report = review.Report | contract.Report | build.Report

_REVIEWS: Schema[review.Report | contract.Report] = Schema(review.Report | contract.Report)
_BUILDS: Schema[build.Report] = Schema(build.Report)


def has_report(record: RunRecord) -> bool:
    """Whether it has a built-in team's name. A user's flow may have one too, and no report."""
    return record.flow in (review.review.name, contract.contract.name, build.build.name)


async def stored_report(store: Store, run_id: str) -> Report | None:
    output = await store.call(store.overview.output, run_id)
    return await asyncio.to_thread(_report_in, output) if output else None


def _report_in(output: str) -> Report | None:
    """By the output's shape, since a team keeps its report under any name."""
    with suppress(ValidationError):
        return _REVIEWS.read(output)
    with suppress(ValidationError):
        report = _BUILDS.read(output)
        # Nearly every field has a default, so anything with a summary would pass for one.
        if {"passed", "tasks", "changes"} <= json.loads(output).keys():
            return report
    return None
