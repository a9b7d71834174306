"""A merge request on GitLab 15.9 or later, at gitlab.com or on a company's own server."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from stretto import UsageError
from stretto.teams.review.hosts.client import Client, HostError, Service, address_in
from stretto.teams.review.hosts.markup import marker_in
from stretto.teams.review.hosts.protocol import ChangedFile, Comment, Details, Post, PullRequest
from stretto.teams.review.secrets.detection import GITLAB_TOKENS
from stretto.teams.review.sources.files import MAX_FILE_BYTES

SERVICE = Service(
    name="GitLab",
    url_variable="GITLAB_API_URL",
    api_path="/api/v4",
    token_variables=GITLAB_TOKENS,
    headers={},
    to_read="The token needs the scope `read_api` and the role Reporter.",
    to_write="The token needs the scope `api` and the role Reporter. CI_JOB_TOKEN cannot post.",
)
INVALID = 400
LINK_MODE = "120000"
MAX_DIFFS_IN_A_PAGE = 30
# GitLab silently shortens a suggestion that reaches further from its comment.
MAX_SUGGESTION_REACH = 100

_EDITS = """query($id: NoteID!) { note(id: $id) {
  body createdAt lastEditedAt author { id } lastEditedBy { id } } }"""


class _Version(BaseModel):
    """The commits of the newest diff."""

    base_sha: str | None = None
    """Where the branch left its target."""
    start_sha: str | None = None
    head_sha: str | None = None


class _MergeRequest(BaseModel):
    title: str
    description: str | None = None
    changes_count: str | None = None
    """It ends in `+` if GitLab left files out of the diff."""
    diff_refs: _Version | None = None


class _Diff(BaseModel):
    old_path: str
    new_path: str
    b_mode: str | None = None
    diff: str | None = None
    new_file: bool = False
    renamed_file: bool = False
    deleted_file: bool = False
    too_large: bool | None = None
    collapsed: bool | None = None


class _User(BaseModel):
    id: int


class _Note(BaseModel):
    id: int
    body: str | None = None
    type: str | None = None
    system: bool = False
    author: int | None = Field(None, validation_alias=AliasPath("author", "id"))


class _Discussion(BaseModel):
    id: str
    notes: list[_Note]


class _Edits(BaseModel):
    body: str
    created_at: str = Field(alias="createdAt")
    edited_at: str | None = Field(alias="lastEditedAt")
    author: dict[str, str]
    editor: dict[str, str] | None = Field(alias="lastEditedBy")


class GitLab:
    has_reviews = False

    def __init__(self, pull: PullRequest, tell: Callable[[str], None]) -> None:
        address = _api_address(pull)
        self.pull, self.api = pull, Client(SERVICE, address, str(pull), tell)
        # On a server at https://HOST/gitlab, that folder is no group.
        folder = address.removesuffix(SERVICE.api_path).partition("://")[2].partition("/")[2]
        project = f"{pull.owner}/{pull.repo}".removeprefix(f"{folder}/")
        self._project = f"/projects/{quote(project, safe='')}"
        self._path = f"{self._project}/merge_requests/{pull.number}"
        self._versions: dict[str, _Version] = {}

    # Reading

    def details(self) -> Details:
        request = self.api.get(self._path, _MergeRequest)
        version = request.diff_refs
        if not (version and version.head_sha and version.start_sha):
            raise HostError(f"GitLab has no diff for {self.pull} yet. Try again in a minute.")
        self._versions[version.head_sha] = version
        count = request.changes_count or ""
        return Details(
            head=version.head_sha,
            base=version.start_sha,
            title=request.title,
            description=request.description,
            changed_files=int(count) if count.isdecimal() else None,
            is_cut=count.endswith("+"),
        )

    def files(self) -> list[ChangedFile]:
        diffs = self.api.get_all(f"{self._path}/diffs", list[_Diff], MAX_DIFFS_IN_A_PAGE)
        return list(map(_changed_file, diffs))

    def fork_point(self, details: Details) -> str:
        return self._versions[details.head].base_sha or details.base

    def read(self, path: str, commit: str) -> bytes | None:
        name, ref = quote(path, safe="", errors="replace"), quote(commit, safe="")
        address = f"{self._project}/repository/files/{name}/raw?ref={ref}"
        return self.api.request("GET", address, max_bytes=MAX_FILE_BYTES).content

    def archive(self, commit: str) -> Iterator[bytes]:
        query = f"sha={quote(commit, safe='')}&include_lfs_blobs=false"
        return self.api.download(f"{self._project}/repository/archive.tar.gz?{query}")

    # Earlier posts

    def summaries(self) -> list[Post]:
        return self._own_posts(on_lines=False)

    def comments(self) -> list[Post]:
        return self._own_posts(on_lines=True)

    def is_untouched(self, summary: Post) -> bool:
        """The REST API does not say who edited a note, as any maintainer may."""
        name = f"gid://gitlab/Note/{summary.id}"
        note = self.api.graphql(_EDITS, dict[str, _Edits], id=name).get("note")
        if note is None or note.body != summary.body:
            return False
        # Some releases name a ghost user as the editor of a note that was never edited.
        return note.editor == note.author or note.edited_at in (None, note.created_at)

    def _own_posts(self, *, on_lines: bool) -> list[Post]:
        """Anyone can paste a marker, so only the token's own count."""
        threads = self.api.get_all(f"{self._path}/discussions", list[_Discussion])
        return [
            Post(note.id, note.body, thread.id)
            for thread in threads
            for note in thread.notes[:1]
            if note.body and marker_in(note.body) and not note.system
            if (note.type == "DiffNote") == on_lines and note.author == self._user
        ]

    @cached_property
    def _user(self) -> int:
        return self.api.get("/user", _User).id

    # Posting

    def suggestion_syntax(self, line: int, replaces: range) -> str | None:
        above, below = line - replaces[0], replaces[-1] - line
        return f"suggestion:-{above}+{below}" if max(above, below) <= MAX_SUGGESTION_REACH else None

    def add_comments(self, comments: Sequence[Comment], cover: str) -> list[Comment]:
        refused = []
        for comment in comments:
            try:
                self._add_comment(comment)
            except HostError as error:
                if error.status != INVALID:
                    raise
                self.api.tell(f"{error} The finding goes into the summary instead.")
                refused.append(comment)
        return refused

    def add_summary(self, body: str) -> None:
        """A note, and not a thread, which could keep the request from being merged."""
        earlier = {post.id for post in self.summaries()}
        self.api.create(
            f"{self._path}/notes",
            {"body": body},
            lambda: any(post.id not in earlier for post in self.summaries()),
        )

    def edit_summary(self, summary: Post, body: str) -> None:
        self.api.request("PUT", f"{self._path}/notes/{summary.id}", {"body": body})

    def edit_comment(self, comment: Post, body: str) -> None:
        self.api.request("PUT", f"{self._thread(comment)}/notes/{comment.id}", {"body": body})

    def resolve(self, comments: Sequence[Post]) -> None:
        try:
            for comment in comments:
                self.api.request("PUT", self._thread(comment), {"resolved": True})
        except HostError as error:
            if error.status != 403:
                raise
            raise HostError("For that, the token needs the role Developer.") from None

    def _thread(self, comment: Post) -> str:
        return f"{self._path}/discussions/{quote(comment.handle, safe='')}"

    def _add_comment(self, comment: Comment) -> None:
        file, marker = comment.file, marker_in(comment.body)
        position = self._versions[self.pull.head].model_dump() | {
            "position_type": "text",
            "old_path": file.previous_filename or file.filename,
            "new_path": file.filename,
            "new_line": comment.line,
        }
        if (old_line := _old_line(file.patch or "", comment.line)) is not None:
            position["old_line"] = old_line
        self.api.create(
            f"{self._path}/discussions",
            {"body": comment.body, "position": position},
            lambda: any(marker_in(post.body) == marker for post in self.comments()),
        )


