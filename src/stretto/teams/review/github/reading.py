"""A pull request, as a change."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change, Coverage, Former
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.github.api import Api
from stretto.teams.review.github.changed_files import is_probably_only_renamed, read_entry
from stretto.teams.review.github.contents import Contents
from stretto.teams.review.github.pull import PullRequest
from stretto.teams.review.github.refusals import GitHubError
from stretto.teams.review.github.replies import ChangedFile, Pull
from stretto.teams.review.sources.git import checkout_of
from stretto.teams.review.sources.origin import Origin

MAX_LISTED_FILES = 3_000
MAX_READINGS = 3


def read_pull(url: str, encoding: str | None) -> tuple[PullRequest, Origin]:
    api = Api(PullRequest.at(url), _announce)
    details, files = _at_one_commit(api)
    pull = replace(api.pull, head=details.head.sha, base=details.base.sha)
    contents = Contents(api, pull.base, pull.head)
    # If the rate limit runs low, it is the renames that go unchecked.
    read = {
        file.filename: read_entry(file, contents, encoding)
        for file in sorted(files, key=is_probably_only_renamed)
    }
    change = Change.of([*(read[file.filename] for file in files), *_unlisted(details, len(files))])
    if partial := sum(file.whole is None for file in change.files):
        _announce(
            f"The whole text of {partial} of {len(change.files)} files could not be had from "
            "GitHub. The models read their patches, but the analysers cannot."
        )
    folder = checkout_of(pull.head, Path.cwd())
    description = "\n\n".join(filter(None, [details.title, details.body]))
    change = replace(
        change,
        description=with_plain_ends(description).strip(),
        former=_former(files, contents, encoding) if folder else (),
    )
    return pull, Origin(change, folder, contents.at_base)


def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _at_one_commit(api: Api) -> tuple[Pull, list[ChangedFile]]:
    """The list is always of the newest commit, so a push between its pages would mix two."""
    details = api.get(api.pull.path, Pull)
    for _ in range(MAX_READINGS):
        files = api.get_all(f"{api.pull.path}/files", list[ChangedFile])
        earlier, details = details, api.get(api.pull.path, Pull)
        if earlier.head == details.head:
            return details, files
    raise GitHubError(f"{api.pull} kept getting commits while it was read. Try again.")


def _unlisted(details: Pull, listed: int) -> list[Coverage]:
    reason = f"GitHub lists at most {MAX_LISTED_FILES:,} files; review a checkout with --base"
    if details.changed_files is None:
        return [Coverage("(any further files)", "failed", reason)] * (listed >= MAX_LISTED_FILES)
    missing = details.changed_files - listed
    return [Coverage(f"({missing:,} more files)", "failed", reason)] if missing > 0 else []


def _former(
    files: list[ChangedFile], contents: Contents, encoding: str | None
) -> tuple[Former, ...]:
    former = []
    for file in files:
        path = file.previous_filename or file.filename
        if file.status in ("removed", "renamed") and is_python(path) and contents.can_be_spared:
            with suppress(GitHubError):
                if (data := contents.before(path)) is not None:
                    former.append(Former(path, with_plain_ends(decode(data, encoding) or "")))
    return tuple(former)
