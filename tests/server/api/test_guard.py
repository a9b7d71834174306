import re

import httpx2
import pytest

from stretto.core.files import File, as_input, describe
from stretto.server.guard import MAX_BODY_BYTES, MAX_DEPTH
from tests.server.api.flows import echo
from tests.support.site import Site

RUNS = "/api/v1/runs"
START = {"team": "echo", "input": 1}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(echo, store=tmp_path_factory.mktemp("guard") / "runs.db") as site:
        yield site


@pytest.fixture
def stranger(site):
    with httpx2.Client(base_url=site.url, trust_env=False, verify=False) as client:
        yield client


def test_every_route_needs_the_token(site, stranger):
    paths = [
        "/",
        "/static/../pulse",
        "/static/a/b.js",
        "/metrics",
        "/api/v1/openapi.json",
        "/api/v1/events",
        "/none",
    ]
    for path in [*paths, "/?token=", "/?token=wrong", "/?token=令牌"]:
        assert stranger.get(path).status_code == 401, path
    for wrong in ("Bearer", f"Bearer {site.token}x", f"Basic {site.token}", "Bearer é".encode()):
        assert stranger.post(RUNS, json=START, headers={"Authorization": wrong}).status_code == 401
    assert stranger.post(f"{RUNS}?token={site.token}", json=START).status_code == 401
    page = stranger.get("/", headers={"Accept": "text/html"})
    assert page.status_code == 401 and 'data-session=""' in page.text
    page = stranger.get("/", headers={"Accept": "text/html", "Authorization": "Bearer old"})
    assert page.status_code == 401 and "<code>stretto serve</code>" in page.text


def test_the_link_gives_no_cookie_but_a_key_that_ends_with_the_server(site, stranger, tmp_path):
    reply = stranger.get(site.link)
    assert "set-cookie" not in reply.headers and site.token not in reply.text
    assert stranger.get(RUNS).status_code == 401

    key = {"Authorization": f"Bearer {re.search('data-session=.([^>]+).>', reply.text)[1]}"}
    origins = [{"Origin": site.url}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}]
    statuses = [stranger.post(RUNS, json=START, headers=key | o).status_code for o in origins]
    assert statuses == [202, 403, 403]
    for use, status in {"script": 403, "iframe": 403, "document": 200}.items():
        from_another_port = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": use}
        assert stranger.get(RUNS, headers=key | from_another_port).status_code == status
    with Site(echo, store=tmp_path / "next.db") as restarted:
        assert restarted.get(RUNS, headers=key).status_code == 401


def test_the_token_does_not_excuse_another_host_or_origin(site):
    for host in ("rebound.example", "localhost.example", "localhost:80@x", "127.0.0.1.x:80"):
        assert site.get(RUNS, headers={"Host": host}).status_code == 403
    assert site.get(RUNS, headers={"Origin": "https://other.example"}).status_code == 403
    assert site.get(RUNS, headers={"Host": "localhost:9000"}).status_code == 200


def test_every_reply_is_hardened_and_no_page_loads_from_a_cdn(site, stranger, monkeypatch):
    monkeypatch.setattr(site.service, "teams", None)
    broken = site.get("/api/v1/teams", headers={"Connection": "close"})
    assert broken.json() == {"detail": "The server failed. Its log has the cause."}
    for reply in (broken, site.get("/"), site.get(RUNS), site.get("/none"), stranger.get("/")):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert reply.headers["cache-control"] == "no-store"
    assert [site.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (b"NaN", "not a finite number"),
        (b"1e999", "not a finite number"),
        (b'"\\ud800"', "surrogate"),
        (b'{"\\udc00": 1}', "surrogate"),
        (b'{"\\udc00": 1, "\\udc00": 2}', "given twice"),
        (b'"\xff"', "not UTF-8"),
        (b"[" * MAX_DEPTH + b"1" + b"]" * MAX_DEPTH, "levels deep"),
        (b"[" * 100_000, "levels deep"),
        (b"9" * 5000, "digits"),
        (b"", "Expecting value"),
    ],
    ids=lambda case: repr(case)[:20],
)
def test_json_that_could_not_be_stored_is_refused(site, value, fault):
    reply = site.post(RUNS, content=b'{"team": "echo", "input": %b}' % value, headers=JSON)
    assert reply.status_code == 400 and fault in reply.json()["detail"]


def test_a_body_is_json_and_limited_even_in_chunks(site):
    assert site.post(RUNS, data=START).status_code == 415
    large = b" " * (MAX_BODY_BYTES + 1)
    for content in (large, iter([large])):
        assert site.post(RUNS, content=content, headers=JSON).status_code == 413
    deepest = "😀"
    for _ in range(MAX_DEPTH - 1):
        deepest = [deepest]
    assert site.until(site.start("echo", deepest), "ok")["output"] == deepest


def test_a_files_data_has_room_of_its_own(site):
    file = File(bytes(MAX_BODY_BYTES), "image/png", "large.png")
    run = site.until(site.start("echo", [as_input(file)]), "ok")
    assert run["output"] == [describe(file)]
