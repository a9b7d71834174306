"""The project before and after a change, as the team reads it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

from stretto import UsageError
from stretto.teams.review.change import Change, Layer, Repository
from stretto.teams.review.secrets.detection import MASK
from stretto.teams.review.secrets.masking import Masker
from stretto.teams.review.sources.files import saved_bytes
from stretto.teams.review.sources.project import ignore_spec
from stretto.teams.review.sources.repository import is_inside, opened, pack_of, rooted_paths
from stretto.workspace.tools import Reader, tools_for
from stretto.workspace.tree import CommitTree, Overlay, TextTree

MAX_WRITTEN_FILE_BYTES = 20_000_000


@dataclass(frozen=True)
class Versions:
    """The trees' paths start at the project's root. A change's may start at the working folder.

    `lines`, the tools and each tree's `text` take either. `rooted` and `spelled` convert them.
    """

    change: Change
    head: Overlay
    base: Overlay
    has_repository: bool
    """If not, the trees hold only those of the changed files whose whole text is known."""
    masker: Masker
    """A tree's text may hold secrets. Mask whatever of it is sent, stored or shown."""

    def rooted(self, path: str) -> str:
        return self.head.aliases.get(path, path)

    def spelled(self, path: str) -> str:
        """As the change names it, if it does. With ./ if the change has that name for another."""
        aliases, path = self.head.aliases, path.removeprefix("./")
        other = f"./{path}" if path in aliases and path in self.head.paths else path
        return next((name for name, own in aliases.items() if own == path), other)

    def lines(self, path: str, *, in_base: bool = False) -> list[str] | None:
        """A file's lines, masked."""
        text = (self.base if in_base else self.head).text(self.rooted(path).removeprefix("./"))
        return None if text is None else self.masker.code(text, path).split("\n")

    @cached_property
    def tools(self) -> Sequence[Callable[..., str]]:
        """The same for every agent, so that they share a cached prefix."""
        trees = self.head, self.base
        return tools_for(*(Reader(tree, self.masker.code, tree.aliases) for tree in trees))

    def write(
        self, folder: Path, *, in_base: bool = False, only: Callable[[str], bool] = lambda _: True
    ) -> list[str]:
        """Write a version into an empty folder. Gives the paths that had to be left out.

        Those are links, submodules, and files whose contents are not known in both versions.
        Unchanged files are written as git has them: ignored ones too, and with their secrets.
        """
        tree = self.base if in_base else self.head
        wanted = {path for path in (*tree.sources, *tree.files) if only(path)}
        entries = tree.below.entries if isinstance(tree.below, CommitTree) else {}
        # Missing from one version only, a file would seem to be what the change broke.
        unknown = {p for v in (self.head, self.base) for p, text in v.files.items() if text is None}
        for path, data in self._contents(tree, sorted(filter(is_inside, wanted - unknown))):
            entry = entries.get(tree.sources.get(path, path))
            try:
                (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
                file.chmod(0o755 if entry and entry.mode == "100755" else 0o644)
            except OSError:  # A diff can name a file as a folder, or give too long a name.
                continue
            wanted.remove(path)
        return sorted(wanted)

    def _contents(self, tree: Overlay, paths: list[str]) -> Iterator[tuple[str, bytes]]:
        saved = {self.rooted(file.path): file for file in self.change.files}
        names: dict[str, list[str]] = {}
        for path in paths:
            if path in tree.sources:
                names.setdefault(tree.sources[path], []).append(path)
            elif (text := tree.files[path]) is not None:
                yield path, saved_bytes(text, saved[path]) if path in saved else text.encode()
        contents: Iterable[tuple[str, bytes]]
        if isinstance(tree.below, CommitTree):
            contents = tree.below.contents(names, MAX_WRITTEN_FILE_BYTES)
        else:
            contents = ((path, text.encode()) for path, text in tree.below.texts(names))
        yield from ((path, data) for source, data in contents for path in names[source])


def versions_of(change: Change) -> Versions:
    """It blocks. Raises `UsageError` if the checkout no longer has the commit."""
    aliases = rooted_paths(change)
    files = {aliases.get(file.path, file.path): file for file in change.files}
    wholes = {path: file.whole for path, file in files.items() if file.whole is not None}
    below = opened(change.repository) if change.repository else None
    if change.repository and below:
        repository = change.repository
        # With a secret masked on one side only, a test would see a change that is not there.
        befores = {p: files[p].before() for p, text in wholes.items() if MASK in text}
    else:
        repository = Repository(hidden=change.repository.hidden if change.repository else ())
        befores = {path: file.before() for path, file in files.items()}
        befores |= {former.path: former.text for former in change.former}
    spec = ignore_spec(repository.hidden)
    is_hidden = cache(lambda path: bool(repository.hidden) and spec.match_file(path))

    def version(layer: Layer, own: dict[str, str]) -> Overlay:
        texts = layer.texts | own
        return Overlay(below or TextTree({}), texts, layer.gone, layer.moved, is_hidden, aliases)

    head, base = version(repository.head, wholes), version(repository.base, {})
    masker = Masker()
    # The change is masked already. Its old secrets may have copies in other files.
    for path, text in base.texts([*files, *repository.head.gone]):
        masker.learn(text, path)
    known = {p: text for p, text in befores.items() if text and (not below or p in base.sources)}
    return Versions(change, head, version(repository.base, known), below is not None, masker)


def packed(change: Change, notify: Callable[[str], None] = lambda _: None) -> Change:
    """The change with its repository's text in it, for a reviewer on another machine."""
    if not (change.repository and change.repository.commit):
        return change
    versions = versions_of(change)
    if not versions.has_repository:
        return replace(change, repository=None)
    below = versions.head.below
    paths = [path for path in below.paths if not versions.head.is_hidden(path)]
    try:
        pack = pack_of(chain(dict.fromkeys(paths).items(), below.texts(paths)), versions.masker)
    except UsageError as error:
        notify(f"The review goes without the repository. {error}")
        return replace(change, repository=None)
    repository = replace(change.repository, folder="", commit="", seal="", pack=pack)
    return replace(change, repository=repository)
