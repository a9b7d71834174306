"""Flaws that a test puts into Stretto, in the campaign's child processes alone."""

import asyncio
import os
import threading
from contextlib import asynccontextmanager

from stretto import Result, Runtime, Status, StoreError
from stretto.agents import approvals
from stretto.agents.handoffs import Handoffs
from stretto.agents.history import _Compaction
from stretto.agents.window import Window
from stretto.core import Usage, exact
from stretto.core.budget import Meter
from stretto.core.deps import Dependencies
from stretto.core.effects import Effects
from stretto.core.execution import Changes, Context
from stretto.core.journal import History, RunEnded, RunStarted
from stretto.models.endpoint import Bill
from stretto.runtime.events import _Text
from stretto.store.conversations import Conversations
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


def store_values_as_plain_json():
    exact.difference = lambda *_: None


def overlook_abandoned_effects():
    Effects._obstacles = lambda *_: iter(())


def keep_quiet_about_changed_code():
    Changes.problems = lambda _: iter(())


def use_an_approval_again():
    approvals.approval_questions = lambda _: []


def ignore_edited_arguments():
    approvals._last_approved = lambda _, proposed: proposed


def let_nested_runs_act_in_a_dry_run():
    Context.dry_run = property(lambda it: it._scope.run.mode.dry_run and not it._scope.run.outer)


def start_each_resume_with_a_full_budget():
    start = Meter.__init__
    Meter.__init__ = lambda self, budget, _, parent=None: start(self, budget, Usage(), parent)


def forget_calls_in_flight():
    async def sending(bill):
        bill._is_sent = True

    Bill.sending = sending


def forget_what_nested_runs_spent():
    Bill._tell_outer_runs = lambda *_, **__: []


def start_nested_runs_anew():
    find = Runtime._nested_runs

    async def only_new(*arguments):
        return None, (await find(*arguments))[1], None

    Runtime._nested_runs = only_new


def drop_old_results_without_a_word():
    Window._stub = lambda *_: "(no output)"


def keep_the_text_of_a_broken_stream():
    def discard(text, **_):
        text.given = ""
        return iter(())

    _Text.discard = discard


def leave_a_message_out_of_each_summary():
    quoted = _Compaction._quoted
    _Compaction._quoted = lambda self, page: quoted(self, page[1:])


def take_messages_in_any_order():
    Conversations._is_busy_before = lambda *_: False


def forget_handoffs():
    async def nobody(*_):
        return None

    Handoffs.holder = nobody


def share_the_first_users_deps():
    build, seen = Dependencies.__init__, []

    def with_the_first(self, stored, resources):
        seen.append(stored)
        build(self, seen[0], resources)

    Dependencies.__init__ = with_the_first


def leak():
    """Each run leaves something of every kind."""
    run, kept = Runtime.run, []

    async def run_and_leak(*arguments, **options):
        kept.append([[0] for _ in range(50)] + [b"x" * 2_000_000, os.dup(0)])
        kept.append(asyncio.create_task(asyncio.Event().wait()))
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        return await run(*arguments, **options)

    Runtime.run = run_and_leak
