"""Reads the change in a git checkout: uncommitted, staged, or since a base."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from stretto import UsageError
from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import (
    REMOVED,
    Change,
    Coverage,
    Entry,
    Former,
    Layer,
    Passage,
    Repository,
    SourceFile,
)
from stretto.teams.review.filetypes import VENDORED_FOLDERS
from stretto.teams.review.sources.diffs import (
    compared_file,
    entry_from_header,
    entry_of,
    former_path,
    vacated_path,
)
from stretto.teams.review.sources.files import (
    MAX_DIFF_BYTES,
    MAX_FILE_BYTES,
    apply_skip_rules,
    from_bytes,
    irregular_entry,
    link_entry,
    listed_files,
    read_as_text,
    read_inside,
    review_git,
    shown_path,
)
from stretto.teams.review.sources.lines import joined_messages
from stretto.teams.review.sources.patches import (
    EMPTY_BLOBS,
    Commit,
    FilePatch,
    commits_in,
    squash,
    stages_in,
)
from stretto.teams.review.sources.project import Origin
from stretto.teams.review.sources.repository import at_commit, layer_texts, text_inside

MAX_COMMITS = 1000
_PLAIN_DIFF = f"""
    --no-color --no-ext-diff --no-textconv --no-relative --find-renames -l1000 --full-index
    --submodule=short --ignore-submodules=dirty --src-prefix=a/ --dst-prefix=b/ -O{os.devnull}
    --diff-algorithm=myers --indent-heuristic --inter-hunk-context=0
    """.split()
_PLAIN_LOG = f"""
    --patch --unified=0 --root --reverse --topo-order --no-merges --max-count={MAX_COMMITS}
    --pretty=medium --encoding=UTF-8 --no-abbrev-commit --no-decorate --no-notes
    """.split()
_FETCH_MORE = "In a shallow clone, fetch more history: git fetch --unshallow"


class _Repository:
    """The questions that a review asks of git."""

    def __init__(self, inside: Path) -> None:
        try:
            self.root = review_git(inside).root()
        except UsageError as error:
            raise UsageError(
                f"There are no changes to review here, because {error}\n"
                "Name files, a folder or a diff instead: stretto review PATH"
            ) from None
        git = review_git(self.root)
        self._filters = git.filters()
        self.git = git.without_filters(self._filters)

    def head(self) -> str:
        """The last commit, or the empty tree before the first one."""
        return self.git.commit_id("HEAD") or self._empty_tree()

    def fork_point(self, ref: str) -> str:
        if (commit := self.git.commit_id(ref)) is None:
            if self._is_before_history(ref):
                return self._empty_tree()
            raise UsageError(f"{ref!r} is not a branch, tag or commit here. {self._advice(ref)}")
        if base := self.git.query("merge-base", commit, "HEAD"):
            return base
        if commit in self.parents("HEAD"):
            return commit
        raise UsageError(f"{ref} and HEAD share no history here. {_FETCH_MORE}")

    def diff(self, since: str, *, staged: bool = False) -> str:
        # A deleted file's lines are not reviewed, and a partial clone may lack them.
        options = [*_PLAIN_DIFF, "--unified=5", "--irreversible-delete", *["--cached"] * staged]
        return self._patch_text("diff", *options, since)

    def log(self, since: str) -> str:
        """The commits after `since`, oldest first, with their diffs."""
        commits = ["HEAD", *self._without(since)]
        return self._patch_text("log", *_PLAIN_DIFF, *_PLAIN_LOG, *commits)

    def blame(self, since: str, path: str) -> Iterator[tuple[int, str]]:
        """The number of each line in the working tree's file, and the commit that wrote it."""
        options = ["--incremental", "--no-textconv", "--no-ignore-revs-file"]
        blamed = self.git.query("blame", *options, *self._without(since), "--", path)
        for run in re.finditer(r"(?m)^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", blamed or ""):
            yield from ((int(run[2]) + n, run[1]) for n in range(int(run[3])))

    def regular_files(self, commit: str) -> dict[str, str]:
        """The id of each one's contents, by its path."""
        entries = self.git.tree(commit)
        return {p.decode(errors="backslashreplace"): e.object for p, e in entries if e.is_file}

    def filtered(self, paths: list[str]) -> set[str]:
        """Those that git would pass through a program, such as Git LFS or git-crypt."""
        given = self._attribute("filter", paths) if self._filters else {}
        return {path for path, name in given.items() if name in self._filters}

    def recoded(self, paths: list[str]) -> set[str]:
        """Those that git shows in another encoding than they have on the disk."""
        given = self._attribute("working-tree-encoding", paths)
        return {path for path, name in given.items() if name != "unspecified"}

    def _attribute(self, name: str, paths: list[str]) -> dict[str, str]:
        listed = "".join(f"{path}\0" for path in paths).encode()
        output = self.git.run("check-attr", "-z", "--stdin", name, input=listed)
        fields = output.decode(errors="backslashreplace").split("\0")
        return dict(zip(fields[::3], fields[2::3], strict=False))

    def parents(self, commit: str) -> list[str]:
        """As the commit names them, even where a shallow clone has cut them off."""
        header = (self.git.query("cat-file", "commit", commit) or "").partition("\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)", header)

    def _patch_text(self, *arguments: str) -> str:
        return self.git.run(*arguments, "--").replace(b"\r\n", b"\n").decode("latin-1")

    def _empty_tree(self) -> str:
        return self.git.text("hash-object", "-t", "tree", "--stdin")

    def _without(self, since: str) -> list[str]:
        return [f"^{since}"] if self.git.commit_id(since) else []

    def _is_before_history(self, ref: str) -> bool:
        """It names a branch that has no commit yet, or what came before the first commit."""
        if self.git.commit_id("HEAD") is None:
            return ref in ("HEAD", self.git.query("symbolic-ref", "--short", "HEAD"))
        if re.fullmatch("0{40}|0{64}", ref):  # What a CI service gives for a first push.
            return not self.parents("HEAD")
        if not (step := re.fullmatch(r"(.+)(?:\^1?|~(\d{0,9}))", ref)):
            return False
        child = self.git.commit_id(f"{step[1]}~{int(step[2] or 1) - 1}")
        return child is not None and not self.parents(child)

    def _advice(self, ref: str) -> str:
        if self.git.commit_id(f"origin/{ref}"):
            return f"Did you mean origin/{ref}?"
        is_shallow = self.git.text("rev-parse", "--is-shallow-repository") == "true"
        return f"Fetch it first. {_FETCH_MORE}" if is_shallow else "Fetch it first."


