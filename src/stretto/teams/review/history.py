"""What a review takes over from earlier ones, and how it tells that they are of one repository."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stretto.teams.review.change import Change, Earlier
from stretto.teams.review.report import Report
from stretto.teams.review.sources.files import review_git
from stretto.teams.review.sources.project import Origin
from stretto.teams.review.verdict import doubts

# Any other remote may be of a project that was merely copied in.
_OWN_REMOTES = ("origin", "upstream")
# Either SCHEME://USER@HOST:PORT/PATH, or USER@HOST:PATH as scp has it.
_REMOTE = re.compile(r"\w+://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.+)|(?:[^/@]*@)?([^/:]{2,}):(?!//)(.+)")
# What changes a model's answers. Its limits and its price do not.
_MODEL_FIELDS = ("name", "base_url", "thinking", "settings")


def earlier_of(report: Report, change: Change) -> Earlier:
    """What a review of `change` leaves for the next.

    That includes the doubts, or any push would settle them; what was set aside, which a person
    may take back; and the findings before it that it could not check.
    """
    hidden = (finding for each in report.suppressions for finding in each.hides)
    found = (*report.findings, *report.baselined, *report.rejected, *hidden)
    checked = {finding.fingerprint for finding in (*found, *report.fixed)}
    before = change.earlier.findings if change.earlier else ()
    kept = [f for f in found if f.counts] + [f for f in before if f.fingerprint not in checked]
    return Earlier(report.hunks, (*kept, *doubts(report)), report.overview)


def conditions_of(
    model: Mapping[str, Any], settings: Mapping[str, Any], guidelines: str, version: str | None
) -> str:
    """A review stands in for another only if this digest is the same for both."""
    named = [[model.get(name) for name in _MODEL_FIELDS], settings, guidelines, version]
    return hashlib.sha256(json.dumps(named, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class RepositoryId:
    """What a project is known by, the most telling first."""

    addresses: tuple[str, ...] = ()
    """Each is HOST/PATH, with no credentials."""
    first_commits: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()

    @classmethod
    def at(cls, url: str) -> "RepositoryId":
        return cls(tuple(filter(None, [_address(url)])))

    @classmethod
    def of(cls, origin: Origin) -> "RepositoryId":
        """The files that a user names may be in another project than the working folder."""
        folder = origin.folder or Path.cwd()
        paths = [folder / file.path for file in origin.change.files[:1] if not file.is_diff]
        return _repository_in(next((p.parent for p in paths if p.is_file()), folder))

    def is_same_as(self, other: "RepositoryId") -> bool:
        """By the best name that both have. So two projects from one template are two."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return next((not set(a).isdisjoint(b) for a, b in pairs if a and b), False)


def _repository_in(folder: Path, *, follows_clones: bool = True) -> RepositoryId:
    git = review_git(folder)
    listing = git.query("remote", "--verbose") or ""
    remotes = dict(re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", listing))
    urls = [remotes[name] for name in _OWN_REMOTES if name in remotes] or list(remotes.values())
    addresses = [address for url in urls if (address := _address(url))]
    is_whole = git.query("rev-parse", "--is-shallow-repository") == "false"
    first = is_whole and git.query("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
    commits = [first] if first else []
    root = Path(git.query("rev-parse", "--show-toplevel") or folder).resolve()
    for source in (root / url.removeprefix("file://") for url in urls if not _address(url)):
        if follows_clones and source.is_dir():
            cloned = _repository_in(source, follows_clones=False)
            addresses += cloned.addresses
            commits += cloned.first_commits
    return RepositoryId(tuple(addresses), tuple(commits), (str(root),))


def _address(url: str) -> str | None:
    """The same over SSH and HTTPS. None for a folder."""
    if not (found := _REMOTE.fullmatch(url)):
        return None
    host, path = filter(None, found.groups())
    return f"{host.removeprefix('www.')}/{path.strip('/')}".lower().removesuffix(".git")
