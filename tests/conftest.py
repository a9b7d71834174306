import functools
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stretto.sandbox import Sandbox
from tests.support.chat_server import ChatServer
from tests.support.repository import Repository
from tests.support.servers import NotInstalled, Postgres, Redis, Temporal

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "DEEPSEEK_", "DASHSCOPE_", "OLLAMA_", "STRETTO_")
PROVIDER_PREFIXES += ("GEMINI_", "GOOGLE_", "AZURE_", "AWS_", "OPENROUTER_")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def closed_url():
    """An address of our own at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, closed_url):
    """No test sees the user's store, keys or git settings, or reaches a real model by accident."""
    for name in list(os.environ):
        if name.startswith((*PROVIDER_PREFIXES, "OTEL_")) or name in (
            "FORCE_COLOR",
            "TTY_COMPATIBLE",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STRETTO_STORE", str(tmp_path / "state" / "runs.db"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    monkeypatch.setenv("STRETTO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("STRETTO_MODEL", "local:this-test-names-no-model.gguf")
    monkeypatch.setenv("OLLAMA_BASE_URL", closed_url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("COLUMNS", "100")


def pytest_addoption(parser):
    parser.addoption(
        "--postgresql",
        action="store_true",
        help="Keep every test's runs in PostgreSQL. Tests that open the store's file skip.",
    )
    parser.addoption(
        "--regenerate",
        action="store_true",
        help="With tests/surface: record additions to the surface, and rewrite docs/reference.",
    )


@pytest.fixture(autouse=True)
def engine(request, monkeypatch, isolated):
    """What keeps the test's store. `tests.support.stores.on_both_engines` sets it."""
    usual = "postgresql" if request.config.getoption("--postgresql") else "sqlite"
    chosen = getattr(request, "param", usual)
    if chosen == "postgresql":
        monkeypatch.setenv("STRETTO_STORE", request.getfixturevalue("postgres_url"))
    return chosen


@pytest.fixture
def store(engine):
    if engine != "sqlite":
        pytest.skip("it opens the store's file")
    return Path(os.environ["STRETTO_STORE"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def repository(folder):
    return Repository(folder)


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr("stretto.models.endpoint.FIRST_BACKOFF", 0.001)
    monkeypatch.setattr("stretto.models.endpoint.MAX_BACKOFF", 0.06)


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return SHARED_DATA


@functools.cache
def bubblewrap_works():
    # Not asked of `require`: a fault in the sandbox must fail its tests, not skip them.
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.fixture
def sandbox():
    if not bubblewrap_works():
        pytest.skip("bubblewrap is missing, or cannot make namespaces here")
    return Sandbox()


def running(kind):
    try:
        server = kind()
    except NotInstalled as missing:
        pytest.skip(str(missing))
    with server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    yield from running(Postgres)


@pytest.fixture(scope="session")
def temporal_server():
    yield from running(Temporal)


@pytest.fixture(scope="session")
def redis_server():
    yield from running(Redis)


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    return postgres_server.new_database()


@pytest.fixture
def temporal_address(temporal_server):
    """Earlier tests' workflows are still there, so use a queue and run ids of your own."""
    return temporal_server.address


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis."""
    redis_server.empty()
    return redis_server.url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def without_ocr(monkeypatch):
    """As if the ocr extra were not installed."""
    monkeypatch.setitem(sys.modules, "rapidocr", None)
