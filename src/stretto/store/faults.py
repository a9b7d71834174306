"""What can go wrong with a store, in words for its user."""

from stretto.core import StoreError
from stretto.store.records import Lease


class Unavailable(StoreError):
    """No run is at fault, so it would not help to try each one's write alone."""


class OutcomeUnknown(Unavailable):
    """A transaction may or may not have been committed, so it must not be made again."""


class Missing(StoreError):
    """There is no store at that place, and none was to be made."""

    def __init__(self, place: str) -> None:
        super().__init__(f"There is no store at {place}. Check the name that --store gives.")


class Damage(ValueError):
    """What was read is not what was written. `Store` reports it, with the store's name."""


def taken_over(lease: Lease) -> StoreError:
    return StoreError(f"Another process has taken over run {lease.run_id}.")


def unusable(place: str, reason: object) -> StoreError:
    return StoreError(f"The store {place} cannot be used: {reason}.")


def locked(place: str, seconds: float) -> StoreError:
    return Unavailable(
        f"The store {place} cannot be used: another program has kept it locked for {seconds:g} s."
    )


def damaged(place: str, reason: object) -> StoreError:
    return StoreError(
        f"The store {place} is damaged: {reason}. Restore it from a copy, or name another store."
    )
