"""The SQL of limits that hold across processes.

A holder states all that it uses and wants, never a change to that, so a statement that is lost or
repeated loses no permit. Every time is by the store's clock.
"""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stretto.core.permits import Limit
from stretto.store.database import Database
from stretto.store.shares import Bid, share_out

LEASE_SECONDS = 8.0
MINUTE = 60.0
# No share is kept for a holder that has been silent for this long.
PATIENCE_SECONDS = 2.5

_PERMITS = "permits"


@dataclass(frozen=True)
class Claim:
    limit: Limit
    in_use: int = 0
    wanted: Sequence[int] = ()
    """The tokens of each permit."""
    priority: float = 0
    used: Mapping[str, int | None] = field(default_factory=dict)
    """By the id of an earlier permit under a rate: its true tokens, or None if it went unused."""


class PermitTables:
    def __init__(self, db: Database) -> None:
        self._db = db

    def settle(self, holder: str, claims: Sequence[Claim]) -> list[list[str]]:
        """For each claim, the ids of the permits that it gains."""
        with self._db.transaction():
            for name in sorted(claim.limit.name for claim in claims):
                self._db.lock(_PERMITS, name)
            now = self._db.now()
            return [self._settle(holder, claim, now) for claim in claims]

    def renew(self, holder: str) -> None:
        with self._db.transaction():
            now = self._db.now()
            self._db.execute("UPDATE permits SET renewed = ? WHERE holder = ?", now, holder)
            self._db.execute("DELETE FROM permits WHERE renewed < ?", now - LEASE_SECONDS)
            self._db.execute("DELETE FROM permit_uses WHERE at <= ?", now - MINUTE)

    def leave(self, holder: str) -> None:
        with self._db.transaction():
            self._db.execute("DELETE FROM permits WHERE holder = ?", holder)

    def pause(self, name: str, seconds: float) -> None:
        with self._db.transaction():
            self._db.execute(
                "INSERT INTO model_pauses VALUES (?, ?) ON CONFLICT (name) DO UPDATE "
                "SET until = excluded.until WHERE excluded.until > model_pauses.until",
                *(name, self._db.now() + seconds),
            )

    def pauses(self) -> dict[str, float]:
        """The seconds that are left of each."""
        now = self._db.now()
        rows = self._db.execute("SELECT name, until FROM model_pauses WHERE until > ?", now)
        return {name: until - now for name, until in rows.fetchall()}

    def _settle(self, holder: str, claim: Claim, now: float) -> list[str]:
        db, name = self._db, claim.limit.name
        self._correct(claim)
        live = "SELECT * FROM permits WHERE name = ? AND renewed >= ?"
        rows = {row["holder"]: row for row in db.execute(live, name, now - LEASE_SECONDS)}
        own = rows.pop(holder, None)
        held = {other: row["held"] for other, row in rows.items()} | {holder: claim.in_use}
        had, permits, tokens = self._room(claim.limit, held, now)
        since = own["since"] if own and own["wanted"] else now
        mine = Bid(claim.priority, had.get(holder, 0), since, claim.wanted)
        rivals = [
            Bid(row["priority"], had.get(other, 0), row["since"], [row["tokens"]] * row["wanted"])
            for other, row in rows.items()
            if row["renewed"] >= now - PATIENCE_SECONDS
        ]
        share_out([*rivals, mine], permits, tokens, is_unused=not any(had.values()))

        ids = [secrets.token_hex(8) for _ in range(mine.won)]
        if not claim.limit.at_once:
            for id, size in zip(ids, claim.wanted, strict=False):
                use = "INSERT INTO permit_uses VALUES (?, ?, ?, ?, ?)"
                db.execute(use, id, name, holder, now, size)
        holds, unmet = (
            claim.in_use + mine.won if claim.limit.at_once else 0,
            claim.wanted[mine.won :],
        )
        state = (holds, len(unmet), unmet[0] if unmet else 0, claim.priority)
        if ids or not own or state != (own["held"], own["wanted"], own["tokens"], own["priority"]):
            db.execute("DELETE FROM permits WHERE name = ? AND holder = ?", name, holder)
            if holds or unmet:
                row = (name, holder, *state, now if ids else since, now)
                db.execute("INSERT INTO permits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return ids

    def _correct(self, claim: Claim) -> None:
        for id, tokens in claim.used.items():
            if tokens is None:
                self._db.execute("DELETE FROM permit_uses WHERE id = ?", id)
            else:
                self._db.execute("UPDATE permit_uses SET tokens = ? WHERE id = ?", tokens, id)

    def _room(
        self, limit: Limit, held: dict[str, int], now: float
    ) -> tuple[dict[str, int], float, float]:
        """What each holder has had, and the permits and the tokens that are left."""
        if limit.at_once:
            return held, limit.at_once - sum(held.values()), math.inf
        uses = self._db.execute(
            "SELECT holder, count(*), sum(tokens) FROM permit_uses WHERE name = ? AND at > ? "
            "GROUP BY holder",
            *(limit.name, now - MINUTE),
        ).fetchall()
        had = {holder: count for holder, count, _ in uses}
        permits = (limit.requests_per_minute or math.inf) - sum(had.values())
        tokens = (limit.tokens_per_minute or math.inf) - sum(int(spent) for *_, spent in uses)
        return had, permits, tokens
