"""Tools with which a model lists, reads and searches a project.

Every answer is bounded, and says what it leaves out. A model's mistake gets an answer too, and is
never an error.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache, wraps
from inspect import signature
from itertools import accumulate, islice
from typing import Any, ParamSpec

from stretto.workspace.syntax import Definition, definitions
from stretto.workspace.tree import Tree

MAX_READ_CHARACTERS = 20_000
MAX_FOUND_CHARACTERS = 6_000
MAX_LINE_LENGTH, MAX_HIT_LENGTH = 500, 160
MAX_PATTERN_LENGTH = 1_000
MAX_LISTED = 150
MIN_HITS_SHOWN, MAX_HITS_SHOWN = 3, 60
"""In one file, and in all."""
MAX_MATCHING_FILES = 60
MAX_DEFINITIONS = 5
MASK = "[redacted]"

# It is not UTF-8, so no pattern matches it.
_UNMATCHABLE = b"\xff"
_P = ParamSpec("_P")


class _Mistake(Exception):
    """What to tell the model."""


class Reader:
    """Answers questions about one tree. Its methods block, and may be called from any thread."""

    def __init__(
        self,
        tree: Tree,
        mask: Callable[[str, str], str] = lambda text, path: text,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        """`mask` puts `MASK` for each secret in a whole file. `aliases` also name paths."""
        self._tree, self._aliases = tree, aliases or {}
        self._masked = lru_cache(512)(mask)
        self._definitions = lru_cache(512)(definitions)

    def list_files(self, path: str = "") -> str:
        paths = self._under(path)
        if len(paths) <= MAX_LISTED:
            return _by_folder(paths)
        top = posixpath.commonpath(paths)
        prefix = f"{top}/" if top else ""
        counts = Counter("".join(p.removeprefix(prefix).partition("/")[:2]) for p in paths)
        folders = [f"{name} ({count})" for name, count in counts.items() if name.endswith("/")]
        rows = folders + [name for name in counts if not name.endswith("/")]
        rest = len(rows) - MAX_LISTED
        note = [f"[{rest:,} more. Narrow the path with a glob.]"] * (rest > 0)
        return "\n".join([f"{len(paths):,} files in {prefix or './'}", *rows[:MAX_LISTED], *note])

    def read(self, path: str, start: int = 1, end: int = 0) -> str:
        path = self._file(path)
        if (text := self._tree.text(path)) is None:
            raise _Mistake(
                f"{path} has no text to show: it is binary, too large, a link, or not at hand."
            )
        text = self._masked(text, path)
        lines, start = _lines(text), max(start, 1)
        if start > len(lines):
            raise _Mistake(f"{path} has {len(lines)} lines.")
        if 0 < end < start:
            raise _Mistake(f"The end is before the start. {path} has {len(lines)} lines.")
        last = min(end, len(lines)) if end > 0 else len(lines)
        return self._excerpt(path, text, start, last, MAX_READ_CHARACTERS)

    def definition(self, name: str, path: str = "") -> str:
        *owners, word = re.split(r"\.|::", name := name.strip().removesuffix("()"))
        files = _definers_first(self._matching(_compiled(_as_word(word)), self._under(path)), word)
        if owners and owners[-1]:  # A common method is defined in more files than are parsed.
            files = _definers_first(files, owners[-1])
        found: list[tuple[bool, str, str, Definition]] = []
        for file, raw in files[:MAX_MATCHING_FILES]:
            defined = self._definitions(file, text := self._masked(raw, file))
            reached = 0
            for each in (each for each in defined if each.name == word and each.last > reached):
                reached = each.last  # A constructor is shown with its class.
                # A method of Go names its type in its first line, and a module is its path.
                around = f"{file} {_scope(defined, each.first)} {_lines(text)[each.first - 1]}"
                is_meant = set(owners[-1:]) <= set(re.findall(r"[\w$]+", around))
                found.append((is_meant, file, text, each))
        found = [each for each in found if each[0]] or found
        if not found:
            return f"No definition of {name} was found. Its uses:\n{self.uses(word, path)}"
        if len(found) > MAX_DEFINITIONS:
            places = [f"{self._shown(f)}:{d.first}-{d.last}" for _, f, _, d in found]
            return f"{name} has several definitions. Give a path, or read one of: {_some(places)}"
        room = MAX_READ_CHARACTERS // len(found)
        return "\n\n".join(self._excerpt(f, t, d.first, d.last, room) for _, f, t, d in found)

    def search(self, pattern: str, path: str = "") -> str:
        compiled, paths = _compiled(pattern), self._under(path)
        return self._report(compiled, self._matching(compiled, paths))

    def uses(self, name: str, path: str = "") -> str:
        word = re.split(r"\.|::", name.strip().removesuffix("()"))[-1]
        compiled = _compiled(_as_word(word))
        files = _definers_first(self._matching(compiled, self._under(path)), word)
        return self._report(compiled, files, word)

    # Paths

    def _plain(self, path: str) -> str:
        if (path := path.strip()) in self._aliases:
            return self._aliases[path]
        return posixpath.normpath("/" + path.replace("\\", "/")).lstrip("/")

    def _shown(self, path: str) -> str:
        return f"./{path}" if path in self._aliases else path

    def _file(self, given: str) -> str:
        paths = self._under(given)
        if len(paths) > 1:
            raise _Mistake(f"{given or '.'} is not one file. It holds:\n{self.list_files(given)}")
        return paths[0]

    def _under(self, given: str) -> Sequence[str]:
        """The files that a path, a folder or a glob names."""
        path, every = self._plain(given), self._tree.paths
        if not path and every:
            return every
        if exact := [p for p in every if p == path or p.startswith(f"{path}/")]:
            return exact
        if re.search(r"[*?{]", path):
            glob = _compiled(_from_glob(path))
            if matches := [p for p in every if glob.search(p.encode(errors="replace"))]:
                return matches
        near = _near(path, every)
        advice = f" Did you mean: {', '.join(near)}" if near else ""
        raise _Mistake(f"No file matches {given[:200] or '.'}.{advice}")

    # Reading

    def _excerpt(self, path: str, text: str, first: int, last: int, room: int) -> str:
        lines, rows = _lines(text), list[str]()
        for number in range(first, last + 1):
            row = f"{number} {_clipped(lines[number - 1], MAX_LINE_LENGTH)}".rstrip()
            if (room := room - len(row) - 1) < 0:
                break
            rows.append(row)
        reached = first + len(rows) - 1
        rows.insert(0, f"{self._shown(path)}:{first}-{reached} of {len(lines)}")
        if reached < last:
            later = [d for d in self._definitions(path, text) if reached < d.first <= last]
            if len(later) > 60:  # Then only the outermost are named.
                ends = accumulate((d.last for d in later), max, initial=0)
                later = [d for d, end in zip(later, ends, strict=False) if d.first > end]
            outline = _some([f"{d.name} {d.first}" for d in later], 60)
            rows.append(f"[Go on with start={reached + 1}.{f' Below: {outline}' * bool(later)}]")
        return "\n".join(rows)

    # Searching

    def _matching(self, pattern: Any, paths: Sequence[str]) -> list[tuple[str, str]]:
        """The files that may match once they are masked, which is too slow to do to them all."""
        texts = self._tree.texts(paths)
        return sorted((p, text) for p, text in texts if pattern.search(_searchable(text)))

    def _report(self, pattern: Any, files: list[tuple[str, str]], name: str = "") -> str:
        # Nothing is told of a file until it is masked. Even a count would confirm a guess.
        masked = ((path, self._masked(raw, path)) for path, raw in files)
        matching = ((p, text, hits) for p, text in masked if (hits := _hits(pattern, text)))
        found = list(islice(matching, MAX_MATCHING_FILES))
        if not found:
            return "No matches."
        share = _share([len(hits) for _, _, hits in found])
        rows, room, unshown = list[str](), MAX_FOUND_CHARACTERS, list[str]()
        for path, text, hits in found:
            if room <= 0:
                unshown.append(f"{self._shown(path)} ({len(hits)})")
                continue
            section = "\n".join(self._section(path, text, hits, share, name))
            rows.append(section)
            room -= len(section)
        if unshown:
            rows.append(f"[Also in {', '.join(unshown)}. Give a path to see these.]")
        if next(matching, None):
            rows.append(f"[More than {MAX_MATCHING_FILES} files match. Narrow the search.]")
        return "\n".join(rows)

    def _section(
        self, path: str, text: str, hits: dict[int, int], share: int, name: str
    ) -> Iterator[str]:
        lines, defined = _lines(text), self._definitions(path, text)
        named = (d for d in defined if d.name == name)
        defining = {next((n for n in range(d.first, d.last + 1) if n in hits), 0) for d in named}
        shown = sorted(sorted(hits, key=lambda number: number not in defining)[:share])
        yield self._shown(path)
        last_scope = ""
        for number in shown:
            scope = _scope(defined, number)
            if scope != last_scope:
                yield f" in {scope}:" if scope else " at the top level:"
            last_scope, line = scope, lines[number - 1]
            start = max(hits[number] - MAX_HIT_LENGTH // 2, 0) * (len(line) > MAX_HIT_LENGTH)
            part = "…" * bool(line[:start].strip()) + line[start:].strip()
            mark = " [definition]" * (number in defining)
            yield f"  {number}{mark} {_clipped(part, MAX_HIT_LENGTH)}"
        if rest := sorted(hits.keys() - set(shown)):
            yield f"  [more on lines {_some(list(map(str, rest)), 12)}]"


def tools_for(head: Reader, base: Reader | None = None) -> list[Callable[..., str]]:
    """For an agent's `tools`. With a `base`, each can be asked about that version too."""
    before = base or head

    def reader(in_base: bool) -> Reader:
        return before if in_base else head

    def list_files(path: str = "", base: bool = False) -> str:
        """List the files in a folder, or those that match a glob."""
        return reader(base).list_files(path)

    def read(
        path: str = "", start: int = 1, end: int = 0, name: str = "", base: bool = False
    ) -> str:
        """Read a file's lines from start to end (default: all). Or give a name, such as parse or
        Parser.parse, to read that definition whole; then path is optional."""
        asked = reader(base)
        return asked.definition(name, path) if name.strip() else asked.read(path, start, end)

    def search(pattern: str, path: str = "", base: bool = False) -> str:
        """Find the lines that match an RE2 regex. path is a file, a folder or a glob."""
        return reader(base).search(pattern, path)

    def uses(name: str, path: str = "", base: bool = False) -> str:
        """Find an identifier's definitions and uses, by its spelling."""
        return reader(base).uses(name, path)

    every: list[Callable[..., str]] = [list_files, read, search, uses]
    return [_as_tool(function, has_base=base is not None) for function in every]


