"""The public surface only grows.

After an addition, `pytest tests/surface --regenerate` records it. That never records a removal or a
change: to break a promise on purpose, edit its line in the record by hand.
"""

import sys
from pathlib import Path

import pytest

from tests.store.frozen.setting import DUMPS, furnish, thaw
from tests.support.reviewer import command
from tests.support.site import Site
from tests.surface import commands, http_api, json_fields, python_api, settings
from tests.surface.promises import broken

RECORD = Path(__file__).with_name("record")


@pytest.fixture
def holds(keep_current):
    def check(name, lines):
        file, text = RECORD / f"{name}.txt", "\n".join(lines) + "\n"
        if faults := broken(file.read_text("utf-8"), text):
            advice = f"Users rely on these. If you mean to break them, edit {file.name} by hand."
            pytest.fail("\n".join([*faults, advice]), pytrace=False)
        keep_current(file, text)

    return check


@pytest.fixture
def stored_runs(store, folder, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("STRETTO_BASE_URL", server.url)
    monkeypatch.setenv("STRETTO_MODEL", "stand-in")
    furnish(folder)
    thaw(DUMPS[0], store, folder, server)


def test_the_python_api_holds(holds):
    holds("python", python_api.record())


def test_the_commands_and_their_flags_hold(holds):
    holds("commands", commands.record())


def test_the_variables_and_the_keys_of_files_hold(holds):
    holds("settings", settings.record())


def test_the_fields_of_each_commands_json_hold(holds, stored_runs, server, capsys):
    holds("json", json_fields.record(lambda *w: command(capsys)(*w, "--format=json"), server))


def test_the_routes_the_events_and_the_metrics_hold(holds, stored_runs):
    with Site() as site:
        holds("http", http_api.record(site))
