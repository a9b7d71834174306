import io
import os
import shutil
from dataclasses import replace

import httpx2
import pytest

from stretto import Schema, UsageError
from stretto.teams.review import Change, Settings, from_git, from_paths, from_stream, packed
from stretto.teams.review.policy import briefed
from stretto.teams.review.sources.gather import paths_origin
from stretto.teams.review.sources.git import checkout_origin
from stretto.teams.review.sources.repository import unpacked
from stretto.teams.review.versions import versions_of
from tests.support.chat_server import Response, tool_calls
from tests.support.github_server import FORK_POINT, HEAD, TOKEN, URL, GitHubServer, refused
from tests.support.hosts import host_at, read_pull
from tests.support.repository import Repository
from tests.support.reviewer import ServedReviewer, command

LONG = "".join(f"line_{n} = {n}\n" for n in range(30))
BEFORE = {
    "src/a.py": "a = 1\n",
    "src/kept.py": "from a import a\n",
    "gone.txt": "going\n",
    "old.py": LONG,
    "uv.lock": "version = 1\n",
}
AFTER = {
    "src/a.py": "a = 2\n",
    "src/kept.py": "from a import a\n",
    "src/__init__.py": "",
    "new.py": LONG,
    "added.py": "b = 3\n",
    "uv.lock": "version = 2\n",
}
PASSWORD = "hunter2hunter2"


def stored(change):
    return Schema(Change).read(Schema(Change).write(change)[1])


def contents(change):
    versions = versions_of(stored(change))
    assert versions.has_repository
    return [{p: tree.text(p) for p in tree.paths} for tree in (versions.base, versions.head)]


def written(folder):
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def changed(repository):
    """The change is staged."""
    repository.commit(BEFORE)
    repository.git("rm", "gone.txt", "old.py")
    for name, text in AFTER.items():
        repository.write(name, text)
    repository.git("add", "--all")
    return repository


@pytest.fixture
def github(monkeypatch, folder):
    with GitHubServer() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        server.change("new.py", LONG, LONG, previous="old.py")
        for path in sorted((BEFORE | AFTER).keys() - {"old.py", "new.py", "src/kept.py"}):
            server.change(path, BEFORE.get(path), AFTER.get(path))
        for commit in (HEAD, FORK_POINT):
            server.trees[commit]["src/kept.py"] = BEFORE["src/kept.py"].encode()
        yield server


@pytest.mark.parametrize("options", [{}, {"staged": True}, {"base": "main"}])
def test_the_head_and_the_base_outlast_edits_commits_and_branches(changed, options):
    change = from_git(**options)
    changed.git("switch", "--create", "other")
    changed.commit({"src/a.py": "a = 9\n", "src/kept.py": "later\n"})
    assert contents(change) == [BEFORE, AFTER]


@pytest.mark.parametrize("state", ["staged", "committed", "unapplied"])
def test_a_diff_gets_the_checkout_that_it_applies_to(changed, state, monkeypatch):
    diff = changed.git("diff", "--cached")
    if state != "staged":
        changed.git(*(["commit", "-m", "x"] if state == "committed" else ["reset", "--hard"]))
    monkeypatch.chdir("src")
    assert contents(from_stream(io.BytesIO(diff))) == [BEFORE, AFTER]


def test_a_diff_from_elsewhere_has_no_repository(changed):
    diff = b"--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-x = 7\n+x = 8\n"
    assert not versions_of(from_stream(io.BytesIO(diff))).has_repository


def test_named_files_are_found_as_the_change_spells_them(changed, monkeypatch):
    changed.commit({"a.py": "at_the_root = 1\n"})
    changed.write("src/kept.py", "edited = 1\n")
    monkeypatch.chdir("src")
    versions = versions_of(from_paths(["a.py", "../added.py"]))
    _, read, search, _ = versions.tools
    assert (versions.rooted("a.py"), versions.spelled("src/a.py")) == ("src/a.py", "a.py")
    assert (versions.spelled("./a.py"), versions.spelled("./new.py")) == ("./a.py", "new.py")
    assert versions.lines("a.py") == versions.lines("src/a.py") == ["a = 2", ""]
    assert versions.head.text("../added.py") == AFTER["added.py"]
    assert read("a.py") == "src/a.py:1-1 of 1\n1 a = 2"
    assert search("at_the_root").startswith("./a.py\n")
    assert "at_the_root" in read("./a.py")
    assert "edited" in read("src/kept.py")


