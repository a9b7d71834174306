"""Word files: numbering, revisions and redlines."""

import copy
import re
from itertools import count

from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from stretto.core import canonical
from stretto.teams.contract.documents.model import Edit
from stretto.teams.contract.documents.reading import document_from_bytes, document_from_text
from stretto.teams.contract.documents.word.numbering import FORMATS
from stretto.teams.contract.documents.word.reading import read_word
from stretto.teams.contract.documents.word.redlining import redline
from stretto.teams.contract.documents.word.revisions import differences
from tests.fuzz.inputs import costly, refusal_names, strung
from tests.support import word_files as w

SHOWN, GONE = "Shown#z ", "Gone#z "
INLINE = st.recursive(
    st.sampled_from(
        [
            *[w.run(SHOWN)] * 3,
            *(w.run("1. "), w.run("(a) "), "<w:r><w:br/></w:r>", "<w:r><w:tab/></w:r>"),
            w.run(GONE, "<w:vanish/>"),
            w.tracked("del", GONE),
            w.tracked("moveFrom", GONE),
            w.tracked("ins", SHOWN),
            w.field(GONE, SHOWN),
            w.text_box(w.paragraph(SHOWN)),
        ]
    ),
    lambda inner: st.builds(
        lambda wrap, parts: wrap("".join(parts)),
        st.sampled_from([w.control, "<w:hyperlink>{}</w:hyperlink>".format]),
        st.lists(inner, min_size=1, max_size=2),
    ),
    max_leaves=3,
)
PARAGRAPHS = st.builds(
    lambda parts, **options: w.paragraph(*parts, **options),
    st.lists(INLINE, max_size=3),
    number=st.none() | st.tuples(st.just(1), st.integers(0, 2)),
    style=st.sampled_from(["", "", "H1"]),
    mark=st.sampled_from(["", "", "", '<w:del w:id="9" w:author="Counsel"/>', "<w:vanish/>"]),
)
TABLES = st.lists(PARAGRAPHS, min_size=1, max_size=3).map(lambda cells: w.table(w.row(*cells)))
PARTS = {
    "numbering": w.definition(0, w.level(0, "%1."), w.level(1, "%1.%2"), w.level(2, "(%3)"))
    + w.instance(1, 0),
    "styles": w.style("H1", name="heading 1"),
    "footnotes": w.note(1, "Net of tax."),
}
WORDINGS = strung("pay", " ", "30", ".", "付款", "\n", "\t", " | ", "&<", most=5)


@st.composite
def files(draw):
    """A file in which each word has a number, and the words that it shows."""
    body = w.paragraph("Terms") + "".join(draw(st.lists(PARAGRAPHS | TABLES, max_size=4)))
    numbers = count()
    body = re.sub("#", lambda _: str(next(numbers)), body)
    shown = re.findall(r"Shown\d+z", re.sub("<mc:Fallback>.*?</mc:Fallback>", "", body))
    return w.word_file(body, **PARTS), shown


def words_of(data):
    return " ".join(block.text for block in read_word(data, "deal.docx").blocks).split()


@given(files())
def test_what_word_shows_is_read_once_and_nothing_else(file):
    data, shown = file
    assert sorted(re.findall(r"[A-Za-z]+\d+z", " ".join(words_of(data)))) == sorted(shown)


@st.composite
def edits(draw, document):
    clause = draw(st.sampled_from(document.clauses))
    start = draw(st.integers(0, len(clause.text)))
    old = clause.text[start : start + draw(st.integers(0, 30))]
    if draw(st.integers(0, 5)) == 5:
        return Edit(clause=None, old="", new=draw(WORDINGS), comment="Why")
    return Edit(clause=clause.id, old=old, new=draw(WORDINGS), comment="Why")


@costly
@given(files(), st.data())
def test_a_redline_has_every_comment_and_rejecting_it_gives_the_original(file, data):
    original, _ = file
    document = document_from_bytes(original, "deal.docx")
    wanted = data.draw(st.lists(edits(document), min_size=1, max_size=3))
    marked = redline(document, wanted, original)
    assert read_word(w.rejected(marked), "a").blocks == read_word(original, "a").blocks
    assert len(w.part(marked, "comments")) == len(wanted)
    assert not any("Gone" in word for word in words_of(marked))


