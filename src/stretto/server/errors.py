"""Why a server turns a request down, besides the core's own errors."""

from stretto.core import StrettoError, UsageError


class NotFound(UsageError):
    """There is no such run or question."""


class Conflict(UsageError):
    """The request is valid, but conflicts with the current state."""


class Busy(StrettoError):
    """There is no room now. The same request may succeed later."""
