"""What a small model is told of the project. It has no tools, so code chooses for it."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain

from stretto import Profile
from stretto.documents.python import parse
from stretto.teams.build.briefing import CONVENTIONS, fenced, prompt_budget
from stretto.teams.build.definitions import Definition
from stretto.teams.review.filetypes import kind_of, reason_to_skip
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.snapshot import Snapshot
from stretto.workspace.syntax import definitions

_MAX_FILES_SEARCHED = 1000
_MAX_SEARCHED_BYTES = 200_000
_DECLARATION = re.compile(r"^(?:export|pub|public|func|function|def|class|module)\b.{1,120}", re.M)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[\u4e00-\u9fff]{2}")


def describe(
    project: Snapshot, topic: str, files: Collection[str], names: Collection[str], profile: Profile
) -> str:
    """`files` are the ones to be changed. They come last, so that the rest stays in a cache."""
    if not project.paths:
        return "The project is empty."
    room, ranked = prompt_budget(profile), _ranked(project, topic)
    present = [path for path in files if project.text(path)]
    own = [
        listing(path, project.text(path) or "", room // 2 // len(present), names)
        for path in present
    ]
    conventions = [
        listing(path, project.text(path) or "", room // 12)
        for path in filter(CONVENTIONS.fullmatch, project.paths)
    ]
    sections = [
        _section("Files", _by_relevance(project.paths, ranked), room // 10),
        _section("Conventions", conventions, room // 8),
        _section("Utilities to prefer", _outlines(project, ranked, files), room // 5),
    ]
    return "\n\n".join(filter(None, [*sections, *own]))


def listing(path: str, text: str, room: int, names: Collection[str] = ()) -> str:
    """If the file is too long: the definitions of `names`, and as much of its start as fits."""
    if len(text.encode()) <= room:
        return fenced(path, text, is_python=is_module(path))
    lines, chosen = text.split("\n"), set[int]()
    named = (range(d.first - 1, d.last) for d in definitions(path, text) if d.name in names)
    for number in dict.fromkeys(chain(*sorted(named, key=len), range(len(lines)))):
        if (room := room - len(lines[number].encode()) - 1) < 0:
            break
        chosen.add(number)
    parts = "\n".join(
        line if number in chosen else "[lines left out]"
        for number, line in enumerate(lines)
        if number in chosen or number == 0 or number - 1 in chosen
    )
    return fenced(f"{path} (only parts of it)", parts, is_python=is_module(path))


def definition_files(project: Snapshot) -> dict[str, str]:
    """The Python file that defines each public name, where only one does."""
    paths = [path for path in _sources(project) if is_module(path) and not is_test(path)]
    project.clone.fetch(paths := paths[:_MAX_FILES_SEARCHED])
    places = [(name, p) for p in paths for name, _ in _definitions(project.text(p) or "")]
    counts = Counter(name for name, _ in places)
    return {name: path for name, path in places if counts[name] == 1}


def method_names(project: Snapshot, files: Iterable[str], prose: str) -> set[str]:
    """Those that are only methods in the files, or that the prose spells as in `Cart.total`."""
    modules = filter(None, (parse(project.text(path) or "") for path in filter(is_module, files)))
    outer = [node for module in modules for node in module.body if isinstance(node, Definition)]
    members = (part for node in outer if isinstance(node, ast.ClassDef) for part in node.body)
    names = {part.name for part in members if isinstance(part, Definition)}
    names.update(re.findall(r"\b[A-Z]\w*\.(\w+)", prose, re.ASCII))
    return names - {node.name for node in outer}


def _sources(project: Snapshot) -> list[str]:
    """Settings are not among them, because they may hold keys."""
    entries = project.clone.entries
    return [
        path
        for path in project.paths
        if kind_of(path) == "code" and "." in path[1:] and not reason_to_skip(path)
        if path not in entries or entries[path].size <= _MAX_SEARCHED_BYTES
    ]


def _ranked(project: Snapshot, topic: str) -> list[str]:
    """The source files, by how many of the topic's rarer words they have."""
    wanted = _words(topic)
    paths = sorted(_sources(project), key=lambda path: -len(wanted & _words(path)))
    project.clone.fetch(paths := paths[:_MAX_FILES_SEARCHED])
    found = {path: wanted & _words(f"{path} {project.text(path) or ''}") for path in paths}
    spread = Counter(word for words in found.values() for word in words)

    def score(path: str) -> float:
        return sum((3 if word in path else 1) / spread[word] for word in sorted(found[path]))

    return sorted((path for path in paths if project.text(path)), key=score, reverse=True)


def _words(text: str) -> set[str]:
    return {word.lower() for word in set(_WORD.findall(text))}


def _by_relevance(paths: list[str], ranked: list[str]) -> list[str]:
    return list(dict.fromkeys([*(path for path in paths if "/" not in path), *ranked, *paths]))


def _outlines(project: Snapshot, paths: list[str], shown: Collection[str]) -> Iterator[str]:
    for path in (path for path in paths if not is_test(path) and path not in shown):
        text = project.text(path) or ""
        lines = (
            [line for _, line in _definitions(text)]
            if is_module(path)
            else _DECLARATION.findall(text)
        )
        if lines:
            yield "\n  ".join([f"{path}:", *lines[:30]])


@lru_cache(maxsize=2 * _MAX_FILES_SEARCHED)
def _definitions(source: str) -> list[tuple[str, str]]:
    """The name and a summary of each public function and class."""
    module = parse(source)
    nodes = [n for n in (module.body if module else ()) if isinstance(n, Definition)]
    return [(node.name, _summary(node)) for node in nodes if not node.name.startswith("_")]


def _summary(node: Definition) -> str:
    if isinstance(node, ast.ClassDef):
        fields = [ast.unparse(part) for part in node.body if isinstance(part, ast.AnnAssign)]
        methods = [
            f"{p.name}({ast.unparse(p.args)})" for p in node.body if isinstance(p, ast.FunctionDef)
        ]
        head = f"class {node.name}: {'; '.join([*fields, *methods][:12])}"
    else:
        gives = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        head = f"def {node.name}({ast.unparse(node.args)}){gives}"
    purpose = (ast.get_docstring(node) or "").partition("\n")[0]
    return f"{head}  # {purpose}" if purpose else head


def _section(title: str, items: Iterable[str], room: int) -> str:
    """As many whole items as fit."""
    kept, left_out = [], 0
    for item in items:
        if (size := len(item.encode()) + 1) <= room:
            kept.append(item)
            room -= size
        else:
            left_out += 1
    more = [f"({left_out:,} more are not shown)"] if left_out else []
    return "\n".join([f"# {title}", *kept, *more]) if kept else ""
