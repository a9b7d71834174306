"""What a specialist is told beside a chunk: the guidelines, the purpose, and related code."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from stretto import Profile, context
from stretto.teams.review.change import REMOVED, Change, Excerpt, SourceFile
from stretto.teams.review.chunks import Chunk, chunk_size
from stretto.teams.review.language import Language


@dataclass(frozen=True)
class Background:
    guidelines: str = ""
    purpose: str = ""
    related: tuple[Excerpt, ...] = ()
    language: Language = "en"


class Briefing:
    """Each part has a fixed share of the room, so that a change to one leaves the others alone."""

    def __init__(self, change: Change, profile: Profile, language: Language) -> None:
        room = chunk_size(profile) // 2
        self._change, self._is_small = change, profile.small
        self._shares = {"guidelines": room // 2, "description": room // 6, "related": room // 3}
        # A small model only picks from the checklist, which has no guidelines and is translated.
        self._language: Language = "en" if profile.small else language
        self._guidelines = "" if profile.small else change.guidelines
        self._files = {file.path: _Index(file) for file in change.files}

    def warn_of_cuts(self) -> None:
        for name in ("guidelines", "description"):
            size, share = len(getattr(self._change, name).encode()), self._shares[name]
            if size > share and not self._is_small:
                context().warn(f"the model read {share:,} of the {size:,} bytes of the {name}")

    def on(self, chunk: Chunk) -> Background | None:
        index, share = self._files[chunk.path], self._shares["description"]
        told = _cut(self._change.description, share)
        purposes = dict.fromkeys(filter(None, [told, *index.whys(chunk)]))
        related, room = [], self._shares["related"]
        for excerpt in index.excerpts(chunk):
            size = len(excerpt.text.encode())
            if size <= room and not (self._is_small and excerpt.kind == "use"):
                related.append(excerpt)
                room -= size
        background = Background(
            _cut(self._guidelines, self._shares["guidelines"]),
            _cut("\n\n".join(purposes), 2 * share),
            tuple(related),
            self._language,
        )
        return None if background == Background() else background


class _Index:
    def __init__(self, file: SourceFile) -> None:
        self._passages, self._starts = file.passages, [p.start for p in file.passages]
        self._by_name: defaultdict[str, list[Excerpt]] = defaultdict(list)
        for excerpt in file.related:
            self._by_name[excerpt.name].append(excerpt)

    def whys(self, chunk: Chunk) -> Iterator[str]:
        for row in chunk.rows:
            if row.under_review:
                yield self._passages[max(bisect_right(self._starts, row.number) - 1, 0)].why

    def excerpts(self, chunk: Chunk) -> list[Excerpt]:
        """Those that its changed lines name, and that it does not show itself. Callers first."""
        changed = (row.text for row in chunk.rows if row.under_review or row.mark == REMOVED)
        names = dict.fromkeys(re.findall(r"[\w$]+", "\n".join(changed)))
        shown = {row.text.strip() for row in chunk.rows}
        named = (excerpt for name in names for excerpt in self._by_name.get(name, ()))
        new = (e for e in named if not shown.issuperset(map(str.strip, _lines(e)[:3])))
        return sorted(new, key=lambda excerpt: excerpt.kind != "use")


def _lines(excerpt: Excerpt) -> list[str]:
    return list(filter(str.strip, excerpt.text.split("\n")))


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore").strip()
