"""Tracked changes: what differs between two wordings, and how it is written into Word's runs."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher
from itertools import accumulate, count
from typing import Literal

from stretto.teams.contract.documents.word.package import (
    Element,
    W,
    find,
    has,
    make,
    name_of,
    parent_of,
)
from stretto.teams.contract.documents.word.reading import (
    CELL_SEPARATOR,
    CHARACTERS,
    Fragment,
    WordPassage,
)

AUTHOR = "Stretto"
_ONCE_DELETED = {W + "t": W + "delText", W + "instrText": W + "delInstrText"}
_STRIKES = ("strike", "dstrike")
_LINKS = ("hyperlink", "fldSimple", "smartTag")

Side = Literal["before", "after"]

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_REVISION_WRAPPERS = ("ins", "del", "moveTo")

_IDEOGRAPHS = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_IDEOGRAPHS}]+(?:['’][a-z]+)?|.", re.DOTALL)
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；]")
_BRIDGE = 3
"""Two changes become one unless this many words, or Chinese characters, stand between them."""
_EXACT_TOKENS = 600
_MAX_TOKENS = 8_000
"""Comparing takes quadratic time, so a long stretch is compared roughly, and a longer one not."""


@dataclass(frozen=True)
class Replacement:
    start: int
    end: int
    new: str


def timestamp() -> str:
    """Local time, as Word writes and reads it, despite the Z."""
    return datetime.now().astimezone().strftime("%Y-%m-%dT%H:%M:00Z")


def revision(name: str, *children: Element) -> Element:
    """It has no id until `number_revisions` gives it one."""
    return make(name, *children, author=AUTHOR, date=timestamp())


def number_revisions(stories: list[Element]) -> None:
    """Give an id to each new revision, and to the second half of one that was cut in two."""
    marks = [e for story in stories for e in story.iter(W + "*") if e.get(W + "id") is not None]
    taken = {mark.get(W + "id") for mark in marks}
    unused = (str(number) for number in count(1) if str(number) not in taken)
    seen: set[str | None] = {None}
    for story in stories:
        for mark in story.iterfind(f".//*[@{W}author]"):
            if name_of(mark) == "comment" or name_of(mark).endswith("RangeStart"):
                continue
            if mark.get(W + "id") in seen:
                mark.set(W + "id", next(unused))
            seen.add(mark.get(W + "id"))


def can_track(passage: WordPassage, change: Replacement) -> bool:
    """Not across cells, nor in a control whose text Word fills in itself."""
    offset, touched = 0, []
    for fragment in passage.fragments:
        start, offset = offset, offset + len(fragment.text)
        if fragment.text.strip() and start < change.end and offset > change.start:
            touched.append(fragment)
    return any(map(_is_text, passage.fragments)) and all(map(_is_text, touched))


def track(passage: WordPassage, change: Replacement) -> None:
    span = cover(passage, change.start, change.end)
    covered = passage.fragments[span]
    model = _formatting_model(passage, span)
    for node in _deletable(covered):
        _delete(node)
    if change.new:
        _insert(passage, change, inserted_run(change.new, model))


def inserted_run(text: str, model: Element | None) -> Element:
    """A run that looks like the one that holds `model`, but is never struck out."""
    run = make("r")
    if (formatting := _formatting(model)) is not None:
        kept = (e for e in formatting if not e.get(W + "author") and name_of(e) not in _STRIKES)
        run.append(make("rPr", *map(deepcopy, kept)))
    for part in filter(None, re.split(r"([\n\t])", text)):
        run.append(
            make("br") if part == "\n" else make("tab") if part == "\t" else _text_node(part)
        )
    return run


def track_mark(paragraph: Element, name: str) -> None:
    """Record that the paragraph's mark was inserted (`ins`) or deleted (`del`)."""
    if (properties := find(paragraph, "pPr")) is None:
        paragraph.insert(0, properties := make("pPr"))
    if (mark := find(properties, "rPr")) is None:
        closing = sum(name_of(child) in ("sectPr", "pPrChange") for child in properties)
        properties.insert(len(properties) - closing, mark := make("rPr"))
    mark.insert(int(has(mark, "ins")), revision(name))


def cover(passage: WordPassage, start: int, end: int) -> slice:
    """The fragments between two offsets, with the empty ones at either end."""
    _cut(passage, start)
    _cut(passage, end)
    first, last, offset = 0, 0, 0
    for fragment in passage.fragments:
        first += offset < start
        offset += len(fragment.text)
        last += offset <= end
    return slice(first, max(first, last))


