import asyncio
import fcntl
import sys
from types import SimpleNamespace

import pytest

from stretto import StrettoError
from stretto.sandbox import Limits, Ran

# It leaves its session and its parent, keeps the output pipe, and holds a lock while it lives.
DAEMON = "(setsid flock lock sh -c 'touch up; sleep 30' &); until [ -e up ]; do sleep 0.01; done"


def daemon_lives(folder):
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def test_a_command_gives_its_code_and_both_streams(any_sandbox, folder):
    ran = await any_sandbox.run(r"cat; pwd; printf 'bad \377' >&2; exit 3", folder)
    assert ran == Ran(code=3, output=f"{folder}\nbad \ufffd")
    assert not ran.ok


async def test_a_command_gets_the_given_environment_and_no_key(any_sandbox, folder):
    ran = await any_sandbox.run("env", folder, env={"A": "it's $b"}, first_on_path=[folder])
    assert {"A=it's $b", "CI=true"} <= set(ran.output.splitlines())
    assert f"PATH={folder}:" in ran.output
    assert "fake-key" not in ran.output


async def test_long_output_keeps_its_head_and_tail(any_sandbox, folder):
    ran = await any_sandbox.run("seq 100000", folder)
    assert ran.ok
    assert ran.output.startswith("1\n2\n")
    assert ran.output.endswith("\n100000\n")
    assert "\n[524,895 bytes left out]\n" in ran.output


@pytest.mark.parametrize(
    ("stopped", "command", "limits"),
    [
        ("time", "sleep 30", Limits(seconds=0.2)),
        ("output", "seq 100000; sleep 30", Limits(output_bytes=1000)),
        ("output", "seq 1000", Limits(output_bytes=1000)),
        ("processes", "for i in $(seq 60); do sleep 30 & done; wait", Limits(processes=20)),
        (
            "memory",
            f"{sys.executable} -c 'import time; held = b\"x\" * 300_000_000; time.sleep(30)'; true",
            Limits(memory_mb=100),
        ),
    ],
    ids=["time", "output", "output-at-exit", "processes", "memory"],
)
async def test_a_command_past_a_limit_is_stopped(any_sandbox, folder, stopped, command, limits):
    ran = await any_sandbox.run(command, folder, limits=limits)
    assert (ran.code, ran.stopped) == (None, stopped)


@pytest.mark.parametrize("ending", ["true", "seq 1000; sleep 30"])
async def test_a_daemon_ends_with_its_command(any_sandbox, folder, ending):
    async with asyncio.timeout(20):
        await any_sandbox.run(f"{DAEMON}; {ending}", folder, limits=Limits(output_bytes=1000))
    assert not daemon_lives(folder)


async def test_cancelling_ends_the_tree_before_it_returns(any_sandbox, folder):
    task = asyncio.create_task(any_sandbox.run(f"{DAEMON}; sleep 30", folder))
    await until((folder / "up").exists)
    assert daemon_lives(folder)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not daemon_lives(folder)


async def test_ending_one_command_leaves_another_running(any_sandbox, folder):
    waiting = "touch up; until [ -e go ]; do sleep 0.01; done"
    other = asyncio.create_task(any_sandbox.run(waiting, folder))
    await until((folder / "up").exists)
    await any_sandbox.run("true", folder)
    (folder / "go").touch()
    assert (await other).ok


async def test_the_tree_ends_when_stretto_is_killed(sandbox, folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder.parent))
    code = (
        "import asyncio, pathlib, stretto.sandbox as s;"
        f"asyncio.run(s.Sandbox().run({DAEMON + '; sleep 30'!r}, pathlib.Path.cwd()))"
    )
    stretto = await asyncio.create_subprocess_exec(sys.executable, "-c", code)
    try:
        await until((folder / "up").exists)
    finally:
        stretto.kill()
        await stretto.wait()
    await until(lambda: not daemon_lives(folder))


async def test_a_failure_on_a_full_disk_is_not_taken_for_the_commands_own(
    any_sandbox, folder, monkeypatch
):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4096))

    assert (await any_sandbox.run("true", folder)).ok
    with pytest.raises(StrettoError, match="is full"):
        await any_sandbox.run("false", folder)
