"""Reads a built-in team's report back from the store."""

import asyncio
import json
from contextlib import suppress

from pydantic import ValidationError

from stretto.core import Result, Schema
from stretto.report import Document
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams import build, contract, review
from stretto.teams.build import formats as build_formats
from stretto.teams.contract import formats as contract_formats
from stretto.teams.review import formats as review_formats

Report = review.Report | contract.Report | build.Report

_REVIEWS: Schema[review.Report | contract.Report] = Schema(review.Report | contract.Report)
_BUILDS: Schema[build.Report] = Schema(build.Report)


def has_report(record: RunRecord) -> bool:
    """Whether it has a built-in team's name. A user's flow may have one too, and no report."""
    return record.flow in (review.review.name, contract.contract.name, build.build.name)


async def stored_report(store: Store, run_id: str) -> Report | None:
    output = await store.call(store.overview.output, run_id)
    return await asyncio.to_thread(_report_in, output) if output else None


async def stored_document(store: Store, record: RunRecord) -> Document | None:
    report = await stored_report(store, record.id)
    result = Result[None](record.id, record.status, list(record.problems), record.usage)
    match report:
        case review.Report():
            return await asyncio.to_thread(review_formats.document, report, result)
        case contract.Report():
            return await asyncio.to_thread(contract_formats.document, report, result)
        case build.Report():
            return await asyncio.to_thread(build_formats.document, report, result)
    return None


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
