"""Finds the code that a hunk cannot be judged without: what it uses, and what uses it.

Names are resolved by patterns and imports, not by types. A wrong definition misleads more than a
missing one, so a name that is in doubt gets none.
"""

import builtins
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import dropwhile, groupby, islice
from pathlib import Path, PurePosixPath
from posixpath import dirname
from textwrap import dedent

from stretto.documents.text import decode, with_plain_ends
from stretto.teams.review.change import ADDED, REMOVED, Change, Excerpt, Row, SourceFile, rows_of
from stretto.teams.review.filetypes import VENDORED_FOLDERS, kind_of, reason_to_skip
from stretto.teams.review.secrets.detection import masked_text
from stretto.teams.review.sources.files import project_files
from stretto.workspace.syntax import Definition, definitions, grammar_of

# In these, a function of another file cannot be used without an import.
IMPORTING_FAMILIES = ("python", "javascript")

# An unclosed string or comment runs to the end of the text, so that matching stays linear.
_STRING = r'''""".*?(?:"""|\Z)|"(?>(?:[^"\\\n]|\\.)*)"?'''
_SINGLE = r"""'''.*?(?:'''|\Z)|'(?>(?:[^'\\\n]|\\.)*)'?"""
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_NOT_CODE = {
    **dict.fromkeys(["python", "ruby", "bash"], rf"{_STRING}|{_SINGLE}|#[^\n]*"),
    "rust": rf"{_STRING}|{_SLASHES}",
    "lua": rf"{_STRING}|{_SINGLE}|--[^\n]*",
}
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_HEADER_TOKEN = re.compile(r"=>|[][(){=\n]")
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct", "init")
_REFERENCE = re.compile(r"(\??(?<!\.)\.|->|::)?\b([^\W\d]\w*)(!?\()?")
IMPORT = re.compile(
    r"^[ \t]*(?:(?:from|import|(?:pub )?use|using|require\w*|#[ \t]*include|export(?= [{*]))\b"
    r"|(?:const|let|var|local) [^=\n]{1,300}= *require\b)"
    r"[^({\n]*(?:\([^()]{0,5000}\)|\{[^{}]{0,5000}\})?[^\n]*",
    re.MULTILINE,
)
_DECLARED = re.compile(
    r"\b(?:def|class|function|fun|func|fn|struct|enum|union|trait|interface|type|typealias|record"
    r"|object|module|protocol|const|let|var|val|define)[ \t]+(?:\([^()\n]*\) )?(\w+)"
    r"|^(\w+)[ \t]*[:=]"
    r"|^[ \t]*+(?!return|await|throw|new|else|yield|assert|raise)"
    r"(?:[\w<>\[\]*&:,?]++[ \t]++){0,8}[*&]*(\w+)(?:\([^()\n]*\)[^;(){\n]*\s?\{| =)",
    re.MULTILINE,
)
# Such a name is far likelier to mean the language's own than one that the project also defines.
COMMON_NAMES = frozenset(
    [
        *(name for owner in (builtins, str, bytes, list, dict, set, Path) for name in dir(owner)),
        *"""
        push shift slice concat forEach find includes has then catch log parse test match search
        read write close put size length equals contains toString String Error new clone unwrap
        main sub
        """.split(),
    ]
)

MAX_INDEXED_FILES = 10_000
MAX_FILE_BYTES = 500_000
MAX_BYTES = 50_000_000
# With more files than this that hold a name, only those that seem to declare it are parsed.
FEW_FILES = 8
# A name that more files declare is ambiguous.
MAX_DECLARERS = 40
# A long hunk is read in several chunks, so it counts as one for every so many changed lines.
HUNK_LINES = 50
DEFINITIONS_PER_HUNK = 6
ALTERED_PER_HUNK = 3
MAX_EXCERPT_LINES = 25
MAX_LINE_LENGTH = 200
CUT = "…"
MAX_NAMESAKES = 20
MAX_USES = 3
MAX_FILES_SEARCHED = 200
MAX_HEADER_LINES = 40
MAX_HEADER_WIDTH = 1000
LINES_AROUND = 2


@dataclass(frozen=True)
class _Reference:
    name: str
    owner: str | None
    """What comes before its dot: empty if that is no name, and None if there is no dot."""
    is_call: bool


