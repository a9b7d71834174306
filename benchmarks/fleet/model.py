"""A chat server on loopback that takes its time, and records who asked it what and when."""

import itertools
import threading
import time
from dataclasses import dataclass

from tests.support.chat_server import ChatServer, completion


@dataclass(frozen=True)
class Call:
    number: int
    worker: str
    prompt: str
    arrived: float

    @property
    def answer(self) -> str:
        """Each is unique, so a journal shows which of two calls with one prompt it has kept."""
        return f"{self.prompt} #{self.number}"

    @property
    def run(self) -> str:
        return self.prompt.split()[0]


class CountingModel(ChatServer):
    """A prompt starts with the id of its run, and a worker gives its name as its API key."""

    def __init__(self) -> None:
        super().__init__()
        self.respond = self._answer
        self.begin(seconds=0)
        self.held_runs: set[str] = set()
        """Calls for these runs get no answer until they are taken out."""
        self._open: dict[int, Call] = {}
        self._numbers, self._lock = itertools.count(), threading.Lock()

    def begin(self, seconds: float) -> None:
        """Forget the calls so far, and take this long over each from here on."""
        self.seconds = seconds
        self.calls: list[Call] = []
        self.most_at_once = 0

    def in_flight(self, worker: str | None = None) -> list[Call]:
        with self._lock:
            return [call for call in self._open.values() if worker in (None, call.worker)]

    def _answer(self, seen):
        worker = seen.headers["authorization"].removeprefix("Bearer ")
        prompt = seen.body["messages"][-1]["content"]
        with self._lock:
            call = Call(next(self._numbers), worker, prompt, time.time())
            self.calls.append(call)
            self._open[call.number] = call
            self.most_at_once = max(self.most_at_once, len(self._open))
        while call.run in self.held_runs and not self.closing.wait(0.05):
            pass
        self.closing.wait(self.seconds)
        with self._lock:
            del self._open[call.number]
        return completion(call.answer)
