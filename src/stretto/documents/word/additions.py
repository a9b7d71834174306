"""Where a new clause goes, and the tracked paragraph that holds it."""

import re
from copy import deepcopy

from stretto.documents.outline import Document
from stretto.documents.word.markup import Element, W, find, has, make, name_of
from stretto.documents.word.passage import Passage
from stretto.documents.word.revisions import inserted_run, revision, track_mark

ATTACHMENT = re.compile(
    r"(?i)\b(schedule|exhibit|annex(ure)?|appendix|attachment|addendum)\b|附[件录表]|补充协议"
)
SIGNING = re.compile(
    r"(?i)\W{0,9}(in witness|as witness|signed (by|for|on)|executed (as|by)|signature|by:"
    r"|(the )?remainder of (this |the )?page|.{0,12}(无正文|签[署字章]页)"
    r"|[甲乙]方.{0,40}[（(](签[名字章]|[盖公]章))"
)


def end_of_terms(document: Document, passages: list[Passage]) -> Passage:
    """The end of the last numbered clause that comes before any schedule and the signatures."""
    last, numbered, closed = None, False, False
    for clause in document.clauses:
        is_attached = bool(ATTACHMENT.search(clause.number))
        if numbered and is_attached:
            break
        if clause.number:
            numbered, closed = not is_attached, False
        elif numbered and clause.parent is None:
            closed = True
        for position, passage in enumerate(passages[at] for at in clause.blocks):
            opens = last is None or (clause.number and position == 0)
            closed = closed or bool(not opens and SIGNING.match(passage.text))
            if not closed and passage.anchor is None:
                last = passage
    return last or passages[-1]


def add_paragraphs(after: Passage, texts: list[str]) -> list[Element]:
    """Add an unnumbered paragraph for each text, and give the runs that hold them."""
    previous = after.paragraph
    for holder in after.paragraph.iterancestors(W + "tbl", W + "p"):
        previous = holder
    longest = max(after.pieces, key=lambda piece: len(piece.text), default=None)
    model = longest.node if longest and after.kind != "heading" else None
    runs = [inserted_run(text, model) for text in texts]
    paragraphs = [make("p", _properties(after), revision("ins", run)) for run in runs]
    for paragraph in reversed(paragraphs):
        previous.addnext(paragraph)
    following = next(paragraphs[-1].itersiblings(W + "p", W + "tbl", W + "sdt"), None)
    if name_of(previous) == "p" and (following is None or has(previous, "pPr/sectPr")):
        # The mark that ends a section cannot be rejected, so the old one moves to the end.
        _hand_on_mark(previous, paragraphs[-1])
        paragraphs = [previous, *paragraphs[:-1]]
    for paragraph in paragraphs:
        track_mark(paragraph, "ins")
    return runs


def _properties(after: Passage) -> Element:
    def inherited(*names: str) -> list[Element]:
        found = (find(after.paragraph, f"pPr/{name}") for name in names)
        return [deepcopy(e) for e in found if e is not None and after.kind == "paragraph"]

    unnumbered = make("numPr", make("ilvl", val="0"), make("numId", val="0"))
    body_text = make("outlineLvl", val="9")
    return make("pPr", *inherited("pStyle"), unnumbered, *inherited("spacing", "jc"), body_text)


def _hand_on_mark(old: Element, new: Element) -> None:
    properties = list(old.iterfind(f"{W}pPr/*"))
    before = [deepcopy(e) for e in properties if name_of(e) not in ("rPr", "sectPr", "pPrChange")]
    mark = [e for e in properties if name_of(e) in ("rPr", "sectPr")]
    new[0].extend([*mark, revision("pPrChange", make("pPr", *before))])
