"""A pull request over several pushes, and feedback over several reviews."""

import shutil
import subprocess

import pytest

from stretto.teams.review import Report
from stretto.teams.review.hosts.posting import post_review, posted_state
from tests.support import github_server, gitlab_server
from tests.support.github_server import HEAD, TOKEN
from tests.support.hosts import host_at, read_pull

FIRST, SECOND = "a(); // FLAG logic high\n", "b(); // FLAG logic medium\n"


@pytest.fixture(params=["github", "gitlab"])
def host(request, monkeypatch):
    is_github = request.param == "github"
    with github_server.GitHubServer() if is_github else gitlab_server.GitLabServer() as server:
        name = request.param.upper()
        monkeypatch.setenv(f"{name}_API_URL", server.url + "/api/v4" * (not is_github))
        monkeypatch.setenv(f"{name}_TOKEN", TOKEN)
        server.pull = github_server.URL if is_github else gitlab_server.URL
        server.stranger = "ann" if is_github else gitlab_server.ANN
        yield server


@pytest.fixture
def push(host, stretto, reviewer, server, tmp_path):
    """Reviews a new commit with these files, by default in CI and so with an empty store."""

    def push(files, *options, store=None, post=True):
        host.files.clear()
        host.trees[HEAD] = {}
        for name, text in files.items():
            host.change(name, "", text)
        host.head = f"{len(host.commits):040}"
        host.commits.add(host.head)
        host.trees[host.head] = host.trees[HEAD]
        server.seen.clear()
        reviewer.calls.clear()
        place = f"--store={tmp_path / (store or host.head)}"
        options = (place, "--format=json", *["--post"] * post, *options)
        return stretto("review", "--pr", host.pull, *options)

    return push


def carried(printed):
    return {f["file"]: f["is_carried_over"] for f in printed.json["findings"]}


def test_each_push_reviews_what_is_new_marks_what_is_fixed_and_repeats_nothing(
    push, host, reviewer
):
    host.page_size = 1
    push({"a.js": FIRST, "low.js": "c(); // FLAG logic low\n"})
    same = push({"a.js": FIRST, "low.js": "c(); // FLAG logic low\n"})
    assert (reviewer.calls.count("correctness"), same.code) == (0, 1)
    assert carried(push({"a.js": FIRST, "b.js": SECOND})) == {"a.js": True, "b.js": False}
    assert len(host.comments) == 2

    assert "Marked as fixed: 1" in push({"a.js": FIRST}).err
    assert [("Fixed as of" in c["body"], "resolved" in c) for c in host.comments] == [
        (False, False),
        (True, True),
    ]
    push({"a.js": FIRST, "b.js": SECOND})
    assert len(host.comments) == 3
    assert sum("stretto:summary" in review["body"] for review in host.reviews) == 1


def test_a_thread_that_may_not_be_resolved_is_still_marked(push, host):
    host.may_resolve = False
    push({"a.js": FIRST})
    printed = push({"b.js": "b();\n"})
    assert (printed.code, "stay unresolved" in printed.err) == (0, True)
    assert "Fixed as of" in host.comments[0]["body"]


@pytest.mark.parametrize("how", ["edited", "edited by a deleted user", "pasted", "quoted"])
def test_a_summary_that_is_not_all_our_own_switches_nothing_off(host, folder, how):
    pull, origin = read_pull(host.pull)
    report = Report(verdict="APPROVE", summary="", coverage=(), hunks=("read",))
    post_review(pull, report, origin.change, "The report.", print)
    assert posted_state(host_at(host.pull)).earlier.hunks == ("read",)
    (summary,) = host.reviews
    summary |= {
        "edited": {"editor": host.stranger},
        "edited by a deleted user": {"editor": None},
        "pasted": {"user": {"login": host.stranger}, "author": {"id": host.stranger}},
        "quoted": {"body": f"Someone said:\n{summary['body']}"},
    }[how]
    assert posted_state(host_at(host.pull)).earlier is None


only_github = pytest.mark.parametrize("host", ["github"], indirect=True)


