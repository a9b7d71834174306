"""The process that speaks to Temporal for a worker: it takes its tasks, and sends its heartbeats.

It runs no flow code. A step can block the worker's event loop, or hold the interpreter's lock in C,
and no thread of that process could then keep a heartbeat going. The two exchange lines of JSON over
standard input and output.
"""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count

import psutil
from pydantic import TypeAdapter
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from stretto.cluster.messages import (
    Begin,
    Broken,
    Drain,
    FromPoller,
    Next,
    Ready,
    Setup,
    Stop,
    ToPoller,
    WorkflowInput,
)
from stretto.cluster.temporal import call_queue, connect, task_queue, unusable
from stretto.cluster.workflow import ACTIVITY, HEARTBEAT_TIMEOUT, RunWorkflow
from stretto.core import StrettoError
from stretto.core.values import to_json

BEAT_SECONDS = 1.0
# How long a worker may take to stop a run, or this process to report that its worker is gone.
PARTING_SECONDS = 3.0

_TO_POLLER: TypeAdapter[ToPoller] = TypeAdapter(ToPoller)
# Each poll that a frozen machine leaves open swallows a task, which then has to time out.
_POLLS = PollerBehaviorSimpleMaximum(2)
_FROZEN = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


class Poller:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._worker = setup, psutil.Process(os.getppid())
        self._runs_queue = task_queue(setup.fleet.queue, setup.store_id)
        self._calls_queue = call_queue(setup.fleet.queue, setup.store_id)
        self._numbers = count()
        self._tasks: dict[int, asyncio.Future[Next]] = {}
        self._leaving = asyncio.Event()
        self._is_frozen = self._is_absent = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        client = await connect(self._setup.fleet)
        _say(Ready())
        while not self._leaving.is_set():
            runs = self._temporal_worker(client, self._runs_queue, self._setup.max_runs)
            calls = self._temporal_worker(client, self._calls_queue, self._setup.max_calls)
            async with asyncio.TaskGroup() as group:
                group.create_task(runs.run())
                group.create_task(calls.run())
                await self._stay()
                await asyncio.gather(runs.shutdown(), calls.shutdown())
            while self._is_frozen and not self._leaving.is_set():
                await self._look_again()
            self._is_absent = False

    def _temporal_worker(self, client: Client, queue: str, slots: int) -> Worker:
        setup = self._setup
        return Worker(
            client,
            task_queue=queue,
            workflows=[RunWorkflow],
            activities=[self._attempt],
            workflow_runner=UnsandboxedWorkflowRunner(),
            build_id="stretto",  # The default hashes every loaded module.
            # A cached workflow would wait for its dead worker, and a short history replays fast.
            max_cached_workflows=0,
            max_concurrent_activities=slots,
            activity_task_poller_behavior=_POLLS,
            workflow_task_poller_behavior=_POLLS,
            # An eager activity would skip the queue, and so its priorities.
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
            graceful_shutdown_timeout=timedelta(seconds=setup.grace_seconds),
        )

    async def _stay(self) -> None:
        """Until the worker leaves, or has been frozen for so long that its tasks have timed out."""
        frozen_for = 0.0
        while not self._leaving.is_set():
            await self._look_again()
            frozen_for = frozen_for + BEAT_SECONDS if self._is_frozen else 0
            if frozen_for >= HEARTBEAT_TIMEOUT.total_seconds():
                self._give_up()
                return

    async def _look_again(self) -> None:
        leaving = asyncio.create_task(self._leaving.wait())
        await asyncio.wait([leaving], timeout=BEAT_SECONDS)
        leaving.cancel()
        self._look()

    def _look(self) -> None:
        try:
            status = self._worker.status()
        except psutil.NoSuchProcess:
            status = psutil.STATUS_DEAD
        self._is_frozen = status in _FROZEN
        # A process that the worker has forked may keep our input open after its death.
        if status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
            self._orphaned()

    @activity.defn(name=ACTIVITY)
    async def _attempt(self, turn: WorkflowInput) -> Next:
        if self._is_absent:
            raise _lost()
        task = next(self._numbers)
        done = self._tasks[task] = asyncio.Future()
        info = activity.info()
        _say(Begin(task, turn, info.attempt, info.task_queue == self._calls_queue))
        try:
            while not done.done():
                self._look()
                if not self._is_frozen:
                    activity.heartbeat()
                await asyncio.wait([done], timeout=BEAT_SECONDS)
        except asyncio.CancelledError:
            _say(Stop(task))
            await asyncio.wait([done], timeout=PARTING_SECONDS)
        finally:
            del self._tasks[task]
        return done.result() if done.done() else Next("again")

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):
                loop.call_soon_threadsafe(self._hear, _TO_POLLER.validate_json(line))
        loop.call_soon_threadsafe(self._orphaned)

    def _hear(self, message: ToPoller) -> None:
        if isinstance(message, Drain):
            self._leaving.set()
        elif (done := self._tasks.get(message.task)) and not done.done():
            done.set_result(message.next)

    def _orphaned(self) -> None:
        self._leaving.set()
        self._give_up()
        asyncio.get_running_loop().call_later(PARTING_SECONDS, os._exit, 1)

    def _give_up(self) -> None:
        """Fail the attempts under way, which Temporal then gives to other workers."""
        self._is_absent = True
        for task, done in self._tasks.items():
            if not done.done():
                _say(Stop(task))
                done.set_exception(_lost())


def _lost() -> ApplicationError:
    return ApplicationError("The worker was lost.", category=ApplicationErrorCategory.BENIGN)


def _say(message: FromPoller) -> None:
    with suppress(BrokenPipeError):  # The worker is gone, and the end of our input will say so.
        os.write(sys.stdout.fileno(), f"{to_json(message)}\n".encode())


def main() -> None:
    # A terminal or a service manager signals both processes. The worker decides what follows.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    setup = Setup.model_validate_json(sys.stdin.buffer.readline())
    try:
        with asyncio.Runner() as runner:
            runner.run(Poller(setup).run())
            os._exit(0)  # An orderly exit would wait for the thread that reads our input.
    except StrettoError as error:
        _say(Broken(str(error)))
    except ExceptionGroup as errors:
        cause = errors.exceptions[0]
        _say(Broken(unusable(setup.fleet, cause.__cause__ or cause)))
    os._exit(1)


if __name__ == "__main__":
    main()
