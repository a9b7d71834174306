"""A fleet on this machine: PostgreSQL, Temporal and two workers, until Ctrl-C. It keeps nothing.

python -m examples.fleet.start [TEAM...] [WORKER OPTION...]
"""

import os
import secrets
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.servers import DidNotStart, NotInstalled, Postgres, Temporal, WorkerProcess

TEAM = "examples/fleet/team.py:rollout"
WELCOME = """\
The fleet is up. In another terminal, in this folder:

  export PATH="{programs}:$PATH" STRETTO_STORE={store} STRETTO_TEMPORAL={temporal}
  stretto run {team} v2 --id first --detach
  stretto wait first
  stretto answer first q1 yes

To see a takeover, kill a worker while it has the run: {kills}
Ctrl-C stops the fleet and deletes its data.
"""


def main(arguments: list[str]) -> None:
    with ExitStack() as stack:
        print("Starting PostgreSQL, Temporal and two workers.", flush=True)
        store = stack.enter_context(Postgres(password=secrets.token_hex(16))).url
        temporal = stack.enter_context(Temporal()).address
        os.environ["STRETTO_STORE"] = store  # Other users could read it among the arguments.
        arguments = [TEAM, *arguments, "--temporal", temporal]
        workers = [stack.enter_context(WorkerProcess(f"worker {n}", *arguments)) for n in (1, 2)]
        kills = " or ".join(f"kill -9 {worker.process.pid}" for worker in workers)
        programs = Path(sys.executable).parent
        welcome = WELCOME.format(
            programs=programs, store=store, team=TEAM, temporal=temporal, kills=kills
        )
        print(welcome, flush=True)
        logs = {worker: stack.enter_context(worker.log.open()) for worker in workers}
        while any(worker.process.poll() is None for worker in workers):
            time.sleep(0.2)
            for worker, log in logs.items():
                for line in log:
                    print(f"{worker.name}: {line}", end="", flush=True)
        sys.exit("Both workers have ended.")


if __name__ == "__main__":
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            main(sys.argv[1:])
    except (NotInstalled, DidNotStart) as error:
        sys.exit(str(error))
