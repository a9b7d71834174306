"""Real programs, really killed. tests/faults does the same to commands, at random points."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from stretto.store.store import Store
from tests.support import crash_target
from tests.support.steps import history_of

CALLS = 60
MOST_IN_FLIGHT = 12


class Subject:
    def __init__(self, run_id, folder):
        self.id, self.log = run_id, folder / f"{run_id}.log"

    def start(self, *arguments):
        command = [sys.executable, crash_target.__file__, self.id, self.log, *arguments]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def finish(self):
        return crash_target.main(self.id, self.log)

    def stop(self, after_calls, how):
        with self.start() as process:
            for _ in range(after_calls):
                assert process.stdout.readline() == "call\n"
            process.send_signal(how)
            process.communicate()

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def finished_calls(self):
        turns = [r for r in history_of(self.id).steps.values() if r.start.kind == "turn"]
        requests = (json.loads(turn.start.value) for turn in turns if turn.is_replayable)
        return {"\n\n".join(message["text"] for message in request) for request in requests}

    def assert_resumes_to(self, expected):
        finished, made = self.finished_calls(), len(self.calls())
        assert self.finish() == expected
        assert not finished & set(self.calls()[made:])
        assert len(self.calls()) - CALLS <= MOST_IN_FLIGHT

    def status(self):
        async def read():
            async with Store() as store:
                return (await store.run(self.id)).status

        return asyncio.run(read())


@pytest.fixture
def expected(tmp_path):
    undisturbed = Subject("undisturbed", tmp_path)
    result = undisturbed.finish()
    assert len(set(undisturbed.calls())) == len(undisturbed.calls()) == CALLS
    return result


def test_a_kill_changes_no_result_and_repeats_no_finished_call(tmp_path, expected):
    subject = Subject("r", tmp_path)
    subject.stop(20, signal.SIGKILL)
    assert subject.status() == "interrupted"
    subject.assert_resumes_to(expected)


def test_ctrl_c_cancels_a_run_that_then_resumes(tmp_path, expected):
    subject = Subject("r", tmp_path)
    subject.stop(20, signal.SIGINT)
    assert subject.status() == "cancelled"
    subject.assert_resumes_to(expected)


def test_a_full_disk_stops_a_run_that_then_resumes(tmp_path, expected):
    subject = Subject("r", tmp_path)
    _, errors = subject.start("300000").communicate()
    assert "StoreError" in errors
    assert 0 < len(subject.finished_calls()) < CALLS
    subject.assert_resumes_to(expected)