class _Imports:
    """A file's import statements, each as a bag of words, which every language's syntax fits."""

    def __init__(self, text: str) -> None:
        self.lines: set[int] = set()
        """Counted from 0."""
        self.has_wildcard = False
        self._statements: defaultdict[str, list[frozenset[str]]] = defaultdict(list)
        line = position = 0
        for match in IMPORT.finditer(text):
            line, position = line + text.count("\n", position, match.start()), match.start()
            self.lines.update(range(line, line + match[0].count("\n") + 1))
            self.has_wildcard |= "import *" in match[0] and " as " not in match[0]
            words = set(re.findall(r"\w+", match[0].replace("-", "_")))
            if re.search(r"""from \.+ |["'][./]+["']""", match[0]):
                words.add(".")
            statement = frozenset(words)
            for word in statement:
                self._statements[word].append(statement)

    def __contains__(self, word: object) -> bool:
        return word in self._statements

    def closeness(self, word: str, path: str) -> int:
        """2 if an import of `word` names the file, 1 if it names a folder above it, else 0."""
        statements = self._statements.get(word, [])[:5]
        if any(_module_name(path) in words for words in statements):
            return 2
        folders = [".", *path.replace("-", "_").split("/")[:-1]]
        return any(not words.isdisjoint(folders) for words in statements)


