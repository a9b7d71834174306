"""What a review needs of a code host. GitLab's merge requests are called pull requests here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from stretto import UsageError
from stretto.teams.review.hosts.client import Client

_HOST = r"(?:https?://)?(?:[^/@\s]*@)?(?:www\.)?(?P<host>[^/@\s?#]+)"
_NAME = r"(?!(?:\.\.?|-)/)[\w.-]+"
_NUMBER = r"(?P<number>\d{1,12})(?:\.diff|\.patch)?(?:[/?#]\S*)?"
_URLS: dict[Literal["github", "gitlab"], str] = {
    # A project may lie in 20 levels of groups, on a server that is itself under a path.
    "gitlab": rf"{_HOST}/(?P<owner>{_NAME}(?:/{_NAME}){{0,30}})/(?P<repo>{_NAME})"
    rf"(?:/-)?/merge_requests/{_NUMBER}",
    "github": rf"{_HOST}/(?P<owner>{_NAME})/(?P<repo>{_NAME})/pull/{_NUMBER}",
}


@dataclass(frozen=True)
class PullRequest:
    owner: str
    """On GitLab, the group with its subgroups."""
    repo: str
    number: int
    head: str = ""
    """The commit that was reviewed."""
    base: str = ""
    host: str = "github.com"
    """Never contacted. It keeps a company server's review from being posted on a public one."""
    service: Literal["github", "gitlab"] = "github"

    @classmethod
    def at(cls, url: str) -> "PullRequest":
        for service, pattern in _URLS.items():
            if found := re.fullmatch(pattern, url.strip().strip("<>"), re.IGNORECASE | re.ASCII):
                number, host = int(found["number"]), found["host"].lower()
                return cls(found["owner"], found["repo"], number, host=host, service=service)
        # The text is not repeated, since a pasted address can hold a token.
        raise UsageError(
            "That is not the address of a pull request. Give one such as "
            "https://github.com/OWNER/REPO/pull/12 or "
            "https://gitlab.com/GROUP/PROJECT/-/merge_requests/12"
        )

    @property
    def repository_url(self) -> str:
        return f"https://{self.host}/{self.owner}/{self.repo}"

    def __str__(self) -> str:
        return f"{self.owner}/{self.repo}{'!' if self.service == 'gitlab' else '#'}{self.number}"


@dataclass(frozen=True, kw_only=True)
class Details:
    head: str
    base: str
    """The target branch's commit, which may be newer than the one where the diff starts."""
    title: str | None
    description: str | None
    changed_files: int | None
    """None if the host does not say."""
    is_cut: bool = False
    """Whether it has more files than the host lists or counts."""


@dataclass(frozen=True, kw_only=True)
class ChangedFile:
    filename: str
    status: str = "modified"
    """Or `added`, `removed`, `renamed` or `copied`."""
    previous_filename: str | None = None
    patch: str | None = None
    """Its hunks. None for a binary, a pure rename, or a diff that is too large."""
    sha: str | None = None
    changes: int = 0
    """Above 0 if lines are known to differ."""
    is_link: bool | None = None
    """None if the host does not say."""

    @property
    def shows_changes(self) -> bool:
        """False for a binary or a pure rename, but also for a diff too large to count."""
        return bool(self.patch or self.changes)


@dataclass(frozen=True)
class Post:
    """A summary or a comment of the token's own account."""

    id: int
    body: str
    handle: str = ""
    """What else the host needs to find it."""


@dataclass(frozen=True, kw_only=True)
class Comment:
    file: ChangedFile
    line: int
    """On the new side, and inside a hunk."""
    body: str
    replaces: range | None = None
    """The lines that its suggestion replaces."""


class Host(Protocol):
    """One pull request. Each method raises `HostError` if the host refuses it."""

    api: Client
    pull: PullRequest
    has_reviews: bool
    """Whether comments are posted together, under a text of their own."""

    def details(self) -> Details: ...

    def files(self) -> list[ChangedFile]:
        """Those of the newest commit."""

    def fork_point(self, details: Details) -> str:
        """The commit where the diff starts."""

    def read(self, path: str, commit: str) -> bytes | None:
        """Raises `TooLarge` for a file that is over the limit."""

    def archive(self, commit: str) -> Iterator[bytes]:
        """The repository as a `.tar.gz`, in chunks."""

    def summaries(self) -> list[Post]:
        """The posts on no line that start with a marker, oldest first."""

    def comments(self) -> list[Post]:
        """The posts on a line that start with a marker."""

    def is_untouched(self, summary: Post) -> bool:
        """Whether the host says that nobody else has edited it."""

    def suggestion_syntax(self, line: int, replaces: range) -> str | None:
        """What follows the fence of a suggestion. None if the host would not apply it exactly."""

    def add_comments(self, comments: Sequence[Comment], cover: str) -> list[Comment]:
        """Gives those that were refused. `cover` is posted only as the text of a review."""

    def add_summary(self, body: str) -> None: ...

    def edit_summary(self, summary: Post, body: str) -> None: ...

    def edit_comment(self, comment: Post, body: str) -> None: ...

    def resolve(self, comments: Sequence[Post]) -> None:
        """Resolves their threads."""
