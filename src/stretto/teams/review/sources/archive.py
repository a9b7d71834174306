"""Gives a pull request its repository: from a checkout that has its commit, or from its host."""

import io
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stretto import UsageError
from stretto.teams.review.change import Change, Layer, Repository
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.files import review_git
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.repository import (
    MAX_PACKED_FILES,
    TOO_LARGE_TO_PACK,
    at_commit,
    layer_texts,
    pack_of,
)
from stretto.workspace.tree import MAX_FILE_BYTES, text_of

MAX_ARCHIVE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_OLD_FILES = 30
"""Each costs a request."""


def with_repository(
    change: Change,
    commit: str,
    patches: Sequence[FilePatch],
    *,
    download: Callable[[], Iterable[bytes]],
    read_old: Callable[[str], bytes | None],
    encoding: str | None,
    notify: Callable[[str], None],
) -> Change:
    """The change with the repository at `commit`, its head, if that can be had.

    `patches` need only their two paths. `download` gives the commit's `.tar.gz` in
    chunks, and `read_old` a file as it was before the change. Both may raise `UsageError`.
    """
    try:
        repository = _checked_out(commit, encoding) or _downloaded(change, download(), encoding)
    except UsageError as error:
        notify(f"The review goes without the repository. {error}")
        return change
    renamed = {e.file for e in change.unread if (e.reason or "").startswith("renamed, with no")}
    befores = {file.path: file.before() for file in change.files}
    formers = {former.path: former.text for former in change.former}
    olds = {patch.old_path: patch.path for patch in patches if patch.old_path and not patch.is_copy}
    requests = iter(range(MAX_OLD_FILES))

    def old_text(path: str) -> str | None:
        if text := formers.get(path) or befores.get(olds[path]):
            return text
        with suppress(UsageError):
            if next(requests, None) is not None and (data := read_old(path)) is not None:
                return text_of(data, encoding)
        return None

    moved = {old: new for old, new in olds.items() if new in renamed}
    texts = layer_texts((old for old in olds if old not in moved), old_text)
    base = Layer(texts, tuple(patch.path for patch in patches), moved)
    return replace(change, repository=replace(repository, base=base))


def _checked_out(commit: str, encoding: str | None) -> Repository | None:
    git = review_git(Path.cwd()).with_env(GIT_NO_LAZY_FETCH="1")
    with suppress(UsageError):
        if git.commit_id(commit) == commit:
            return at_commit(git.root(), commit, encoding)
    return None


def _downloaded(change: Change, chunks: Iterable[bytes], encoding: str | None) -> Repository:
    data = io.BytesIO()
    for chunk in chunks:
        if data.tell() + len(chunk) > MAX_ARCHIVE_BYTES:
            raise UsageError(TOO_LARGE_TO_PACK)
        data.write(chunk)
    data.seek(0)
    masker = Masker()
    for file in change.files:
        masker.learn_from(file)
    try:
        with tarfile.open(fileobj=data, mode="r:gz", encoding="utf-8", errors="replace") as archive:
            return Repository(pack=pack_of(_files_in(archive, encoding), masker))
    except (tarfile.TarError, zlib.error, EOFError, OSError):
        raise UsageError("Its archive is damaged.") from None


def _files_in(archive: tarfile.TarFile, encoding: str | None) -> Iterator[tuple[str, str | None]]:
    """Nothing is extracted, and no link is followed. The files are in one top folder."""
    for number, member in enumerate(archive):
        if member.offset_data + member.size > MAX_UNPACKED_BYTES or number > 2 * MAX_PACKED_FILES:
            raise UsageError(TOO_LARGE_TO_PACK)
        if (path := member.name.partition("/")[2]) and not member.isdir():
            is_readable = member.isreg() and member.size <= MAX_FILE_BYTES
            file = archive.extractfile(member) if is_readable else None
            yield path, text_of(file.read(), encoding) if file else None
