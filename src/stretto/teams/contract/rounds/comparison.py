"""Finds what became of each request, and each change that the other side made.

With their tracked changes rejected, the returned draft must be the one that was sent, with each of
its tracked changes accepted or rejected. Whatever else differs was changed without tracking. A
tracked change in our name is read as accepted, so one that we did not make is found too.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise, product
from operator import attrgetter, itemgetter

from stretto.teams.contract.documents.model import Document, Stretch
from stretto.teams.contract.report import Change, Outcome, Round, Segment
from stretto.teams.contract.rounds.alignment import Hunk, Word, hunks, key_of
from stretto.teams.contract.rounds.drafts import Draft, Reading, body_of, margins_of, note_marks

_APART = 6
"""Two differences are one change, unless this many plain words stand between them."""
_CONTEXT = 14
_BRIDGE = 2
_MOST_MIXED = 4
_MOST_WEIGHED = 200_000
"""Characters times tracked changes. Past it, the nearest reading of a passage is not sought."""
_MOST_OPEN = 64
_SHORTEST_MOVE = 8
_CITING = re.compile(r"(?i)(?:sections?|clauses?|articles?|paragraphs?|§|第)$")
_NUMERAL = re.compile(r"\d+(?:\.\d+)*|[一二三四五六七八九十百]+|\b[IVXL]+\b")
_BOTH_NUMBERS = re.compile(r"(?:\d+\.\d*)?\[\d+\.\d*\]")
"""LibreOffice prints a renumbered clause with its new number and its old one."""
_PAGE = re.compile(r"page\d+(?:(?:of|/)\d+)?|[第共]\d+页|^\d{1,4}|\d{1,4}$")
_AS_WRITTEN = attrgetter("text", "inserted_by", "deleted_by")


def compare(
    sent: Document, returned: Document, author: str | None = None, party: str | None = None
) -> Round:
    """Our changes are `author`'s. Without one they are `party`'s, or else the latest author's."""
    if not (author := author and author.strip()):
        authors = sent.markup.authors
        author = (
            party if party in (authors or returned.markup.authors) else next(iter(authors), None)
        )
    loosely = sent.format != returned.format
    ours, theirs = (body_of(each, loosely=loosely) for each in (sent, returned))
    comparison = _Comparison(sent, returned, author)
    passages = list(comparison.passages(ours, theirs))
    if sent.format == returned.format == "docx":
        passages += comparison.passages(margins_of(sent), margins_of(returned))
    changes = [*_changes(passages), *_new_margins(sent, returned, ours)]
    return Round(
        previous=sent.name,
        author=author,
        changes=tuple(sorted(changes, key=lambda change: not change.untracked)),
        unread=bool(sent.unread),
    )


