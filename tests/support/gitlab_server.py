"""A real HTTP server on loopback that stands in for GitLab, with one merge request."""

import re
from urllib.parse import unquote

from tests.support.chat_server import Response
from tests.support.github_server import BASE, FORK_POINT, TOKEN, GitHubServer, refused, tarball

URL = "https://gitlab.com/acme/web/shop/-/merge_requests/7"
PROJECT = "/api/v4/projects/acme%2Fweb%2Fshop"
CREATED = "2030-01-01T00:00:00Z"
US, ANN, GHOST = 1, 2, 3
# Older releases know only a fence of three backticks that starts its line.
QUICK_ACTION = re.compile(r"(?ms)^```.+?\n```$|^/(approve|merge|close)\b")


class GitLabServer(GitHubServer):
    """`reviews` has the notes, and `comments` those on a line. `folder` is where it is served."""

    def __init__(self):
        super().__init__()
        self.folder, self.max_files, self.has_diff, self.actions = "", 1_000, True, []

    def respond(self, seen):
        response = super().respond(seen)
        response.headers = {k: v for k, v in response.headers.items() if "x-ratelimit" not in k}
        return response

    @property
    def refs(self):
        return {"base_sha": FORK_POINT, "start_sha": BASE, "head_sha": self.head}

    def _turned_away(self, seen):
        authorization = seen.headers.get("authorization")
        if authorization not in (None, f"Bearer {TOKEN}"):
            return refused(401, "401 Unauthorized")
        if not authorization and (self.is_private or "discussions" in seen.path):
            return refused(404, "404 Project Not Found")
        if seen.method != "GET" and "graphql" not in seen.path and not self.may_write:
            return Response({"error": "insufficient_scope"}, 403)
        return None

    def _route(self, seen):
        path = seen.raw_path.removeprefix(self.folder).removeprefix(PROJECT)
        match seen.method, *path.removeprefix("/merge_requests/7").split("/")[1:]:
            case "GET", "api", "v4", "user":
                return Response({"id": US})
            case "POST", "api", "graphql":
                return self._edits(int(seen.body["variables"]["id"].split("gitlab/Note/")[1]))
            case ("GET",):
                count = f"{self.max_files}+" if self.files[self.max_files :] else len(self.files)
                diff = (
                    {"diff_refs": self.refs, "changes_count": str(count)} if self.has_diff else {}
                )
                return Response({"title": "Add totals", "description": None, **diff})
            case "GET", "diffs":
                return self._page(seen, list(map(self._diff, self.files[: self.max_files])))
            case "GET", "repository", "files", name, "raw":
                data = self.trees.get(seen.query["ref"], {}).get(unquote(name))
                if data is not None:
                    return Response(data, headers={"X-Gitlab-Size": str(len(data))})
            case "GET", "repository", "archive.tar.gz":
                return Response(tarball(self.trees[seen.query["sha"]]))
            case "GET", "discussions":
                notes = sorted([*self.reviews, *self.comments], key=lambda note: note["id"])
                return self._page(seen, [{"id": f"d{n['id']}", "notes": [n]} for n in notes])
            case ("POST" | "PUT") as method, *parts:
                return self._post(method, parts, seen)
        return refused(404, "404 Not Found")

    def _post(self, method, parts, seen):
        match method, *parts:
            case "POST", "notes":
                return self._add(self.reviews, seen.body, None)
            case "POST", "discussions":
                if not self._is_in_diff(seen.body["position"]):
                    return refused(400, 'Note {:line_code=>["must be a valid line code"]}')
                return self._add(self.comments, seen.body, "DiffNote")
            case "PUT", *_, "notes", number:
                return self._write(self._note(int(number)), seen.body["body"], editor=US)
            case "PUT", "discussions", thread:
                if not self.may_resolve:
                    return refused(403, "403 Forbidden")
                self._note(int(thread[1:])).update(seen.body)
                return Response({})
        return refused(404, "404 Not Found")

    def _diff(self, file):
        is_binary = b"\0" in (self.trees[self.head].get(file["filename"]) or b"")
        patch = f"{file['patch']}\n" if "patch" in file else ""
        return {
            "old_path": file.get("previous_filename", file["filename"]),
            "new_path": file["filename"],
            "b_mode": file.get("mode", "100644"),
            "diff": "Binary files a and b differ\n" if is_binary else patch,
            "new_file": file["status"] == "added",
            "renamed_file": file["status"] == "renamed",
            "deleted_file": file["status"] == "removed",
            "too_large": bool(file["changes"] and not patch),
        }

    def _is_in_diff(self, position):
        paths = position["old_path"], position["new_path"]
        diff = next(
            d for d in map(self._diff, self.files) if (d["old_path"], d["new_path"]) == paths
        )
        lines = set()
        for header, *rows in (hunk.splitlines() for hunk in f"\n{diff['diff']}".split("\n@@ ")[1:]):
            old, new = (iter(range(int(n), 10**6)) for n in re.findall(r"[-+](\d+)", header)[:2])
            for mark, *_ in rows:
                lines.add(
                    (next(old) if mark in " -" else None, next(new) if mark in " +" else None)
                )
        line = position.get("old_line"), position["new_line"]
        return line in lines and self.refs.items() <= position.items()

    def _note(self, number):
        return next(note for note in (*self.reviews, *self.comments) if note["id"] == number)

    def _add(self, notes, given, kind):
        number = len(self.reviews) + len(self.comments) + 1
        notes.append(note := given | {"id": number, "type": kind, "author": {"id": US}})
        return self._write(note, given["body"])

    def _write(self, note, body, **more):
        self.actions += filter(None, QUICK_ACTION.findall(body))
        note.update(body=body.rstrip(), **more)
        return Response(note)

    def _edits(self, number):
        def user(number):
            return number and {"id": f"gid://gitlab/User/{number}"}

        note = self._note(number)
        edits = {
            "body": note["body"],
            "createdAt": CREATED,
            "lastEditedAt": "2030-01-02T00:00:00Z" if "editor" in note else CREATED,
            "author": user(note["author"]["id"]),
            "lastEditedBy": user(note.get("editor", GHOST)),
        }
        return Response({"data": {"note": edits}})
