"""Runs that start from files, and results that are downloaded as files."""

import io
import json
import socket
import zipfile
from dataclasses import replace
from pathlib import Path

import docx
import pytest

from stretto import File, run, step
from stretto.sandbox import Sandbox
from stretto.server import guard
from stretto.server.dashboard import listings
from stretto.teams.build import Order
from stretto.teams.registry import registered
from stretto.teams.review.sources.gather import from_paths
from stretto.testing import ScriptedModel
from tests.support import counsel, reviewer
from tests.support.site import Site

TERMS = [
    "1. The Supplier shall be liable without limit.",
    "2. The Supplier shall indemnify the Customer.",
]
CODE = (
    "// 计算订单的总金额，然后返回给调用方，供结算页面显示使用。\nlet a = 1; // FLAG logic high\n"
)
DIFF = "--- a/b.js\n+++ b/b.js\n@@ -1 +1,2 @@\n-old();\n" + "".join(
    f"+{line}\n" for line in CODE.splitlines()
)


@step
def size(file: File) -> int:
    return len(file.data)


def review():
    return replace(registered("review"), model=ScriptedModel(reviewer.script()))


def contract():
    return replace(registered("contract"), model=counsel.lawyer())


def send(site, team, files=(), headers=None, **fields):
    parts = [*files, ("input", (None, json.dumps(fields)))]
    return site.post(f"/api/v1/teams/{team}/runs", files=parts, headers=headers)


def finish(site, team, files=(), **fields):
    response = send(site, team, files, **fields)
    assert response.status_code == 202, response.text
    return site.until(response.json()["run"], "ok", "degraded")["run"]


def test_a_redline_has_the_accepted_amendments_in_the_users_file_after_a_restart(folder):
    document, saved = docx.Document(), io.BytesIO()
    document.core_properties.subject = "The user's own"
    for text in TERMS:
        document.add_paragraph(text)
    document.save(saved)
    with Site(contract()) as site:
        files = [("contract", ("../../合同.docx", saved.getvalue()))]
        base = f"/api/v1/runs/{finish(site, 'contract', files, party='Supplier', author='Ann')}"

    with Site() as site:

        def redline(name):
            response = site.get(f"{base}/downloads/{name}").raise_for_status()
            with zipfile.ZipFile(io.BytesIO(response.content)) as file:
                assert b"The user's own" in file.read("docProps/core.xml")
                return file.read("word/document.xml").decode()

        assert site.get(f"{base}/downloads/redline").status_code == 409
        first, second, *_ = (f["id"] for f in site.get(f"{base}/findings").json()["findings"])
        assert redline("redline-all").count(counsel.CAP) == 2
        for finding, answer in ((first, "rejected"), (second, "accepted")):
            site.client.put(f"{base}/findings/{finding}", json={"answer": answer})
        offered = site.get(f"{base}/downloads").json()["downloads"][0]
        assert (offered["filename"], offered["findings"]) == ("合同-redline.docx", [second])
        assert redline("redline").count(counsel.CAP) == 1 and 'author="Ann"' in redline("redline")
        assert redline("redline-all").count(counsel.CAP) == 1


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("订单.js", CODE.encode("gbk")),
        ("a.js", CODE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("change.txt", f"From a mail.\n\n{DIFF}".replace("\n", "\r\n").encode("utf-16")),
        ("改动.PATCH", DIFF.encode("gbk")),
    ],
)
def test_an_upload_is_read_as_the_command_line_reads_the_file(folder, name, data):
    Path(name).write_bytes(data)
    team = review()
    change = team.read_form(team.form_type(files=[File(data, None, name)]))
    assert change == from_paths([name]) and "计算订单" in change.files[0].passages[0].text


def test_each_download_is_what_the_command_line_writes(folder, stretto):
    with Site(review(), size) as site:
        id = finish(site, "review", [("files", ("a.diff", DIFF))], context="Adds a.")
        offered = site.get(f"/api/v1/runs/{id}/downloads").json()["downloads"]
        assert {each["format"] for each in offered} == {
            *("text", "json", "markdown", "html", "sarif", "github", "gitlab")
        }
        for format in (each["format"] for each in offered):
            file = site.get(f"/api/v1/runs/{id}/downloads/{format}")
            assert file.headers["content-disposition"].startswith("attachment")
            written = stretto("resume", id, "--format", format).out
            assert file.text.split() == written.split(), format
        assert site.get(f"/api/v1/runs/{id}/downloads/pdf").status_code == 404

        run(step(lambda _: 1 / 0), None, id="broken")
        run(step(lambda _: ["好"]), None, id="a/b")
        assert site.get("/api/v1/runs/broken/downloads/json").status_code == 409
        own = site.get("/api/v1/runs/a%2Fb/downloads/json")
        assert own.json()["output"] == ["好"] and 'a_b.json"' in own.headers["content-disposition"]


