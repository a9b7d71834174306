"""The routes of `stretto serve`, the fields of its events, and its metrics."""

import json
from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families

from tests.surface.promises import REQUIRED, under
from tests.surface.shapes import Shape

_RUN = "killed"
_PAGES = ("/", "/runs/{run}", "/agents", "/inbox", "/trends")


def record(site):
    """`site` serves a frozen store."""
    document = site.get("/api/v1/openapi.json").json()
    routes = sorted(
        under(f"{method.upper()} {path}", _operation(operation, document))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    )
    pages = [
        page for page in _PAGES if site.get(page.format(run=_RUN), follow_redirects=True).is_success
    ]
    return [
        *(line for route in routes for line in route),
        *under("pages that others link to", pages),
        *under("events", _events(site)),
        *under("GET /metrics", _metrics(site)),
    ]


def _operation(operation, document):
    def lines_of(schema, heading, *, is_input, tail=""):
        shape = Shape().declare(schema, document)
        kinds = " | ".join(sorted(shape.kinds - {"null"}))
        return under(f"{heading}: {kinds}{tail}", shape.lines(is_input=is_input))

    lines = []
    for each in operation.get("parameters", ()):
        heading, tail = f"{each['in']} {each['name']}", REQUIRED * each["required"]
        lines += lines_of(each["schema"], heading, is_input=True, tail=tail)
    if body := operation.get("requestBody"):
        schema, tail = (
            body["content"]["application/json"]["schema"],
            REQUIRED * ("required" in body),
        )
        lines += lines_of(schema, "body", is_input=True, tail=tail)
    for status, response in sorted(operation["responses"].items()):
        for content in response.get("content", {}).values():
            lines += lines_of(content["schema"], status, is_input=False)
        lines += [] if "content" in response else [status]
    return lines


def _events(site):
    site.post(f"/api/v1/runs/{_RUN}/cancel").raise_for_status()  # So that its stream ends.
    fields = defaultdict(set)
    for line in site.get(f"/api/v1/runs/{_RUN}/events").text.splitlines():
        if line.startswith("data:"):
            event = json.loads(line.removeprefix("data:"))
            fields[event["type"]] |= set(event)
    return [line for kind in sorted(fields) for line in under(kind, sorted(fields[kind]))]


def _metrics(site):
    lines = []
    for family in sorted(text_string_to_metric_families(site.get("/metrics").text), key=_name):
        labels = {label for sample in family.samples for label in sample.labels}
        lines += under(f"{_name(family)}: {family.type}", sorted(labels))
    return lines


def _name(family):
    return f"{family.name}_total" if family.type == "counter" else family.name