def _api_address(pull: PullRequest) -> str:
    """The server that the token belongs to, which a pull request's address never chooses."""
    if address := address_in(SERVICE.url_variable):
        return address
    # The first is set in GitLab's CI, and the second for its command, glab.
    server = address_in("CI_API_V4_URL") or address_in("GITLAB_HOST") or "gitlab.com"
    server = server if "://" in server else f"https://{server}"
    if server.split("/")[2].lower() != pull.host:
        raise UsageError(
            f"{pull} is on {pull.host}. If GITLAB_TOKEN belongs to that server, name its API: "
            f"GITLAB_API_URL=https://{pull.host}/api/v4"
        )
    return server.removesuffix(SERVICE.api_path) + SERVICE.api_path


def _changed_file(diff: _Diff) -> ChangedFile:
    states = {"added": diff.new_file, "removed": diff.deleted_file, "renamed": diff.renamed_file}
    return ChangedFile(
        filename=diff.new_path,
        status=next((name for name, holds in states.items() if holds), "modified"),
        previous_filename=diff.old_path if diff.renamed_file else None,
        # A binary has a sentence in its place.
        patch=diff.diff if diff.diff and diff.diff.startswith("@@") else None,
        changes=bool(diff.too_large or diff.collapsed),
        is_link=diff.b_mode == LINK_MODE,
    )


def _old_line(patch: str, line: int) -> int | None:
    """GitLab places a comment on an unchanged line only if it has both of the line's numbers."""
    old = new = 0
    for text in patch.split("\n"):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(header[1]), int(header[2])
        elif new == line and text.startswith(" "):
            return old
        else:
            old, new = old + text.startswith((" ", "-")), new + text.startswith((" ", "+"))
    return None
