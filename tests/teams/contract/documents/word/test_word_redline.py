import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.model import Clause, Document, Edit
from stretto.teams.contract.documents.reading import document_from_bytes, document_from_text
from stretto.teams.contract.documents.word.reading import read_word
from stretto.teams.contract.documents.word.redlining import redline
from tests.support.word_files import (
    W,
    control,
    definition,
    field,
    instance,
    level,
    note,
    paragraph,
    part,
    reference,
    rejected,
    row,
    run,
    table,
    text_box,
    tracked,
    word_file,
)

NUMBERING = definition(0, level(0, "%1.")) + instance(1, 0)


def document_of(*clauses, language="en"):
    return Document(name="a.docx", format="docx", language=language, clauses=clauses)


def blocks(data):
    return read_word(data, "a.docx").blocks


def texts(data):
    return [f"{block.label} {block.text}".strip() for block in blocks(data)]


def edit(old, new, clause=1, comment="Why"):
    return Edit(clause=clause, old=old, new=new, comment=comment)


def marked(body, *edits, **parts):
    """The redline of a file that is one clause. Rejecting it must give the file back."""
    original = word_file(body, **parts)
    lines = [block.text for block in blocks(original)]
    clause = Clause(id=1, text="\n".join(lines), blocks=tuple(range(len(lines))))
    result = redline(document_of(clause), edits, original)
    assert blocks(rejected(result)) == blocks(original)
    return result


def changes(data, story="document"):
    ours = part(data, story).iterfind(f".//*[@{W}author='Reviewer']")
    return [("+" if e.tag == W + "ins" else "-") + "".join(e.itertext()) for e in ours if len(e)]


def comments(data):
    """The text of each, and the text of the body that it covers."""
    covered, open_ids = {}, set()
    for element in part(data).iter():
        if element.tag == W + "commentRangeStart":
            open_ids.add(element.get(W + "id"))
            covered[element.get(W + "id")] = ""
        elif element.tag == W + "commentRangeEnd":
            open_ids.remove(element.get(W + "id"))
        for id in open_ids:
            covered[id] += element.text or ""
    assert not open_ids
    return {
        "\n".join("".join(p.itertext(W + "t")) for p in comment): covered[comment.get(W + "id")]
        for comment in part(data, "comments")
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("It shall pay in 90 days.", "It shall not pay in 90 days.", ["+not "]),
        (
            "A cap of 1,000.50 applies to all claims made.",
            "A cap of 2,000.50 applies to all claims.",
            ["-1,000.50", "+2,000.50", "- made"],
        ),
        (
            "Vendor may end the deal at any time for any reason.",
            "Either party can terminate the contract on notice for cause.",
            [
                "-Vendor may end the deal at any time for any reason",
                "+Either party can terminate the contract on notice for cause",
            ],
        ),
        ("乙方应在九十日内付款。", "乙方应在三十日内付清全款。", ["-九", "+三", "+清全"]),
    ],
)
def test_only_what_differs_is_marked_but_a_rewrite_is_one_change(old, new, expected):
    result = marked(paragraph(old), edit(old, new))
    assert changes(result) == expected
    assert texts(result) == [new]


def test_small_changes_at_both_ends_of_a_long_paragraph_stay_small():
    middle = " ".join(f"term{number}" for number in range(1_500))
    result = marked(paragraph(f"All {middle} end"), edit(f"All {middle} end", f"No {middle} stay"))
    assert changes(result) == ["-All", "+No", "-end", "+stay"]


def test_new_text_looks_like_the_text_it_replaces_and_the_comment_covers_it():
    body = paragraph(
        run("Cap. ", "<w:b/>"), "It is ", run("unlim", "<w:i/>"), run("ited now", "<w:i/>")
    )
    result = marked(body, edit("is unlimited", "is capped"), edit("It", "Here It", comment=""))
    looks = [[e.tag for e in found] for found in part(result).iterfind(f".//{W}ins/{W}r/{W}rPr")]
    assert looks == [[], [W + "i"]]
    assert comments(result) == {"Why": "is unlimitedcapped"}


