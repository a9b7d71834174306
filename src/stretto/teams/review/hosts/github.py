"""A pull request on GitHub, or on GitHub Enterprise Server."""

import base64
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from urllib.parse import quote, urlsplit

from pydantic import AliasPath, BaseModel, Field

from stretto import UsageError
from stretto.teams.review.hosts.client import (
    MAX_PAGES,
    NOT_OFFERED,
    Client,
    HostError,
    NoResponse,
    Service,
    TooLarge,
    address_in,
)
from stretto.teams.review.hosts.markup import marker_in
from stretto.teams.review.hosts.protocol import ChangedFile, Comment, Details, Post, PullRequest
from stretto.teams.review.secrets.detection import GITHUB_TOKENS
from stretto.teams.review.sources.files import MAX_FILE_BYTES

SERVICE = Service(
    name="GitHub",
    url_variable="GITHUB_API_URL",
    api_path="/api/v3",
    token_variables=GITHUB_TOKENS,
    headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
    to_read="The token needs the permissions `contents: read` and `pull-requests: read`.",
    to_write="The token needs the permission `pull-requests: write`. "
    "In Actions, a pull request from a fork gets a token that can only read.",
)
PUBLIC_HOST, PUBLIC_API = "github.com", "https://api.github.com"
RAW = "application/vnd.github.raw+json"
ACTIONS_LOGIN = "github-actions[bot]"
INVALID = 422

_EDITS = """query($id: ID!) { node(id: $id) { ... on PullRequestReview {
  body lastEditedAt author { __typename login } editor { __typename login } } } }"""
