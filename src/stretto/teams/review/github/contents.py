"""A repository's files, at the commits of a pull request."""

import base64
from functools import cached_property
from urllib.parse import quote

from stretto.teams.review.github.api import Api
from stretto.teams.review.github.refusals import NOT_OFFERED, GitHubError
from stretto.teams.review.github.replies import Comparison, Content
from stretto.teams.review.sources.files import MAX_FILE_BYTES

RAW = "application/vnd.github.raw+json"
MAX_FAILURES = 3


class TooLarge(GitHubError):
    """It is not downloaded."""


class Contents:
    def __init__(self, api: Api, base: str, head: str) -> None:
        self._api, self._base, self._head = api, base, head
        self._at_base: dict[str, bytes | None] = {}
        self._failures: list[GitHubError] = []

    @property
    def can_be_spared(self) -> bool:
        """Whether a request may be spent on a text that the review can do without."""
        return not self._api.is_running_low

    def at_base(self, path: str) -> bytes | None:
        """A failure is raised: taken for a missing file, it would switch a project's rules off."""
        if path not in self._at_base:
            self._at_base[path] = self._read(path, self._base)
        return self._at_base[path]

    def after(self, path: str) -> bytes | None:
        return self._read_unless_failing(path, self._head)

    def before(self, path: str) -> bytes | None:
        return self._read_unless_failing(path, self._fork_point)

    @cached_property
    def _fork_point(self) -> str:
        """A pull request's diff starts where its branch left the base, which may have moved on."""
        commits = quote(f"{self._base}...{self._head}", safe="")
        path = f"{self._api.pull.repository_path}/compare/{commits}?per_page=1"
        try:
            return self._api.get(path, Comparison).merge_base_commit.sha
        except GitHubError:
            return self._base

    def _read_unless_failing(self, path: str, commit: str) -> bytes | None:
        if len(self._failures) >= MAX_FAILURES:
            raise self._failures[-1].with_traceback(None)
        try:
            data = self._read(path, commit)
        except TooLarge:
            raise
        except GitHubError as error:
            self._failures.append(error)
            raise
        self._failures.clear()
        return data

    def _read(self, path: str, commit: str) -> bytes | None:
        # With a dot for a folder, the address would be that of some other part of the API.
        if not commit or {"", ".", ".."} & set(path.split("/")):
            return None
        name = quote(path, errors="replace")
        address = f"{self._api.pull.repository_path}/contents/{name}?ref={quote(commit, safe='')}"
        try:
            response = self._api.request("GET", address)
        except GitHubError as error:
            if error.status in NOT_OFFERED:
                return None
            raise
        media_type = response.headers.get("content-type", "")
        if "json" not in media_type or "raw" in media_type:
            return response.content
        if response.content.lstrip().startswith(b"["):  # A folder's listing.
            return None
        content = self._api.parse(response, Content)
        if content.type != "file":
            return None
        if content.size > MAX_FILE_BYTES:
            raise TooLarge(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB.")
        if content.encoding != "base64":  # Past 1 MB, the JSON comes without the content.
            return self._api.request("GET", address, accept=RAW).content
        try:
            return base64.b64decode(content.content or "")
        except ValueError:
            raise GitHubError(f"GitHub's copy of {path} is damaged. Try again later.") from None
