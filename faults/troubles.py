"""What can happen to one command."""

import ctypes
import json
import os
import resource
import signal
import sqlite3
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

import stretto.models.endpoint
import stretto.store.sqlite
from faults import clock
from faults.command import Child, Progress
from faults.marks import without_marks
from stretto import Model
from tests.support.chat_server import DRIP, Response, completion, error

# The real waits, of 30 s and 300 s, would make a trial as long.
BUSY_SECONDS = 0.5
DEADLINE_SECONDS = 0.7
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
SILENCE = Response("nothing until the client has gone")


@dataclass(frozen=True)
class Scene:
    """What a trouble can reach from outside the process."""

    child: Child
    store: Path
    over: threading.Event = field(default_factory=threading.Event)
    """Set once the process has gone."""
    meddlers: list[threading.Thread] = field(default_factory=list)


class Trouble:
    """This one does nothing."""

    def prepare(self) -> None:
        """In the process, before its command."""

    def before_statement(self, progress: Progress) -> None:
        """In the process, before each SQL statement."""

    def at_start(self, scene: Scene) -> None:
        """Outside, as the process starts."""

    def at_call(self, number: int, scene: Scene) -> None:
        """Outside, when a model call or an effect arrives and has not been answered."""

    def spoil(self, number: int, reply: Response) -> Response | None:
        """What the server sends in place of its reply to a model call."""


def _die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@dataclass(frozen=True)
class KillAtMoment(Trouble):
    where = "at a random moment"
    seconds: float

    def at_start(self, scene: Scene) -> None:
        if not scene.child.ends_within(self.seconds):
            scene.child.kill()


@dataclass(frozen=True)
class KillAtCall(Trouble):
    where = "in a call"
    call: int

    def at_call(self, number: int, scene: Scene) -> None:
        if number == self.call:
            scene.child.kill()


@dataclass(frozen=True)
class KillAtStatement(Trouble):
    where = "at an SQL statement"
    statement: int

    def before_statement(self, progress: Progress) -> None:
        if progress.statements == self.statement:
            _die()


@dataclass(frozen=True)
class KillInCommit(Trouble):
    where = "in or just after a commit"
    commit: int
    seconds: float

    def before_statement(self, progress: Progress) -> None:
        if progress.commits == self.commit:
            threading.Timer(self.seconds, _die).start()


@dataclass(frozen=True)
class FullDisk(Trouble):
    """From a statement on, a write that reaches past `size` bytes of any file fails."""

    statement: int
    size: int

    def before_statement(self, progress: Progress) -> None:
        if progress.statements == self.statement:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.size, self.size))


@dataclass(frozen=True)
class SmallScratch(Trouble):
    """The temporary folder is a file system of so many pages, while the store has room."""

    folder: str
    pages: int

    def prepare(self) -> None:
        # In namespaces of its own: it takes no root, and the mount goes with the process.
        libc, user, group = ctypes.CDLL(None, use_errno=True), os.getuid(), os.getgid()
        if libc.unshare(_NEW_USERS | _NEW_MOUNTS):
            raise OSError(ctypes.get_errno(), "cannot make namespaces")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
        if libc.mount(b"none", self.folder.encode(), b"tmpfs", 0, b"nr_blocks=%d" % self.pages):
            raise OSError(ctypes.get_errno(), "cannot mount a file system")


@dataclass(frozen=True)
class ClockJump(Trouble):
    statement: int
    seconds: float
    dies_at: int
    """A later statement, or 0. The resume has the true time, so for it the clock jumps back."""

    def before_statement(self, progress: Progress) -> None:
        if progress.statements == self.statement:
            clock.jump(self.seconds)
        if progress.statements == self.dies_at:
            _die()


@dataclass(frozen=True)
class Lock(Trouble):
    """Another process takes the store's write lock, for `seconds` or else for good."""

    call: int
    seconds: float | None

    def prepare(self) -> None:
        if self.seconds is None:
            _shorten(stretto.store.sqlite, "BUSY_SECONDS", BUSY_SECONDS)

    def at_call(self, number: int, scene: Scene) -> None:
        if number != self.call:
            return
        intruder = sqlite3.connect(scene.store, isolation_level=None, check_same_thread=False)
        intruder.execute("BEGIN IMMEDIATE")

        def hold() -> None:
            scene.over.wait(self.seconds)
            intruder.close()

        scene.meddlers.append(holder := threading.Thread(target=hold))
        holder.start()


@dataclass(frozen=True)
class Outage(Trouble):
    """From a model call on, the server misbehaves: for so many `calls`, or else for good."""

    manner: str
    call: int
    calls: int | None

    def prepare(self) -> None:
        _shorten(stretto.models.endpoint, "FIRST_BACKOFF", 0.002)
        if self.manner in ("hangs", "drips"):
            usual = Model.profile.func
            Model.profile = property(lambda m: replace(usual(m), deadline_seconds=DEADLINE_SECONDS))

    def spoil(self, number: int, reply: Response) -> Response | None:
        if number < self.call or (self.calls and number >= self.call + self.calls):
            return None
        return MANNERS[self.manner](json.loads(without_marks(json.dumps(reply.body))))


def _shorten(module: object, name: str, seconds: float) -> None:
    setattr(module, name, min(getattr(module, name), seconds))


def _content(body: dict) -> str:
    return ("choices" in body and body["choices"][0]["message"]["content"]) or ""


def _half_of_the_body(body: dict) -> Response:
    whole = json.dumps(body).encode()
    return Response(whole[: len(whole) // 2], headers={"Content-Length": str(len(whole))})


def _if_shaped(body: dict, content: str) -> Response:
    """Nobody can tell wrong prose from right prose, so where prose is wanted it sends nothing."""
    return completion(content if _content(body).startswith("{") else "")


MANNERS = {
    "hangs": lambda _: SILENCE,
    "drips": lambda _: DRIP,
    "cuts off the connection": _half_of_the_body,
    "cuts off at the token limit": lambda body: completion(_content(body)[:-1], "length"),
    "cuts off and calls it complete": lambda body: _if_shaped(body, _content(body)[:-2]),
    "babbles bytes": lambda _: Response(bytes(range(256))),
    "babbles a web page": lambda _: Response(b"<html>Hello", 200, {"Content-Type": "text/html"}),
    "babbles other JSON": lambda _: Response([{"choices": None}]),
    "babbles no choices": lambda body: Response(body | {"choices": []}),
    "babbles prose": lambda body: _if_shaped(body, "Well, well, well. " * 40),
    "babbles another shape": lambda body: _if_shaped(body, '{"weather": "fine"}'),
    "refuses with 400": lambda _: error(400),
    "refuses with 401": lambda _: error(401),
    "refuses with 429": lambda _: error(429),
    "refuses with 503": lambda _: error(503),
    "refuses in words": lambda _: completion(None, refusal="I cannot help with that."),
    "refuses by a filter": lambda body: completion(_content(body)[:-1], "content_filter"),
}
FINAL = {"hangs", "drips", "refuses with 400", "refuses with 401"}
FINAL |= {"refuses in words", "refuses by a filter"}
"""These fail a call at once. After any other, Stretto must try again."""