class _Comparison:
    def __init__(self, sent: Document, returned: Document, author: str | None) -> None:
        self.sent, self.returned, self.author = sent, returned, author
        self._renumbered: set[tuple[str, str]] = set()
        # A note's mark is text in a PDF, where it clings to a word or opens the note.
        is_converted = sent.format != returned.format
        self._marks = note_marks(sent) | note_marks(returned) if is_converted else set()
        # A PDF's reader may leave a header in the text, where the other format has it apart.
        self._margins = [
            {_PAGE.sub("", key_of(text, loosely=True)) for text in _margin_texts(each)} - {""}
            for each in (sent, returned)
            if is_converted
        ]

    def is_ours(self, author: str | None) -> bool:
        return author is not None and author == self.author

    def is_theirs(self, author: str | None) -> bool:
        return author not in (None, self.author)

    def before_ours(self, stretch: Stretch) -> bool:
        return not (self.is_ours(stretch.inserted_by) or self.is_theirs(stretch.deleted_by))

    def before_theirs(self, stretch: Stretch) -> bool:
        return not (self.is_theirs(stretch.inserted_by) or self.is_ours(stretch.deleted_by))

    def passages(self, sent: Draft, returned: Draft) -> Iterator["_Passage"]:
        """The places where the drafts differ or have a tracked change, a paragraph at most each."""
        for (s, r), (s_end, r_end) in self._regions(sent, returned):
            ours, theirs = sent.part(s, s_end), returned.part(r, r_end)
            base = theirs.reading(self.before_theirs)
            if [*map(_AS_WRITTEN, ours.stretches)] == [*map(_AS_WRITTEN, theirs.stretches)]:
                # Untouched. Matched by its words, one that repeats could seem to have moved.
                settled = _keeping(ours, map(self.before_theirs, ours.stretches))
                cuts = [(at, at) for at in sorted({0, *ours.line_starts(), len(ours)})]
            else:
                settled = _settled(ours, base, (self.before_theirs, self.before_ours))
                cuts = _line_cuts(ours, settled.reading(_is_live), theirs, base)
            for (i, j), (i_end, j_end) in pairwise(cuts):
                yield _Passage(
                    self,
                    ours.part(i, i_end),
                    settled.part(i, i_end),
                    theirs.part(j, j_end),
                    returned.at(r + j).clause if returned.stretches else None,
                    r + j == 0 or returned.part(r + j - 1, r + j).stretches[0].text == "\n",
                )

    def differences(self, old: Reading, new: Reading) -> list[Hunk]:
        """Without those of spacing and numbering."""
        if old.key == new.key:
            return []
        return [h for h in hunks(old.words, new.words) if self._matters(old.words, new.words, h)]

    def _matters(self, old: Sequence[Word], new: Sequence[Word], hunk: Hunk) -> bool:
        sides = old[hunk.i : hunk.i_end], new[hunk.j : hunk.j_end]
        before, after = ("".join(w.key for w in side if not w.is_number) for side in sides)
        if before == after or len({"".join(word.key for word in side) for side in sides}) == 1:
            return False
        if not (before and after) and _BOTH_NUMBERS.fullmatch(before + after):
            return False
        for margins, one, other in zip(
            self._margins, (before, after), (after, before), strict=False
        ):
            if not one and _PAGE.sub("", other) in margins:
                return False
        words, places = (old, hunk[:2]) if before else (new, hunk[2:])
        if not (before and after) and all(self._is_mark(words, at) for at in range(*places)):
            return False
        # A reference that follows its clause's new number says what it said before.
        is_cited = hunk.i and _CITING.match(old[hunk.i - 1].key)
        return not (is_cited and (before, after) in self._renumbered)

    def _is_mark(self, words: Sequence[Word], at: int) -> bool:
        word = words[at]
        is_apart = not word.opens_line and words[at - 1].end < word.start
        return word.is_number or (word.key in self._marks and not is_apart)

    def _regions(self, sent: Draft, returned: Draft) -> list[tuple[tuple[int, int], ...]]:
        """The start and the end, in both drafts, of what lies between runs of shared words."""
        ours = sent.reading(lambda _: True).words
        theirs = returned.reading(lambda _: True).words
        found = [Hunk(0, 0, 0, 0), *hunks(ours, theirs), Hunk(len(ours), 0, len(theirs), 0)]
        edges = [(0, 0)]
        for one, other in pairwise(found):
            pairs = zip(ours[one.i_end : other.i], theirs[one.j_end : other.j], strict=True)
            for is_plain, group in groupby(
                pairs, lambda pair: _is_plain(sent, pair[0]) and _is_plain(returned, pair[1])
            ):
                if is_plain and len(run := list(group)) >= _APART:
                    context = min(_CONTEXT, len(run) // 2)
                    edges += [(a.start, b.start) for a, b in (run[context], run[-context])]
                    for a, b in run[context::_APART]:
                        self._note_numbers(sent.at(a.start).clause, returned.at(b.start).clause)
        edges.append((len(sent), len(returned)))
        return list(zip(edges[::2], edges[1::2], strict=True))

    def _note_numbers(self, old: int | None, new: int | None) -> None:
        if old and new:
            numbers = self.sent.clause(old).number, self.returned.clause(new).number
            before, after = map(_NUMERAL.search, numbers)
            if before and after:
                self._renumbered.add((before[0], after[0]))


@dataclass(frozen=True)
class _Passage:
    """One place in both drafts."""

    comparison: _Comparison
    sent: Draft
    settled: Draft
    """`sent`, with what accepting and rejecting seems to have removed marked as deleted."""
    returned: Draft
    near: int | None
    """The returned clause at its start."""
    opens_line: bool

    @cached_property
    def original(self) -> Reading:
        return self.sent.reading(self.comparison.before_ours)

    @cached_property
    def asked(self) -> Reading:
        return self.sent.reading(_is_live)

    @cached_property
    def now(self) -> Reading:
        return self.returned.reading(_is_live)

    @cached_property
    def authors(self) -> tuple[str, ...]:
        """Of the tracked changes to its words in the returned draft."""
        marked = (stretch for stretch in self.returned.stretches if self.returned.key(stretch))
        names = (name for s in marked for name in (s.inserted_by, s.deleted_by))
        return tuple(dict.fromkeys(name for name in names if name is not None))

    @cached_property
    def outcome(self) -> Outcome | None:
        differences = self.comparison.differences
        if not differences(self.original, self.asked):
            return None
        if not differences(self.asked, self.now):
            return "pending" if self.authors else "accepted"
        return "changed" if differences(self.original, self.now) else "refused"

    @cached_property
    def concealed(self) -> tuple[Segment, ...]:
        """The difference that no tracked change of theirs shows."""
        comparison, expected = self.comparison, self.settled.reading(_is_live)
        base = self.returned.reading(comparison.before_theirs)
        if not any(map(comparison.is_theirs, self.authors)) and self._is_settled_by_halves():
            expected = self.asked
        if found := comparison.differences(expected, base):
            return self._excerpt(_segments(expected, base, found))
        # Words that we are said to have struck out would come back if that were rejected.
        if self.is_forged and comparison.sent.markup.authors:
            return self.difference(self.original, self.returned.reading(comparison.before_ours))
        return ()

    @cached_property
    def is_forged(self) -> bool:
        """Whether a tracked change in our name has words that we did not send there."""
        sent = self.original.key, self.asked.key, "".join(map(self.sent.key, self.sent.stretches))
        return any(
            not any(self.returned.key(stretch) in text for text in sent)
            for stretch in self.returned.stretches
            if any(map(self.comparison.is_ours, (stretch.inserted_by, stretch.deleted_by)))
        )

    def _is_settled_by_halves(self) -> bool:
        """Half of a replacement, accepted alone, leaves words that neither side proposed."""
        for group in _groups(self.sent):
            stretches = [self.sent.stretches[at] for at in group]
            kept = [at for at in group if _is_live(self.settled.stretches[at])]
            whole = (filter(way, stretches) for way in (_is_live, self.comparison.before_ours))
            left = "".join(self.sent.key(self.sent.stretches[at]) for at in kept)
            if all(left != "".join(map(self.sent.key, way)) for way in whole):
                return True
        return False

    def difference(self, old: Reading, new: Reading) -> tuple[Segment, ...]:
        found = self.comparison.differences(old, new)
        return self._excerpt(_segments(old, new, found)) if found else ()

    def _excerpt(self, segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
        """With a mark where its paragraph goes on."""
        more = (Segment("same", "…"),)
        is_cut = bool(self.now.words) and not self.now.ends_line
        return more * (not self.opens_line) + segments + more * is_cut

    def change(self) -> Change | None:
        difference = self.difference(self.asked, self.now)
        if not (difference or self.outcome or self.concealed):
            return None
        comparison = self.comparison
        here, there = _clause_of(self.returned, self.now), _clause_of(self.sent, self.asked)
        return Change(
            clause=here or self.near,
            sent_as=comparison.sent.clause(there).citation if there else "",
            outcome=self.outcome,
            untracked=bool(self.concealed),
            in_your_name=bool(self.concealed) and self.is_forged,
            authors=tuple(filter(comparison.is_theirs, self.authors)),
            sent=self.asked.between(0, len(self.asked.words)).strip(),
            returned=self.now.between(0, len(self.now.words)).strip(),
            request=self.difference(self.original, self.asked),
            difference=difference,
            concealed=self.concealed,
        )


def _changes(passages: Sequence[_Passage]) -> Iterator[Change]:
    """A paragraph that was deleted in one place and added in another is one change, a move."""
    found = [(passage, change) for passage in passages if (change := passage.change())]
    added = defaultdict(list)
    for at, (passage, _) in enumerate(found):
        if len(passage.now.key) >= _SHORTEST_MOVE and not (passage.asked.key or passage.outcome):
            added[passage.now.key].append(at)
    changes = {at: change for at, (_, change) in enumerate(found)}
    for at, (passage, change) in enumerate(found):
        places = added[passage.asked.key] or added[passage.original.key]
        if places and passage.asked.key and not passage.now.key:
            arrival = changes.pop(place := places.pop(0))
            moved = replace(passage, returned=found[place][0].returned)
            changes[at] = replace(
                change,
                clause=arrival.clause,
                moved=True,
                outcome=moved.outcome,
                untracked=change.untracked or arrival.untracked,
                returned=arrival.returned,
                difference=moved.difference(moved.asked, moved.now),
                concealed=(),
            )
    return iter(changes.values())


def _new_margins(sent: Document, returned: Document, body: Draft) -> Iterator[Change]:
    """Other formats mark no header as such, so only words that were not sent at all are found."""
    if sent.format == returned.format == "docx":
        return
    text = key_of("".join([*_margin_texts(sent), body.reading(_is_live).text]), loosely=True)
    for caveat in returned.caveats:
        key = key_of(caveat.text, loosely=True)
        if caveat.kind == "margin" and not all(part in text for part in _PAGE.split(key)):
            added = (Segment("inserted", caveat.text),)
            yield Change(
                clause=None, untracked=True, returned=caveat.text, difference=added, concealed=added
            )


def _margin_texts(document: Document) -> Iterator[str]:
    yield from (caveat.text for caveat in document.caveats if caveat.kind == "margin")
    yield from ("".join(stretch.text for stretch in line) for line in document.markup.margins)


def _is_live(stretch: Stretch) -> bool:
    return stretch.deleted_by is None


def _is_plain(draft: Draft, word: Word) -> bool:
    first, last = bisect_right(draft.starts, word.start) - 1, bisect_left(draft.starts, word.end)
    return not any(stretch.is_tracked for stretch in draft.stretches[first:last])


def _clause_of(draft: Draft, reading: Reading) -> int | None:
    marked = (stretch.clause for stretch in draft.stretches if stretch.is_tracked)
    return next(marked, draft.at(reading.words[-1].start).clause if reading.words else None)


def _groups(draft: Draft) -> list[list[int]]:
    """The tracked stretches that touch, such as a deletion and what replaces it, by position."""
    runs = groupby(range(len(draft.stretches)), lambda at: draft.stretches[at].is_tracked)
    return [list(run) for is_tracked, run in runs if is_tracked]


_Sides = Sequence[Callable[[Stretch], bool]]
"""For each side, whether a stretch is left if only that side's changes are accepted."""


def _ways(stretches: Sequence[Stretch], sides: _Sides) -> list[tuple[bool, ...]]:
    """Which of a group may be left: all accepted, all rejected, one side's, and other mixtures."""
    ways = [tuple(map(_is_live, stretches)), tuple(s.inserted_by is None for s in stretches)]
    ways += [tuple(map(side, stretches)) for side in sides]
    kinds = list(dict.fromkeys((s.inserted_by, s.deleted_by) for s in stretches))
    for kept in product((False, True), repeat=len(kinds)) if len(kinds) <= _MOST_MIXED else ():
        ways.append(tuple(kept[kinds.index((s.inserted_by, s.deleted_by))] for s in stretches))
    return list(dict.fromkeys(ways))


def _settled(sent: Draft, base: Reading, sides: _Sides) -> Draft:
    """`sent`, with each tracked change accepted or rejected so as to come nearest to `base`."""
    groups = {each[0]: _ways([sent.stretches[at] for at in each], sides) for each in _groups(sent)}
    return _keeping(sent, _exact(sent, groups, base.key) or _nearest(sent, groups, base))


def _keeping(sent: Draft, kept: Iterable[bool]) -> Draft:
    marked = zip(sent.stretches, kept, strict=True)
    return Draft([replace(s, deleted_by=None if keep else "") for s, keep in marked], sent.loosely)


_Ways = dict[int, list[tuple[bool, ...]]]
"""By the position of a group's first stretch."""


def _exact(sent: Draft, groups: _Ways, wanted: str) -> list[bool] | None:
    steps: list[dict[int, tuple[int, tuple[bool, ...]]]] = [{0: (0, ())}]
    at = 0
    while at < len(sent.stretches):
        ways, reached = groups.get(at, [(True,)]), dict[int, tuple[int, tuple[bool, ...]]]()
        for way in ways:
            kept = zip(sent.stretches[at : at + len(way)], way, strict=True)
            text = "".join(sent.key(stretch) for stretch, keep in kept if keep)
            for offset in steps[-1]:
                if wanted.startswith(text, offset) and len(reached) < _MOST_OPEN:
                    reached.setdefault(offset + len(text), (offset, way))
        steps.append(reached)
        at += len(ways[0])
    if (offset := len(wanted)) not in steps[-1]:
        return None
    chosen = []
    for reached in reversed(steps):
        offset, way = reached[offset]
        chosen.append(way)
    return [keep for way in reversed(chosen) for keep in way]


def _nearest(sent: Draft, groups: _Ways, base: Reading) -> list[bool]:
    def distance(kept: list[bool]) -> int:
        found = hunks(sent.keeping(kept).words, base.words)
        return sum(hunk.i_end - hunk.i + hunk.j_end - hunk.j for hunk in found)

    best = [_is_live(stretch) for stretch in sent.stretches]
    if groups:
        best = min(best, [stretch.inserted_by is None for stretch in sent.stretches], key=distance)
    if len(groups) * (len(sent) + len(base.text)) <= _MOST_WEIGHED:
        for at, ways in groups.items():
            best = min(([*best[:at], *w, *best[at + len(w) :]] for w in ways), key=distance)
    return best


def _line_cuts(
    sent: Draft, settled: Reading, returned: Draft, base: Reading
) -> list[tuple[int, int]]:
    """Where a paragraph starts in either draft, and the same place in the other."""
    old, new = settled.words, base.words
    onward: dict[int, int] = {}
    back: dict[int, int] = {}
    i = j = 0
    for hunk in [*hunks(old, new), Hunk(len(old), len(old), len(new), len(new))]:
        places = [(i + n, j + n) for n in range(hunk.i - i + 1)]
        if hunk.i == hunk.i_end or hunk.j == hunk.j_end:
            places += product(range(hunk.i, hunk.i_end + 1), range(hunk.j, hunk.j_end + 1))
        for x, y in places:
            onward.setdefault(x, y)
            back[y] = x
        i, j = hunk.i_end, hunk.j_end
    ours, theirs = sent.line_starts(), returned.line_starts()
    old_at, new_at = [word.start for word in old], [word.start for word in new]

    def lines_before(word: int, words: Sequence[Word], lines: list[int]) -> list[int]:
        first = bisect_left(lines, words[word - 1].end if word else 0)
        return lines[first : bisect_right(lines, words[word].start) if word < len(words) else None]

    pins = [
        *_struck_in_both(_struck_lines(sent, old_at), _struck_lines(returned, new_at), back),
        (len(sent), len(returned)),
    ]
    cuts = set(pins)
    for start in ours:
        if (word := onward.get(bisect_left(old_at, start))) is not None:
            least = pins[bisect_right(pins, start, key=itemgetter(0)) - 1][1]
            lines = lines_before(word, new, theirs)[:1] if word else [0]
            cuts |= {(start, max(line, least)) for line in lines}
    for start in theirs:
        if (word := back.get(bisect_left(new_at, start))) is not None:
            most = pins[bisect_left(pins, start, key=itemgetter(1))][0]
            lines = lines_before(word, old, ours)[-1:] or [0] * (not word)
            cuts |= {(min(line, most), start) for line in lines}
    ordered = [(0, 0)]
    for cut in sorted(cuts):
        if cut[1] >= ordered[-1][1] and cut != ordered[-1]:
            ordered.append(cut)
    return ordered


_Line = tuple[int, str, tuple[int, int]]


def _struck_in_both(
    ours: Iterable[_Line], theirs: Iterable[_Line], back: dict[int, int]
) -> list[tuple[int, int]]:
    """Such a paragraph has no words to be placed by, so its ends are paired by its text."""
    struck: dict[tuple[int | None, str], deque[tuple[int, int]]] = defaultdict(deque)
    for word, key, line in theirs:
        struck[back.get(word), key].append(line)
    pins = [(0, 0)]
    for word, key, line in ours:
        if (twins := struck[word, key]) and (twin := twins.popleft())[0] >= pins[-1][1]:
            pins += zip(line, twin, strict=True)
    return pins


def _struck_lines(draft: Draft, words: Sequence[int]) -> Iterator[_Line]:
    """For each line in which none of `words` starts: the next word, its text and its ends."""
    for start, end in pairwise([0, *draft.line_starts()]):
        word, key = (
            bisect_left(words, start),
            "".join(map(draft.key, draft.part(start, end).stretches)),
        )
        if key and word == bisect_left(words, end):
            yield word, key, (start, end)


def _segments(old: Reading, new: Reading, found: Sequence[Hunk]) -> tuple[Segment, ...]:
    """A word or two that survive between changes by chance go with them."""
    merged = [found[0]]
    for hunk in found[1:]:
        if hunk.i - merged[-1].i_end < _BRIDGE:
            merged[-1] = merged[-1]._replace(i_end=hunk.i_end, j_end=hunk.j_end)
        else:
            merged.append(hunk)
    segments, at = [], 0
    for hunk in merged:
        segments += [
            Segment("same", new.between(at, hunk.j)),
            Segment("deleted", old.between(hunk.i, hunk.i_end)),
            Segment("inserted", new.between(hunk.j, hunk.j_end)),
        ]
        at = hunk.j_end
    segments.append(Segment("same", new.between(at, len(new.words))))
    return tuple(segment for segment in segments if segment.text)
