"""Reads YAML as plain data, within bounds, and remembers the line of every key."""

import difflib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

import yaml

from stretto.core import UsageError
from stretto.documents.text import read_text, text_in

MAX_DEPTH = 100

Place = Sequence[str | int]
"""The keys and positions that lead to a value."""

# YAML 1.2, where `no`, `on`, `1:30` and a date are text. So is `007`, which a number would change.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,99})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_ODD_COLON = re.compile(r" *[\w-]+(：[^:]*$|:[\xa0\u3000])")
_BREAK = re.compile("[\n\x85\u2028\u2029]")
_NUMBER, _TAG_OR_NUMBER = re.compile(r" #\d"), re.compile(r" #\w")


@dataclass(frozen=True)
class Limits:
    """All but `bytes` count with the aliases expanded."""

    bytes: int = 5_000_000
    depth: int = MAX_DEPTH
    values: int = 500_000
    characters: int = 50_000_000


@dataclass
class _Node:
    value: Any
    line: int
    children: dict[str | int, tuple[int, "_Node"]] = field(default_factory=dict)
    """Each with the line of its key."""
    values: int = 1
    characters: int = 0
    depth: int = 0


class YamlFile:
    """`value` holds dicts with text keys, lists, text, numbers, booleans and None."""

    def __init__(
        self,
        path: Path,
        encoding: str | None = None,
        limits: Limits | None = None,
        *,
        data: bytes | None = None,
    ) -> None:
        """Given `data`, it reads that, and `path` only names it in errors."""
        self.path = path
        self._limits = limits or Limits()
        self._anchors: dict[str, _Node] = {}
        if data is None:
            text = read_text(path, encoding, self._limits.bytes)
        else:
            text = text_in(io.BytesIO(data), str(path), encoding, self._limits.bytes)
        self._lines = _BREAK.split(text)
        self._ends_before = [0, *accumulate(end == "\n" for end in _BREAK.findall(text))]
        try:
            self._root = self._document(yaml.parse(text, yaml.CSafeLoader))
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except (yaml.YAMLError, UnicodeError) as error:  # A tag can spell any bytes.
            raise UsageError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None
        self.value: Any = self._root.value

    def line_of(self, place: Place) -> int:
        """The line of a key, or of the nearest one around it that the file has."""
        line, node = self._root.line, self._root
        for key in place:
            if key not in node.children:
                break
            line, node = node.children[key]
        return self._in_an_editor(line)

    def error(self, place: Place, message: str) -> UsageError:
        """An error that gives the file, the line and the key."""
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
        told = f"{key.lstrip('.')}: {message}" if key else message
        return UsageError(f"{self.path}, line {self.line_of(place)}: {told}")

    def _at(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {self._in_an_editor(line)}: {message}")

    def _in_an_editor(self, line: int) -> int:
        """The parser knows more kinds of line break, and adds one after the last line."""
        return self._ends_before[min(line, len(self._ends_before)) - 1] + 1

    def _text_of_line(self, number: int) -> str:
        return "".join(self._lines[number - 1 : number])

    def _too_deep(self, line: int) -> UsageError:
        return self._at(line, f"this is nested more than {self._limits.depth} deep.")

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> UsageError:
        mark = error.context_mark if "expected ':'" in str(error.problem) else error.problem_mark
        number = mark.line + 1 if mark else 1
        line = self._text_of_line(number)
        if "nesting depth" in str(error.problem):  # The parser reads ahead, and has its own bound.
            return self._too_deep(number)
        if re.match(r" *[\t\u3000\xa0]", line):
            fix = "Indent with plain spaces."
        elif line.startswith("```"):
            fix = "Remove the ``` lines, which are Markdown."
        elif odd := [
            n for n in (number - 1, number) if n and _ODD_COLON.match(self._text_of_line(n))
        ]:
            number, fix = odd[0], "After a key, write a plain colon and a plain space."
        else:
            fix = "Check the indentation, and put quotes around text that holds : # { or [."
        return self._at(number, f"this is not valid YAML ({error.problem}). {fix}")

    def _document(self, events: Iterator[yaml.Event]) -> _Node:
        root = _Node(None, 1)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(events), events, 0)
                if root.value is not None and node.value is not None:
                    raise self._at(_line(event), "a second document starts here. Remove the ---.")
                root = root if node.value is None else node
        return root

    def _node(self, event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> _Node:
        line, tag = _line(event), getattr(event, "tag", None)
        if tag and tag != "tag:yaml.org,2002:str":
            raise self._at(line, f"the tag {tag} is not allowed. If it is text, put it in quotes.")
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._at(
                    line, f"*{event.anchor} names no earlier anchor. Quote it if it is text."
                )
            node = self._anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            if is_plain := not (event.style or tag):
                self._refuse_cut_off_text(event)
            node = _Node(
                _scalar(event.value) if is_plain else event.value, line, characters=len(event.value)
            )
        elif depth < self._limits.depth:
            node = self._collection(event, events, depth + 1)
        if depth >= self._limits.depth or depth + node.depth > self._limits.depth:
            raise self._too_deep(line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _refuse_cut_off_text(self, event: yaml.ScalarEvent) -> None:
        """YAML would take the end of `Where is order #12?` for a comment."""
        end, words = event.end_mark, event.value.split()
        if not (
            end and words and end.line < len(self._lines) and _scalar(event.value) == event.value
        ):
            return
        rest = (_TAG_OR_NUMBER if len(words) > 1 else _NUMBER).match(
            self._lines[end.line], end.column
        )
        if rest:
            fix = "Put the text in quotes, or a space after the # of a comment."
            raise self._at(end.line + 1, f"the text would be cut off at the #. {fix}")

    def _collection(self, start: yaml.Event, events: Iterator[yaml.Event], depth: int) -> _Node:
        is_list, node = isinstance(start, yaml.SequenceStartEvent), _Node(None, _line(start))
        most = self._limits
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            key = len(node.children) if is_list else self._key(event, node)
            child = self._node(event if is_list else next(events), events, depth)
            node.children[key] = _line(event), child
            node.values += child.values
            node.characters += child.characters
            node.depth = max(node.depth, child.depth + 1)
            if node.values > most.values or node.characters > most.characters:
                limit = f"{most.values:,} values or {most.characters:,} characters"
                raise self._at(_line(event), f"with its aliases expanded, it is over {limit}.")
        self._merge(node)
        values = {key: child.value for key, (_, child) in node.children.items()}
        node.value = list(values.values()) if is_list else values
        return node

    def _key(self, event: yaml.Event, mapping: _Node) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            raise self._at(_line(event), "a key must be text. Put quotes around {{ a template }}.")
        if not event.style and event.value[:1].isspace():  # As pasted from a web page.
            raise self._at(_line(event), "this is not an ordinary space. Indent with plain spaces.")
        if event.value in mapping.children:
            first = self._in_an_editor(mapping.children[event.value][0])
            raise self._at(
                _line(event), f"the key {event.value!r} is a duplicate of line {first}. Remove one."
            )
        return str(event.value)

    def _merge(self, mapping: _Node) -> None:
        if "<<" not in mapping.children:
            return
        line, merged = mapping.children.pop("<<")
        many = isinstance(merged.value, list)
        for source in [child for _, child in merged.children.values()] if many else [merged]:
            if not isinstance(source.value, dict):
                raise self._at(line, "<< takes a mapping, or a list of them.")
            for key, child in source.children.items():
                mapping.children.setdefault(key, child)


def likely(wrong: str, known: Sequence[str]) -> str:
    """The likely fix for an unknown key or name."""
    folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(wrong.casefold(), folded, 1):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) and not text.isdigit() else text
