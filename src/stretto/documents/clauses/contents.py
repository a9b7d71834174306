"""Sets a table of contents aside, since it has the same numbers as the clauses."""

import re
from collections.abc import Sequence

from stretto.documents.clauses.candidates import Candidate
from stretto.documents.clauses.markers import Rank
from stretto.documents.outline import Block

_TITLE = re.compile(r"\s*(?:(?i:table of contents)\b|(?i:contents|index):?$|目\s*录)")
_PAGE = re.compile(r"(?:[\s.…]|[\u3400-\u9fff])\d{1,3}(?: -\w{1,4}-)?$")
_LEADER = re.compile(r"(?:\. ?\. ?\.|…|··|\t) ?\d{1,3}$")
_LONGEST_ENTRY = 160
_LONGEST_GAP = 4  # In blocks: a page's footer or an entry with no number may come between.


def without_contents(
    blocks: Sequence[Block], candidates: Sequence[Candidate]
) -> tuple[list[Candidate], set[int]]:
    """The other candidates, and the positions of the blocks that hold the table."""
    texts = [_text_after(blocks, candidates, place) for place in range(len(candidates))]
    keys = [_key(candidate, text) for candidate, text in zip(candidates, texts, strict=True)]
    last_place = {key: place for place, key in enumerate(keys)}
    titles = {index for index, block in enumerate(blocks) if _TITLE.match(block.text)}
    kept: list[Candidate] = []
    table: set[int] = set()
    listed = set()
    for place, (candidate, text, key) in enumerate(zip(candidates, texts, keys, strict=True)):
        near = range(candidate.block, candidate.block - _LONGEST_GAP - 1, -1)
        since = next((index for index in near if index in titles or index in table), None)
        recurs, has_page = last_place[key] > place, bool(_PAGE.search(text[-12:]))
        goes_on = since is not None and key not in listed and (recurs or has_page)
        if len(text) <= _LONGEST_ENTRY and (
            goes_on or (recurs and has_page and key not in listed and _has_title(candidate, text))
        ):
            table.update(range(candidate.block if since is None else since, candidate.block + 1))
            listed.add(key)
        else:
            kept.append(candidate)
    return kept, table


def _has_title(candidate: Candidate, text: str) -> bool:
    """Items such as "(a) Copies: 2" recur too, in one order form after another."""
    return bool(_LEADER.search(text[-12:])) or (
        candidate.marker.rank is not Rank.ITEM and not re.search("[:：]", text)
    )


def _text_after(blocks: Sequence[Block], candidates: Sequence[Candidate], place: int) -> str:
    candidate = candidates[place]
    ends = [c.start for c in candidates[place + 1 : place + 2] if c.block == candidate.block]
    text = blocks[candidate.block].text[candidate.end : min(ends, default=None)].strip()
    # "ARTICLE I" may have its title on the next line.
    return text or "".join(b.text for b in blocks[candidate.block + 1 : candidate.block + 2])


def _key(candidate: Candidate, text: str) -> tuple[tuple[int, ...], str]:
    first_word = re.search(r"[^\W\d_]{1,4}", text)
    return candidate.marker.readings[0].path, first_word[0].casefold() if first_word else ""