@costly
@given(strung("1. ", "(a) ", "Fees", "Pay it. ", "付款。", "\n\n", "\x01"), st.data())
def test_accepting_a_redline_of_plain_text_gives_the_amended_clause(text, data):
    document = document_from_text(f"Terms\n\n{text}")
    edit = data.draw(edits(document))
    marked = redline(document, [edit], None)
    amended = edit.new
    if edit.clause:
        was = document.clause(edit.clause).text
        amended = was.replace(edit.old, edit.new, 1) if edit.old else was + edit.new
    proposed = "".join(w.part(marked, "comments").itertext()) != "Why"
    assert proposed or "".join(amended.replace("\x01", "").split()) in "".join(words_of(marked))


@given(WORDINGS, WORDINGS, WORDINGS)
def test_the_differences_turn_one_wording_into_the_other(old, shared, new):
    text, wanted = f"{old}{shared} is due in full {old}", f"{new}{shared} is due in full {new}"
    for change in reversed(differences(text, wanted)):
        text = text[: change.start] + change.new + text[change.end :]
    assert text == wanted


@given(st.lists(st.integers(0, 2), max_size=12), st.integers(0, 120))
def test_automatic_numbers_count_as_an_outline_does(depths, start):
    levels = w.level(0, "%1", start=start), w.level(1, "%1.%2"), w.level(2, "%1.%2.%3")
    counts, expected = [], []
    for depth in depths:
        is_open = depth < len(counts)
        counts = (counts + [start, 1, 1][len(counts) :])[: depth + 1]
        counts[depth] += is_open
        expected.append(".".join(map(str, counts)))
    body = (w.paragraph("Fees", number=(1, depth)) for depth in depths)
    data = w.word_file(*body, numbering=w.definition(0, *levels) + w.instance(1, 0))
    assert [block.label for block in read_word(data, "deal.docx").blocks] == expected


RICH = w.word_file(
    w.paragraph("Fees", style="H1", number=(1, 0)),
    w.paragraph(
        "Pay ", w.tracked("ins", "in "), w.field("REF", "7"), w.reference(1), number=(1, 2)
    ),
    w.table(w.row("Price", w.paragraph(w.control(w.run("10")), w.text_box(w.paragraph("Net"))))),
    w.paragraph('<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>', w.tracked("del", "late")),
    **PARTS,
)
VALUES = ("", "0", "-1", "9", "32768", "9" * 10, "%9%1", "D800", "begin", "end", "H1", *FORMATS)
NAMES = "p r t tc tr tbl rPr pPr del ins sdt br txbxContent drawing fldChar numStyleLink".split()


@st.composite
def misbuilt(draw):
    """Well-formed XML that Word would never write."""
    members = w.unzipped(RICH)
    name = draw(st.sampled_from(["word/document.xml"] * 5 + sorted(members)))
    root = etree.fromstring(members[name])
    for _ in range(draw(st.integers(1, 3))):
        elements = st.sampled_from(list(root.iter()))
        element = draw(elements)
        match draw(st.sampled_from(["copy", "rename", "set", "lose", "unwrap"])):
            case "copy":
                draw(elements).append(copy.deepcopy(element))
            case "rename":
                element.tag = w.W + draw(st.sampled_from(NAMES))
            case "set" if element.attrib:
                element.set(draw(st.sampled_from(element.keys())), draw(st.sampled_from(VALUES)))
            case "lose" if element is not root:
                element.getparent().remove(element)
            case "unwrap" if element is not root:
                parent = element.getparent()
                parent[parent.index(element) : parent.index(element) + 1] = list(element)
    return w.zipped(members | {name: etree.tostring(root)})


@given(misbuilt(), st.data())
def test_a_misbuilt_file_is_refused_or_can_be_read_and_marked_up(original, data):
    with refusal_names("deal.docx"):
        document = document_from_bytes(original, "deal.docx")
        canonical(document)
        marked = redline(document, [data.draw(edits(document))], original)
        assert len(w.part(marked, "comments")) == 1
