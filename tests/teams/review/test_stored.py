"""A finished review of an earlier release stays readable, and its feedback still applies."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import stretto
from stretto.teams.review import Change, Report, review
from stretto.testing import ScriptedModel
from tests.support.reviewer import script

DUMP = Path(__file__).parents[2] / "store" / "frozen" / "0.1.0.sql"


@pytest.fixture(scope="module")
def stored():
    with closing(sqlite3.connect(":memory:")) as store:
        store.executescript(DUMP.read_text("utf-8"))
        [(change,)] = store.execute("SELECT input FROM runs WHERE id = 'reviewed'")
        [(report,)] = store.execute("""SELECT text FROM contents WHERE text LIKE '{"verdict":%'""")
    return TypeAdapter(Change).validate_json(change), TypeAdapter(Report).validate_json(report)


def test_the_same_change_gives_the_same_findings_with_the_same_ids(stored):
    change, then = stored
    now = stretto.run(review, change, model=ScriptedModel(script())).output
    assert len(then.findings) == 2
    assert now.findings == then.findings
    assert [f.fingerprint for f in now.findings] == [f.fingerprint for f in then.findings]
