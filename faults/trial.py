"""One run of a subject, over as many processes as it takes, with its own store and model server."""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from faults import ledger, script, streams
from faults.command import HANG_SECONDS, Child, Command, Exit
from faults.evidence import RUN, Attempt, Call, look_into
from faults.injection import SILENCE, Fault, Target
from faults.marks import mark_of, marks_in
from faults.person import Person
from faults.subjects import Subject
from tests.support.chat_server import ChatServer, Response, Seen

MOST_ATTEMPTS = 60
AS_JSON = "--format", "json"
RESUME = "resume", RUN, *AS_JSON
ACCEPT = "--accept-changes"
_INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH")


class Trial:
    def __init__(
        self, subject: Subject, folder: Path, sabotage: Sequence[Callable[[], None]] = ()
    ) -> None:
        """Each process first calls `sabotage`, by which tests show that the counts can rise."""
        self.subject, self._folder, self._sabotage = subject, folder, sabotage
        self.work, self.store = folder / "work", folder / "store" / "runs.db"
        self.person = Person()
        self.calls: list[Call] = []
        self.observations: list[dict] = []
        self.attempts: list[Attempt] = []
        # With a deadline, so that a clock that jumps has something to upset.
        self.first_command = (*subject.command, "--id", RUN, "--timeout", "1800", *AS_JSON)
        self._server = ChatServer()
        self._server.respond = self._respond
        self._targets: list[tuple[Sequence[Fault], Target]] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        for folder in (self.work, self.store.parent, self._folder / "tmp"):
            folder.mkdir(parents=True)
        self.subject.write_files(self.work)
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
            "STRETTO_API_KEY": f"attempt-{len(self.attempts)}",
        }

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def needs_its_user(self) -> bool:
        """Whether the last command asked a question, or for a change to be accepted."""
        return self.last.status == "waiting" or ACCEPT in self.last.exit.err

    def deploy(self, subject: Subject) -> None:
        self.subject = subject
        subject.write_files(self.work)

    def advance(self, *faults: Fault, by_resume: bool = True) -> Attempt:
        """Do what a user would do next: start the run, answer its questions, or resume it."""
        if self.subject.program or not self.attempts:
            return self.run(self.first_command, *faults)
        if self.last.status == "waiting":
            answers = []
            for question in self.last.report["questions"]:
                answer = self._answer(question, len(self.attempts))
                answers += question["id"], answer if isinstance(answer, str) else json.dumps(answer)
            return self.run(("answer", RUN, *answers, *AS_JSON), *faults)
        if ACCEPT in self.last.exit.err:
            return self.run((*RESUME, ACCEPT), *faults)
        can_resume = self.last.stored.status and by_resume
        return self.run(RESUME if can_resume else self.first_command, *faults)

    def finish(self) -> None:
        """Go on undisturbed, until the run has ended."""
        for _ in range(MOST_ATTEMPTS):
            self.advance()
            if not self.needs_its_user:
                return

    def run(self, arguments: Sequence[str], *faults: Fault) -> Attempt:
        preparations = *(fault.prepare for fault in faults), *self._sabotage
        watchers = [fault.before_statement for fault in faults]
        command = Command(
            arguments, self.work, self.environment, preparations, watchers, self.subject.program
        )
        with self._lock:
            self._targets.append((faults, target := Target(Child(command.perform), self.store)))
        with target.child as child:
            try:
                if not child.ends_within(HANG_SECONDS):
                    raise TimeoutError(f"it hung for {HANG_SECONDS} s")
                exit = child.result() or Exit(None)
            except OSError as error:
                exit = Exit(None, err=str(error))
        target.over.set()
        for thread in target.threads:
            thread.join()
        self.attempts.append(
            Attempt(self.subject, faults, exit, self._report(exit), look_into(self.store))
        )
        return self.last

    def observed(self, topic: str) -> list[dict]:
        return [each for each in self.observations if each["topic"] == topic]

    def _answer(self, question: dict, attempt: int) -> object:
        text, answer = question["text"], self.person.answer(question)
        name, mark = re.match(r"[\w-]*", text)[0], mark_of("person", text)
        body = question | {"answer": answer}
        self.calls.append(Call(attempt, "answer", name, mark, marks_in(text), body))
        return answer

    def _report(self, exit: Exit) -> dict:
        try:
            return self.subject.result(json.loads(exit.out), self.work) | {"exit code": exit.code}
        except ValueError:
            return {}

    def _respond(self, seen: Seen) -> Response:
        attempt = int(seen.headers["authorization"].rpartition("-")[2])
        if seen.path == ledger.QUESTIONS:
            return Response({"answer": self._answer(seen.body, attempt)})
        if seen.path == ledger.OBSERVATIONS:
            with self._lock:
                self.observations.append(seen.body)
                return Response({"times": self.observations.count(seen.body)})
        call, reply = (_entry if seen.path == ledger.CALLS else _model_call)(attempt, seen)
        as_asked = (
            streams.whole(reply) if seen.body.get("stream") and reply.status == 200 else reply
        )
        with self._lock:
            if not self._targets:  # The warm-up and the soak only borrow the server.
                return as_asked
            faults, target = self._targets[attempt]
            self.calls.append(call)
            calls = [c for c in self.calls if c.attempt == attempt and c.kind != "answer"]
            spoiled = next(filter(None, (fault.spoil(calls, reply) for fault in faults)), None)
            if spoiled:
                call.is_spoiled = True
                call.tokens = call.tokens if spoiled.status == 200 else (0, 0)
        for fault in faults:
            fault.at_call(calls, target)
        if spoiled is SILENCE:
            target.over.wait()
        return spoiled or as_asked


def _entry(attempt: int, seen: Seen) -> tuple[Call, Response]:
    body = seen.body
    uses = marks_in(body["value"])
    return Call(attempt, body["kind"], body["name"], body["mark"], uses, body), Response({})


def _model_call(attempt: int, seen: Seen) -> tuple[Call, Response]:
    mark, messages = script.mark_of_request(seen), seen.body["messages"]
    reply = script.reply_to(seen, mark)
    uses = marks_in(json.dumps(seen.body))
    call = Call(attempt, "model", script.agent_in(seen), mark, uses, seen.body)
    if reply.status == 200:
        usage, said = reply.body["usage"], reply.body["choices"][0]["message"]
        call.tokens = usage["prompt_tokens"], usage["completion_tokens"]
        call.is_in_tool_loop = any("tool_calls" in message for message in (*messages, said))
        if "tool_calls" not in said:
            beside_calls = (each["content"] or "" for each in messages if "tool_calls" in each)
            call.text = "".join(beside_calls) + said["content"]
    return call, reply
