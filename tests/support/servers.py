"""Real PostgreSQL, Temporal, Redis and workers, on loopback, that end with their starter."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"
SECONDS_TO_START = 60


class NotInstalled(Exception):
    pass


class DidNotStart(Exception):
    pass


class Tethered(subprocess.Popen):
    """A process that is sent `ending` if its starter dies, even by `kill -9`."""

    def __init__(self, command, *, ending=signal.SIGKILL, **options):
        # In a session of its own, so that Ctrl-C leaves the order of stopping to the starter.
        super().__init__(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self.ending = ending
        self._tether = subprocess.Popen(
            ["sh", "-c", f"read line || kill -{ending:d} -{self.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def signal_group(self, number):
        """Signal it and its children, as if that befell their machine."""
        if self.poll() is None:
            os.killpg(self.pid, number)

    def end(self):
        self.signal_group(self.ending)
        self.wait()
        if self._tether.returncode is None:
            self._tether.communicate(b"\n")


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def program(name, remedy, *folders):
    path = os.pathsep.join(map(str, [*os.get_exec_path(), *folders]))
    if found := shutil.which(name, path=path):
        return found
    raise NotInstalled(f"{name} is not on PATH. Install {remedy}")


class Server:
    """Keeps its port and its data across `stop` and `start`. Leaving `with` deletes the data."""

    ending = signal.SIGKILL
    process = None

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"stretto-{type(self).__name__.lower()}-"))
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def log(self):
        return self.folder / "log"

    def start(self):
        with self.log.open("ab") as output:
            self.process = Tethered(
                self._command(), ending=self.ending, stdout=output, stderr=output, **self._options()
            )
        deadline = time.monotonic() + SECONDS_TO_START
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise DidNotStart(f"{type(self).__name__} did not start:\n{self.log.read_text()}")
            time.sleep(0.03)

    def stop(self):
        """Stop as a crash does, without a word to the clients."""
        if self.process:
            self.process.end()

    def restart(self):
        self.stop()
        self.start()

    def _prepare(self):
        pass

    def _options(self):
        return {"cwd": self.folder}

    def _succeeds(self, *command):
        return subprocess.run(command, capture_output=True, **self._options()).returncode == 0


class Postgres(Server):
    """Unless it is `durable`, its commits outlive its own crash but not the machine's."""

    ending = signal.SIGQUIT  # SIGKILL would leave its children and its shared memory behind.

    def __init__(self, *, durable=False, password=None):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = Path(program("initdb", "PostgreSQL.", *debian)).resolve().parent
        self._durable, self._password = durable, password
        self._numbers = itertools.count(1)

    @property
    def url(self):
        return self._url("postgres")

    def _url(self, database):
        user = f"stretto:{self._password}" if self._password else "stretto"
        return f"postgresql://{user}@{HOST}:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"runs_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _options(self):
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        return super()._options() | user

    def _prepare(self):
        if user := self._options().get("user"):
            shutil.chown(self.folder, user)
        flags = "--username=stretto --encoding=UTF8 --locale=C.UTF-8 --no-sync "
        if self._password:
            (self.folder / "password").write_text(self._password)
        flags += "--auth=scram-sha-256 --pwfile=password" if self._password else "--auth=trust"
        command = [self._programs / "initdb", "data", *flags.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._options())

    def _command(self):
        return [
            self._programs / "postgres",
            *("-D", "data", "-h", HOST, "-p", str(self.port)),
            "--unix_socket_directories=",
            "--max_connections=200",
            f"--fsync={self._durable}",
        ]

    def _is_ready(self):
        return self._succeeds(self._programs / "pg_isready", "-h", HOST, "-p", str(self.port))


class Temporal(Server):
    def __init__(self):
        installed_by_ci = Path(__file__).parents[2] / ".temporal" / "bin"
        how = "it: micromamba create --prefix ./.temporal -c conda-forge temporalio-cli"
        self._program = program("temporal", how, installed_by_ci)

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    def _options(self):
        # None of the user's settings, which could name another server, and no check for updates.
        return super()._options() | {
            "env": {"HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        }

    def _command(self):
        return [
            *(self._program, "server", "start-dev", "--headless"),
            *("--ip", HOST, "--port", str(self.port), "--db-filename", "temporal.db"),
            *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"),
            *("--dynamic-config-value", "frontend.enableServerVersionCheck=false"),
        ]

    def _is_ready(self):
        with socket.socket() as probe:
            if probe.connect_ex((HOST, self.port)):
                return False
        return self._succeeds(self._program, "workflow", "count", "--address", self.address)


class Redis(Server):
    def __init__(self):
        self._program = program("redis-server", "Redis.")

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}/0"

    def empty(self):
        assert self._say("FLUSHALL") == b"+OK"

    def _command(self):
        return [
            *(self._program, "--bind", HOST, "--port", str(self.port)),
            *("--save", "", "--appendonly", "yes"),
        ]

    def _is_ready(self):
        try:
            return self._say("PING") == b"+PONG"
        except ConnectionError:
            return False

    def _say(self, command):
        with socket.create_connection((HOST, self.port)) as connection:
            connection.sendall(f"{command}\r\n".encode())
            return connection.recv(100).strip()


class WorkerProcess(Server):
    """`stretto worker`, in the current folder, with `variables` added to its environment."""

    def __init__(self, name, *arguments, **variables):
        self.name, self._arguments, self._variables = name, arguments, variables

    def _options(self):
        return {"env": os.environ | self._variables}

    def _command(self):
        return [sys.executable, "-m", "stretto", "worker", *self._arguments]

    def _is_ready(self):
        return "Working on the queue" in self.log.read_text()