@pytest.mark.parametrize(
    "body",
    [
        table(row("Notice", "in ten days")),
        control(paragraph("in ", control(run("ten")), " days")),
        paragraph(f"<w:hyperlink>{run('in ten days')}</w:hyperlink>"),
        paragraph("in ", tracked("ins", "ten days")),
        paragraph("in t", tracked("del", "wo"), tracked("moveTo", "en days", id=2)),
        paragraph("See", text_box(paragraph("in ten days"))),
        paragraph("See", reference(1)),
    ],
    ids=["cell", "control", "link", "insertion", "move", "text box", "footnote"],
)
def test_text_is_changed_wherever_it_stands(body):
    result = marked(body, edit("ten", "sixty"), footnotes=note(1, "in ten days"))
    assert texts(result)[-1].endswith("in sixty days")
    assert list(comments(result)) == ["Why"]
    assert not part(result).findall(f".//{W}txbxContent//{W}commentReference")


def test_both_copies_of_a_text_box_are_changed():
    result = marked(paragraph(text_box(paragraph("ten days"))), edit("ten", "sixty"))
    assert changes(result) == ["-ten", "+sixty"] * 2


def test_earlier_revisions_and_comments_stay_and_every_id_is_unique():
    start, end = (f'<w:commentRange{side} w:id="0"/>' for side in ("Start", "End"))
    body = paragraph(
        start, "Pay ", end, tracked("ins", "within ten days"), tracked("del", "!", id=2)
    )
    earlier = f'<w:comment w:id="0" w:author="Counsel">{paragraph("Agreed")}</w:comment>'
    result = marked(body, edit("ten", "sixty"), comments=earlier)
    assert comments(result) == {"Agreed": "Pay ", "Why": "tensixty"}
    theirs = part(result).findall(f".//*[@{W}author='Counsel']")
    assert "".join(text for e in theirs for text in e.itertext()) == "within ten days!"
    ids = [int(e.get(W + "id")) for e in part(result).iterfind(f".//*[@{W}author]")]
    assert len(set(ids)) == len(ids)
    assert not part(result).findall(f".//{W}ins/{W}ins")


def test_a_deleted_cross_reference_takes_its_field_with_it():
    body = paragraph("See ", field("REF a", "7.1"), " and also see ", field("REF b", "8"))
    result = marked(body, edit("7.1", "the Order"), edit("", ", below"))
    assert changes(result) == ["-REF a7.1", "+the Order", "+, below"]
    assert [e.tag for e in part(result).iter(W + "fldChar", W + "ins")][-1] == W + "ins"


def test_an_edit_may_span_drop_and_add_lines_without_renumbering():
    body = paragraph("One.", number=(1, 0)) + paragraph("Two.") + paragraph("Three.")
    body += paragraph("Four.", number=(1, 0))
    edits = edit("One.\nTwo.\nThree.", "One.\nThree."), edit("Four.", "Four.\nFive.")
    result = marked(body, *edits, numbering=NUMBERING)
    assert texts(result) == ["1. One.", "Three.", "2. Four.", "Five."]
    assert len(part(result).findall(f".//{W}pPr/{W}rPr/{W}del")) == 1


def test_edits_share_a_clause_and_a_comment_may_overlap_them():
    edits = edit("ten", "six"), edit("ten", "two"), edit("", "No more.", comment="End")
    result = marked(paragraph("Pay ten or ten."), edit("ten or", "ten or", comment="Note"), *edits)
    assert texts(result) == ["Pay six or two. No more."]
    assert comments(result)["Note"] == "tensix or"


@pytest.mark.parametrize(
    ("body", "old"),
    [
        (paragraph("Other words"), "Fee"),
        (table(row("Fee", "10")), "Fee | 10"),
        (paragraph(control(run("Fee"), "<w:dataBinding/>")), "Fee"),
    ],
    ids=["absent", "across cells", "filled in by Word"],
)
def test_an_edit_that_cannot_be_placed_becomes_a_comment_with_its_wording(body, old):
    result = marked(body, edit(old, "Price"))
    assert changes(result) == []
    assert list(comments(result)) == [f"Why\nReplace “{old}” with “Price”"]


