import pytest

from stretto.teams.contract.documents.pdf import read_pdf
from tests.support.pdfs import FEES, LAW, TERM, field, lines, pdf, prose, text, texts_of, wrapped

CLAUSES = [FEES, TERM, LAW]
UNNUMBERED = [clause[3:] for clause in CLAUSES]
CHINESE = [
    "第一条 甲方应当在收到发票之日起三十日内支付全部费用，逾期未付的，"
    "每日按未付金额的万分之五支付违约金。",
    "（一）乙方应当按照本合同约定的时间和方式交付成果，并保证成果不侵害任何第三方的合法权益。",
    "本合同自双方签字并盖章之日起生效。",
]


@pytest.mark.parametrize("clauses", [CLAUSES, UNNUMBERED])
@pytest.mark.parametrize("leading", [12, 24])
@pytest.mark.parametrize(
    "style",
    [{}, {"gap": False}, {"gap": False, "initial_indent": "    "}, {"subsequent_indent": "   "}],
)
def test_paragraphs_are_rebuilt_however_they_are_set(clauses, leading, style):
    assert texts_of(lines(wrapped(*clauses, **style), leading=leading)) == clauses


def test_short_lines_stay_apart():
    address = ["Northwind Limited", "1 Quay Street", "London"]
    assert texts_of(prose(FEES) + lines(address, y=160)) == [FEES, *address]


@pytest.mark.parametrize("numbers_last", [False, True])
def test_a_hanging_number_belongs_to_its_paragraph(numbers_last):
    numbers = [text(f"7.{n + 1}", y=100 + 36 * n) for n in range(3)]
    bodies = [lines(wrapped(c, width=70), x=120, y=100 + 36 * n) for n, c in enumerate(UNNUMBERED)]
    drawn = bodies + numbers if numbers_last else map(str.__add__, numbers, bodies)
    assert texts_of("".join(drawn)) == [f"7.{n + 1} {c}" for n, c in enumerate(UNNUMBERED)]


@pytest.mark.parametrize("second", ["7.2. Nothing else limits it.", "(30) Business Days."])
def test_a_number_that_a_sentence_wraps_before_starts_no_paragraph(second):
    first = "7.1 The liability of the Supplier is limited as is set out below, in Section"
    assert texts_of(lines([first, second])) == [f"{first} {second}"]


