import os

import pytest

from tests.support.stores import on_both_engines

LISTING = [["runs"], ["stats"], ["shadows"], ["prune", "--older-than", "1d"]]
ON_A_RUN = [
    *([command, "r"] for command in ("show", "resume", "wait", "cancel", "prune")),
    ["answer", "r", "q1", "yes"],
    ["feedback", "r", "a.py:1", "accepted"],
]


@pytest.mark.parametrize("words", LISTING + ON_A_RUN, ids=" ".join)
def test_a_mistyped_store_is_refused_and_not_created(stretto, folder, words):
    printed = stretto(*words, "--store", "no/such/typo.db")
    assert (printed.code, printed.out) == (2, "")
    assert "There is no store at no/such/typo.db" in printed.err
    assert list(folder.iterdir()) == []


@on_both_engines
def test_the_default_store_has_no_runs_until_one_is_started(stretto, tmp_path):
    place = os.environ["STRETTO_STORE"]
    for words in LISTING:
        assert stretto(*words).code == 0
    assert stretto("runs", "--format", "json").json == {"runs": []}
    for words in ON_A_RUN:
        printed = stretto(*words)
        assert printed.code == 2 and "There is no run 'r'" in printed.err, words
        assert ":memory:" not in printed.err
    assert "There is no store" in stretto("runs", "--store", place).err
    assert not (tmp_path / "state").exists()
