"""Flaws that a test puts into Stretto, in the campaign's child processes alone."""

import asyncio
import os
import threading
from contextlib import asynccontextmanager

from stretto import Result, Runtime, Status, StoreError
from stretto.core.journal import History, RunEnded, RunStarted
from stretto.store.store import Store


class _Wrapped:
    def __init__(self, journal):
        self.journal, self.held = journal, []

    async def commit(self):
        await self.journal.commit()


def _use(wrapper):
    own = Store.own

    @asynccontextmanager
    async def own_with_wrapper(store, run):
        async with own(store, run) as (journal, lease):
            yield wrapper(journal), lease

    Store.own = own_with_wrapper


def delay_commits():
    """Steps are written only when the run ends."""

    class Late(_Wrapped):
        def append(self, event):
            self.held.append(event)
            while self.held and isinstance(event, RunStarted | RunEnded):
                self.journal.append(self.held.pop(0))

    _use(Late)


def drop_the_last_commit():
    class Short(_Wrapped):
        def append(self, event):
            if not isinstance(event, RunEnded):
                self.journal.append(event)

    _use(Short)


def forget_the_history():
    async def nothing(*_, **__):
        return History()

    Store.history = nothing


def call_every_run_ok():
    build = Result.__init__
    Result.__init__ = lambda self, id, _, *rest, **named: build(self, id, Status.OK, *rest, **named)


def crash_on_a_store_error():
    own = Store.own

    @asynccontextmanager
    async def own_or_crash(store, run):
        try:
            async with own(store, run) as owned:
                yield owned
        except Exception as error:
            raise RuntimeError("nobody expected this") from error

    Store.own = own_or_crash


def empty_a_damaged_store():
    open_store = Store.__aenter__

    async def open_or_empty(store):
        try:
            return await open_store(store)
        except StoreError:
            os.truncate(store.place, 0)
            raise

    Store.__aenter__ = open_or_empty


def leak():
    """Each run leaves something of every kind."""
    run, kept = Runtime.run, []

    async def run_and_leak(*arguments, **options):
        kept.append([[0] for _ in range(50)] + [b"x" * 2_000_000, os.dup(0)])
        kept.append(asyncio.create_task(asyncio.Event().wait()))
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        return await run(*arguments, **options)

    Runtime.run = run_and_leak
