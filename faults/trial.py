"""One run of a subject, over as many processes as it takes, with its own store and model server."""

import itertools
import json
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from faults import ledger
from faults.command import HANG_SECONDS, Child, Command, Ending
from faults.evidence import Call, Sitting, look_into
from faults.marks import mark_of, marks_in
from faults.script import mark_of_request, reply_to
from faults.subjects import RUN, Subject
from faults.troubles import SILENCE, Scene, Trouble
from tests.support.chat_server import ChatServer, Response, Seen

UNDISTURBED = Trouble()
MOST_QUESTIONS = 5
_AS_JSON = "--format", "json"
_INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH")


class Trial:
    def __init__(
        self, subject: Subject, folder: Path, sabotage: Sequence[Callable[[], None]] = ()
    ) -> None:
        """Each process first calls `sabotage`, by which tests show that the counts can rise."""
        self.subject, self._folder, self._sabotage = subject, folder, sabotage
        self.work, self.store = folder / "work", folder / "store" / "runs.db"
        self.calls: list[Call] = []
        self.sittings: list[Sitting] = []
        # With a deadline, so that a clock that jumps has something to upset.
        self.first_command = (*subject.command, "--id", RUN, "--timeout", "1800", *_AS_JSON)
        self._server = ChatServer()
        self._server.respond = self._respond
        self._stages: list[_Stage] = []
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        for folder in (self.work, self.store.parent, self._folder / "tmp"):
            folder.mkdir(parents=True)
        self.subject.lay_out(self.work)
        self._server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.__exit__()
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "HOME": str(self._folder),
            "TMPDIR": str(self._folder / "tmp"),
            "STRETTO_STORE": str(self.store),
            "STRETTO_MODEL": "scripted",
            "STRETTO_BASE_URL": self._server.url,
            # It tells the server whose call it has, even one that arrives after a kill.
            "STRETTO_API_KEY": f"sitting-{len(self.sittings)}",
        }

    def go_on(self, trouble: Trouble = UNDISTURBED, *, by_resume: bool = True) -> Sitting:
        """Do what a user would do next: start the run, answer its question, or resume it."""
        last = self.sittings[-1] if self.sittings else None
        if last and last.report.get("status") == "waiting":
            question = last.report["questions"][0]
            mark = mark_of("person", question["text"])
            self.calls.append(Call(len(self.sittings), mark, marks_in(question["text"])))
            return self.sit(("answer", RUN, question["id"], mark, *_AS_JSON), trouble)
        if last and last.stored.status and by_resume:
            return self.sit(("resume", RUN, *_AS_JSON), trouble)
        return self.sit(self.first_command, trouble)

    def finish(self) -> None:
        """Go on undisturbed, until the run has ended."""
        for _ in range(MOST_QUESTIONS):
            if self.go_on().report.get("status") != "waiting":
                return

    def sit(self, arguments: Sequence[str], trouble: Trouble = UNDISTURBED) -> Sitting:
        preparations = trouble.prepare, *self._sabotage
        command = Command(
            arguments, self.work, self.environment, preparations, trouble.before_statement
        )
        with self._starting:
            scene = Scene(Child(command.perform), self.store)
            self._stages.append(_Stage(trouble, scene))
        with scene.child as child:
            trouble.at_start(scene)
            try:
                if not child.ends_within(HANG_SECONDS):
                    raise TimeoutError(f"it hung for {HANG_SECONDS} s")
                ending = child.result() or Ending(None)
            except OSError as error:
                ending = Ending(None, err=str(error))
        scene.over.set()
        for meddler in scene.meddlers:
            meddler.join()
        self.sittings.append(Sitting(trouble, ending, self._report(ending), look_into(self.store)))
        return self.sittings[-1]

    def _report(self, ending: Ending) -> dict:
        try:
            return self.subject.result(json.loads(ending.out), self.work)
        except ValueError:
            return {}

    def _respond(self, seen: Seen) -> Response:
        if seen.path == ledger.PATH:
            mark, key, reply = seen.body["mark"], seen.body["key"], Response({})
            uses = marks_in(seen.body["value"])
        else:
            mark, key, uses = mark_of_request(seen), "", marks_in(json.dumps(seen.body))
            reply = reply_to(seen, mark)
        sitting = int(seen.headers["authorization"].rpartition("-")[2])
        with self._starting:
            if not self._stages:  # The warm-up and the soak only borrow the server.
                return reply
            stage = self._stages[sitting]
        spoiled = None if key else stage.trouble.spoil(next(stage.model_calls), reply)
        self.calls.append(Call(sitting, mark, uses, key, is_spoiled=spoiled is not None))
        stage.trouble.at_call(next(stage.calls), stage.scene)
        if spoiled is SILENCE:
            stage.scene.over.wait()
        return spoiled or reply


class _Stage:
    """A sitting, as the server sees it."""

    def __init__(self, trouble: Trouble, scene: Scene) -> None:
        self.trouble, self.scene = trouble, scene
        self.calls, self.model_calls = itertools.count(1), itertools.count(1)
