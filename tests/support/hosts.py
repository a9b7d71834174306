"""Reads a pull request as the command does."""

import sys

from stretto.teams.review.hosts import host_of, reading
from stretto.teams.review.hosts.protocol import PullRequest


def host_at(url):
    return host_of(PullRequest.at(url), lambda message: print(message, file=sys.stderr))


def read_pull(url, encoding=None):
    return reading.read_pull(host_at(url), encoding)
