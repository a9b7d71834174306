"""The change in a git checkout: uncommitted, staged, or since a base."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change, Coverage, Former, SourceFile
from stretto.teams.review.filetypes import VENDORED_FOLDERS
from stretto.teams.review.sources import files
from stretto.teams.review.sources.commits import Commit
from stretto.teams.review.sources.diffs import compared_file, entry_of, former_path, not_to_read
from stretto.teams.review.sources.git import Repository
from stretto.teams.review.sources.history import with_reasons
from stretto.teams.review.sources.origin import Origin
from stretto.teams.review.sources.patches import FilePatch
from stretto.teams.review.sources.series import folded, stages_in
from stretto.teams.review.sources.skipping import judged, link

Entry = SourceFile | Coverage


def checkout_origin(
    *, staged: bool = False, base: str | None = None, encoding: str | None = None
) -> Origin:
    repository = Repository(Path.cwd())
    since = repository.head() if base is None else repository.fork_point(base)
    diff = Commit(repository.diff(since, staged=staged).decode("latin-1"))
    patches = folded(stages_in([diff], "git's diff"))
    in_base = cache(lambda: repository.regular_files(since))

    def old_texts(paths: list[str]) -> dict[str, str]:
        ids = {path: in_base()[path] for path in paths if path in in_base()}
        blobs = repository.blobs(ids, files.MAX_FILE_BYTES)
        texts = ((path, decode(data, encoding) or decode(data)) for path, data in blobs)
        return {path: with_plain_ends(text) for path, text in texts if text is not None}

    def read_base(path: str) -> bytes | None:
        ids = {path: in_base()[path]} if path in in_base() else {}
        return dict(repository.blobs(ids, files.MAX_DIFF_BYTES)).get(path)

    # Git gives no id for a file that is only renamed.
    to_read = [
        p if p.blob else replace(p, blob=in_base().get(p.old_path or "", ""))
        for p in patches
        if not not_to_read(p)
    ]
    wholes = _wholes(to_read, repository, staged, encoding)
    untracked = repository.untracked() if not staged and base is None else []
    news = {files.shown_path(path, repository.root): path for path in untracked}
    # What is staged has been through its filter and its encoding already.
    filtered = set() if staged else repository.filtered([*wholes, *news])
    recoded = set() if staged else repository.recoded(list(wholes))
    to_compare = {
        p.path: p.old_path
        for p in patches
        if p.path in recoded or _needs_comparing(p, wholes.get(p.path))
    }
    gone = list(filter(None, map(former_path, patches)))
    olds = old_texts([*filter(None, to_compare.values()), *gone])

    def entry(patch: FilePatch) -> Entry:
        whole = wholes.get(patch.path)
        if patch.path in filtered:
            return judged(_unfiltered(patch.path, whole), patch.old_path)
        if whole and (patch.path in to_compare or patch.kind == "binary"):
            return compared_file(patch, olds.get(patch.old_path or "", ""), whole)
        return entry_of(patch, encoding, wholes.get, is_applied=True)

    entries = [not_to_read(patch) or entry(patch) for patch in patches]
    entries += [_untracked(name, path, encoding, name in filtered) for name, path in news.items()]
    former = tuple(Former(path, olds[path]) for path in gone if path in olds)
    change = replace(Change.of(entries), former=former)
    if base is not None and change.files:
        change = replace(change, files=with_reasons(change.files, patches, repository, since))
    return Origin(change, repository.root, read_base)


def _untracked(name: str, path: Path, encoding: str | None, is_filtered: bool) -> Entry:
    if path.is_symlink():
        return link(name, path.readlink().as_posix())
    found = files.irregular(path, name) or files.read_as_text(path, encoding, name)
    if is_filtered:
        return judged(_unfiltered(name, found), None)
    if isinstance(found, Coverage) and not VENDORED_FOLDERS.isdisjoint(name.split("/")):
        return found  # Such as the bytecode that running the project leaves behind.
    return compared_file(FilePatch(name, None), "", found)


def _unfiltered(name: str, whole: Entry | None) -> Coverage:
    """No filter is run, and the file may be one that is committed only in encrypted form."""
    if isinstance(whole, Coverage):
        return Coverage(name, whole.state, whole.reason)
    return Coverage(name, "failed", "a git filter changes it; stage it, and review with --staged")


def _wholes(
    patches: list[FilePatch], repository: Repository, staged: bool, encoding: str | None
) -> dict[str, Entry | None]:
    if not staged:
        return {p.path: files.read_inside(repository.root, p.path, encoding) for p in patches}
    blobs = repository.blobs({p.path: p.blob for p in patches}, files.MAX_FILE_BYTES + 1)
    return {path: files.from_bytes(path, data, encoding) for path, data in blobs}


def _needs_comparing(patch: FilePatch, whole: Entry | None) -> bool:
    """To git, UTF-16 is binary, as is what `.gitattributes` says is, and a lone CR ends no line."""
    if not isinstance(whole, SourceFile):
        return False
    has_lone_cr = any("\r" in line.text for line in patch.lines)
    return patch.kind == "binary" or has_lone_cr or whole.line_end not in ("\n", "\r\n")