def test_a_long_review_is_paged_and_shows_no_secret(folder, store, monkeypatch):
    monkeypatch.setattr(listings, "ROWS_IN_A_PAGE", 50)
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    long = f'const token = "{secret}";\n' + "go();\n" * 60 + "stop(); // FLAG logic high\n"
    with Site(review()) as site:
        id = finish(site, "review", [("files", ("a.js", long)), ("files", ("a.js", "go();\n"))])
        first, second = (site.get(f"/runs/{id}/report?page={n}").text for n in (1, 2))
    assert 'href="?page=2#finding-' in first and "stop();" not in first
    assert "stop();" in second and "2/a.js" in second
    assert "const token" in first and secret not in first
    assert not any(
        secret.encode() in file.read_bytes()
        for file in store.parent.glob("*.db*")
        if file.is_file()
    )


def test_a_bad_form_is_refused_with_its_reason_and_starts_nothing(folder):
    good = ("contract", ("c.txt", TERMS[0]))
    with Site(contract(), review()) as site:
        refused = {
            "Contract: choose a file": send(site, "contract"),
            "takes one file": send(site, "contract", [good, good]),
            "no part 'other'": send(site, "contract", [good, ("other", ("a", "b"))]),
            "must be a file's content": send(site, "contract", [("contract", (None, "/a.txt"))]),
            "c.docx is empty": send(site, "contract", [("contract", ("c.docx", b""))]),
            "playbook": send(site, "contract", [good], playbook="ours.yaml"),
            "not usable JSON": site.post(
                "/api/v1/teams/contract/runs", files=[good, ("input", (None, "[" * 9999))]
            ),
            "a.diff holds no change": send(site, "review", [("files", ("a.diff", b""))]),
            "nothing to review": send(site, "review"),
            "a.png cannot be reviewed": send(site, "review", [("files", ("a.png", b"\x89PNG\0"))]),
        }
        for reason, response in refused.items():
            assert response.status_code == 422 and reason in response.json()["detail"], reason
        assert site.post("/api/v1/teams/review/runs", json={}).status_code == 415
        assert site.post("/api/v1/runs", files=[good]).status_code == 415
        assert send(site, "build").status_code == 404
        assert site.get("/api/v1/runs").json()["runs"] == []


def test_an_upload_over_the_limit_is_refused_before_it_has_all_come(folder, monkeypatch):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 1000)
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b"x" * 2000
    unfinished = {
        "Content-Length: 9999": b"",
        "Transfer-Encoding: chunked": b"%x\r\n%s\r\n" % (len(part), part),
    }
    with Site(size) as site:
        address = site.client.base_url
        for header, body in unfinished.items():
            head = (
                f"POST /api/v1/teams/size/runs HTTP/1.1\r\nHost: localhost\r\n{header}\r\n"
                f"Authorization: Bearer {site.token}\r\n"
                "Content-Type: multipart/form-data; boundary=b\r\n\r\n"
            )
            with socket.create_connection((address.host, address.port), 60) as connection:
                connection.sendall(head.encode() + body)
                assert connection.recv(12) == b"HTTP/1.1 413"


def test_an_idempotency_key_goes_by_the_files_content(folder):
    with Site(size) as site:
        first, again, other = (
            send(site, "size", [("file", ("a", data))], {"Idempotency-Key": "k"})
            for data in (b"one", b"one", b"two")
        )
        assert [each.status_code for each in (first, again, other)] == [202, 200, 409]
        assert site.until(again.json()["run"], "ok")["output"] == 3


def test_the_document_describes_each_teams_form(folder):
    with Site(contract()) as site:
        route = site.get("/api/v1/openapi.json").json()["paths"]["/api/v1/teams/contract/runs"]
    form = route["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert form["required"] == ["contract"] and form["properties"]["previous"]["format"] == "binary"
    assert "party" in form["properties"]["input"]["properties"]


def test_a_served_build_works_only_where_it_was_started(folder):
    for name in ("ours", "theirs"):
        Path(name).mkdir()
    team = registered("build").configure({"repo": "ours", "sandbox": Sandbox(off=True)})
    with Site(replace(team, model=ScriptedModel({}))) as site:
        for fields in ({"repository": "theirs"}, {"commands": {"test": "true"}}, {"branch": "-D"}):
            assert send(site, "build", requirement="Add.", **fields).status_code == 422
        id = send(site, "build", requirement="Add.").json()["run"]
        site.until(id, "failed", "degraded")
        assert site.post(f"/api/v1/runs/{id}/resume").status_code == 202
        order = site.get(f"/runs/{id}/values/input").json()
        assert order["repository"] == str(Path("ours").resolve())
    theirs = Order(requirement="Add.", repository="theirs", sandbox=Sandbox(off=True))
    assert "another repository" in run(team, theirs, model=ScriptedModel({})).problems[-1].reason
