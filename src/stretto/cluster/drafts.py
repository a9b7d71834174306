"""Copies a worker's drafts to the store, where readers in other processes look for them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from stretto.agents.drafts import DraftOf, Drafts
from stretto.core import StoreError
from stretto.store.database import Database
from stretto.store.store import Store

# One write for all of a worker's drafts, and none for a reply that is quicker than this.
PUBLISH_SECONDS = 0.1

_OF_RUN = "run = (SELECT number FROM runs WHERE id = ?)"


async def publish_forever(drafts: Drafts, store: Store) -> None:
    """Until it is cancelled. No model call waits for it."""
    published: dict[DraftOf, str] = {}
    with drafts.watch(None, changed := asyncio.Event()):
        while await changed.wait():
            await asyncio.sleep(PUBLISH_SECONDS)
            changed.clear()
            texts = {draft.of: draft.text for draft in drafts.of_run(None)}
            changes = {of: text for of, text in texts.items() if text != published.get(of, "")}
            changes_and_ends = dict.fromkeys(published.keys() - texts.keys()) | changes
            if changes_and_ends:
                with suppress(StoreError):  # Readers get the text whole in the end.
                    await store.call(_write, store.db, changes_and_ends)
                    published = {of: texts[of] for of in texts if of in published or of in changes}


def clear(db: Database, run_id: str) -> None:
    """Of what a worker that died has left."""
    db.execute(f"DELETE FROM drafts WHERE {_OF_RUN}", run_id)


def _write(db: Database, changes: Mapping[DraftOf, str | None]) -> None:
    rows = [(of.turn, text, of.run_id) for of, text in changes.items()]
    with db.transaction():
        db.execute_many(
            "INSERT INTO drafts (run, step, text) "
            "SELECT number, CAST(? AS TEXT), CAST(? AS TEXT) FROM runs WHERE id = ? "
            "ON CONFLICT (run, step) DO UPDATE SET text = excluded.text",
            [row for row in rows if row[1] is not None],
        )
        db.execute_many(
            f"DELETE FROM drafts WHERE step = ? AND {_OF_RUN}",
            [(turn, run_id) for turn, text, run_id in rows if text is None],
        )