class _Module:
    """A source file. Each view of it is worked out once, when it is first needed."""

    def __init__(self, path: str, text: str, *, is_changed: bool = False) -> None:
        self.path, self.text, self.is_changed = path, text, is_changed
        self.family, self.folder = _family_of(path) or "", dirname(path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def code(self) -> list[str]:
        """Its lines without comments and strings."""
        return _code_only(self.text, self.family).split("\n")

    @cached_property
    def imports(self) -> _Imports:
        return _Imports(self.text)

    @cached_property
    def declared(self) -> set[str]:
        """The names that it seems to declare: far quicker than parsing, and less exact."""
        return {"".join(groups) for groups in _DECLARED.findall(self.text)}

    @cached_property
    def uses(self) -> dict[str, list[tuple[int, _Reference]]]:
        """By name, each reference with its line, counted from 0."""
        uses = defaultdict(list)
        for number, line in enumerate(self.code):
            for reference in _references(line):
                uses[reference.name].append((number, reference))
        return uses

    @cached_property
    def parents(self) -> dict[Definition, Definition | None]:
        """Each definition, with the one that it is in."""
        parents: dict[Definition, Definition | None] = {}
        around: list[Definition] = []
        for definition in definitions(self.path, self.text):
            while around and around[-1].last < definition.last:
                around.pop()
            parents[definition] = around[-1] if around else None
            around.append(definition)
        return parents

    @cached_property
    def defined(self) -> dict[str, list[Definition]]:
        """By name, without what is local to a function."""
        defined = defaultdict(list)
        for definition, parent in self.parents.items():
            # A constructor has its class's name, and the class stands for both.
            if not (parent and (parent.is_function or parent.name == definition.name)):
                defined[definition.name].append(definition)
        return dict(defined)


class _Codebase:
    def __init__(self, changed: list[_Module], others: Iterator[_Module], names: set[str]) -> None:
        """Only `names` can be looked up, and a file with none of them is not kept."""
        wanted = {name.encode() for name in names}
        self._holding: defaultdict[tuple[str, str], list[_Module]] = defaultdict(list)
        self._declaring: dict[tuple[str, str], list[_Module]] = {}
        for module in (module for group in (changed, others) for module in group):
            # Several times as quick as a regular expression.
            words = module.text.encode(errors="replace").translate(_TO_SPACES).split()
            for word in wanted.intersection(words):
                self._holding[module.family, word.decode()].append(module)

    def holding(self, family: str, name: str) -> list[_Module]:
        return self._holding.get((family, name), [])

    def declaring(self, family: str, name: str) -> list[_Module]:
        """The files that are worth parsing for a definition of `name`."""
        if (family, name) not in self._declaring:
            modules = self.holding(family, name)
            if len(modules) > FEW_FILES:
                modules = [module for module in modules if name in module.declared]
            self._declaring[family, name] = modules if len(modules) <= MAX_DECLARERS else []
        return self._declaring[family, name]


@dataclass(frozen=True)
class _Altered:
    """A definition that the change removes, or whose signature it edits."""

    name: str
    called_as: str
    """For a constructor, its class's name."""
    is_method: bool


@dataclass(frozen=True)
class _Hunk:
    uses: dict[_Reference, int]
    """Each with the first line that has it, calls first."""
    added: set[int]
    altered: list[_Altered]


def with_related(change: Change, folder: Path | None) -> Change:
    """The change, with excerpts for each file that is a diff. `folder` is the project's."""
    modules = {
        file.path: _Module(file.path, file.whole or "", is_changed=True)
        for file in sorted(change.files, key=lambda file: file.path)
        if _family_of(file.path)
    }
    diffs = (file for file in change.files if file.is_diff and file.path in modules)
    hunks = {file.path: list(_hunks(file, modules[file.path])) for file in diffs}
    every = [hunk for group in hunks.values() for hunk in group]
    names = {use.name for hunk in every for use in hunk.uses}
    names |= {old.called_as for hunk in every for old in hunk.altered}
    if not names:
        return change
    codebase = _Codebase(list(modules.values()), _unchanged_modules(change, folder), names)

    def related(file: SourceFile) -> Iterator[Excerpt]:
        home = modules[file.path]
        for old in dict.fromkeys(old for hunk in hunks[file.path] for old in hunk.altered):
            for module, lines in _callers(codebase, home, old):
                yield Excerpt("use", old.name, module.path, _excerpt_text(lines, module.path))
        for hunk in hunks[file.path]:
            yield from islice(_definitions(codebase, home, hunk), DEFINITIONS_PER_HUNK)

    files = (
        replace(file, related=tuple(dict.fromkeys(related(file)))) if file.path in hunks else file
        for file in change.files
    )
    return replace(change, files=tuple(files))


def _hunks(file: SourceFile, home: _Module) -> Iterator[_Hunk]:
    before = _Module(file.path, file.before() or "")
    olds = {old.name: old for old in _altered_definitions(before, home)}
    for passage in file.passages:
        rows = rows_of(passage)
        changed = [row for row in rows if row.mark in (ADDED, REMOVED)]
        # A header's name may be on a line that is kept, above the parameter that is changed.
        words = dict.fromkeys(
            use.name for row in [*changed, *rows] for use in _references(row.text)
        )
        waiting = (olds[word] for word in words if word in olds)
        for start in range(0, len(changed), HUNK_LINES):
            part = changed[start : start + HUNK_LINES]
            uses: dict[_Reference, int] = {}
            for row in sorted(part, key=lambda row: row.mark != ADDED):
                for use in _references(_code_of(row, home)):
                    if row.mark == ADDED or use.name not in olds:
                        uses.setdefault(use, row.number)
            ordered = dict(sorted(uses.items(), key=lambda pair: not pair[0].is_call))
            added = {row.number for row in part if row.mark == ADDED}
            yield _Hunk(ordered, added, list(islice(waiting, ALTERED_PER_HUNK)))


def _code_of(row: Row, home: _Module) -> str:
    """An import counts for nothing: it lists names, and uses none."""
    if row.mark == ADDED and home.text and row.number <= len(home.code):
        return "" if row.number - 1 in home.imports.lines else home.code[row.number - 1]
    return "" if IMPORT.match(row.text) else _code_only(row.text, home.family)


def _definitions(codebase: _Codebase, home: _Module, hunk: _Hunk) -> Iterator[Excerpt]:
    resolved = set()
    for use, line in hunk.uses.items():
        if use.name in resolved or len(found := _candidates(codebase, home, use, line)) != 1:
            continue
        resolved.add(use.name)
        [(module, definition)] = found
        if module is not home or not (definition.holds(line) or definition.first in hunk.added):
            end = min(definition.last, definition.first + MAX_EXCERPT_LINES)
            text = _excerpt_text(module.lines[definition.first - 1 : end], module.path)
            yield Excerpt("definition", use.name, module.path, text)


def _excerpt_text(lines: list[str], path: str) -> str:
    # Masked before they are cut, since half a secret no longer looks like one.
    lines = masked_text("\n".join(lines), path).split("\n")
    kept = [line[:MAX_LINE_LENGTH] + CUT * (len(line) > MAX_LINE_LENGTH) for line in lines]
    text = dedent("\n".join(kept[:MAX_EXCERPT_LINES]))
    return f"{text}\n{CUT}" if len(lines) > MAX_EXCERPT_LINES else text


def _candidates(
    codebase: _Codebase, home: _Module, use: _Reference, line: int
) -> list[tuple[_Module, Definition]]:
    is_imported = (use.name if use.owner is None else use.owner) in home.imports
    is_own = use.owner in (None, "self", "this", "cls")
    may_be_elsewhere = is_imported or _needs_no_import(home, use)
    if (is_own or (may_be_elsewhere and not is_imported)) and (own := _matching(home, use)):
        in_class = [d for d in own if is_own and (c := home.parents[d]) and c.holds(line)]
        return [(home, definition) for definition in in_class or own]
    return _elsewhere(codebase, home, use, is_imported) if may_be_elsewhere else []


def _elsewhere(
    codebase: _Codebase, home: _Module, use: _Reference, is_imported: bool
) -> list[tuple[_Module, Definition]]:
    def nearness(module: _Module) -> tuple[int, bool, bool]:
        word = (use.owner or use.name) if is_imported else _module_name(module.path)
        closeness = home.imports.closeness(word, module.path)
        if use.owner is not None and not is_imported and home.family in IMPORTING_FAMILIES:
            return closeness // 2, False, False  # An object may come from anywhere.
        return closeness, module.is_changed, module.folder == home.folder

    others = (module for module in codebase.declaring(home.family, use.name) if module is not home)
    for (closeness, *_), group in groupby(sorted(others, key=nearness, reverse=True), nearness):
        if is_imported and not closeness:
            break  # It comes from a library.
        if found := [(m, d) for m in group for d in _matching(m, use, is_imported=is_imported)]:
            return found
    return []


def _needs_no_import(home: _Module, use: _Reference) -> bool:
    if use.name in COMMON_NAMES or not (use.is_call or use.name[0].isupper()):
        return False
    if home.family not in IMPORTING_FAMILIES or use.owner is not None:
        return True
    return home.imports.has_wildcard or not home.imports.lines


def _matching(module: _Module, use: _Reference, *, is_imported: bool = False) -> list[Definition]:
    found = module.defined.get(use.name, [])
    if len(found) > MAX_NAMESAKES:
        return []
    if module.family not in IMPORTING_FAMILIES:
        return found

    def fits(parent: Definition | None) -> bool:
        if parent is None:
            return use.owner is None or is_imported
        return use.owner == parent.name if is_imported else use.owner is not None

    return [definition for definition in found if fits(module.parents[definition])]


def _altered_definitions(before: _Module, after: _Module) -> list[_Altered]:
    found = []
    for name, olds in before.defined.items():
        headers = {_header(after, new) for new in after.defined.get(name, [])}
        if old := next((old for old in olds if _header(before, old) not in headers), None):
            parent = before.parents[old]
            if parent and name in _CONSTRUCTORS:
                found.append(_Altered(name, parent.name, False))
            elif not (parent and name in COMMON_NAMES):
                found.append(_Altered(name, name, parent is not None))
    return found


def _header(module: _Module, definition: Definition) -> str:
    """From its name's line to its body, without what a formatter may change."""
    end = min(definition.last, definition.first + MAX_HEADER_LINES)
    lines = dropwhile(
        lambda line: definition.name not in line or line.lstrip().startswith("@"),
        (line[:MAX_HEADER_WIDTH] for line in module.code[definition.first - 1 : end]),
    )
    text, depth = "\n".join(lines), 0
    # A constant's value is its body.
    ends = ("{", "\n", "=>") if definition.is_function else ("{", "\n", "=")
    for token in _HEADER_TOKEN.finditer(text, text.find(definition.name)):
        depth += (token[0] in "([") - (token[0] in ")]")
        if depth <= 0 and token[0] in ends:
            text = text[: token.start()]
            break
    return re.sub(r"\s|,(?=\s*\))", "", text)


def _callers(
    codebase: _Codebase, home: _Module, change: _Altered
) -> list[tuple[_Module, list[str]]]:
    """The lines around each use. Every file gives one use before any gives a second."""
    holding = codebase.holding(home.family, change.called_as)[:MAX_FILES_SEARCHED]
    ranked = [(_nearness(codebase, home, other, change), other) for other in holding]
    ranked.sort(key=lambda pair: (-pair[0], pair[1].is_changed, pair[1].path))
    by_file = ((other, _use_lines(other, change)) for nearness, other in ranked if nearness)
    files = list(islice(((other, lines) for other, lines in by_file if lines), MAX_USES))
    uses = ((m, lines[n]) for n in range(MAX_USES) for m, lines in files if n < len(lines))
    return [(module, _around(module, line)) for module, line in islice(uses, MAX_USES)]


def _nearness(codebase: _Codebase, home: _Module, other: _Module, change: _Altered) -> int:
    """How likely the name in `other` is the one from `home`. 0 if it must be another."""
    if other is home:
        return 0
    imports = other.imports
    if _module_name(home.path) in imports or imports.closeness(change.called_as, home.path):
        return 3
    if home.family in IMPORTING_FAMILIES and imports.lines and not change.is_method:
        return 0
    rivals = codebase.declaring(home.family, change.called_as)
    if any(rival is not home and change.called_as in rival.defined for rival in rivals):
        return 2 * (other.folder == home.folder and not change.is_method)
    return 1 + (other.folder == home.folder)


def _use_lines(module: _Module, change: _Altered) -> list[int]:
    if change.called_as in module.defined:
        return []
    places = module.uses.get(change.called_as, [])
    needs_dot = change.is_method and module.family in IMPORTING_FAMILIES
    lines = [n for n, use in places if not needs_dot or (use.owner is not None and use.is_call)]
    apart: list[int] = []
    # An import alone breaks too, but a call says more.
    for line in [n for n in lines if n not in module.imports.lines] or lines[:1]:
        if not apart or line > apart[-1] + LINES_AROUND:
            apart.append(line)
    return apart[:MAX_USES]


def _around(module: _Module, line: int) -> list[str]:
    """It stops at a blank line, past which the code is unrelated and may move by itself."""
    first = last = line
    while first > max(line - LINES_AROUND, 0) and module.lines[first - 1].strip():
        first -= 1
    while last < min(line + LINES_AROUND, len(module.lines) - 1) and module.lines[last + 1].strip():
        last += 1
    return module.lines[first : last + 1]


def _family_of(path: str) -> str | None:
    grammar = grammar_of(path)
    return grammar.family if grammar and kind_of(path) == "code" else None


def _code_only(text: str, family: str) -> str:
    """The same lines without comments and strings, except for what a string interpolates."""

    def blanked(match: re.Match[str]) -> str:
        inserted = re.findall(r"\{([^{}\n]*)\}", match[0]) if match[0][0] in "\"'" else []
        return f" {' '.join(inserted)} " + "\n" * match[0].count("\n")

    pattern = _NOT_CODE.get(family, f"{_STRING}|{_SINGLE}|{_SLASHES}")
    return re.sub(pattern, blanked, text, flags=re.DOTALL)


def _references(code: str) -> Iterator[_Reference]:
    previous, end = "", -1
    for match in _REFERENCE.finditer(code):
        dot, name, call = match.groups()
        owner = (previous if match.start() == end else "") if dot else None
        yield _Reference(name, owner, bool(call))
        previous, end = name, match.end(2)


@lru_cache(maxsize=4096)
def _module_name(path: str) -> str:
    """The word by which an import names the file."""
    file = PurePosixPath(path.replace("-", "_"))
    is_folder = file.stem in ("__init__", "index", "mod") or file.suffix == ".go"
    return file.parent.name if is_folder else file.name.partition(".")[0]


def _unchanged_modules(change: Change, folder: Path | None) -> Iterator[_Module]:
    """The project's other files in the change's languages. The limits cut the farthest ones."""
    if folder is None:
        return
    changed = {file.path for file in change.files}
    families, near = set(map(_family_of, changed)) - {None}, set(map(dirname, changed))
    # A file that the review was told to skip is not sent to a model by this way either.
    left_out = changed | {entry.file for entry in change.unread}
    paths = [p for p in project_files(folder) if _family_of(p) in families and p not in left_out]
    own = (p for p in paths if not reason_to_skip(p) and VENDORED_FOLDERS.isdisjoint(p.split("/")))
    room = MAX_BYTES
    for path in sorted(own, key=lambda p: dirname(p) not in near)[:MAX_INDEXED_FILES]:
        try:
            with (folder / path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError:
            continue
        if (room := room - len(data)) < 0:
            return
        if len(data) <= MAX_FILE_BYTES and (text := _text_of(data)):
            yield _Module(path, with_plain_ends(text) if "\r" in text else text)


def _text_of(data: bytes) -> str | None:
    # Detecting the encoding of thousands of files would take seconds.
    if b"\0" not in data and (text := data.decode(errors="replace")).count("\ufffd") == 0:
        return text.removeprefix("\ufeff")
    return decode(data)