def test_a_number_after_a_full_line_that_ends_a_sentence_starts_a_paragraph():
    rows = [
        "7.1 The liability of the Supplier is limited to the fees paid in twelve months.",
        "7.2 Yes.",
    ]
    assert texts_of(lines(rows)) == rows


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("termi", "nation", "termination"),
        ("non", "exclusive", "non-exclusive"),
        ("royalty", "free", "royalty-free"),
        ("set", "off", "set-off"),
        ("with", "out", "without"),
        ("pre", "and post", "pre- and post"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_if_it_is_spelling(head, tail, word):
    start = "The Supplier grants to the Customer all the rights that are called"
    page = lines([f"{start} {head}-", f"{tail} rights."]) + prose(FEES, y=200)
    assert texts_of(page)[0] == f"{start} {word} rights."


def test_a_long_text_that_breaks_no_words_keeps_its_hyphens():
    words = " ".join(f"{a}a{b}o{c}" for a in "bcdfghjk" for b in "lmnprstv" for c in "bcdfghjk")
    page = lines(["The Customer shall not, whether alone or with any other person, re-", "export."])
    assert texts_of(page + prose(words, y=200))[0].endswith(" re-export.")


def test_ligatures_are_spelled_out_and_bullets_dropped():
    assert texts_of(lines(["• Conﬁdential files", "• proﬁts"])) == ["Confidential files", "profits"]


def test_chinese_gains_no_spaces():
    rows = [c[at : at + 40] for c in CHINESE for at in range(0, len(c), 40)]
    assert texts_of(lines(rows, leading=20)) == CHINESE


def test_chinese_that_is_stretched_to_the_margin_gains_no_spaces():
    assert texts_of("".join(text(c, 72 + 14 * at) for at, c in enumerate("甲方应当付款"))) == [
        "甲方应当付款"
    ]


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_character_drawn_alone_is_read_on_a_machine_that_lacks_its_font(turn):
    page = text("甲方", 72) + text("不", 92) + text("承担责任。", 102)
    assert texts_of(page, turn=turn) == ["甲方不承担责任。"]


def test_spaces_drawn_alone_and_text_of_no_size_change_nothing():
    spaced = text("No", 72) + text(" ", 84) + text("refund.", 90) + text(" ", 132)
    assert texts_of(spaced + text(" ", y=112) + text("Unseen", y=124, size=0)) == ["No refund."]


def test_a_paragraph_that_crosses_pages_is_one_and_knows_where():
    first, *rest = wrapped(TERM, LAW)
    pages = (
        prose(FEES) + text(first, y=700) + text("1", 300, 750),
        lines(rest) + text("2", 300, 750),
    )
    _, term, law = read_pdf(pdf(*pages), "deal.pdf").blocks
    assert (term.text, term.page, law.page) == (TERM, 1, 2)
    assert term.turns == (len(first) + 1,)


def test_a_footnote_does_not_cut_a_paragraph_that_crosses_pages():
    first, *rest = wrapped(TERM)
    page = prose(FEES) + text(first, y=680) + text("1 Taxes are extra.", y=710, size=7)
    _, term, note = read_pdf(pdf(page, lines(rest)), "deal.pdf").blocks
    assert term.text == TERM
    assert (note.kind, note.label, note.text, note.page) == ("footnote", "1", "Taxes are extra.", 1)


@pytest.mark.parametrize("order", ["left first", "right first", "line by line"])
def test_two_columns_are_read_one_after_the_other(order):
    rows = wrapped(*CLAUSES, width=36)
    left = [lines([row], y=130 + 12 * at) for at, row in enumerate(rows[:10])]
    right = [lines([row], x=320, y=130 + 12 * at) for at, row in enumerate(rows[10:])]
    drawn = {
        "left first": left + right,
        "right first": right + left,
        "line by line": map(str.__add__, left, right + [""] * 10),
    }[order]
    assert texts_of(text("SUPPLY AGREEMENT", 260) + "".join(drawn)) == [
        "SUPPLY AGREEMENT",
        *CLAUSES,
    ]


def test_a_table_is_read_row_by_row():
    rows = [(f"Fee for the services of year {n}", f"USD {n},000 each month") for n in range(1, 7)]
    page = "".join(
        text(a, y=100 + 20 * n) + text(b, 280, 100 + 20 * n) for n, (a, b) in enumerate(rows)
    )
    assert texts_of(page) == [" ".join(row) for row in rows]


def test_a_paragraph_that_was_drawn_last_is_read_in_its_place():
    assert texts_of(prose(FEES) + prose(LAW, y=220) + prose(TERM, y=160)) == CLAUSES


@pytest.mark.parametrize(("turn", "rotate"), [(90, 90), (180, 180), (270, 270), (90, 0), (0, 180)])
def test_a_turned_page_reads_as_an_upright_one(turn, rotate):
    pages = [prose(clause) + text("Northwind", y=40) for clause in CLAUSES]
    assert texts_of(*pages, turn=turn, rotate=rotate) == CLAUSES


def test_a_filled_field_is_read_in_its_line():
    page = text("The fee is") + text("a month.", 250) + prose(TERM, y=140)
    assert texts_of(page, fields=[field("USD 900", 140, 100)]) == [
        "The fee is USD 900 a month.",
        TERM,
    ]


@pytest.mark.parametrize("indent", ["", "    "])
def test_a_list_that_is_run_into_a_sentence_stays_in_it(indent):
    first = "6.1 Each party warrants that: (a) it has the power to sign this agreement;"
    second = "(b) it is solvent; and (c) it obeys the law."
    assert texts_of(lines([indent + first, second])) == [f"{first} {second}"]


@pytest.mark.parametrize("width", range(52, 79, 2))
def test_a_cross_reference_starts_no_clause_wherever_it_wraps(width):
    clauses = [
        "1.1 Orders. If an order ends early under Section 1.2 [Ending], or under Sections 2.1 and "
        "2.2 (Floods), the fee is due. Section 2.1 (Events) does not excuse it, nor does clause "
        "1.2 (Ending) of the schedule.",
        "1.2 Ending. Either party may end it.",
        "2.1 Events. Nobody answers for a war.",
        "2.2 Floods. Nobody answers for a flood.",
    ]
    assert texts_of(lines(wrapped(*clauses, width=width))) == clauses


def test_the_end_of_one_long_line_is_not_a_column():
    full = "the buyer and the seller agree to keep"
    rows = ["Each order is made in writing, and then", *[full] * 5, "it on file."]
    page = lines(rows[:4]) + text("[both]", 320, 136) + lines(rows[4:], y=148)
    page += lines(["Signed:", "", "Name:", "", "Title:"], 320, 300) + text("_" * 78, y=260)
    assert texts_of(page)[0] == " ".join([*rows[:4], "[both]", *rows[4:]])
