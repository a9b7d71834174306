"""Reads a GitHub pull request, and posts a review on it."""

from stretto.teams.review.github.posting import post_review
from stretto.teams.review.github.pull import PullRequest, require_token
from stretto.teams.review.github.reading import read_pull

__all__ = ["PullRequest", "post_review", "read_pull", "require_token"]
