from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from stretto import UsageError
from stretto.report.markdown import escaped
from stretto.teams.review.findings import Finding, Fix
from stretto.teams.review.hosts.posting import post_review
from stretto.teams.review.hosts.protocol import PullRequest
from stretto.teams.review.report import Report
from stretto.teams.review.versions import versions_of
from tests.support.github_server import BASE, HANG_UP, HEAD, TOKEN, refused
from tests.support.gitlab_server import URL, GitLabServer
from tests.support.hosts import host_at, read_pull

OLD = "".join(f"value_{n} = {n}\n" for n in range(1, 41))
NEW = "import os\n" + OLD.replace("= 20\n", "= 0\n")  # Hunks: 1-4, 18-24.


@pytest.fixture(autouse=True)
def gitlab(monkeypatch):
    with GitLabServer() as server:
        monkeypatch.setenv("GITLAB_API_URL", f"{server.url}/api/v4")
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
        for name in ("CI_API_V4_URL", "GITLAB_HOST"):
            monkeypatch.delenv(name, raising=False)
        yield server


def finding(line=21, **fields):
    said = {"message": "Wrong.", "quote": "", "suggestion": "", "fingerprint": f"id{line}"}
    kind = {"severity": "high", "category": "logic", "cwe": None, "evidence": "verified"}
    return replace(Finding(file="a.py", line=line, **kind, **said), **fields)


@pytest.fixture
def post(gitlab):
    gitlab.change("a.py", OLD, NEW, previous="was.py")
    pull, origin = read_pull(URL)

    def post(*findings, summary="The report."):
        report = Report(verdict="APPROVE", summary="", findings=findings, coverage=())
        return post_review(pull, report, origin.change, summary, print)

    return post


@pytest.mark.parametrize("pasted", [URL, f"{URL}/diffs?commit_id=1#x", URL.replace("/-/", "/")])
def test_an_address_may_have_subgroups(pasted):
    expected = PullRequest("acme/web", "shop", 7, host="gitlab.com", service="gitlab")
    assert PullRequest.at(pasted) == expected


def test_a_merge_request_is_read_with_its_repository(gitlab):
    gitlab.page_size = 2
    gitlab.trees[HEAD]["caller.py"] = b"import a\n"
    gitlab.change("src/订单 #1.py", OLD, NEW)
    gitlab.change("big.py", OLD, NEW, patch=None)
    gitlab.change("gone.py", OLD, None)
    gitlab.change("moved.py", OLD, OLD, previous="was.py")
    gitlab.change("logo.png", None, b"\x89PNG\0")
    gitlab.change("link.py", None, "/etc/passwd", mode="120000")
    gitlab.trees[BASE]["big.py"] = b"the_base = 'has moved on'\n"
    pull, origin = read_pull(URL)
    change = origin.change
    assert (pull.head, pull.base, change.description) == (HEAD, BASE, "Add totals")
    assert [(f.path, f.lines_under_review(), f.before()) for f in change.files] == [
        ("src/订单 #1.py", {1, 21}, OLD),
        ("big.py", {1, 21}, OLD),
    ]
    assert [entry.state for entry in change.unread] == ["skipped"] * 3 + ["failed"]
    assert origin.read_base("big.py") == b"the_base = 'has moved on'\n"
    assert versions_of(change).lines("caller.py") == ["import a", ""]


def test_what_is_past_a_limit_counts_as_failed(gitlab):
    gitlab.change("huge.py", None, "x", patch=None)
    gitlab.trees[HEAD]["huge.py"] *= 5_000_001
    gitlab.change("a.py", OLD, NEW)
    gitlab.max_files = 1
    unread = read_pull(URL)[1].change.unread
    assert [(e.file, e.state) for e in unread] == [
        ("huge.py", "failed"),
        ("(any further files)", "failed"),
    ]


def test_a_request_whose_diff_is_not_ready_is_not_taken_for_empty(gitlab):
    gitlab.has_diff = False
    with pytest.raises(UsageError, match=r"no diff for acme/web/shop!7 yet"):
        read_pull(URL)