_THREADS = """query($owner: String!, $repo: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { id } } } } } } }"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class _User(BaseModel):
    login: str = ""


class _Viewer(BaseModel):
    viewer: _User


class _Pull(BaseModel):
    head: str = Field(validation_alias=AliasPath("head", "sha"))
    base: str = Field("", validation_alias=AliasPath("base", "sha"))
    author: str | None = Field(None, validation_alias=AliasPath("user", "login"))
    title: str | None = None
    body: str | None = None
    changed_files: int | None = None


class _Comparison(BaseModel):
    fork_point: str = Field(validation_alias=AliasPath("merge_base_commit", "sha"))


class _Content(BaseModel):
    type: str = "file"
    size: int = 0
    encoding: str | None = None
    content: str | None = None


class _Post(BaseModel):
    id: int = 0
    node_id: str = ""
    body: str | None = None
    login: str = Field("", validation_alias=AliasPath("user", "login"))
    state: str | None = None


class _Edits(BaseModel):
    body: str
    edited_at: str | None = Field(alias="lastEditedAt")
    author: dict[str, str]
    editor: dict[str, str] | None


class _Thread(BaseModel):
    id: str
    is_resolved: bool = Field(alias="isResolved")
    comment: str = Field("", validation_alias=AliasPath("comments", "nodes", 0, "id"))


class _Threads(BaseModel):
    nodes: list[_Thread]
    has_more: bool = Field(validation_alias=AliasPath("pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath("pageInfo", "endCursor"))


class _ThreadsOfPull(BaseModel):
    page: _Threads = Field(validation_alias=AliasPath("repository", "pullRequest", "reviewThreads"))


class GitHub:
    has_reviews = True

    def __init__(self, pull: PullRequest, tell: Callable[[str], None]) -> None:
        address = address_in(SERVICE.url_variable) or PUBLIC_API
        if address == PUBLIC_API and pull.host != PUBLIC_HOST:
            raise UsageError(
                f"{pull} is on {pull.host}, not on {PUBLIC_HOST}. If that is your GitHub "
                f"Enterprise server, name its API: GITHUB_API_URL=https://{pull.host}/api/v3"
            )
        self.pull, self.api = pull, Client(SERVICE, address, str(pull), tell)
        self._repository = f"/repos/{pull.owner}/{pull.repo}"
        self._path = f"{self._repository}/pulls/{pull.number}"

    # Reading

    def details(self) -> Details:
        pull = self.api.get(self._path, _Pull)
        return Details(
            head=pull.head,
            base=pull.base,
            title=pull.title,
            description=pull.body,
            changed_files=pull.changed_files,
        )

    def files(self) -> list[ChangedFile]:
        return self.api.get_all(f"{self._path}/files", list[ChangedFile])

    def fork_point(self, details: Details) -> str:
        commits = quote(f"{details.base}...{details.head}", safe="")
        try:
            path = f"{self._repository}/compare/{commits}?per_page=1"
            return self.api.get(path, _Comparison).fork_point
        except HostError:
            return details.base

    def read(self, path: str, commit: str) -> bytes | None:
        name = quote(path, errors="replace")
        address = f"{self._repository}/contents/{name}?ref={quote(commit, safe='')}"
        response = self.api.request("GET", address)
        media_type = response.headers.get("content-type", "")
        if "json" not in media_type or "raw" in media_type:
            return response.content
        if response.content.lstrip().startswith(b"["):  # A folder's listing.
            return None
        content = self.api.parse(response, _Content)
        if content.type != "file":
            return None
        if content.size > MAX_FILE_BYTES:
            raise TooLarge(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
        if content.encoding != "base64":  # Past 1 MB, the JSON comes without the content.
            return self.api.request("GET", address, accept=RAW).content
        try:
            return base64.b64decode(content.content or "")
        except ValueError:
            raise HostError(f"GitHub's copy of {path} is damaged. Try again later.") from None

    def archive(self, commit: str) -> Iterator[bytes]:
        mirror = f"codeload.{(urlsplit(self.api.address).hostname or '').removeprefix('api.')}"
        return self.api.download(f"{self._repository}/tarball/{quote(commit, safe='')}", mirror)

    # Earlier posts

    def summaries(self) -> list[Post]:
        return self._own_posts("reviews")

    def comments(self) -> list[Post]:
        return self._own_posts("comments")

    def is_untouched(self, summary: Post) -> bool:
        if self._login is None:
            return False
        review = self.api.graphql(_EDITS, dict[str, _Edits], id=summary.handle).get("node")
        if review is None or review.body != summary.body:
            return False
        return review.editor == review.author if review.editor else review.edited_at is None

    def _own_posts(self, kind: str) -> list[Post]:
        """Anyone can paste a marker, so only the token's own count."""
        posts = self.api.get_all(f"{self._path}/{kind}", list[_Post])
        marked = [p for p in posts if p.state != "PENDING" and marker_in(p.body or "")]
        own = self._own_among({post.login for post in marked}) if marked else set()
        return [Post(p.id, p.body or "", p.node_id) for p in marked if p.login in own]

    def _own_among(self, logins: set[str]) -> set[str]:
        if self._login is None:
            return logins - {self.api.get(self._path, _Pull).author}
        return {self._login}

    @cached_property
    def _login(self) -> str | None:
        """None on a server that has GitHub's API but no identities."""
        try:
            return self.api.get("/user", _User).login
        except HostError as error:
            if error.status in NOT_OFFERED:
                return None
            if error.status != 403:
                raise
        # The token is an app's, and so is no user's. No person's name can end like an app's.
        try:
            viewer = self.api.graphql("{ viewer { login } }", _Viewer).viewer
        except NoResponse:
            raise
        except HostError:
            return ACTIONS_LOGIN
        return viewer.login.removesuffix("[bot]") + "[bot]"

    # Posting

    def suggestion_syntax(self, line: int, replaces: range) -> str | None:
        return "suggestion"

    def add_comments(self, comments: Sequence[Comment], cover: str) -> list[Comment]:
        try:
            self._review(cover, commit_id=self.pull.head, comments=list(map(_placed, comments)))
        except HostError as error:
            if error.status != INVALID:
                raise
            # GitHub takes all of the comments or none, and does not say which one is invalid.
            self.api.tell(f"{error} The findings go into the summary instead.")
            return list(comments)
        return []

    def add_summary(self, body: str) -> None:
        try:
            self._review(body, commit_id=self.pull.head)
        except HostError as error:
            if error.status != INVALID:
                raise
            self._review(body)  # After a force push, the commit is not in the pull request.

    def edit_summary(self, summary: Post, body: str) -> None:
        self.api.request("PUT", f"{self._path}/reviews/{summary.id}", {"body": body})

    def edit_comment(self, comment: Post, body: str) -> None:
        self.api.request("PATCH", f"{self._repository}/pulls/comments/{comment.id}", {"body": body})

    def resolve(self, comments: Sequence[Post]) -> None:
        firsts = {comment.handle for comment in comments}
        try:
            for thread in self._threads():
                if thread.comment in firsts and not thread.is_resolved:
                    self.api.graphql(_RESOLVE, dict[str, object], id=thread.id)
        except HostError as error:
            raise HostError(f"{error} For that, the token needs `contents: write`.") from None

    def _threads(self) -> Iterator[_Thread]:
        pull, after = self.pull, None
        for _ in range(MAX_PAGES):
            names = {"owner": pull.owner, "repo": pull.repo, "number": pull.number, "after": after}
            page = self.api.graphql(_THREADS, _ThreadsOfPull, **names).page
            yield from page.nodes
            if not page.has_more:
                return
            after = page.cursor

    def _review(self, body: str, **fields: object) -> None:
        earlier, marker = {post.id for post in self.summaries()}, marker_in(body)
        self.api.create(
            f"{self._path}/reviews",
            {"event": "COMMENT", "body": body, **fields},
            lambda: any(
                post.id not in earlier and marker_in(post.body) == marker
                for post in self.summaries()
            ),
        )


def _placed(comment: Comment) -> dict[str, object]:
    """A suggestion replaces the lines that its comment is on."""
    first, *rest = comment.replaces or [comment.line]
    lines = (
        {"start_line": first, "start_side": "RIGHT", "line": rest[-1]} if rest else {"line": first}
    )
    return {"path": comment.file.filename, "side": "RIGHT", "body": comment.body, **lines}
