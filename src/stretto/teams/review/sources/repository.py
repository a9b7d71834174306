"""Records the repository around a change, so that every attempt of a run reads the same files.

On this machine a commit's id is enough. For another, the text is packed into the run's input.
"""

import base64
import hmac
import json
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import quote, unquote_to_bytes

import platformdirs
from pydantic import TypeAdapter

from stretto import UsageError
from stretto.teams.review.change import Change, Repository
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.files import bytes_inside, review_git
from stretto.workspace.tree import MAX_FILE_BYTES, CommitTree, TextTree, Tree, text_of

MAX_PACKED_BYTES = 30_000_000
"""Of text, before it is compressed."""
MAX_PACKED_FILES = 100_000
MAX_LAYER_BYTES = 10_000_000
"""Of the files that differ from the commit, and are not under review."""
TOO_LARGE_TO_PACK = "It is too large to copy. Review it in a checkout, on this machine."

# Escapes make a pack's JSON longer than its texts.
_MAX_JSON_BYTES = 3 * MAX_PACKED_BYTES
_KEY_OF_THIS_PROCESS = secrets.token_bytes(32)


def at_commit(folder: Path, commit: str, encoding: str | None) -> Repository:
    """`commit` may be the id of a tree, as it is before the first commit."""
    place = quote(os.fsencode(folder))  # A name that is not UTF-8 could not be stored.
    return Repository(place, commit, _seal(place, commit), encoding=encoding)


def opened(repository: Repository) -> Tree | None:
    """The files below its layers. None for a checkout that this user did not name."""
    folder, commit = repository.folder, repository.commit
    if not commit:
        return TextTree(unpacked(repository.pack))
    if not hmac.compare_digest(repository.seal.encode(), _seal(folder, commit).encode()):
        return None
    path = Path(os.fsdecode(unquote_to_bytes(folder)))
    tree = CommitTree(review_git(path), commit, repository.encoding)
    try:
        _ = tree.entries
    except UsageError:
        raise UsageError(
            f"This review reads the commit {commit[:12]} in {path}, which is no longer there. "
            "Fetch that commit into that folder and resume, or start a new review."
        ) from None
    return tree


def pack_of(files: Iterable[tuple[str, str | None]], masker: Masker) -> str:
    """The paths and their texts, masked. Raises `UsageError` if they are over the limit."""
    read, room = {}, MAX_PACKED_BYTES
    for path, text in files:
        read[path], room = text, room - len(f"{path}{text or ''}".encode())
        if room < 0 or len(read) > MAX_PACKED_FILES:
            raise UsageError(TOO_LARGE_TO_PACK)
    return repacked({path: text and masker.code(text, path) for path, text in read.items()})


def repacked(files: dict[str, str | None]) -> str:
    data = json.dumps(files, ensure_ascii=False, sort_keys=True).encode()
    return base64.b64encode(zlib.compress(data)).decode()


def unpacked(pack: str) -> dict[str, str | None]:
    if not pack:
        return {}
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(pack), _MAX_JSON_BYTES)
        return TypeAdapter(dict[str, str | None]).validate_json(data)
    except (ValueError, zlib.error):
        raise UsageError(
            "The copy of the repository in this review's input is damaged or too large. "
            "Start a new review."
        ) from None


def layer_texts(paths: Iterable[str], read: Callable[[str], str | None]) -> dict[str, str | None]:
    """As many of their texts as a layer has room for."""
    texts: dict[str, str | None] = dict.fromkeys(paths)
    room = MAX_LAYER_BYTES
    for path in texts:
        if room > 0 and (text := read(path)) is not None and len(text) <= MAX_FILE_BYTES:
            texts[path], room = text, room - len(text)
    return texts


def text_inside(folder: Path, encoding: str | None, path: str) -> str | None:
    with suppress(UsageError):
        data = bytes_inside(folder, path, MAX_FILE_BYTES + 1)
        if data is not None and len(data) <= MAX_FILE_BYTES:
            return text_of(data, encoding)
    return None


def rooted_paths(change: Change) -> dict[str, str]:
    """Each of the change's paths that the repository spells otherwise, with that spelling."""
    names = [*(file.path for file in change.files), *(entry.file for entry in change.unread)]
    # A file outside any project may be named from anywhere.
    inside = {n: "/".join(p for p in n.split("/") if p not in ("", ".", "..")) for n in names}
    return {n: path for n, path in inside.items() if path != n} | dict(change.project_paths)


def is_inside(path: str) -> bool:
    """Whether writing to it stays in a folder, and makes no repository there."""
    parts = re.split(r"[/\\]", path.casefold())
    return {"", ".", "..", ".git"}.isdisjoint(parts) and not re.search(r"\0|^.:", path)


def _seal(folder: str, commit: str) -> str:
    """Anyone who can start a run can write its input, but only this user can seal a folder."""
    return hmac.new(_key(), ascii((folder, commit)).encode(), "sha256").hexdigest()


def _key() -> bytes:
    path = platformdirs.user_state_path("stretto") / "checkout.key"
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Linked once it is whole, since another review may start at the same moment.
            with NamedTemporaryFile(dir=path.parent) as file, suppress(FileExistsError):
                file.write(secrets.token_bytes(32))
                file.flush()
                os.link(file.name, path)
        return path.read_bytes() or _KEY_OF_THIS_PROCESS
    except OSError:
        return _KEY_OF_THIS_PROCESS
