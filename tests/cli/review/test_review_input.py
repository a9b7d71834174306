from pathlib import Path

import pytest

from stretto import UsageError
from stretto.cli.review import origin_of
from stretto.teams.review import Change
from stretto.teams.review.policy import settings_for, trusted_bytes
from stretto.teams.review.sources.project import Origin


def ignoring(pattern):
    return f"review: {{ignore: ['{pattern}']}}\n"


def uncommitted():
    return origin_of((), False, None, None)


@pytest.mark.parametrize("source", ["uncommitted", "staged", "base", "diff"])
def test_the_bases_settings_apply_to_a_change_that_alters_them(repository, monkeypatch, source):
    repository.commit({"stretto.yaml": ignoring("old").encode("utf-8-sig"), "sub/a.py": "a = 1\n"})
    repository.write("stretto.yaml", ignoring("*"))
    repository.write("sub/stretto.yml", ignoring("*"))
    repository.git("add", "--all")
    repository.write("../change.diff", repository.git("diff", "--cached"))
    monkeypatch.chdir("sub")
    paths = ("../../change.diff",) if source == "diff" else ()
    origin = origin_of(paths, source == "staged", "main" if source == "base" else None, None)
    notices = []
    settings = settings_for(origin, None, notices.append)
    assert (origin.folder, settings.ignore) == (repository.root, ["old"])
    assert "the base's version applies" in notices[-1]
    assert settings_for(origin, Path("stretto.yml")).ignore == ["*"]


def test_settings_outside_the_change_apply_as_they_are(repository, monkeypatch):
    repository.commit({".gitignore": "stretto.yaml\n", "sub/a.py": "a = 1\n"})
    repository.write("stretto.yaml", ignoring("mine"))
    monkeypatch.chdir("sub")
    for origin in (uncommitted(), origin_of(("a.py", "../stretto.yaml"), False, None, None)):
        assert settings_for(origin, None).ignore == ["mine"]


def test_a_change_with_no_folder_takes_no_settings_from_this_machine(folder):
    (folder / "stretto.yaml").write_text(ignoring("local"))
    base = {"stretto.yml": ignoring("remote").encode()}
    assert settings_for(Origin(Change(), None, base.get), None).ignore == ["remote"]
    assert settings_for(Origin(Change(), None, {}.get), None).ignore == []


def test_a_mistake_in_the_bases_settings_says_which_version_has_it(repository):
    repository.commit({"stretto.yaml": "review:\n  ignor: []\n"})
    repository.write("stretto.yaml", ignoring("mended"))
    with pytest.raises(UsageError, match=r"work/stretto\.yaml \(before the change\), line 2"):
        settings_for(uncommitted(), None)


def test_a_named_file_that_the_change_touches_is_read_from_the_base(repository, folder):
    (folder / "link").symlink_to("edited")
    repository.commit({"edited": "old", "same": "same"})
    repository.write("edited", "new")
    repository.write("added", "new")
    repository.write("../outside", "outside")
    (folder / "here").symlink_to(".")
    origin = uncommitted()
    expected = {"edited": b"old", "link": b"old", "same": b"same", "../outside": b"outside"}
    for name, data in (expected | {"added": None, "here/same": None}).items():
        assert trusted_bytes(origin, Path(name), 100) == data
    for name, said in (("missing", "cannot be read"), ("same", "over the limit")):
        with pytest.raises(UsageError, match=said):
            trusted_bytes(origin, Path(name), 3)