def outside_revisions(node: Element, side: Side) -> Element:
    """What starts or ends with this node, with room on that side in nobody's tracked change."""
    element = _own_run(node)
    while name_of(parent_of(element)) in _REVISION_WRAPPERS:
        _split(element, side)
        element = parent_of(element)
    return element


def differences(old: str, new: str) -> list[Replacement]:
    """In order and apart. Where both wordings have the same cells, no change leaves its cell."""
    old_cells, new_cells = old.split(CELL_SEPARATOR), new.split(CELL_SEPARATOR)
    if len(old_cells) != len(new_cells):
        old_cells, new_cells = [old], [new]
    changes, offset = [], 0
    for before, after in zip(old_cells, new_cells, strict=True):
        changes += [
            Replacement(offset + c.start, offset + c.end, c.new) for c in _changes(before, after)
        ]
        offset += len(before) + len(CELL_SEPARATOR)
    return changes


def paired_lines(old: list[str], new: list[str]) -> list[str]:
    """What each old line becomes. A line that is added joins its neighbour, after a break."""
    head, tail = _common_ends(old, new, spare=1)
    room, middle = len(old) - head - tail, new[head : len(new) - tail]
    middle = [*middle[: room - 1], "\n".join(middle[room - 1 :])]
    return [*new[:head], *middle, *[""] * (room - len(middle)), *new[len(new) - tail :]]


def _is_text(fragment: Fragment) -> bool:
    if fragment.node is None:
        return False
    controls = fragment.node.iterancestors(W + "sdt")
    settings = {name_of(e) for control in controls for e in control.iterfind(f"{W}sdtPr/*")}
    is_typed = name_of(fragment.node) in ("t", "delText", "sym", *CHARACTERS)
    return is_typed and not settings & {"dataBinding", "checkbox"}


def _field_step(fragment: Fragment) -> str | None:
    return None if fragment.node is None else fragment.node.get(W + "fldCharType")


def _deletable(covered: list[Fragment]) -> list[Element]:
    """The text, and each field that lies wholly in it: left behind, it would fill itself again."""
    doomed = {at for at, fragment in enumerate(covered) if fragment.text}
    begun = []
    for at, fragment in enumerate(covered):
        if _field_step(fragment) == "begin":
            begun.append(at)
        elif _field_step(fragment) == "end" and begun:
            field = range(begun.pop(), at + 1)
            doomed.update(field if doomed.intersection(field) else ())
    return [node for at in sorted(doomed) if (node := covered[at].node) is not None]


def _delete(node: Element) -> None:
    run = _own_run(node)
    node.tag = _ONCE_DELETED.get(str(node.tag), node.tag)
    deletion = run.getprevious()
    if deletion is None or deletion.tag != W + "del" or deletion.get(W + "id") is not None:
        run.addprevious(deletion := revision("del"))
    deletion.append(run)


def _insert(passage: WordPassage, change: Replacement, run: Element) -> None:
    fragments = passage.fragments
    empty = cover(passage, change.end, change.end)
    # After a field that ends here, and before one that begins.
    opening = (at for at in range(empty.start, empty.stop) if _field_step(fragments[at]) == "begin")
    position = next(opening, empty.stop)
    earlier = [fragment.node for fragment in fragments[:position] if fragment.node is not None]
    later = [fragment.node for fragment in fragments[position:] if fragment.node is not None]
    starts_cell = position == 0 or fragments[position - 1].node is None
    side: Side = "before" if later and starts_cell else "after"
    neighbour = later[0] if side == "before" else earlier[-1]
    adds_only = change.start == change.end
    _put(revision("ins", run), side, _beside(neighbour, side, leave_controls=adds_only))
    fragments.insert(position, Fragment("", run[-1]))


def _beside(node: Element, side: Side, *, leave_controls: bool) -> Element:
    """What to put new text next to, so that it does not lengthen a link that it only touches."""
    element = outside_revisions(node, side)
    while (wrapper := parent_of(element))[0 if side == "before" else -1] is element:
        if name_of(wrapper) in _LINKS:
            element = wrapper
        elif leave_controls and name_of(wrapper) == "sdtContent":
            element = parent_of(wrapper)
        else:
            break
    return element


def _formatting(node: Element | None) -> Element | None:
    return None if node is None else find(node.getparent(), "rPr")


