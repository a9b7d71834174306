import time

import pytest

from stretto import UsageError
from stretto.teams.review.hosts.protocol import PullRequest
from tests.support.chat_server import Response
from tests.support.github_server import HANG_UP, REPOSITORY, TOKEN, URL, GitHubServer, refused
from tests.support.hosts import host_at, read_pull


@pytest.mark.parametrize(
    "pasted",
    [
        f"{URL}/",
        f"{URL}/files#diff-1R2",
        f"{URL}?w=1",
        f"{URL}.diff",
        f" <{URL}>\n",
        "GitHub.com/acme/shop/pull/7",
        "https://ann:hunter2@www.github.com/acme/shop/pull/7#issuecomment-1",
    ],
)
def test_an_address_is_read_as_people_paste_it(pasted):
    assert PullRequest.at(pasted) == PullRequest("acme", "shop", 7)


@pytest.mark.parametrize(
    "text", ["7", URL.replace("pull", "issues"), URL.replace("shop", ".."), f"{URL}x", ""]
)
def test_what_is_no_pull_request_is_refused_with_an_example(text, github):
    with pytest.raises(UsageError, match="OWNER/REPO/pull/12"):
        read_pull(text, None)
    assert not github.seen


def test_another_host_needs_its_api_named(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    with pytest.raises(UsageError, match=r"GITHUB_API_URL=https://git\.example/api/v3"):
        host_at("https://git.example/acme/shop/pull/7")


def test_the_token_goes_to_no_other_server(github):
    github.change("a.py", None, "a = 1\n")
    github.change("b.py", None, "b = 1\n")
    github.page_size = 1
    with GitHubServer() as other:
        github.url = other.url  # Its links now lead there.
        _, origin = read_pull(f"{other.url}/acme/shop/pull/7", None)
        assert [file.path for file in origin.change.files] == ["a.py", "b.py"]

        github.fail("GET", Response({}, 302, {"Location": f"{other.url}{REPOSITORY}/pulls/7"}))
        with pytest.raises(UsageError, match="another server"):
            read_pull(URL, None)
        assert not other.seen


def test_a_renamed_repository_is_followed(github):
    github.fail("/old/", Response({}, 301, {"Location": f"{REPOSITORY}/pulls/7"}))
    github.fail("/old/", Response({}, 301, {"Location": f"{REPOSITORY}/pulls/7/files"}))
    github.fail("/old/", Response({}, 307, {"Location": f"{github.url}{REPOSITORY}/pulls/7"}))
    assert read_pull(URL.replace("shop", "old"), None)[0].head == github.head


def test_pages_that_never_end_are_an_error(github):
    github.fail("files", *[Response([], headers={"Link": '<?page=2>; rel="next"'})] * 2)
    with pytest.raises(UsageError, match="do not end"):
        read_pull(URL, None)


def test_a_public_repository_is_read_without_a_token_but_not_posted_on(github, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(UsageError, match="private repository, set GITHUB_TOKEN"):
        read_pull(URL, None)
    github.is_private = False
    assert read_pull(URL, None)[0].number == 7
    with pytest.raises(UsageError, match="Set GITHUB_TOKEN"):
        host_at(URL).api.require_token()
    monkeypatch.setenv("GH_TOKEN", f"{TOKEN}\r\n")
    read_pull(URL, None)
    assert github.seen[-1].headers["authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (refused(401, f"Bad credentials {TOKEN}"), "wrong or has expired"),
        (refused(403), "pull-requests: read"),
        (refused(404), "Check the address"),
        (Response(b"<html>"), "/api/v3"),
    ],
)
def test_a_refusal_says_what_to_do_and_never_shows_the_token(github, waits, response, advice):
    github.fail("GET", response)
    with pytest.raises(UsageError, match=advice) as error:
        read_pull(URL, None)
    assert TOKEN not in str(error.value)
    assert waits == []


def test_a_token_that_no_header_can_hold_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", f"{TOKEN}\n密")
    with pytest.raises(UsageError, match="GITHUB_TOKEN holds") as error:
        read_pull(URL, None)
    assert TOKEN not in str(error.value)


def test_a_rate_limit_is_waited_out_as_its_headers_say(github, waits, capsys, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    used_up = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1020"}
    github.fail("files", refused(429, headers={"Retry-After": "7"}), refused(403, headers=used_up))
    read_pull(URL, None)
    assert waits == [7, 21]
    assert "Waiting 7 s" in capsys.readouterr().err


def test_a_secondary_limit_is_given_longer_each_time_and_then_given_up(github, waits):
    github.fail("GET", *[refused(403, "You have exceeded a secondary rate limit")] * 9)
    with pytest.raises(UsageError, match="rate limit is used up"):
        read_pull(URL, None)
    assert waits == [60, 120]


def test_a_limit_that_lasts_long_is_not_waited_for(github, waits):
    github.requests_left = 0
    with pytest.raises(UsageError, match=r"Try again in \d+ min"):
        read_pull(URL, None)
    assert (waits, len(github.seen)) == ([], 1)


def test_a_read_is_tried_again_a_few_times(github, waits):
    github.fail("files", refused(502), HANG_UP)
    read_pull(URL, None)
    assert waits == [1, 2]
    github.fail("files", *[refused(503)] * 4)
    with pytest.raises(UsageError, match=r"503.*Try again later"):
        read_pull(URL, None)