def test_changes_and_comments_are_dated_in_local_time_as_words_own_are(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        result = marked(paragraph("Fee"), edit("Fee", "Price"))
    time.tzset()

    for dated in (part(result).find(f".//{W}ins"), part(result, "comments")[0]):
        ahead = datetime.fromisoformat(dated.get(W + "date")) - datetime.now(UTC)
        assert round(ahead.total_seconds() / 3600) == 8


def test_text_stays_text():
    result = marked(paragraph("Fee"), edit("Fee", "<b>&\x00\ud800x", comment="a\x0bb"))
    assert texts(result) == ["<b>&  x"]
    assert list(comments(result)) == ["a b"]


def test_a_clause_is_found_after_its_typed_number_and_beside_its_twin():
    original = word_file(paragraph("(a) a fee; (b) a fee;"))
    twins = (Clause(id=id, text="a fee;", blocks=(0,)) for id in (1, 2))
    result = redline(document_of(*twins), [edit("a", "no")], original)
    assert texts(result) == ["(a) no fee; (b) a fee;"]


@pytest.mark.parametrize(
    "ending",
    [
        [],
        ["IN WITNESS WHEREOF"],
        ["（下接签署页）"],
        ["Schedule 1", "1. Prices are fixed."],
        ["Data Addendum", "1. Data is kept."],
    ],
)
def test_a_new_clause_follows_the_last_numbered_one(ending):
    body = [paragraph("Law.", number=(1, 0)), paragraph("More."), *map(paragraph, ending)]
    original = word_file(*body, numbering=NUMBERING)
    edits = [edit("", "Audit.", None, "A"), edit("", "Data.", None, "B"), edit("", "", None, "C")]
    result = redline(document_of(*clauses_of(blocks(original))), edits, original)
    assert texts(result) == ["1. Law.", "More.", "2. Audit.", "3. Data.", *ending]
    assert blocks(rejected(result)) == blocks(original)
    assert comments(result) == {"A": "Audit.", "B": "Data.", "C": "Law."}


def with_new_clauses(original, *additions):
    """Each addition is the number of a clause, a heading and a text."""
    document = document_from_bytes(original, "a.docx")
    ids = {clause.number: clause.id for clause in document.clauses}
    edits = [
        Edit(clause=ids[number], old="", new=text, heading=heading, comment="Why")
        for number, heading, text in additions
    ]
    result = redline(document, edits, original)
    assert blocks(rejected(result)) == blocks(original)
    return texts(result)


@pytest.mark.parametrize(
    ("lines", "beside", "added"),
    [
        (["1. Fees. It pays.", "2. Law. It governs."], "1", ["3. Audit. It may."]),
        (["1. FEES", "It pays.", "2. LAW", "It governs."], "1", ["3. AUDIT", "It may."]),
        (
            ["Article I. Fees", "It pays.", "Article II. Law", "It is."],
            "Article I",
            ["Article III. Audit", "It may."],
        ),
        (["1. It pays:", *(f"({each}) a fee;" for each in "abcdefghi")], "1(a)", ["(j) It may."]),
        (["1. It pays:", "(i) a fee;", "(ii) a tax;", "(iii) a toll."], "1(i)", ["(iv) It may."]),
        (
            ["第一条 付款", "甲方付款。", "第二条 争议", "提交仲裁。"],
            "第一条",
            ["第三条 Audit", "It may."],
        ),
    ],
)
def test_a_new_clause_is_numbered_and_headed_as_its_neighbours_are(lines, beside, added):
    original = word_file(*map(paragraph, lines))

    assert with_new_clauses(original, (beside, "Audit", "It may.")) == lines + added


@pytest.mark.parametrize(
    ("lines", "beside"),
    [
        (
            "第一章 总则|第一条 甲方付款。|第二章 其他|第二条 乙方交付，甲方验收。|第三条 It may.",
            "第一条",
        ),
        ("PART I|1. It pays.|2. It ships.|PART II|3. It is.|4. It ends.|5. It may.", "1"),
        ("PART I|1. It pays.|2. It ships.|3. It may.|PART II|1. It is.|2. It ends.", "2"),
        ("1. It pays:|(a) a fee.|(b) It may.|2. It ships:|(a) a box;|(b) a bag.", "1(a)"),
    ],
)
def test_a_new_clause_follows_numbers_that_run_on_but_not_those_that_start_again(lines, beside):
    lines = lines.split("|")
    original = word_file(*(paragraph(line) for line in lines if "It may." not in line))

    assert with_new_clauses(original, (beside, "", "It may.")) == lines


def test_new_clauses_end_their_own_sections_and_renumber_nothing():
    lines = ["1. Fees", "1.1 It pays.", "1.2 On time.", "2. Law", "2.1 It governs."]
    additions = (
        ("1", "Audit", "Books."),
        ("2.1", "X", "Courts."),
        ("1.1", "X", "Tax."),
        ("1.2", "X", "Set-off."),
    )

    result = with_new_clauses(word_file(*map(paragraph, lines)), *additions)

    assert result == [
        *lines[:3],
        "1.3 Tax.",
        "1.4 Set-off.",
        *lines[3:],
        "2.2 Courts.",
        "3. Audit",
        "Books.",
    ]


def test_a_document_in_another_format_is_typeset_and_marked_up():
    document = document_of(
        Clause(id=1, number="第一条", heading="付款", text="付款\n\n九十日\x0c内付款。"),
        Clause(id=2, number="第一条（一）", text="", parent=1),
        Clause(id=3, number="第二条", text="争议提交仲裁。"),
        language="zh",
    )
    edits = [
        edit("九十日\x0c内", "三十日内"),
        edit("", "费用自理。", 3),
        edit("诉讼", "", 3, "理由"),
    ]
    result = redline(document, edits, None)
    assert texts(result) == [
        "第一条 付款",
        "三十日内付款。",
        "（一）",
        "第二条 争议提交仲裁。费用自理。",
    ]
    assert texts(rejected(result))[1::2] == ["九十日 内付款。", "第二条 争议提交仲裁。"]
    assert "理由\n建议删除：“诉讼”" in comments(result)


@pytest.mark.parametrize(
    "scope", [["Exhibit A"], ["Exhibit A Prices", "Monthly Fees"], ["Data Addendum"]]
)
def test_a_typeset_copy_has_the_numbers_that_the_page_had(scope):
    lines = ["1. It pays.", "2. It ships.", *scope, "1. Fees", "1.1 It pays:", "(a) a fee."]
    document = document_from_text("\n\n".join(lines))

    assert document.clauses[-1].number.endswith(" 1.1(a)")
    assert texts(redline(document, [], None)) == lines


WORDS = st.lists(
    st.sampled_from(["Pay ", "fee", " ", "1.5", ", ", "甲方", "。", "\t"]), max_size=6
).map("".join)
WRAPPERS = st.sampled_from(
    [
        run,
        lambda text: run(text, "<w:b/>"),
        lambda text: tracked("ins", run(text)),
        lambda text: tracked("del", "gone") + run(text),
        lambda text: control(run(text)),
        lambda text: field("REF a", run(text)),
        lambda text: f"<w:hyperlink>{run(text)}</w:hyperlink>",
    ]
)


@given(st.lists(st.tuples(WRAPPERS, WORDS), max_size=6), st.tuples(WORDS, WORDS), st.data())
def test_accepting_gives_the_amended_text_and_rejecting_the_original(stretches, new, data):
    # Each half holds the only A or the only Z, so it occurs once.
    text = "A" + "".join(text for _, text in stretches) + "Z"
    cut = data.draw(st.integers(1, len(text) - 1))
    kept = data.draw(st.integers(1, cut))
    head, tail = text[:kept] + new[0], new[1] + text[data.draw(st.integers(cut, len(text) - 1)) :]
    body = paragraph("A", *(wrap(text) for wrap, text in stretches), "Z")
    result = marked(body, edit(text[:cut], head), edit(text[cut:], tail, comment="Second"))
    assert texts(result) == [head + tail]
    assert set(comments(result)) == {"Why", "Second"}


def test_words_added_after_struck_ones_are_not_struck():
    original = word_file(paragraph("It pays. ", run("Or not.", "<w:strike/>")))
    edit = Edit(clause=1, old="", new="On time.", comment="")
    marked = redline(document_from_bytes(original, "a.docx"), [edit], original)
    assert [each.text for each in document_from_bytes(marked, "a.docx").caveats] == ["Or not."]
