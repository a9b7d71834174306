"""Types that are known only while a flow is being built, which a type checker cannot follow."""

from collections.abc import Iterable
from typing import Any, Literal, cast


def one_of(names: Iterable[str]) -> Any:
    return cast(Any, Literal)[tuple(names)]


def list_of(item: Any) -> Any:
    return cast(Any, list)[item]
