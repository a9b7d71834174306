"""The faults that can be injected into one command."""

import ctypes
import json
import os
import resource
import signal
import sqlite3
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

import stretto.store.sqlite
from faults import clock, streams
from faults.command import Child, Progress
from faults.evidence import Call
from faults.marks import without_marks
from stretto import Model
from tests.support.chat_server import DRIP, Response, completion, error

# The real waits, of 30 s and 300 s, would make a trial as long.
BUSY_SECONDS = 0.5
DEADLINE_SECONDS = 0.7
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
SILENCE = Response("nothing until the client has gone")


@dataclass(frozen=True)
class Target:
    """What a fault can reach from outside the process."""

    child: Child
    store: Path
    over: threading.Event = field(default_factory=threading.Event)
    """Set once the process has gone."""
    threads: list[threading.Thread] = field(default_factory=list)

    def meanwhile(self, work: Callable[[], None]) -> None:
        self.threads.append(thread := threading.Thread(target=work))
        thread.start()


class Fault:
    def prepare(self) -> None:
        """In the process, before its command."""

    def before_statement(self, progress: Progress) -> None:
        """In the process, before each SQL statement."""

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        """What the server sends in place of its reply to the last of the process's `calls`."""

    def at_call(self, calls: list[Call], target: Target) -> None:
        """Outside, when that call has arrived and has not been answered."""


def _die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def _number(calls: list[Call], among: str) -> int:
    """The last call's place among those of a sort, or 0 if it is of another."""
    is_among = SORTS[among]
    return sum(map(is_among, calls)) if is_among(calls[-1]) else 0


SORTS: dict[str, Callable[[Call], bool]] = {
    "all": lambda _: True,
    "model calls": lambda call: call.kind == "model",
    "effects": lambda call: call.kind == "effect",
    "tool loops": lambda call: call.is_in_tool_loop,
}


@dataclass(frozen=True)
class KillInCall(Fault):
    where = "in a call"
    call: int
    among: str = "all"

    def at_call(self, calls: list[Call], target: Target) -> None:
        if _number(calls, self.among) == self.call:
            target.child.kill()


@dataclass(frozen=True)
class KillAfterCall(Fault):
    where = "at a random moment"
    call: int
    seconds: float
    among: str = "all"

    def at_call(self, calls: list[Call], target: Target) -> None:
        if _number(calls, self.among) == self.call:
            target.meanwhile(lambda: target.over.wait(self.seconds) or target.child.kill())


@dataclass(frozen=True)
class KillAtStatement(Fault):
    where = "at an SQL statement"
    statement: int

    def before_statement(self, progress: Progress) -> None:
        if progress.working == self.statement:
            _die()


@dataclass(frozen=True)
class KillAtStartUp(Fault):
    where = "at start-up"
    statement: int

    def before_statement(self, progress: Progress) -> None:
        if progress.statements == self.statement or progress.working:
            _die()


@dataclass(frozen=True)
class KillInCommit(Fault):
    where = "in or just after a commit"
    commit: int
    seconds: float

    def before_statement(self, progress: Progress) -> None:
        if progress.commits == self.commit:
            threading.Timer(self.seconds, _die).start()


@dataclass(frozen=True)
class LostReceipt(Fault):
    """An effect does its work, and then raises."""

    effect: int

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        return error(504) if _number(calls, "effects") == self.effect else None


@dataclass(frozen=True)
class BrokenStream(Fault):
    mode: str
    call: int
    share: float
    """How much of the reply has been sent by then."""

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        if _number(calls, "model calls") != self.call or not calls[-1].body.get("stream"):
            return None
        return streams.broken(_unmarked(reply), self.mode, self.share)


def _unmarked(reply: Response) -> Response:
    return Response(json.loads(without_marks(json.dumps(reply.body))))


@dataclass(frozen=True)
class SmallerContext(Fault):
    """The server takes less than the model is said to."""

    words: int

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        if calls[-1].kind == "model" and calls[-1].words > self.words:
            return error(400, "This request exceeds the model's maximum context length.")
        return None


@dataclass(frozen=True)
class FullDisk(Fault):
    """From a statement on, a write that reaches past `size` bytes of any file fails."""

    statement: int
    size: int

    def before_statement(self, progress: Progress) -> None:
        if progress.statements == self.statement:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.size, self.size))


@dataclass(frozen=True)
class SmallScratch(Fault):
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
class ClockJump(Fault):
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
class Lock(Fault):
    """Another process takes the store's write lock, for `seconds` or else for good."""

    call: int
    seconds: float | None

    def prepare(self) -> None:
        if self.seconds is None:
            stretto.store.sqlite.BUSY_SECONDS = BUSY_SECONDS

    def at_call(self, calls: list[Call], target: Target) -> None:
        if len(calls) != self.call:
            return
        intruder = sqlite3.connect(target.store, isolation_level=None, check_same_thread=False)
        intruder.execute("BEGIN IMMEDIATE")

        def hold() -> None:
            target.over.wait(self.seconds)
            intruder.close()

        target.meanwhile(hold)


@dataclass(frozen=True)
class Outage(Fault):
    """From a model call on, the server misbehaves: for so many `calls`, or else for good."""

    mode: str
    call: int
    calls: int | None

    def prepare(self) -> None:
        if self.mode in ("hangs", "drips"):
            usual = Model.profile.func
            Model.profile = property(lambda m: replace(usual(m), deadline_seconds=DEADLINE_SECONDS))

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        number = _number(calls, "model calls")
        if number < self.call or (self.calls and number >= self.call + self.calls):
            return None
        return MODES[self.mode](_unmarked(reply).body)


@dataclass(frozen=True)
class BadReplies(Fault):
    """Most calls' first tries go wrong, each in a way that Stretto must ride out."""

    seed: float

    def spoil(self, calls: list[Call], reply: Response) -> Response | None:
        *earlier, call = calls
        chance = Random(f"{self.seed} {call.mark}")
        is_first = call.kind == "model" and all(each.mark != call.mark for each in earlier)
        if not is_first or chance.random() < 0.3:
            return None
        return MODES[chance.choice(sorted(MODES.keys() - FINAL))](_unmarked(reply).body)


def _content(body: dict) -> str:
    return ("choices" in body and body["choices"][0]["message"]["content"]) or ""


def _half_of_the_body(body: dict) -> Response:
    whole = json.dumps(body).encode()
    return Response(whole[: len(whole) // 2], headers={"Content-Length": str(len(whole))})


def _if_shaped(body: dict, content: str) -> Response:
    """Nobody can tell wrong prose from right prose, so where prose is wanted it sends nothing."""
    return completion(content if _content(body).startswith("{") else "")


MODES = {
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
