import errno
import os
from pathlib import Path

import pytest

from tests.support.reviewer import patches

FLAWED = "one(); // FLAG logic high\nkeep(); // 保持这一行不变\ntwo(); // FLAG logic medium\n"
FIXED = FLAWED.replace("one", "uno").replace("two", "dos")
ONE = [("src/a.js", "one()", "uno()")]
TWO = [("src/a.js", "two()", "dos()"), ("docs/new.md", "", "New.\n")]


@pytest.fixture
def reviewed(stretto, reviewer, repository, monkeypatch):
    """Reviews `src/a.js` as run `r`, and gives its path."""

    def review(content=FLAWED, proposed=(ONE, TWO), *options):
        monkeypatch.chdir(repository.root)
        repository.write("src/a.js", content)
        reviewer.patches = patches(*proposed)
        review.printed = stretto("review", "src/a.js", "--id=r", *options)
        return repository.root / "src/a.js"

    return review


def test_patches_are_applied_one_by_one_from_any_folder(stretto, reviewed, monkeypatch):
    path = reviewed()
    assert "stretto fix r" in reviewed.printed.out
    path.chmod(0o751)
    monkeypatch.chdir(path.parent)
    assert "Changed 2 files: docs/new.md, src/a.js" in stretto("fix", "r", 2).out
    printed = stretto("fix", "r")
    assert "Applied already" in printed.err and "src/a.js:3" in printed.err
    assert (printed.code, path.read_text(), path.stat().st_mode & 0o777) == (0, FIXED, 0o751)
    assert Path("../docs/new.md").read_text() == "New.\n"
    assert stretto("fix", "r").err.count("Applied already") == 2


def test_a_review_made_in_a_subfolder_is_applied_at_the_root(
    stretto, reviewer, repository, monkeypatch
):
    repository.write("src/a.js", FLAWED)
    monkeypatch.chdir(repository.root / "src")
    reviewer.patches = patches([("a.js", "one()", "uno()")], TWO)
    report = stretto("review", "a.js", "--id=r", "--format=json").json
    assert report["findings"][0]["fix"]["patch"].startswith("--- a/src/a.js\n")
    monkeypatch.chdir(repository.root)
    assert (stretto("fix", "r").code, Path("src/a.js").read_text()) == (0, FIXED)


def test_a_dry_run_prints_what_git_applies(stretto, reviewed, repository):
    path = reviewed(FLAWED.replace("\n", "\r\n"))
    repository.write("fix.patch", stretto("fix", "r", "--dry-run").out)
    assert path.read_text() == FLAWED
    repository.git("apply", "fix.patch")
    assert path.read_bytes() == FIXED.replace("\n", "\r\n").encode()


def test_a_patch_reaches_a_file_outside_the_change(stretto, reviewer, repository, monkeypatch):
    repository.commit({"src/a.js": "", "lib.js": "f();\r\ng();\r\n"})
    repository.write("src/a.js", FLAWED)
    monkeypatch.chdir(repository.root)
    reviewer.patches = patches([("lib.js", "g()", "h()")])
    fix = stretto("review", "--id=r", "--format=json").json["findings"][0]["fix"]
    repository.write("fix.patch", fix["patch"])
    repository.git("apply", "fix.patch")
    assert Path("lib.js").read_bytes() == b"f();\r\nh();\r\n"
    assert fix["line"] == 0 and "Applied already" in stretto("fix", "r").err


def test_a_rejected_finding_is_left_out_unless_it_is_named(stretto, reviewed):
    path = reviewed()
    stretto("feedback", "r", 1, "rejected")
    stretto("fix", "r")
    assert path.read_text() == FLAWED.replace("two", "dos")
    stretto("fix", "r", 1)
    assert path.read_text() == FIXED


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("gbk"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.replace("不变\n", "不变\r\n").removesuffix("\n").encode(),
    ],
)
def test_a_file_keeps_its_encoding_and_line_ends(stretto, reviewed, saved):
    path = reviewed(saved(FLAWED))
    assert [stretto("fix", "r", number).code for number in (1, 2)] == [0, 0]
    assert path.read_bytes() == saved(FIXED)


def test_a_secret_beside_a_patch_is_kept_and_never_shown(stretto, reviewed):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    line = f'const token = "{secret}";\n'
    path = reviewed(line + FLAWED, [[], ONE])
    diff = stretto("fix", "r", "--dry-run").out
    assert "+uno()" in diff and secret not in diff
    path.write_text(line.replace("const", "let") + FLAWED)
    assert "has changed since" in stretto("fix", "r").err
    path.write_text(line + FLAWED)
    stretto("fix", "r")
    assert path.read_text() == line + FLAWED.replace("one", "uno")


@pytest.mark.parametrize(
    ("meddle", "said"),
    [
        (lambda a: a.write_text(FLAWED + "more();\n"), "src/a.js has changed since the review"),
        (lambda a: a.write_text(FIXED.replace("keep", "x")), "src/a.js has changed since"),
        (lambda a: a.unlink(), "src/a.js is not there"),
        (lambda a: a.symlink_to(a.rename("b.js").resolve()), "src/a.js is a link"),
        (lambda a: Path("docs").symlink_to("src"), "docs/new.md is a link, or lies behind one"),
        (lambda a: Path("docs").mkdir() or Path("docs/new.md").touch(), "new.md exists already"),
    ],
)
def test_one_refused_file_stops_every_patch(stretto, reviewed, meddle, said):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().glob("[bds]*/*")}

    meddle(reviewed())
    before, printed = files(), stretto("fix", "r")
    assert (printed.code, files()) == (2, before) and said in printed.err


def test_a_failed_write_takes_the_others_back(stretto, reviewed, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = reviewed()
    monkeypatch.setattr(Path, "replace", full)
    assert "No space left" in stretto("fix", "r", 2).err
    assert list(path.parent.iterdir()) == [path] and not Path("docs").exists()


def test_what_cannot_be_applied_is_explained(stretto, reviewed):
    reviewed(FLAWED, [ONE])
    assert "src/a.js:3 has no patch" in stretto("fix", "r", 1, 2).err
    assert "Give a position or a fingerprint" in stretto("fix", "r", 9).err
    assert "The latest reviews are: r" in stretto("fix", "other").err