def checkout_origin(
    *, staged: bool = False, base: str | None = None, encoding: str | None = None
) -> Origin:
    repository = _Repository(Path.cwd())
    since = repository.head() if base is None else repository.fork_point(base)
    diff = Commit(repository.diff(since, staged=staged))
    patches = squash(stages_in([diff], "git's diff"))
    in_base = cache(lambda: repository.regular_files(since))

    def old_texts(paths: list[str]) -> dict[str, str]:
        ids = {path: in_base()[path] for path in paths if path in in_base()}
        blobs = repository.git.blobs(ids, MAX_FILE_BYTES)
        texts = ((path, decode(data, encoding) or decode(data)) for path, data in blobs)
        return {path: with_plain_ends(text) for path, text in texts if text is not None}

    def read_base(path: str) -> bytes | None:
        ids = {path: in_base()[path]} if path in in_base() else {}
        return dict(repository.git.blobs(ids, MAX_DIFF_BYTES)).get(path)

    # Git gives no id for a file that is only renamed.
    to_read = [
        p if p.blob else replace(p, blob=in_base().get(p.old_path or "", ""))
        for p in patches
        if not entry_from_header(p)
    ]
    wholes = _wholes(to_read, repository, staged, encoding)
    untracked = listed_files(repository.git) if not staged and base is None else []
    news = {shown_path(path, repository.root): path for path in untracked}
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
            return apply_skip_rules(_unfiltered(patch.path, whole), patch.old_path)
        if whole and (patch.path in to_compare or patch.kind == "binary"):
            return compared_file(patch, olds.get(patch.old_path or "", ""), whole)
        return entry_of(patch, encoding, wholes.get, is_applied=True)

    entries = [entry_from_header(patch) or entry(patch) for patch in patches]
    entries += [_untracked(name, path, encoding, name in filtered) for name, path in news.items()]
    former = tuple(Former(path, olds[path]) for path in gone if path in olds)
    change = replace(Change.of(entries), former=former)

    empty = {p.path for p in patches if p.blob.startswith(EMPTY_BLOBS)}

    def head_text(path: str) -> str | None:
        if path in filtered:
            return None
        if not staged:
            return text_inside(repository.root, encoding, path)
        if isinstance(whole := wholes.get(path), SourceFile):
            return whole.whole
        return "" if path in empty else None

    known = {file.path for file in change.files if file.whole is not None}
    head = _layer(patches, news, known, head_text)
    recorded = replace(at_commit(repository.root, since, encoding), head=head)
    change = replace(change, repository=recorded)
    if base is not None and change.files:
        change = replace(
            change, files=_with_commit_messages(change.files, patches, repository, since)
        )
    return Origin(change, repository.root, read_base)


def _layer(
    patches: Sequence[FilePatch],
    new: Iterable[str],
    known: Container[str],
    read: Callable[[str], str | None],
) -> Layer:
    """What git's patches and the `new` files do to a commit, apart from the `known` texts."""
    present = [patch for patch in patches if not patch.is_deleted]
    moved = {p.path: p.old_path for p in present if p.old_path and not p.blob and p.kind == "text"}
    paths = [*(patch.path for patch in present if patch.path not in moved), *new]
    gone = tuple(filter(None, map(vacated_path, patches)))
    return Layer(layer_texts((path for path in paths if path not in known), read), gone, moved)


