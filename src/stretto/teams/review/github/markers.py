"""The hidden first line by which a re-run knows what it has posted."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from stretto.teams.review.findings import Finding
from stretto.teams.review.github.api import Api
from stretto.teams.review.github.refusals import NOT_OFFERED, GitHubError
from stretto.teams.review.github.replies import Post, Pull, User, Viewer

Kind = Literal["summary", "finding", "more"]

ACTIONS_LOGIN = "github-actions[bot]"
_KEY = r"[\w:./]{0,128}"
# Only at the very start, where no quoted code can be.
_MARKER = re.compile(rf"<!-- stretto:(summary|finding|more) ({_KEY}) -->", re.ASCII)


@dataclass(frozen=True)
class Marked:
    id: int
    kind: str
    key: str
    """A finding's fingerprint, or the commit that a review is of."""
    body: str


def marker(kind: Kind, key: str) -> str:
    return f"<!-- stretto:{kind} {key} -->"


def marker_in(body: str) -> tuple[str, str] | None:
    """Its kind and its key."""
    return (found[1], found[2]) if (found := _MARKER.match(body)) else None


def key_of(finding: Finding) -> str:
    if finding.fingerprint and re.fullmatch(_KEY, finding.fingerprint, re.ASCII):
        return finding.fingerprint
    text = finding.fingerprint or f"{finding.file}\n{finding.message}\n{finding.quote}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def own_posts(api: Api, kind: Literal["reviews", "comments"], details: Pull) -> list[Marked]:
    """Oldest first. Anyone can paste a marker, so only the token's own count."""
    marked = [
        (post, found)
        for post in api.get_all(f"{api.pull.path}/{kind}", list[Post])
        if post.state != "PENDING" and (found := marker_in(post.body or ""))
    ]
    own = _own_logins(api, {post.login for post, _ in marked}, details) if marked else set()
    return [Marked(post.id, *found, post.body or "") for post, found in marked if post.login in own]


def _own_logins(api: Api, logins: set[str], details: Pull) -> set[str]:
    try:
        return {api.get("/user", User).login}
    except GitHubError as error:
        if error.status in NOT_OFFERED:  # Not GitHub itself, but a server that knows no identities.
            return logins - {details.user.login} if details.user else logins
        if error.status != 403:
            raise
    # The token is an app's, and so is no user's. No person's name can end like an app's.
    if not any(login.endswith("[bot]") for login in logins - {ACTIONS_LOGIN}):
        return {ACTIONS_LOGIN}
    path = "/../graphql" if api.address.endswith("/v3") else "/graphql"
    try:
        response = api.request("POST", path, {"query": "{ viewer { login } }"})
        return {api.parse(response, Viewer).data.viewer.login.removesuffix("[bot]") + "[bot]"}
    except GitHubError:
        return {ACTIONS_LOGIN}