def test_a_rate_limit_is_waited_out(gitlab, waits, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1000.0)
    used_up = {"RateLimit-Remaining": "0", "RateLimit-Reset": "1009"}
    gitlab.fail("diffs", refused(429, headers=used_up), refused(429))
    read_pull(URL)
    assert waits == [10, 120]


def test_a_server_may_lie_under_a_path_and_its_ci_names_it(gitlab, monkeypatch):
    gitlab.folder = "/code"
    monkeypatch.delenv("GITLAB_API_URL")
    monkeypatch.setenv("CI_API_V4_URL", f"{gitlab.url}/code/api/v4")
    assert read_pull(URL.replace("https://gitlab.com", f"{gitlab.url}/code"))[0].head == HEAD


@pytest.mark.parametrize("variable", [None, "CI_API_V4_URL", "GITLAB_HOST"])
def test_an_address_cannot_draw_the_token_to_another_server(gitlab, monkeypatch, variable):
    monkeypatch.delenv("GITLAB_API_URL")
    with GitLabServer() as other:
        if variable:
            monkeypatch.setenv(variable, gitlab.url)
        with pytest.raises(UsageError, match="GITLAB_API_URL="):
            host_at(URL.replace("https://gitlab.com", other.url))


def test_githubs_token_is_not_sent(gitlab, monkeypatch):
    monkeypatch.delenv("GITLAB_TOKEN")
    with pytest.raises(UsageError, match="set GITLAB_TOKEN"):
        read_pull(URL)
    assert "authorization" not in gitlab.seen[0].headers


def test_comments_are_placed_on_added_and_unchanged_lines(gitlab, post):
    fix = Fix(line=20, last_line=23, text="a = 1\n", patch="")
    said = post(finding(fix=fix), finding(23), finding(30))
    positions = [
        (c["position"].get("old_line"), c["position"]["new_line"]) for c in gitlab.comments
    ]
    assert positions == [(None, 21), (22, 23)]
    assert "```suggestion:-1+2\na = 1\n```" in gitlab.comments[0]["body"]
    assert "no comment on their line: 1" in gitlab.reviews[0]["body"]
    assert said.startswith("Posted a review on acme/web/shop!7. New comments: 2.")


def test_a_refused_comment_costs_no_other_and_is_tried_again(gitlab, post):
    gitlab.fail("POST .*/discussions", refused(400, {"base": ["is invalid"]}))
    assert "no comment on their line: 1" in post(finding(), finding(23))
    post(finding(), finding(23))
    assert [comment["position"]["new_line"] for comment in gitlab.comments] == [23, 21]
    assert ["no comment" in note["body"] for note in gitlab.reviews] == [False]


@pytest.mark.parametrize("was_posted", [True, False])
def test_a_post_with_no_answer_is_sent_again_only_if_it_is_not_there(gitlab, post, was_posted):
    for kind in ("discussions", "notes"):
        gitlab.fail(f"POST .*/{kind}", HANG_UP, after_acting=was_posted)
    post(finding())
    assert (len(gitlab.reviews), len(gitlab.comments)) == (1, 1)


def test_a_token_that_may_not_post_gets_advice(gitlab, post):
    gitlab.may_write = False
    with pytest.raises(UsageError, match=r"insufficient_scope.*scope `api`"):
        post(finding())


def test_no_text_becomes_a_quick_action_a_mention_or_a_leak(gitlab, post, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    text, code = f"/merge for @all in !3 {TOKEN}", "a = '''\n```\n/approve\n\t'''\n"
    fix = Fix(line=21, last_line=21, text=code, patch="")
    post(finding(also=(text,), reason=text, fix=fix), summary=escaped(f"Fine.\n{text}"))
    assert gitlab.actions == []
    for note in (*gitlab.reviews, *gitlab.comments):
        assert not any(word in note["body"] for word in ("@all", "!3", TOKEN))
    (block,) = (b for b in MarkdownIt().parse(gitlab.comments[0]["body"]) if b.type == "fence")
    assert (block.info, block.content) == ("suggestion:-0+0", code)