def _formatting_model(passage: WordPassage, span: slice) -> Element | None:
    """Most of what is replaced, or else the plainer neighbour: the other is a title or a term."""

    def texts(fragments: list[Fragment]) -> list[Fragment]:
        return [fragment for fragment in fragments if fragment.text and fragment.node is not None]

    def ornaments(fragment: Fragment) -> int:
        return 0 if (formatting := _formatting(fragment.node)) is None else len(formatting)

    if replaced := texts(passage.fragments[span]):
        return max(replaced, key=lambda fragment: len(fragment.text)).node
    neighbours = (
        texts(passage.fragments[: span.start])[-1:] + texts(passage.fragments[span.stop :])[:1]
    )
    return min(neighbours, key=ornaments).node


def _text_node(text: str) -> Element:
    node = make("t")
    node.text = text
    node.set(_SPACE, "preserve")
    return node


def _put(new: Element, side: Side, neighbour: Element) -> None:
    (neighbour.addprevious if side == "before" else neighbour.addnext)(new)


def _own_run(node: Element) -> Element:
    """The node's run, with all else moved out of it."""
    while name_of(parent_of(node)) != "r":
        node = parent_of(node)
    _split(node, "before")
    _split(node, "after")
    return parent_of(node)


def _cut(passage: WordPassage, offset: int) -> None:
    for position, fragment in enumerate(passage.fragments):
        if 0 < offset < len(fragment.text):
            halves = [
                Fragment(fragment.text[:offset], fragment.node),
                Fragment(fragment.text[offset:]),
            ]
            if fragment.node is not None and fragment.node.tag in (W + "t", W + "delText"):
                whole = fragment.node.text or ""
                rest = _text_node(whole[offset:])
                rest.tag = fragment.node.tag
                fragment.node.text = whole[:offset]
                fragment.node.set(_SPACE, "preserve")
                fragment.node.addnext(rest)
                halves[1] = Fragment(halves[1].text, rest)
            passage.fragments[position : position + 1] = halves
            return
        offset -= len(fragment.text)


def _split(child: Element, side: Side) -> None:
    """Move its siblings on one side into a copy of their parent."""
    parent = parent_of(child)
    formatting = find(parent, "rPr")
    siblings = [e for e in child.itersiblings(preceding=side == "before") if e is not formatting]
    if siblings:
        twin = parent.makeelement(parent.tag, parent.attrib)
        _put(twin, side, parent)
        twin.extend([] if formatting is None else [deepcopy(formatting)])
        twin.extend(reversed(siblings) if side == "before" else siblings)


def _common_ends(old: Sequence[str], new: Sequence[str], spare: int = 0) -> tuple[int, int]:
    """How many parts both start with, and then end with. At least `spare` are left between."""
    most = min(len(old), len(new)) - spare
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    return head, tail


def _changes(old: str, new: str) -> list[Replacement]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, tokens))] for tokens in (before, after))
    changes, i, j = [], 0, 0
    for next_i, next_j, size in _kept(before, after):
        if (i, j) != (next_i, next_j):
            changes.append(Replacement(old_at[i], old_at[next_i], new[new_at[j] : new_at[next_j]]))
        i, j = next_i + size, next_j + size
    return changes


def _kept(before: list[str], after: list[str]) -> list[tuple[int, int, int]]:
    """The stretches to leave alone: where each starts in both wordings, and its length."""
    head, tail = _common_ends(before, after)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    inner = []
    if max(len(old), len(new)) <= _MAX_TOKENS:
        matches = SequenceMatcher(
            None, old, new, autojunk=len(new) > _EXACT_TOKENS
        ).get_matching_blocks()
        inner = [
            (head + i, head + j, n) for i, j, n in matches if _words(old[i : i + n]) >= _BRIDGE
        ]
    kept = [(0, 0, head), *inner, (len(before) - tail, len(after) - tail, tail)]
    return [kept[0], *_outside_rewrites(kept, before), kept[-1]]


def _outside_rewrites(
    kept: list[tuple[int, int, int]], before: list[str]
) -> list[tuple[int, int, int]]:
    """A phrase that survives by chance, between two longer changes, goes with them."""
    worth_keeping = []
    for (i0, j0, n0), (i, j, n), (i1, j1, _) in zip(kept, kept[1:], kept[2:], strict=False):
        change_before, change_after = max(i - i0, j - j0) - n0, max(i1 - i, j1 - j) - n
        whole_sentence = len(_SENTENCE_END.findall("".join(before[i : i + n]))) > 1
        if whole_sentence or n > min(change_before, change_after):
            worth_keeping.append((i, j, n))
    return worth_keeping


def _words(tokens: list[str]) -> int:
    return sum(token[0].isalnum() for token in tokens)