@only_github
def test_other_conditions_get_a_full_review(push, host, reviewer):
    def is_full(*options):
        push({"a.js": "a();\n"}, *options)
        return "correctness" in reviewer.calls

    assert is_full() and is_full("--full") and is_full("--model=other")
    assert is_full("--model=other", "--lang=zh")
    host.trees[github_server.BASE]["REVIEW.md"] = b"Be strict."
    assert [is_full("--model=other", "--lang=zh") for _ in range(2)] == [True, False]


@only_github
def test_without_posting_the_last_review_comes_from_the_store(push, host):
    push({"a.js": FIRST}, store="kept", post=False)
    assert carried(push({"a.js": FIRST}, store="kept")) == {"a.js": True}
    assert len(host.comments) == 1


@only_github
def test_no_push_settles_a_doubt(push):
    doubtful = {"a.js": "a(); // FLAG logic high DOUBTFUL\n"}
    assert [push(doubtful).json["verdict"] for _ in range(2)] == ["NEEDS_DISCUSSION"] * 2


@only_github
def test_a_review_that_fails_loses_no_finding_and_approves_no_hunk(push, host, reviewer):
    push({"a.js": FIRST, "b.js": "b();\n"})
    reviewer.failing = {"correctness", "verifier"}
    assert push({"a.js": FIRST, "b.js": SECOND}).code == 3
    reviewer.failing = set()
    assert carried(push({"a.js": FIRST, "b.js": SECOND})) == {"a.js": True, "b.js": False}


def test_resuming_a_finished_review_posts_nothing(push, host, stretto, tmp_path):
    push({"a.js": FIRST}, "--id=first", store="kept")
    place = f"--store={tmp_path / 'kept'}"
    stretto("review", "--pr", host.pull, "--post", place)
    host.seen.clear()
    for again in (["resume", "first"], ["review", "--pr", host.pull, "--post", "--id=first"]):
        assert "Nothing was posted" in stretto(*again, place).err
    assert not host.requests("PUT|PATCH|POST (?!.*graphql)")


def git(*arguments):
    subprocess.run(["git", *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture
def rejected(stretto, reviewer, repository):
    repository.commit({"a.js": FIRST})
    stretto("review", "a.js", "--id=first")
    key = "ghp_" + "a1" * 18
    assert stretto("feedback", "first", "1", "rejected", f"--note=By design. {key}").code == 0


def is_rejected(stretto, *options):
    report = stretto("review", "--format=json", *options or ["a.js"]).json
    assert len(report["rejected"]) + len(report["findings"]) == 1
    return bool(report["rejected"])


def test_a_rejected_finding_stays_away_until_it_is_accepted(rejected, stretto, server):
    server.seen.clear()
    assert is_rejected(stretto, "a.js", "--id=second")
    told = "".join(seen.text for seen in server.seen)
    assert ("By design." in told, "a1a1" in told) == (True, False)
    stretto("feedback", "first", "1", "accepted")
    assert not is_rejected(stretto, "a.js", "--reuse=second")


def test_a_rejection_holds_in_clones_and_worktrees_and_in_no_other_repository(
    rejected, stretto, repository, tmp_path, monkeypatch
):
    git("worktree", "add", tmp_path / "tree")
    git("clone", "--depth=1", repository.root.as_uri(), tmp_path / "clone")
    git("init", tmp_path / "other")
    shutil.copy("a.js", tmp_path / "other")
    assert not is_rejected(stretto, tmp_path / "other" / "a.js")
    for name, holds in (("tree", True), ("clone", True), ("other", False)):
        monkeypatch.chdir(tmp_path / name)
        assert is_rejected(stretto) == holds


@only_github
@pytest.mark.parametrize(
    ("remote", "holds"),
    [
        ("git@github.com:Acme/Shop.git", True),
        ("https://ann:hunter2@github.com/acme/shop/", True),
        ("ssh://git@github.com:22/acme/shop2.git", False),
    ],
)
def test_a_rejection_holds_for_the_repositorys_pull_requests(
    host, stretto, reviewer, repository, store, remote, holds
):
    repository.git("remote", "add", "origin", remote)
    repository.commit({"a.js": FIRST})
    stretto("review", "a.js", "--id=first")
    stretto("feedback", "first", "1", "rejected")
    host.change("a.js", "", FIRST)
    assert is_rejected(stretto, "--pr", host.pull) == holds
    assert b"hunter2" not in store.read_bytes()