def _as_tool(function: Callable[_P, str], *, has_base: bool) -> Callable[_P, str]:
    @wraps(function)
    def answer(*arguments: _P.args, **keywords: _P.kwargs) -> str:
        try:
            return function(*arguments, **keywords)
        except _Mistake as mistake:
            return str(mistake)

    words = (function.__doc__ or "").split()
    answer.__doc__ = " ".join(words) + " With base, as it was before the change." * has_base
    declared = signature(function)
    kept = [p for p in declared.parameters.values() if has_base or p.name != "base"]
    vars(answer)["__signature__"] = declared.replace(parameters=kept)
    return answer


def _compiled(pattern: str) -> Any:
    """RE2 takes linear time. It cannot look around either, so no match depends on a secret."""
    import re2

    if not 0 < len(pattern) <= MAX_PATTERN_LENGTH or r"\C" in pattern.replace("\\\\", ""):
        raise _Mistake(rf"Give a pattern of 1 to {MAX_PATTERN_LENGTH} characters, without \C.")
    options = re2.Options()
    options.never_nl, options.never_capture, options.log_errors = True, True, False
    try:
        return re2.compile(b"(?m)" + pattern.encode(errors="replace"), options)
    except re2.error as error:
        fault = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
        raise _Mistake(
            f"The regex is not valid: {fault}. Escape literal brackets. RE2 has no lookaround."
        ) from None


