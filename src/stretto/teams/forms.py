"""What the built-in teams' forms share."""

from typing import Annotated, Any, Literal

from pydantic import Field


def form_field(
    title: str,
    description: str = "",
    display: Literal["", "long", "code", "more"] = "",
    labels: dict[str, str] | None = None,
    **limits: Any,
) -> Any:
    hints: dict[str, Any] = {"display": display, "labels": labels}
    extra = {name: hint for name, hint in hints.items() if hint}
    return Field(title=title, description=description or None, json_schema_extra=extra, **limits)


Encoding = Annotated[
    str | None,
    form_field("Encoding", "Of text files, such as gbk. It is usually detected.", "more"),
]
