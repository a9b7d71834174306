"""A finished review of an earlier release stays readable, and its feedback still applies."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pydantic import TypeAdapter

import stretto
from stretto.teams.review import Change, Report, review
from stretto.testing import ScriptedModel
from tests.store.frozen.setting import thaw
from tests.support.reviewer import command, script

DUMP = Path(__file__).parents[2] / "store" / "frozen" / "0.1.0.sql"


def test_its_change_gives_the_same_findings_with_the_same_ids(store, folder, server, capsys):
    thaw(DUMP, store, folder, server)
    with closing(sqlite3.connect(store)) as db:
        [(given,)] = db.execute("SELECT input FROM runs WHERE id = 'reviewed'")
    shown = command(capsys)("show", "reviewed", "--format=json").json
    then = TypeAdapter(Report).validate_python(shown["output"])

    change = TypeAdapter(Change).validate_json(given)
    now = stretto.run(review, change, model=ScriptedModel(script())).output

    assert now.findings == then.findings
    assert [f.fingerprint for f in now.findings] == ["6209019007c9", "37c4fa766f30"]
    assert [f.fingerprint for f in then.findings] == ["6209019007c9", "37c4fa766f30"]
