"""The source files around a change, looked up by the names that they hold."""

import string
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from posixpath import dirname

from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import Change
from stretto.teams.review.code.grammars import grammar_of
from stretto.teams.review.code.references import Imports, code_only, seems_to_declare
from stretto.teams.review.code.syntax import Definition, definitions
from stretto.teams.review.filetypes import VENDORED_FOLDERS, kind_of, reason_to_skip
from stretto.teams.review.sources.project_files import project_files

MAX_FILES = 10_000
MAX_FILE_BYTES = 500_000
MAX_BYTES = 50_000_000
# With more files than this that hold a name, only those that seem to declare it are parsed.
FEW_FILES = 8
# A name that more files declare is ambiguous.
MAX_DECLARERS = 40

_PUNCTUATION = string.punctuation.replace("_", "").encode()
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


def family_of(path: str) -> str | None:
    grammar = grammar_of(path)
    return grammar.family if grammar and kind_of(path) == "code" else None


class Module:
    """A source file. Each view of it is worked out once, when it is first needed."""

    def __init__(self, path: str, text: str, *, is_changed: bool = False) -> None:
        self.path, self.text, self.is_changed = path, text, is_changed
        self.family, self.folder = family_of(path) or "", dirname(path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def code(self) -> list[str]:
        """Its lines without comments and strings."""
        return code_only(self.text, self.family).split("\n")

    @cached_property
    def imports(self) -> Imports:
        return Imports(self.text)

    @cached_property
    def declared(self) -> set[str]:
        return seems_to_declare(self.text)

    @cached_property
    def holders(self) -> dict[Definition, Definition | None]:
        """Each definition, with the one that it is in."""
        holders: dict[Definition, Definition | None] = {}
        around: list[Definition] = []
        for definition in definitions(self.path, self.text):
            while around and around[-1].last < definition.last:
                around.pop()
            holders[definition] = around[-1] if around else None
            around.append(definition)
        return holders

    @cached_property
    def defined(self) -> dict[str, list[Definition]]:
        """By name, without what is local to a function."""
        defined = defaultdict(list)
        for definition, holder in self.holders.items():
            # A constructor has its class's name, and the class stands for both.
            if not (holder and (holder.is_function or holder.name == definition.name)):
                defined[definition.name].append(definition)
        return dict(defined)


class Codebase:
    def __init__(self, changed: list[Module], others: Iterator[Module], names: set[str]) -> None:
        """Only `names` can be looked up, and a file with none of them is not kept."""
        wanted = {name.encode() for name in names}
        self._holding: defaultdict[tuple[str, str], list[Module]] = defaultdict(list)
        self._declaring: dict[tuple[str, str], list[Module]] = {}
        for module in (module for group in (changed, others) for module in group):
            # Several times as quick as a regular expression.
            words = module.text.encode(errors="replace").translate(_TO_SPACES).split()
            for word in wanted.intersection(words):
                self._holding[module.family, word.decode()].append(module)

    def holding(self, family: str, name: str) -> list[Module]:
        return self._holding.get((family, name), [])

    def declaring(self, family: str, name: str) -> list[Module]:
        """The files that are worth parsing for a definition of `name`."""
        if (family, name) not in self._declaring:
            modules = self.holding(family, name)
            if len(modules) > FEW_FILES:
                modules = [module for module in modules if name in module.declared]
            self._declaring[family, name] = modules if len(modules) <= MAX_DECLARERS else []
        return self._declaring[family, name]


def unchanged_modules(change: Change, folder: Path | None) -> Iterator[Module]:
    """The project's other files in the change's languages. The limits cut the farthest ones."""
    if folder is None:
        return
    changed = {file.path for file in change.files}
    families, near = set(map(family_of, changed)) - {None}, set(map(dirname, changed))
    # A file that the review was told to skip is not sent to a model by this way either.
    left_out = changed | {entry.file for entry in change.unread}
    paths = [p for p in project_files(folder) if family_of(p) in families and p not in left_out]
    room = MAX_BYTES
    for path in sorted(filter(_is_own, paths), key=lambda p: dirname(p) not in near)[:MAX_FILES]:
        try:
            with (folder / path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError:
            continue
        if (room := room - len(data)) < 0:
            return
        if len(data) <= MAX_FILE_BYTES and (text := _text_of(data)):
            yield Module(path, with_plain_ends(text) if "\r" in text else text)


def _is_own(path: str) -> bool:
    return not reason_to_skip(path) and VENDORED_FOLDERS.isdisjoint(PurePosixPath(path).parts)


def _text_of(data: bytes) -> str | None:
    # Detecting the encoding of thousands of files would take seconds.
    if b"\0" not in data and (text := data.decode(errors="replace")).count("\ufffd") == 0:
        return text.removeprefix("\ufeff")
    return decode(data)
