"""From paragraphs to numbered clauses."""

from collections.abc import Sequence

from stretto.documents.clauses.assembly import assembled
from stretto.documents.clauses.candidates import candidates_in
from stretto.documents.clauses.contents import without_contents
from stretto.documents.clauses.pieces import pieces_of
from stretto.documents.clauses.sequence import numbered
from stretto.documents.outline import Block, Clause


def clauses_of(blocks: Sequence[Block]) -> tuple[Clause, ...]:
    """All the text, in order. Each line of a clause is an exact part of one block."""
    candidates, contents = without_contents(blocks, candidates_in(blocks))
    return assembled(list(pieces_of(blocks, numbered(candidates))), contents)
