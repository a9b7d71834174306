"""Two drafts of a contract, with tracked changes by either side."""

from hypothesis import given
from hypothesis import strategies as st

from stretto.core import canonical
from stretto.teams.contract.documents.reading import document_from_bytes
from stretto.teams.contract.rounds.comparison import compare
from tests.fuzz.inputs import strung
from tests.support import word_files as w

WORDS = strung("pay ", "within ", "30", " days", ". ", "Section 2 ", "付款", "，", " ", most=4)


def by(author, kind, text):
    return w.tracked(kind, text).replace("Counsel", author)


RUNS = st.one_of(
    WORDS.map(w.run),
    st.builds(by, st.sampled_from(["Us", "Them"]), st.sampled_from(["ins", "del"]), WORDS),
    st.builds(by, st.just("Them"), st.sampled_from(["moveFrom", "moveTo"]), WORDS),
)
MARKS = ["", "", *(f'<w:{kind} w:id="9" w:author="Them"/>' for kind in ("ins", "del"))]
PARAGRAPHS = st.builds(
    lambda runs, mark: w.paragraph(*runs, mark=mark),
    st.lists(RUNS, max_size=4),
    st.sampled_from(MARKS),
)
BODIES = st.lists(PARAGRAPHS, max_size=3)


def draft(paragraphs):
    return document_from_bytes(w.word_file(w.paragraph("Terms"), *paragraphs), "deal.docx")


@given(BODIES, BODIES, BODIES)
def test_any_two_drafts_give_changes_in_clauses_that_exist(shared, ours, theirs):
    returned = draft([*shared, *theirs])
    round = compare(draft([*shared, *ours]), returned, "Us")
    assert {change.clause for change in round.changes} <= {None, *(c.id for c in returned.clauses)}
    canonical(round)


@given(BODIES, BODIES, RUNS, RUNS)
def test_a_word_that_is_slipped_in_is_found_and_an_unchanged_draft_hides_nothing(
    above, below, left, right
):
    sent = draft([*above, w.paragraph(left, w.run(" shall "), right), *below])
    returned = draft([*above, w.paragraph(left, w.run(" shall never "), right), *below])
    assert not any(change.untracked for change in compare(sent, sent, "Us").changes)
    concealed = [part for c in compare(sent, returned, "Us").changes for part in c.concealed]
    assert any("never" in part.text for part in concealed if part.kind == "inserted")
