"""A real HTTP server on loopback that stands in for GitHub, with one pull request."""

import base64
import difflib
import io
import json
import re
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.chat_server import Response

TOKEN = "t0ken-that-must-stay-private"
URL = "https://github.com/acme/shop/pull/7"
REPOSITORY = "/repos/acme/shop"
HEAD, BASE, FORK_POINT = "a" * 40, "b" * 40, "f" * 40
MAX_BODY = 65_536
MAX_FILES = 3_000
HANG_UP = Response("the connection closes with no reply")


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None
    raw_path: str


def refused(status, message="No", headers=None, **details):
    return Response({"message": message, **details}, status, headers or {})


def tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, content in files.items():
            if content is not None:
                member = tarfile.TarInfo(f"acme-shop/{path}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


class GitHubServer(ThreadingHTTPServer):
    """A post's `editor` is whoever last edited it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.files, self.reviews, self.comments = [], [], [], []
        self.head, self.commits = HEAD, {HEAD}
        self.trees = {HEAD: {}, BASE: {}, FORK_POINT: {}}
        self.login = "github-actions[bot]"
        self.is_private, self.may_write = True, True
        self.may_resolve = True
        self.page_size, self.requests_left = 100, 1_000
        self._faults = []

    def change(self, path, old, new, *, previous=None, **fields):
        """Add a file to the pull request. None stands for no file, and `fields` overrule."""
        old, new = (text.encode() if isinstance(text, str) else text for text in (old, new))
        self.trees[FORK_POINT][previous or path] = self.trees[BASE][previous or path] = old
        self.trees[HEAD][path] = new
        sides = [re.findall(".*\n|.+", (d or b"").decode(errors="replace")) for d in (old, new)]
        lines = [] if b"\0" in (new or b"") else list(difflib.unified_diff(*sides))[2:]
        status = "added" if old is None else "removed" if new is None else "modified"
        file = {
            "filename": path,
            "status": "renamed" if previous else status,
            "previous_filename": previous,
            "changes": sum(line[0] in "+-" for line in lines),
            "patch": "".join(
                line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
                for line in lines
            )[:-1]
            or None,
        }
        self.files.append({k: v for k, v in (file | fields).items() if v is not None})

    def fail(self, request, *responses, after_acting=False):
        """Give these to the next requests whose method and path match the pattern."""
        self._faults += [(request, response, after_acting) for response in responses]

    def requests(self, pattern):
        return [seen for seen in self.seen if re.search(pattern, f"{seen.method} {seen.path}")]

    def respond(self, seen):
        for fault in self._faults:
            pattern, response, after_acting = fault
            if re.search(pattern, f"{seen.method} {seen.path}"):
                self._faults.remove(fault)
                if after_acting:
                    self._route(seen)
                return response() if callable(response) else response
        self.requests_left -= 1
        response = self._turned_away(seen) or self._route(seen)
        response.headers |= {
            "x-ratelimit-limit": "1000",
            "x-ratelimit-remaining": str(max(self.requests_left, 0)),
            "x-ratelimit-reset": "9999999999",
        }
        return response

    def _turned_away(self, seen):
        authorization = seen.headers.get("authorization")
        if self.requests_left < 0:
            return refused(403, "API rate limit exceeded")
        if authorization not in (None, f"Bearer {TOKEN}"):
            return refused(401, "Bad credentials")
        if not authorization and (self.is_private or seen.method != "GET"):
            return refused(404, "Not Found")
        is_apps_user = seen.path == "/user" and self.login.endswith("[bot]")
        if is_apps_user or (
            seen.method != "GET" and seen.path != "/graphql" and not self.may_write
        ):
            return refused(403, "Resource not accessible by integration")
        return None

    def _route(self, seen):
        match seen.method, *seen.path.removeprefix(REPOSITORY).split("/")[1:]:
            case "GET", "user":
                return Response({"login": self.login})
            case "GET", "pulls", "7":
                pull = {
                    "title": "Add totals",
                    "body": "For the\r\nbasket.",
                    "user": {"login": "ann"},
                }
                commits = {"head": {"sha": self.head}, "base": {"sha": BASE}}
                return Response(pull | commits | {"changed_files": len(self.files)})
            case "GET", "pulls", "7", "files":
                return self._page(seen, self.files[:MAX_FILES])
            case "GET", "pulls", "7", ("reviews" | "comments") as kind:
                return self._page(seen, getattr(self, kind))
            case "GET", "compare", _:
                return Response({"merge_base_commit": {"sha": FORK_POINT}})
            case "GET", "tarball", commit:
                return Response(b"", 302, {"Location": f"{self.url}/_codeload/{commit}"})
            case "GET", "_codeload", commit:
                return Response(tarball(self.trees.get(commit, {})))
            case "GET", "contents", *names:
                return self._content(seen, "/".join(names))
            case ("POST" | "PUT" | "PATCH") as method, *parts:
                return self._post(method, parts, seen)
        return refused(404, "Not Found")

    def _post(self, method, parts, seen):
        match method, *parts:
            case "POST", "graphql":
                return self._graphql(seen.body["query"], seen.body["variables"])
            case "POST", "pulls", "7", "reviews":
                return self._review(seen.body)
            case "PUT", "pulls", "7", "reviews", number:
                return self._update(self.reviews[int(number) - 1], seen.body["body"])
            case "PATCH", "pulls", "comments", number:
                return self._update(self.comments[int(number) - 1], seen.body["body"])
        return refused(404, "Not Found")

    def _graphql(self, query, variables):
        def actor(login):
            kind = "Bot" if login and login.endswith("[bot]") else "User"
            return login and {"__typename": kind, "login": login.removesuffix("[bot]")}

        if "resolveReviewThread" in query:
            if not self.may_resolve:
                return Response({"errors": [{"message": "Resource not accessible by integration"}]})
            self.comments[int(variables["id"].removeprefix("thread")) - 1]["resolved"] = True
            return Response({"data": {}})
        if "reviewThreads" in query:
            end = (start := int(variables["after"] or 0)) + self.page_size
            nodes = [
                {
                    "id": f"thread{comment['id']}",
                    "isResolved": "resolved" in comment,
                    "comments": {"nodes": [{"id": comment["node_id"]}]},
                }
                for comment in self.comments[start:end]
            ]
            page = {"hasNextPage": end < len(self.comments), "endCursor": str(end)}
            threads = {"reviewThreads": {"nodes": nodes, "pageInfo": page}}
            return Response({"data": {"repository": {"pullRequest": threads}}})
        if "PullRequestReview" in query:
            review = next(r for r in self.reviews if r["node_id"] == variables["id"])
            node = {
                "body": review["body"],
                "author": actor(review["user"]["login"]),
                "editor": actor(review.get("editor")),
                "lastEditedAt": "2030-01-01T00:00:00Z" if "editor" in review else None,
            }
            return Response({"data": {"node": node}})
        return Response({"data": {"viewer": {"login": self.login}}})

    def _page(self, seen, items):
        size = min(int(seen.query.get("per_page", 30)), self.page_size)
        page = int(seen.query.get("page", 1))
        link = f'<{self.url}{seen.path}?per_page={size}&page={page + 1}>; rel="next"'
        headers = {"Link": link} if page * size < len(items) else {}
        return Response(items[(page - 1) * size : page * size], headers=headers)

    def _content(self, seen, path):
        tree = self.trees.get(seen.query.get("ref"), {})
        if (data := tree.get(path)) is None:
            inside = [{"path": name} for name in tree if name.startswith(f"{path}/")]
            return Response(inside) if inside else refused(404, "Not Found")
        if "raw" in seen.headers["accept"]:
            return Response(data, headers={"Content-Type": seen.headers["accept"]})
        content = {"encoding": "base64", "content": base64.encodebytes(data).decode()}
        if len(data) > 1_000_000:
            content = {"encoding": "none", "content": ""}
        return Response({"type": "file", "size": len(data), **content})

    def _review(self, review):
        comments = review.get("comments", [])
        errors = [error for comment in comments if (error := self._wrong_with(comment))]
        if not 0 < len(review["body"]) <= MAX_BODY:
            errors.append("Body is empty or too long")
        if review.get("commit_id", self.head) not in self.commits:
            errors.append("The commit is not part of the pull request")
        if errors:
            return refused(422, "Unprocessable Entity", errors=errors)
        user = {"user": {"login": self.login}}
        state = {"COMMENT": "COMMENTED", None: "PENDING"}[review.get("event")]
        for number, comment in enumerate(comments, len(self.comments) + 1):
            self.comments.append(comment | user | {"id": number, "node_id": f"comment{number}"})
        number = len(self.reviews) + 1
        ids = {"id": number, "node_id": f"review{number}"}
        self.reviews.append(review | user | ids | {"state": state})
        return Response(self.reviews[-1])

    def _wrong_with(self, comment):
        patch = next(
            (f.get("patch", "") for f in self.files if f["filename"] == comment["path"]), ""
        )
        first, last = comment.get("start_line", comment["line"]), comment["line"]
        if len(comment["body"]) > MAX_BODY:
            return "Body is too long"
        if "start_line" in comment and (first >= last or "start_side" not in comment):
            return "The start line must precede the end line"
        for header, *lines in (hunk.split("\n") for hunk in f"\n{patch}".split("\n@@ ")[1:]):
            start = int(re.search(r"\+(\d+)", header)[1])
            if start <= first <= last < start + sum(line[0] in " +" for line in lines):
                return None
        return "Pull request review thread line must be part of the diff"

    def _update(self, review, body):
        if review["user"]["login"] != self.login:
            return refused(403, "Forbidden")
        if len(body) > MAX_BODY:
            return refused(422, "Unprocessable Entity", errors=["Body is too long"])
        review |= {"body": body, "editor": self.login}
        return Response(review)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, data = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        query, body = dict(parse_qsl(url.query)), json.loads(data or "null")
        seen = Seen(self.command, unquote(url.path), query, headers, body, url.path)
        self.server.seen.append(seen)
        if (response := self.server.respond(seen)) is HANG_UP:
            return
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = response.body
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_PATCH = do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