def _as_word(name: str) -> str:
    if not name:
        raise _Mistake("Give a name.")
    # RE2's word boundary knows only ASCII.
    first, last = (r"\b" * bool(re.match(r"\w", c, re.ASCII)) for c in (name[0], name[-1]))
    return first + re.escape(name) + last


def _from_glob(glob: str) -> str:
    """It may start at any folder, and it covers what a matching folder holds."""
    meanings = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    if glob.count("{") == glob.count("}") > 0:
        meanings |= {"{": "(", ",": "|", "}": ")"}
    parts = re.findall(r"(?s)\*\*/?|.", glob)
    return f"(^|/){''.join(meanings.get(part, re.escape(part)) for part in parts)}($|/)"


def _searchable(text: str) -> bytes:
    return text.encode(errors="replace").replace(MASK.encode(), _UNMATCHABLE)


def _hits(pattern: Any, text: str) -> dict[int, int]:
    """The number of each matching line, with the column at which it matches."""
    data, hits = _searchable(text), {}
    position, number = 0, 1
    while position < len(data) and (match := pattern.search(data, position)):
        start = data.rfind(b"\n", 0, match.start()) + 1
        if start == len(data):
            break
        number += data.count(b"\n", position, start)
        hits[number] = len(data[start : match.start()].decode(errors="replace"))
        position, number = data.find(b"\n", start) + 1 or len(data), number + 1
    return hits


