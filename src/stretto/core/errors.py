"""The errors that Stretto raises on purpose. Each message says where, what and what next."""

from stretto.core.outcome import Failed


class StrettoError(Exception):
    """A problem that its message explains in full, with no need for a traceback."""


class UsageError(StrettoError, ValueError):
    """The input, an option or the flow cannot work as given."""


class InvalidInput(StrettoError):
    """A step's input does not fit its type."""

    given = ""
    """As canonical JSON."""


class PermanentError(StrettoError):
    """No other try can succeed until a person acts, so none is made."""


class RunRefused(StrettoError):
    """The run cannot be resumed like this. What it has stored is kept."""


class StoreError(StrettoError):
    """The store cannot be read or written. What it had committed is kept."""


class NoOutput(StrettoError):
    """`output` was read from a run that has none."""


class Rejected(StrettoError):
    """Fails a step because its children's results are unusable.

    After any other failure, a resume keeps the finished children. After this one it runs them
    again, since the same results would only be rejected again.
    """


class Stale(StrettoError):
    """Fails a step that acted on what has changed since. A resume takes the steps `keys` anew."""

    keys: tuple[str, ...] = ()


class StepFailed(StrettoError):
    """Raised by awaiting a step that failed. Catching it degrades the run."""

    def __init__(self, failed: Failed, key: str = "") -> None:
        super().__init__(failed, key)
        self.failed = failed
        self.key = key

    def __str__(self) -> str:
        return str(self.failed)
