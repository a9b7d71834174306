"""How the team's agents are made, and what they are told of the project within their context."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from stretto import Agent, Profile, model_profile
from stretto.documents.python import parse
from stretto.teams.build.report import Decision, Task
from stretto.teams.review.filetypes import kind_of, reason_to_skip
from stretto.teams.settings import Adjustment, Prompts, temperature_for
from stretto.workspace.edits import is_module, is_test
from stretto.workspace.installers import is_manifest
from stretto.workspace.snapshot import Snapshot

prompt = Prompts("stretto.teams.build")

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_BYTES_PER_TOKEN = 3
_MOST_TOKENS = 30_000
_SMALL_MODEL_TOKENS = 1500
_MAX_FILES_SEARCHED = 1000
_MAX_SEARCHED_BYTES = 200_000
_LINES_AROUND_A_MENTION = 30
_CONVENTIONS = re.compile(
    r"(agents|claude|conventions|contributing|style)\.md|\.editorconfig", re.I
)
_DECLARATION = re.compile(r"^(?:export|pub|public|func|function|def|class|module)\b.{1,120}", re.M)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[\u4e00-\u9fff]{2}")


@dataclass(frozen=True, kw_only=True)
class Brief:
    project: str
    requirement: str
    decisions: tuple[Decision, ...] = ()
    task: Task | None = None
    """None where the task is the whole requirement, and a paraphrase could only mislead."""
    material: str = ""
    """What this call alone needs, such as the failures to fix."""
    target: str = ""
    """What to write."""


@dataclass(frozen=True)
class Role:
    name: str
    adjustment: Adjustment

    @property
    def profile(self) -> Profile:
        return model_profile(self.adjustment.model)

    def agent(self, job: str, output: Any, form: str = "", **options: Any) -> Agent[Brief, Any]:
        """The part that all agents share comes first, so that a model has it in its cache."""
        own = self.adjustment.brief(prompt(job))
        options["temperature"] = temperature_for(self.adjustment.model, options.get("temperature"))
        return Agent(
            self.name,
            prompt("system"),
            input=Brief,
            output=output,
            prompt="".join([prompt("brief"), own, prompt(form) if form else ""]),
            **options,
            **self.adjustment.options,
        )


def prompt_budget(profile: Profile) -> int:
    """The bytes of project that a prompt may hold. The rest is for the task and the reply."""
    most = _SMALL_MODEL_TOKENS if profile.small else _MOST_TOKENS
    return _BYTES_PER_TOKEN * min(profile.context_tokens // 3, most)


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
        for path in filter(_CONVENTIONS.fullmatch, project.paths)
    ]
    sections = [
        _section("Files", _by_relevance(project.paths, ranked), room // 10),
        _section("Conventions", conventions, room // 8),
        _section("Utilities to prefer", _outlines(project, ranked, files), room // 5),
    ]
    if not profile.small:  # More code slows a small model, and gets copied into its reply.
        related = [
            p for p in project.paths if is_manifest(p) and "/" not in p and not reason_to_skip(p)
        ]
        related += ranked
        left = room - sum(len(text.encode()) for text in [*sections, *own])
        texts = (
            listing(p, project.text(p) or "", room)
            for p in dict.fromkeys(related)
            if p not in files
        )
        sections.append(_section("Related files", texts, left))
    return "\n\n".join(filter(None, [*sections, *own]))


def listing(path: str, text: str, room: int, names: Collection[str] = ()) -> str:
    """The file in a fence longer than any in it. If it is too long, the parts that use `names`."""
    title = path
    if len(text.encode()) > room:
        title, text = f"{path} (only parts of it)", _excerpt(text, names, room)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{title}:\n{fence}{'python' * is_module(path)}\n{text.rstrip()}\n{fence}"


def definition_files(project: Snapshot) -> dict[str, str]:
    """The Python file that defines each public name, where only one does."""
    paths = [path for path in _sources(project) if is_module(path) and not is_test(path)]
    project.clone.fetch(paths := paths[:_MAX_FILES_SEARCHED])
    places = [(name, p) for p in paths for name, _ in _definitions(project.text(p) or "")]
    counts = Counter(name for name, _ in places)
    return {name: path for name, path in places if counts[name] == 1}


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


def _excerpt(text: str, names: Collection[str], room: int) -> str:
    lines, reach = text.split("\n"), _LINES_AROUND_A_MENTION
    mentions = [n for n, line in enumerate(lines) if any(name in line for name in names)]
    near = [n for at in mentions for n in range(max(at - 3, 0), min(at + reach, len(lines)))]
    chosen = set()
    for number in dict.fromkeys([*near, *range(len(lines))]):
        if (room := room - len(lines[number].encode()) - 1) < 0:
            break
        chosen.add(number)
    return "\n".join(
        line if number in chosen else "[lines left out]"
        for number, line in enumerate(lines)
        if number in chosen or number == 0 or number - 1 in chosen
    )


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
