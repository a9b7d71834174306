"""The agents at work and the text that they are writing, shown on standard error."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from stretto import Run, Status, StrettoError
from stretto.agents.tool_calls import TOOL
from stretto.cli.logs import logs_json
from stretto.cli.terminal import STATUS_STYLES, console, one_line, safe, spend
from stretto.coordination.answers import Prompter
from stretto.core import cancel_and_wait
from stretto.core.journal import NOTE, History, StepEnded, StepRecord, StepStarted
from stretto.stats import duration
from stretto.store.store import Store

REFRESH_SECONDS = 0.25
MAX_ROWS = 12
MAX_WRITERS, MAX_TEXT_LINES, MAX_TEXT_CHARACTERS = 3, 9, 4000


@dataclass
class _Activity:
    """All the calls of one agent, function or tool."""

    running: dict[str, StepRecord] = field(default_factory=dict)
    done: int = 0
    failed: int = 0


class _View:
    def __init__(self, store: Store, run_id: str, began: float) -> None:
        self._store, self._run_id = store, run_id
        self._console = console(stderr=True)
        self._history = History()
        self._position = 0
        self._began = began
        self._activities: defaultdict[str, _Activity] = defaultdict(_Activity)
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._is_hidden = False
        self._texts: dict[str, tuple[str, str]] = {}
        """By key, the path of each agent that is writing, and the end of its text."""

    @contextmanager
    def hidden(self) -> Iterator[None]:
        self._erase()
        self._is_hidden = True
        try:
            yield
        finally:
            self._is_hidden = False

    async def follow(self) -> None:
        if not self._console.is_terminal:
            self._console.print(one_line(f"Run {self._run_id}"))
        try:
            while True:
                await asyncio.sleep(REFRESH_SECONDS)
                with suppress(StrettoError):  # The run itself reports trouble with the store.
                    await self._catch_up()
                if self._console.is_terminal and not self._is_hidden:
                    self._draw()
        finally:
            self._erase()

    async def follow_text(self, run: Run[Any]) -> None:
        with suppress(StrettoError):
            async for event in run.events():
                if event.kind == "text":
                    text = self._texts.get(event.key, ("", ""))[1] + event.text
                    self._texts[event.key] = event.step, text[-MAX_TEXT_CHARACTERS:]
                else:
                    self._texts.pop(event.key, None)

    def _draw(self) -> None:
        # Always a new one: restarted, a Live erases as many lines as it last drew.
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=sys.stdout.isatty(),  # A file or a pipe is left alone.
            )
            self._live.start()
        self._live.update(self._render(), refresh=True)

    def _erase(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    async def _catch_up(self) -> None:
        events = await self._store.events(self._run_id, after=self._position, values=False)
        for self._position, event in events:
            self._history.apply(event)
            if isinstance(event, StepStarted | StepEnded) and event.at >= self._began:
                self._note(self._history.steps[event.key])

    def _note(self, record: StepRecord) -> None:
        start = record.start
        is_progress = (start.kind, start.name) == (NOTE, "progress")
        if is_progress and record.end:
            self._console.print(one_line(record.end.reason or ""), soft_wrap=True)
        # A step that is used as a tool is counted as the tool.
        caller = record.parent and record.parent.start
        is_counted = caller and (caller.kind, caller.name) == (TOOL, start.name)
        if start.kind not in ("agent", "function", TOOL) or is_counted:
            return
        activity = self._activities[start.name]
        if record.end is None:
            activity.running[start.key] = record
            return
        activity.running.pop(start.key, None)
        activity.done += record.succeeded
        activity.failed += record.status is Status.FAILED
        if start.kind == "agent" and not self._console.is_terminal:
            line = f"{record.status:<9} {start.title} ({duration(record.end.at - start.at)})"
            self._console.print(one_line(line), soft_wrap=True)

    def _render(self) -> RenderableType:
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(no_wrap=True)
        table.add_column(no_wrap=True, overflow="ellipsis", ratio=1)
        table.expand = True
        for name, activity in list(self._activities.items())[-MAX_ROWS:]:
            tally = Text(f"{activity.done} done")
            if activity.failed:
                tally.append(f", {activity.failed} failed", STATUS_STYLES[Status.FAILED])
            if oldest := next(iter(activity.running.values()), None):
                tally.append(f", {len(activity.running)} to go")
                now = one_line(oldest.start.title, "dim")
                table.add_row(self._spinner, one_line(name, "bold"), tally, now)
            else:
                mark = Text("✗", "red") if activity.failed else Text("✓", "green")
                table.add_row(mark, one_line(name), tally, "")
        elapsed = duration(time.time() - self._began)
        heading = f"Run {self._run_id} · {elapsed} · {spend(self._history.usage)}"
        room = min(self._console.height - table.row_count - 2, MAX_TEXT_LINES + MAX_WRITERS)
        return Group(one_line(heading, "bold"), table, *self._render_texts(room))

    def _render_texts(self, room: int) -> Iterator[Text]:
        """No more than fit the screen, since what has scrolled off cannot be erased."""
        writers = list(islice(self._texts.values(), max(min(MAX_WRITERS, room // 2), 0)))
        for step, text in writers:
            yield from one_line(f"{step}:", "dim").wrap(self._console, self._console.width)[-1:]
            lines = safe(text.strip()).wrap(self._console, self._console.width)
            yield from lines[1 - room // len(writers) :]


def shows_text() -> bool:
    return not logs_json() and console(stderr=True).is_terminal


@asynccontextmanager
async def live_view(
    store: Store, run: Run[Any], prompter: Prompter | None, began: float
) -> AsyncIterator[None]:
    if logs_json():  # The log says all that the view would.
        yield
        return
    view = _View(store, run.id, began)
    if prompter:
        prompter.clear_the_screen = view.hidden
    following = {asyncio.create_task(view.follow())}
    if shows_text():
        following.add(asyncio.create_task(view.follow_text(run)))
    try:
        yield
    finally:
        await cancel_and_wait(following)