def test_a_folder_outside_git_is_its_own_repository(folder, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "a.py").write_text("a = 1\n")
    (project / "uv.lock").write_text("version = 1\n")
    change = from_paths([project])
    assert not versions_of(from_paths([project / "a.py"])).has_repository
    shutil.rmtree(project)
    assert list(contents(change)[1].values()) == ["a = 1\n", "version = 1\n"]
    assert versions_of(change).lines(change.files[0].path) == ["a = 1", ""]


def test_the_first_commit_has_an_empty_base_in_a_folder_of_any_name(folder, monkeypatch):
    (root := folder / os.fsdecode("项目 %41".encode("gbk"))).mkdir()
    Repository(root).write("a.py", "a = 1\n")
    monkeypatch.chdir(root)
    assert contents(from_git()) == [{}, {"a.py": "a = 1\n"}]


def test_a_deleted_file_that_git_lacks_is_only_listed(repository):
    repository.commit({"a.py": "a = 1\n", "large.bin": "lacking\n"})
    blob = repository.git("rev-parse", "HEAD:large.bin").decode().strip()
    (repository.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (repository.root / "large.bin").unlink()
    repository.write("a.py", "a = 2\n")
    assert contents(from_git()) == [{"a.py": "a = 1\n", "large.bin": None}, {"a.py": "a = 2\n"}]


def test_a_resumed_review_searches_what_the_run_began_with(changed, server, capsys):
    reviewer, stretto = ServedReviewer(server), command(capsys)

    def respond(seen):
        if seen.body.get("tools") and seen.body["messages"][-1]["role"] != "tool":
            return tool_calls(("search", '{"pattern": "import"}'), ("read", '{"path": "no.py"}'))
        return reviewer.respond(seen)

    server.respond = respond
    model = "--base-url", server.url, "--model", "stand-in"
    assert stretto("review", *model, "--id", "stopped", "--max-calls", 0).code == 3
    changed.commit({"src/kept.py": "import later\n"})
    assert stretto("resume", "stopped", "--max-calls", 50).code == 0
    sent = "".join(seen.text for seen in server.seen)
    assert "1 from a import a" in sent
    assert "import later" not in sent


def test_a_commit_that_is_gone_is_named(changed):
    change = from_git()
    shutil.rmtree(changed.root / ".git")
    with pytest.raises(UsageError, match=f"{change.repository.commit[:12]} .* no longer there"):
        versions_of(change)


def test_links_and_untracked_files_are_not_read(repository, tmp_path):
    (tmp_path / "outside").write_text("private\n")
    (repository.root / "old-link").symlink_to(tmp_path / "outside")
    repository.commit({".gitignore": "notes\n", "notes": "private\n", "a.py": "a = 1\n"})
    (repository.root / "new-link").symlink_to(tmp_path / "outside")
    rename = b"diff --git a/notes b/n\nsimilarity index 100%\nrename from notes\nrename to n\n"
    for change in (from_git(), from_paths(["a.py"]), from_stream(io.BytesIO(rename))):
        _, _, search, _ = (versions := versions_of(change)).tools
        assert versions.has_repository
        assert search("private") == search("private", base=True) == "No matches."


def test_an_input_cannot_name_a_folder_that_this_user_did_not(changed, tmp_path, monkeypatch):
    change = from_git()
    shutil.copytree(changed.root, tmp_path / "other")
    forged = replace(change, repository=replace(change.repository, folder=str(tmp_path / "other")))
    assert "src/kept.py" not in versions_of(forged).head.paths
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    assert not versions_of(change).has_repository


def test_a_packed_change_needs_no_checkout(changed):
    change = packed(from_git())
    shutil.rmtree(changed.root / ".git")
    assert contents(change) == [BEFORE, AFTER]
    assert not change.repository.folder


def test_a_repository_over_the_limit_is_left_behind(changed, monkeypatch):
    monkeypatch.setattr("stretto.teams.review.sources.repository.MAX_PACKED_BYTES", 100)
    notes = []
    assert not versions_of(packed(from_git(), notes.append)).has_repository
    assert "too large" in notes[0]


def test_no_secret_is_stored_or_shown(repository):
    setting = f'PASSWORD = "{PASSWORD}"\n'
    repository.commit({"a.py": setting, "b.py": setting, "c.py": f'login("{PASSWORD}")\n'})
    repository.write("a.py", "PASSWORD = None\n")
    repository.write("uv.lock", setting)
    change = packed(local := from_git())
    assert PASSWORD not in f"{local}{change}{unpacked(change.repository.pack)}"
    _, read, _, _ = versions_of(local).tools
    assert all("[redacted]" in read(name, base=True) for name in ("a.py", "b.py", "c.py"))


def test_ignored_files_are_neither_stored_nor_shown(repository):
    repository.commit({"a.py": "a = 1\n", "own/b.py": "private = 1\n", "own/c.py": "private = 2\n"})
    repository.write("a.py", "a = 2\n")
    repository.write("own/b.py", "private = 3\n")
    repository.write("own/uv.lock", "private = 4\n")
    local = briefed(checkout_origin(), Settings(), ignore=["own/"])
    for change in (local, packed(local)):
        assert contents(change) == [{"a.py": "a = 1\n"}, {"a.py": "a = 2\n"}]
        assert "private" not in f"{change}{unpacked(change.repository.pack)}"


def test_ignored_files_stay_hidden_where_the_project_has_another_root(folder):
    (folder / "shop").mkdir()
    for name in ("go.mod", "[own].py"):
        (folder / "shop" / name).write_text("x = 1\n")
    change = briefed(paths_origin(["shop"]), Settings(), ignore=["shop/*.py"])
    assert list(contents(change)[0]) == list(unpacked(change.repository.pack)) == ["go.mod"]


def test_either_version_is_written_as_it_was_saved(repository, tmp_path):
    repository.write("run.sh", "echo\n")
    (repository.root / "run.sh").chmod(0o755)
    (repository.root / "link").symlink_to("run.sh")
    same = {"run.sh": b"echo\n", "kept.png": b"\0\1"}
    repository.commit({**same, "a.py": b"a = 1\r\n", "new.png": b"\0\2"})
    repository.commit({"a.py": b"a = 2\r\n", "new.png": b"\0\3"})
    versions = versions_of(from_git(base="HEAD~"))
    for name, text in [("head", b"a = 2\r\n"), ("base", b"a = 1\r\n")]:
        assert versions.write(tmp_path / name, in_base=name == "base") == ["link", "new.png"]
        assert written(tmp_path / name) == {**same, "a.py": text}
    assert os.access(tmp_path / "head" / "run.sh", os.X_OK)
    assert versions.write(tmp_path / "some", only=lambda path: path.endswith(".py")) == []
    assert list(written(tmp_path / "some")) == ["a.py"]


def test_nothing_is_written_outside_the_folder(changed, tmp_path):
    change, paths = from_git(), ["../escaped", ".git/config", str(tmp_path / "escaped")]
    head = replace(change.repository.head, texts=dict.fromkeys(paths, "x"))
    change = replace(change, repository=replace(change.repository, head=head))
    assert versions_of(change).write(tmp_path / "out") == sorted(paths)
    assert not (tmp_path / "escaped").exists()


def test_a_pull_request_with_no_checkout_is_read_from_one_archive(github):
    assert contents(read_pull(URL, None)[1].change) == [BEFORE, AFTER]
    assert len(github.requests("tarball")) == 1


def test_a_pull_request_is_read_from_a_checkout_that_has_its_commit(github, changed):
    changed.git("commit", "-m", "x")
    github.head = changed.git("rev-parse", "HEAD").decode().strip()
    github.trees[github.head] = github.trees[HEAD]
    changed.git("checkout", "HEAD~")
    assert contents(read_pull(URL, None)[1].change) == [BEFORE, AFTER]
    assert not github.requests("tarball")


@pytest.mark.parametrize("response", [refused(404), Response(b"not an archive")])
def test_a_pull_request_is_reviewed_even_without_its_archive(github, capsys, response):
    github.fail("tarball", response)
    change = read_pull(URL, None)[1].change
    assert change.files
    assert not versions_of(change).has_repository
    assert "goes without the repository" in capsys.readouterr().err


@pytest.mark.parametrize("host", ["codeload.github.com", "elsewhere.example"])
def test_only_githubs_download_host_is_followed_and_it_gets_no_token(monkeypatch, host):

    def answer(_, request):
        seen.append((request.url.host, "authorization" in request.headers))
        if request.url.host == "api.github.com":
            return httpx2.Response(302, headers={"location": f"https://{host}/archive"})
        return httpx2.Response(200, content=b"data")

    seen = []
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", answer)
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    chunks = host_at(URL).archive(HEAD)
    if host == "codeload.github.com":
        assert (b"".join(chunks), seen) == (b"data", [("api.github.com", True), (host, False)])
    else:
        with pytest.raises(UsageError, match="another server"):
            next(chunks)
        assert len(seen) == 1
