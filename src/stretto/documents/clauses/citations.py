"""A clause's number in full, as a lawyer would cite it."""

from stretto.documents.clauses.markers import Marker, Rank
from stretto.documents.lines import HAN


def citation(marker: Marker, parent: str, parent_rank: Rank | None, schedule: str) -> str:
    own = marker.cited
    if parent_rank is None:
        return own
    if parent_rank is Rank.SCHEDULE:
        return f"{parent} {own}"
    is_complete = marker.rank not in (Rank.WHOLE, Rank.ITEM) or "." in own
    if is_complete or (marker.rank is Rank.WHOLE and parent_rank is Rank.PART):
        return f"{schedule} {own}".lstrip()
    if not own[:1].isalnum():
        return parent + own
    if HAN.search(parent + own):
        return parent + own if parent.endswith("）") or own[0] == "第" else f"{parent} {own}"
    if own.isdecimal() and parent_rank is Rank.WHOLE:
        return f"{parent}.{own}"
    return f"{parent}({own})"
