"""The names that code uses, and where it imports them from, as far as patterns can tell."""

import builtins
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

# In these, a function of another file cannot be used without an import.
IMPORTING_FAMILIES = ("python", "javascript")

# Every pattern ends at the end of the text if it must, so that none is tried twice.
_STRING = r'''""".*?(?:"""|\Z)|"(?>(?:[^"\\\n]|\\.)*)"?'''
_SINGLE = r"""'''.*?(?:'''|\Z)|'(?>(?:[^'\\\n]|\\.)*)'?"""
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_NOT_CODE = {
    **dict.fromkeys(["python", "ruby", "bash"], rf"{_STRING}|{_SINGLE}|#[^\n]*"),
    "rust": rf"{_STRING}|{_SLASHES}",
    "lua": rf"{_STRING}|{_SINGLE}|--[^\n]*",
}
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


@dataclass(frozen=True)
class Reference:
    name: str
    owner: str | None
    """What stands before its dot: empty if that is no name, and None if there is no dot."""
    is_call: bool


def code_only(text: str, family: str) -> str:
    """The same lines without comments and strings, but for what is set into a string."""

    def blanked(match: re.Match[str]) -> str:
        inserted = re.findall(r"\{([^{}\n]*)\}", match[0]) if match[0][0] in "\"'" else []
        return f" {' '.join(inserted)} " + "\n" * match[0].count("\n")

    pattern = _NOT_CODE.get(family, f"{_STRING}|{_SINGLE}|{_SLASHES}")
    return re.sub(pattern, blanked, text, flags=re.DOTALL)


def references(code: str) -> Iterator[Reference]:
    previous, end = "", -1
    for match in _REFERENCE.finditer(code):
        dot, name, call = match.groups()
        owner = (previous if match.start() == end else "") if dot else None
        yield Reference(name, owner, bool(call))
        previous, end = name, match.end(2)


def seems_to_declare(text: str) -> set[str]:
    """Far quicker than parsing, and less exact."""
    return {"".join(groups) for groups in _DECLARED.findall(text)}


class Imports:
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
        if any(module_name(path) in words for words in statements):
            return 2
        folders = [".", *path.replace("-", "_").split("/")[:-1]]
        return any(not words.isdisjoint(folders) for words in statements)


@lru_cache(maxsize=4096)
def module_name(path: str) -> str:
    """The word by which an import names the file."""
    file = PurePosixPath(path.replace("-", "_"))
    is_folder = file.stem in ("__init__", "index", "mod") or file.suffix == ".go"
    return file.parent.name if is_folder else file.name.partition(".")[0]
