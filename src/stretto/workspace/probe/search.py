"""Searches for the smallest input on which the two versions of a function behave differently.

Both versions are loaded at once, each in its own process. An input that reaches new code in either
is varied further. What is found here is only a suggestion: each is then run alone, and judged.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from . import calls
from .calls import JOB, Hung
from .inputs import GUESSES, Generator, Unknown
from .values import Call, Input, Name, Verbatim, from_syntax, oddities, smaller, source_of, walk

TRIES = 500
TRIES_OF_A_GUESS = 12
TRIES_TO_GUESS = 2000
TRIES_TO_SHRINK = 200
# Lines are counted, not seconds, so that the search finds the same on a busy machine.
BASE_LINES = 5000
HEAD_LINES = 50_000
MAX_STALLS = 3
CALL_SECONDS = 2
FUNCTION_SECONDS = 20
MAX_INPUT_CHARACTERS = 600
_TYPE_ERRORS = ("TypeError", "AttributeError")
_EFFECTS = (
    *("os.ch", "os.exec", "os.fork", "os.kill", "os.link", "os.mkdir", "os.posix_spawn"),
    *("os.remove", "os.rename", "os.rmdir", "os.spawn", "os.symlink", "os.system", "os.truncate"),
    *("os.utime", "shutil.", "socket.", "sqlite3.connect", "subprocess.", "webbrowser."),
)
# How much a difference says, the most first.
FAILS, CHANGES, CHANGES_IF_VALID, CHANGES_AN_ERROR = range(4)

Result = dict[str, Any]


def _refuse_effects(event: str, arguments: tuple[Any, ...]) -> None:
    """A made-up path or command must do no harm, even with no sandbox."""
    if event.startswith(_EFFECTS) or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError(event)


def _traced(module: ModuleType, source: str, limit: int) -> Result:
    """With the jumps between lines that it made in the module."""
    jumps: set[tuple[int, int]] = set()
    count, last, project = 0, 0, str(calls.PROJECT)

    def on_line(frame: FrameType, _event: str, _argument: object) -> Any:
        nonlocal count, last
        if (count := count + 1) > limit:
            raise Hung
        if frame.f_globals is module.__dict__:
            jumps.add((last, last := frame.f_lineno or 0))
        return on_line

    sys.settrace(
        lambda frame, *_: on_line if frame.f_code.co_filename.startswith(project) else None
    )
    try:
        result = calls.evaluate(dict(vars(module)), {"source": source, "is_generated": True})
    finally:
        sys.settrace(None)
    return result | {"jumps": list(jumps)}


class Version:
    """A process that runs inputs on one version. If an input kills it, a fresh one takes over."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._pipe, theirs = Pipe()
        if os.fork():
            theirs.close()
            return
        try:
            self._pipe.close()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            calls.enter(folder)
            module = calls.load(folder / JOB["module"])
            while os.fork():
                status = os.wait()[1]
                is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM
                result: Result = {"kind": "hung" if is_late else "unfit", "text": "", "jumps": []}
                theirs.send_bytes(json.dumps(result | {"has_stalled": True}).encode())
            calls.limit_memory()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            sys.addaudithook(_refuse_effects)
            while True:
                source = theirs.recv_bytes().decode()
                signal.alarm(CALL_SECONDS)
                theirs.send_bytes(json.dumps(_traced(module, source, limit)).encode())
                signal.alarm(0)
        finally:
            os._exit(0)

    def run(self, source: str) -> Result:
        self._pipe.send_bytes(source.encode())
        return dict(json.loads(self._pipe.recv_bytes()))


@dataclass(frozen=True)
class Difference:
    rank: int
    calls: Input
    source: str
    error: str
    """What the new code raises, if anything."""
    results: tuple[str, str]


def _error(result: Result) -> str:
    return "" if result["kind"] == "returned" else str(result["text"]).partition(":")[0]


def _texts(was: Result, now: Result) -> tuple[str, str]:
    return was["text"], "no result" if now["kind"] == "hung" else now["text"]


def _outcome(result: Result) -> str:
    """An error's wording is no part of it."""
    return f"= {result['text']}" if result["kind"] == "returned" else _error(result)


