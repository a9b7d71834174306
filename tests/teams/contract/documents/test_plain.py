import textwrap

import pytest

from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.plain import read_plain

ENGLISH = [
    "SUPPLY AGREEMENT",
    "1. Supply",
    "1.1 The Supplier shall deliver the goods on a non-exclusive basis within thirty (30) days of "
    "each order, as Section 2.1 requires, to the address that the Customer gives in that order.",
    "1.2 The Customer may reject goods that are faulty, and the Supplier shall then, at its own "
    "cost and without delay:",
    "(a) collect them from the place to which they were delivered, on a working day; and",
    "(b) replace them.",
    "2. Payment",
    "2.1 The Customer shall pay each invoice by the end of the month after that in which it was "
    "received, failing which interest is due at 1.5 percent a month until it is paid in full.",
]
CHINESE = [
    "第一条 交付",
    "（一）乙方应当在收到订单之日起30日内，将货物送至甲方指定的地点，并承担运输途中的全部风险和费用。",
    "（二）甲方应当按照第二条的约定验收货物；货物不合格的，甲方有权拒收，并要求乙方在十日内更换。",
    "第二条 验收",
    "甲方应当在收到货物之日起五个工作日内完成验收，逾期未提出书面异议的，视为货物符合本合同的约定。",
]


def texts(text):
    return [block.text for block in read_plain(text).blocks]


def wrapped(paragraphs, width, between):
    return between.join(textwrap.fill(each, width) for each in paragraphs)


@pytest.mark.parametrize("between", ["\n", "\n\n"])
@pytest.mark.parametrize(
    ("paragraphs", "width"),
    [
        *((ENGLISH, width) for width in (50, 60, 72, 80, 999)),
        *((CHINESE, w) for w in (20, 35, 999)),
    ],
)
def test_wrapped_lines_give_the_paragraphs_back(paragraphs, width, between):
    assert texts(wrapped(paragraphs, width, between)) == paragraphs


def test_runs_of_spaces_are_one_space():
    assert texts("   1.\tFees   are\u00a0 due.  \n") == ["1. Fees are due."]


def test_form_feeds_are_pages_and_a_cut_sentence_is_joined():
    source = read_plain("1. Fees are due to the\n\n1\n\fSupplier.\n\n- 2 -\n\f2. It ends.\n\f")
    assert source.pages == 3
    assert [(c.text, c.page, c.last_page) for c in clauses_of(source.blocks)] == [
        ("Fees are due to the Supplier.", 1, 2),
        ("It ends.", 3, 3),
    ]


def test_a_number_alone_in_a_table_is_no_page_number():
    cells = ["Bolts", "1", "Nuts", "2", "Washers", "100"]
    assert texts("\n\n".join(cells)) == cells


def test_a_running_footer_is_read_once():
    pages = [f"Term {n} is agreed.\n\nConfidential draft\n" for n in range(3)]
    assert texts("\f".join(pages)).count("Confidential draft") == 1


def test_text_with_no_words_has_no_blocks():
    assert texts(" \n\f\n") == []


def test_a_model_contract_saved_from_the_web_has_its_seventeen_articles(shared_data):
    text = (shared_data / "contracts" / "zh_mandate.txt").read_text(encoding="utf-8")
    clauses = clauses_of(read_plain(text).blocks)
    articles = {each.number: each for each in clauses if each.number.endswith("条")}
    assert len(articles) == 17
    assert articles["第十一条"].heading == "违约责任"
    assert "盖章" not in articles["第十七条"].text


def test_a_filed_contract_that_lost_its_line_breaks_has_all_its_sections(shared_data):
    text = (shared_data / "cuad" / "txt" / "c25.txt").read_text(encoding="utf-8")
    numbers = [each.number for each in clauses_of(read_plain(text).blocks)]
    assert {f"Section {n}" for n in range(1, 9)} <= set(numbers)
    assert numbers[2:10] == [f"Section 1.{n}" for n in range(1, 9)]


def test_footers_that_were_copied_into_the_text_are_dropped():
    terms = [f"{n}. The fee is due on day {n}." for n in (1, 2, 3)]
    pages = (f"{t} Page {t[0]} of 3\n\nSource: ACME INC, 8-K, 3/10/2006\n\n" for t in terms)
    assert [block.text for block in read_plain("".join(pages)).blocks] == terms
