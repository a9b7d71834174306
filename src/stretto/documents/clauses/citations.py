"""A clause's number in full, as a lawyer would cite it."""

from stretto.documents.clauses.drafts import Draft
from stretto.documents.clauses.markers import Marker, Rank
from stretto.documents.lines import HAN

_LONGEST_SCOPE = 40


class Citations:
    """Remembers the numbers given so far, so that one which comes again can be told apart."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def of(self, marker: Marker, outer: Draft | None, title: Draft | None) -> tuple[str, str]:
        """The number, inside a clause or under a title, and the scope that it passes on."""
        if marker.rank is Rank.SCHEDULE:
            return marker.cited, marker.cited
        if outer:
            scope, number = outer.scope, _inside(outer, marker)
            # Sections may count from 1 in each article.
            if number in self._given and outer.rank in (Rank.PART, Rank.ARTICLE):
                scope, number = outer.number, f"{outer.number} {marker.cited}"
        else:
            # So may those of an addendum, which has only a title to go by.
            if (
                title
                and marker.cited in self._given
                and len(title.pieces[0].text) <= _LONGEST_SCOPE
            ):
                title.scope = title.pieces[0].text.rstrip(":：")
            scope = title.scope if title else ""
            number = f"{scope} {marker.cited}".lstrip()
        self._given.add(number)
        return number, scope


def _inside(outer: Draft, marker: Marker) -> str:
    own, parent = marker.cited, outer.number
    is_complete = marker.rank not in (Rank.WHOLE, Rank.ITEM) or "." in own
    is_outermost = outer.rank is Rank.PART and marker.rank is Rank.WHOLE
    if is_complete or is_outermost or outer.rank is Rank.SCHEDULE:
        return f"{outer.scope} {own}".lstrip()
    if not own[:1].isalnum():
        return parent + own
    if HAN.search(parent + own):
        return parent + own if parent.endswith("）") or own[0] == "第" else f"{parent} {own}"
    if own.isdecimal() and outer.rank is Rank.WHOLE:
        return f"{parent}.{own}"
    return f"{parent}({own})"