def _definers_first(files: list[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    """A guess from the text, so that a common name's definition is among the files shown."""
    keyword = r"\b(def|class|func|function|fn|fun|type|struct|interface|enum|trait|const|let|var)"
    word = _as_word(name)
    receiver = r"(\([^)]*\) |\(\w+ \*?)?"  # In Go, it names a method's type.
    defining = _compiled(rf"{keyword}\*? {receiver}{word}|^{word}.*=|{word}\([^()]*\)[^()]*\{{$")
    return sorted(files, key=lambda file: not defining.search(_searchable(file[1])))


def _share(counts: list[int]) -> int:
    """How many hits to show of each file, so that a few full files do not crowd out the rest."""
    shares = range(MAX_HITS_SHOWN, MIN_HITS_SHOWN, -1)
    fitting = (n for n in shares if sum(min(count, n) for count in counts) <= MAX_HITS_SHOWN)
    return next(fitting, MIN_HITS_SHOWN)


def _scope(defined: Sequence[Definition], line: int) -> str:
    return ".".join(each.name for each in defined if each.holds(line))[-MAX_HIT_LENGTH:]


def _near(path: str, paths: Sequence[str]) -> list[str]:
    """The files and folders with the same name or a like one, the most alike first."""
    by_name: dict[str, set[str]] = {}
    for each in {*paths, *map(posixpath.dirname, paths)} - {""}:
        by_name.setdefault(posixpath.basename(each).lower(), set()).add(each)
    name = posixpath.basename(path[-200:]).lower()
    names = [name] if name in by_name else get_close_matches(name, by_name, 5, 0.7)
    return get_close_matches(path[-200:], [p for n in names for p in by_name[n]], 5, 0)


def _by_folder(paths: Sequence[str]) -> str:
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(posixpath.dirname(path) or ".", []).append(posixpath.basename(path))
    return "\n".join(f"{folder}/: {', '.join(names)}" for folder, names in folders.items())


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _clipped(line: str, length: int) -> str:
    return line if len(line) <= length else f"{line[:length]}…"


def _some(items: list[str], most: int = 30) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + f" and {rest:,} more" * (rest > 0)
