"""The page that starts a run, made from a served team's definition."""

import json
from dataclasses import dataclass, replace

from fastapi import APIRouter, Request, Response

from stretto.core.files import MAX_BYTES
from stretto.core.schemas import JsonSchema
from stretto.server.dashboard.forms import Field, form_for
from stretto.server.dashboard.rendering import page
from stretto.server.guard import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from stretto.server.routing import Serving
from stretto.server.uploads import MAX_FILES, FileField, Form

# The page checks them first, because a browser may not show a reply that cuts its upload short.
LIMITS = {"file": MAX_BYTES, "all": MAX_UPLOAD_BYTES, "count": MAX_FILES, "text": MAX_BODY_BYTES}

router = APIRouter()


@dataclass(frozen=True)
class Control:
    name: str
    """Empty if it is the whole input."""
    file: FileField | None = None
    field: Field | None = None
    display: str = ""
    """The schema's hint: `long` or `code` for a tall text box, or `more` to fold it away."""


@router.get("/new")
async def new_run(request: Request, service: Serving, team: str = "") -> Response:
    if not service.teams:
        return await page(request, "new.html", team=None)
    chosen = service.team(team or next(iter(service.teams)))
    form = Form.of(chosen)
    return await page(
        request,
        "new.html",
        team=chosen,
        teams=list(service.teams),
        controls=_controls(form),
        deps=form.deps and replace(form_for(form.deps), title="Who it is for"),
        limits=LIMITS,
        model=None if service.has_fleet or not chosen.model else chosen.model.name,
    )


def _controls(form: Form) -> list[Control]:
    files = {name: Control(name, file=field) for name, field in form.files.items()}
    if form.rest is None or (files and not form.rest["properties"]):
        return list(files.values())
    whole = form_for(form.rest)
    if whole.kind != "object" or whole.blank is not None:
        return [*files.values(), Control("", field=replace(whole, title="Input"), display="long")]
    fields = {json.loads(part.key): part for part in whole.parts}
    fields = {name: _for_people(part, form.properties[name]) for name, part in fields.items()}
    return [
        Control(name, form.files.get(name), fields.get(name), str(schema.get("display", "")))
        for name, schema in form.properties.items()
    ]


def _for_people(field: Field, schema: JsonSchema) -> Field:
    """With the schema's `labels` on its choices. A length is named only once it is wrong."""
    labels = schema.get("labels", {})
    choices = tuple(replace(c, label=labels.get(c.label, c.label)) for c in field.choices)
    is_only_capped = json.loads(field.rules).keys() - {"minLength"} == {"maxLength"}
    return replace(field, choices=choices, limits="" if is_only_capped else field.limits)
