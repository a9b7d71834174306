"""Reads a pull request on GitHub or GitLab, and posts a review on it."""

from collections.abc import Callable

from stretto.teams.review.hosts.protocol import Host, PullRequest


def host_of(pull: PullRequest, tell: Callable[[str], None]) -> Host:
    """It sends no request yet."""
    from stretto.teams.review.hosts.github import GitHub
    from stretto.teams.review.hosts.gitlab import GitLab

    return GitLab(pull, tell) if pull.service == "gitlab" else GitHub(pull, tell)
