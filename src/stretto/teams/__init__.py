"""The built-in teams, which use the public API alone, and the registry of all teams."""

from typing import Any, TypeVar

from stretto import Step
from stretto.extras import distribution

Flow = TypeVar("Flow", bound=Step[Any, Any])


def versioned(flow: Flow) -> Flow:
    """Tie a built-in flow's runs to this release, so that the next is free to change its steps."""
    flow.version = _VERSION
    return flow


_VERSION = distribution().version
