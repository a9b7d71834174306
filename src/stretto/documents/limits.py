"""How large a document may be. Each limit is several times what 500 pages need."""

from stretto.core import UsageError

MAX_MEGABYTES = 200
MAX_TEXT_MEGABYTES = 40
MAX_PAGES = 3_000
MAX_CHARACTERS = 10_000_000
MAX_CLAUSES = 50_000


def require_within(amount: float, limit: int, unit: str, name: str) -> None:
    if amount > limit:
        raise UsageError(
            f"{name} is over the limit of {limit:,} {unit}. Split it, and review each part."
        )