def working_tree(root: Path, encoding: str | None) -> Repository:
    """The tracked files as they are on the disk, for the head and the base alike."""
    repository = _Repository(root)
    commit = repository.head()
    options = ["--name-status", "-z", "--no-renames", "--no-relative", "--ignore-submodules"]
    listed = repository.git.run("diff", *options, f"-O{os.devnull}", commit, "--")
    fields = listed.decode(errors="backslashreplace").split("\0")
    states = dict(zip(fields[1::2], fields[::2], strict=False))
    filtered = repository.filtered(list(states))
    texts = layer_texts(
        (path for path, state in states.items() if state != "D"),
        lambda path: None if path in filtered else text_inside(root, encoding, path),
    )
    layer = Layer(texts, tuple(path for path in states if path not in texts))
    return replace(at_commit(root, commit, encoding), head=layer, base=layer)


def checkout_of(commit: str, inside: Path) -> Path | None:
    """The repository's root, if it is at that commit or at a merge of it, as in GitHub Actions."""
    try:
        repository = _Repository(inside)
    except UsageError:
        return None
    parents = repository.parents("HEAD")
    is_there = repository.head() == commit or (len(parents) > 1 and commit in parents)
    return repository.root if is_there else None


def _untracked(name: str, path: Path, encoding: str | None, is_filtered: bool) -> Entry:
    if path.is_symlink():
        return link_entry(name, path.readlink().as_posix())
    found = irregular_entry(path, name) or read_as_text(path, encoding, name)
    if is_filtered:
        return apply_skip_rules(_unfiltered(name, found), None)
    if isinstance(found, Coverage) and not VENDORED_FOLDERS.isdisjoint(name.split("/")):
        return found  # Such as the bytecode that running the project leaves behind.
    return compared_file(FilePatch(name, None), "", found)


def _unfiltered(name: str, whole: Entry | None) -> Coverage:
    """No filter is run, and the file may be one that is committed only in encrypted form."""
    if isinstance(whole, Coverage):
        return Coverage(name, whole.state, whole.reason)
    return Coverage(name, "failed", "a git filter changes it; stage it, and review with --staged")


def _wholes(
    patches: list[FilePatch], repository: _Repository, staged: bool, encoding: str | None
) -> dict[str, Entry | None]:
    if not staged:
        return {p.path: read_inside(repository.root, p.path, encoding) for p in patches}
    blobs = repository.git.blobs({p.path: p.blob for p in patches}, MAX_FILE_BYTES + 1)
    return {path: from_bytes(path, data, encoding) for path, data in blobs}


def _needs_comparing(patch: FilePatch, whole: Entry | None) -> bool:
    """To git, UTF-16 is binary, as is what `.gitattributes` says is, and a lone CR ends no line."""
    if not isinstance(whole, SourceFile):
        return False
    has_lone_cr = any("\r" in line.text for line in patch.lines)
    return patch.kind == "binary" or has_lone_cr or whole.line_end not in ("\n", "\r\n")


def _with_commit_messages(
    files: Sequence[SourceFile], patches: Sequence[FilePatch], repository: _Repository, since: str
) -> tuple[SourceFile, ...]:
    """Gives each passage the messages of the commits that changed its lines.

    One log, replayed, serves all files, and knows who removed a line, which blame does not.
    Blame is asked only about a file whose commits do not add up to its patch, as after a merge.
    """
    try:
        commits = commits_in(repository.log(since))
        uncommitted = commits_in(uncommitted_diff := repository.diff(repository.head()))
        if len(commits) == 1 and not uncommitted_diff:
            why = joined_messages([commits[0].message])
            return tuple(
                replace(file, passages=tuple(replace(p, why=why) for p in file.passages))
                for file in files
            )
        replayed = {p.path: p for p in squash(stages_in([*commits, *uncommitted], "git's log"))}
    except UsageError:  # A partial clone may lack the history, and a review can do without.
        return tuple(files)
    messages = {commit.id: commit.message for commit in commits}
    blobs = {patch.path: (patch.old_blob, patch.blob) for patch in patches}

    def explained(file: SourceFile) -> SourceFile:
        if not (patch := replayed.get(file.path)):
            return file
        written: defaultdict[int, list[str]] = defaultdict(list)
        if patch.kind == "text" and (patch.old_blob, patch.blob) == blobs[file.path]:
            for line in patch.lines:
                written[line.number].append(line.why)
        else:
            for number, commit in repository.blame(since, file.path):
                written[number].append(messages.get(commit, ""))
        return replace(file, passages=tuple(_with_why(p, written) for p in file.passages))

    return tuple(map(explained, files))


def _with_why(passage: Passage, written: dict[int, list[str]]) -> Passage:
    marks = passage.marks or ""
    end = passage.start + len(marks) - marks.count(REMOVED) + marks.endswith(REMOVED)
    whys = (why for number in range(passage.start, end) for why in written.get(number, ()))
    return replace(passage, why=joined_messages(whys))