class Search:
    def __init__(
        self, target: dict[str, Any], module: ModuleType, base: Version, head: Version
    ) -> None:
        self._target, self._module, self._base, self._head = target, module, base, head
        self._name = Name(module.__name__, target["name"])
        self._generator = Generator(target["constants"])
        self._lines = range(*target["lines"])
        self._usual = {"negative"} if target["takes_negatives"] else set()
        self._corpus: list[Input] = []
        self._jumps: set[tuple[bool, int, int]] = set()
        self._tried: set[str] = set()
        self._errors: set[str] = set()
        self._found: list[Difference] = []
        self._compared = self._stalls = 0
        self._deadline = time.monotonic() + FUNCTION_SECONDS

    def run(self) -> dict[str, Any]:
        known = list(self._known())
        self._usual |= oddities(known)
        for each in known:
            self._try(each, is_known=True)
        if not self._corpus:
            self._guess_types()
        chance = self._generator.chance
        for _ in range(TRIES):
            if self._is_spent or sum(found.rank == FAILS for found in self._found) > 2:
                break
            with contextlib.suppress(Unknown):
                if self._corpus and chance.random() < 0.6:
                    self._try(self._generator.varied(chance.choice(self._corpus)))
                else:
                    self._try(self._generator.input_for(self._name))
        # Ranked again, since it is now known how the function refuses what it cannot take.
        self._found.sort(key=lambda found: (found.rank, bool(found.error), len(found.source)))
        steady = filter(None, (self._compare(found.calls) for found in self._found[:5]))
        best = min(steady, key=lambda found: found.rank, default=None)
        if not (best := best and self._shrunk(best)):
            return {"compared": self._compared}
        return {
            "compared": self._compared,
            "input": best.source,
            "results": best.results,
            "is_valid": best.rank == FAILS,
            # Where one refuses an input on purpose, they may differ only on what is allowed.
            "is_telling": best.rank == FAILS or (best.rank == CHANGES and not best.error),
        }

    @property
    def _is_spent(self) -> bool:
        return self._stalls >= MAX_STALLS or time.monotonic() > self._deadline

    def _known(self) -> Iterator[Input]:
        """The calls that the tests made, and those in the documented examples."""
        for text in self._target["recorded"]:
            with contextlib.suppress(Exception):  # It may name what only the change adds.
                yield self._generator.tidied(
                    eval(text, {"Call": Call, "Name": Name, "Verbatim": Verbatim})
                )
        for node in (n for text in JOB["examples"] for n in ast.walk(ast.parse(text))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == self._name.path:
                with contextlib.suppress(Exception):  # It may use a variable of the example.
                    yield self._generator.tidied([from_syntax(node, self._name.module)])

    def _guess_types(self) -> None:
        """Gives each unannotated parameter the type under which most of the old code runs."""
        generator = self._generator
        generator.may_guess = True
        own = (c for c in vars(self._module).values() if inspect.isclass(c))
        kinds = [*GUESSES, *[c for c in own if not issubclass(c, BaseException)][:4]]
        best, guesses = self._fit(), generator.guesses
        budget = TRIES_TO_GUESS // TRIES_OF_A_GUESS

        def one_by_one() -> Iterator[dict[Any, Any]]:
            for slot in list(guesses):
                yield from ({slot: kind} for kind in kinds if kind != guesses[slot])

        def proposals() -> Iterator[dict[Any, Any]]:
            yield from one_by_one()
            if len(guesses) > 1:  # Parameters that are compared or added must change together.
                yield from (dict.fromkeys(guesses, kind) for kind in (list[int], str, float))
                yield from one_by_one()

        for _, proposal in zip(range(budget), proposals()):
            before = dict(guesses)
            guesses.update(proposal)
            if (fit := self._fit()) > best:
                best = fit
            else:
                guesses.update(before)

    def _fit(self) -> tuple[bool, int, int, int]:
        """Whether the types are accepted, the lines run by calls that return, and by any."""
        results = []
        self._generator.chance.seed(0)
        for _ in range(0 if self._is_spent else TRIES_OF_A_GUESS):
            with contextlib.suppress(Unknown):
                source = source_of(self._generator.input_for(self._name), self._name.module)
                results.append(self._run(self._base, source))
        returned = [result for result in results if result["kind"] == "returned"]
        misfits = sum(_error(result) in _TYPE_ERRORS for result in results)
        well, at_all = (
            len({j[1] for r in each for j in r["jumps"]}) for each in (returned, results)
        )
        return bool(returned) and misfits <= 1, well, at_all, -misfits

    def _run(self, version: Version, source: str) -> Result:
        result = version.run(source)
        self._stalls += result.get("has_stalled", False)
        return result

    def _try(self, given: Input, *, is_known: bool = False) -> None:
        source = source_of(given, self._name.module)
        if source in self._tried or len(source) > MAX_INPUT_CHARACTERS or self._is_spent:
            return
        self._tried.add(source)
        if not (both := self._both(given)):
            return
        source, was, now = both
        jumps = {(side is now, a, b) for side in (was, now) for a, b in side["jumps"]}
        self._errors.add(_error(was))
        self._compared += was["kind"] in ("returned", "refused")
        if (is_known and was["kind"] != "crashed") or (
            was["kind"] == "returned" and jumps - self._jumps
        ):
            self._corpus.append(given)
            self._jumps |= jumps
        if (rank := self._rank(given, was, now)) is not None:
            self._found.append(Difference(rank, given, source, _error(now), _texts(was, now)))

    def _both(self, given: Input) -> tuple[str, Result, Result] | None:
        """None if the input says nothing of this function."""
        was = self._run(self._base, source := source_of(given, self._name.module))
        if was["kind"] in ("hung", "unfit") or not any(j[1] in self._lines for j in was["jumps"]):
            return None
        if was["text"] == "None" and self._target["returns_nothing"]:
            source = source_of(given, self._name.module, shows_argument=True)
            was = self._run(self._base, source)
        return source, was, self._run(self._head, source)

    def _rank(self, given: Input, was: Result, now: Result) -> int | None:
        if now["kind"] == "unfit" or _outcome(was) == _outcome(now):
            return None
        if was["kind"] != "returned":
            is_misuse = was["kind"] == "crashed" and (
                _error(was) in _TYPE_ERRORS or now["kind"] != "returned"
            )
            return None if is_misuse else CHANGES_AN_ERROR
        is_of_none = "NoneType" in now["text"] and None not in walk(given)
        may_be_mistyped = self._generator.guesses and _error(now) in _TYPE_ERRORS and not is_of_none
        if may_be_mistyped or oddities(given) - self._usual:
            return CHANGES_IF_VALID
        is_refusal = _error(now) == "ValueError" and "ValueError" in self._errors
        return FAILS if now["kind"] in ("crashed", "hung") and not is_refusal else CHANGES

    def _compare(self, given: Input) -> Difference | None:
        """Twice, since a result that varies by itself is no difference."""
        if not (first := self._both(given)) or (rank := self._rank(given, *first[1:])) is None:
            return None
        again = self._both(given)
        is_steady = again and [*map(_outcome, first[1:])] == [*map(_outcome, again[1:])]
        found = Difference(rank, given, first[0], _error(first[2]), _texts(*first[1:]))
        return found if is_steady else None

    def _shrunk(self, best: Difference) -> Difference:
        candidates = smaller(best.calls)
        for _ in range(TRIES_TO_SHRINK):
            if self._is_spent or (given := next(candidates, None)) is None:
                break
            is_whole = given and given[0].callee == best.calls[0].callee
            found = self._compare(given) if is_whole else None
            if found and found.rank <= best.rank and found.error == best.error:
                best, candidates = found, smaller(given)
        return best


def search() -> None:
    head = Version(Path(JOB["other"]), HEAD_LINES)
    base = Version(calls.PROJECT, BASE_LINES)
    module = calls.load(calls.PROJECT / JOB["module"])
    for target in JOB["targets"]:
        try:
            found = Search(target, module, base, head).run()
        except Exception as error:  # noqa: BLE001 - inspecting the project's objects runs its code.
            calls.record(target["name"], calls.failure(error) | {"kind": "unfit"})
        else:
            calls.record(target["name"], {"kind": "returned", "data": found})
