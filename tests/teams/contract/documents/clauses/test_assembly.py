import random
import re

import pytest

from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.model import Block


def clauses(*paragraphs):
    return clauses_of([Block(each) if isinstance(each, str) else each for each in paragraphs])


def outline(*paragraphs):
    return [(each.number, each.parent, each.text) for each in clauses(*paragraphs)]


def test_paragraphs_belong_to_the_number_before_them_but_signatures_do_not():
    signatures = ["IN WITNESS WHEREOF they sign.", "By: ____", "Title: Director"]
    assert outline("They agree.", "ARTICLE I", "FEES", "They are due.", *signatures) == [
        ("", None, "They agree."),
        ("Article I", None, "FEES\nThey are due."),
        ("", None, "\n".join(signatures)),
    ]


@pytest.mark.parametrize("line", ["（以下无正文）", "（下接签署页）", "甲方：某公司（盖章）"])
def test_chinese_signatures_end_the_last_article(line):
    assert outline("第一条 甲方付款。", line) == [("第一条", None, "甲方付款。"), ("", None, line)]


def test_words_that_close_a_list_belong_to_the_clause_that_opened_it():
    assert outline("1. If it:", "(a) is late; or", "(b) fails,", "it pays.", "2. It ends.") == [
        ("1", None, "If it:"),
        ("1(a)", 1, "is late; or"),
        ("1(b)", 1, "fails,"),
        ("1", 1, "it pays."),
        ("2", None, "It ends."),
    ]


def test_without_numbers_each_paragraph_is_a_clause_under_its_heading():
    found = clauses("Payment", "It is due.", "It is final.", "GOVERNING LAW", "It is Irish.")
    assert [each.parent for each in found] == [None, 1, 1, None, 4]
    assert [each.is_heading for each in found] == [True, False, False, True, False]


def test_a_heading_between_numbers_is_not_swallowed():
    found = outline("1. It starts.", "GENERAL TERMS", "2. It runs.", "3. It ends.")
    assert [each[:2] for each in found] == [("1", None), ("", None), ("2", 2), ("3", 2)]


def test_rows_of_a_cover_page_stand_alone_and_later_ones_join_their_clause():
    cover = [Block("Term | One year", "row"), Block("Law | Irish", "row")]
    prices = [Block("1 | Bolt | $2", "row"), Block("2 | Nut | $1", "row")]
    found = clauses(*cover, "1. The prices are:", *prices, "2. They are fixed.")
    assert [each.blocks for each in found] == [(0,), (1,), (2, 3, 4), (5,)]


def test_footnotes_and_text_boxes_interrupt_nothing():
    asides = [Block("2. See the Act.", "footnote", "1"), Block("Keep a copy.", "text box")]
    assert outline("1. It starts.", *asides, "It runs.", "2. It ends.") == [
        ("1", None, "It starts."),
        ("Footnote 1", 1, "2. See the Act."),
        ("", 1, "Keep a copy."),
        ("1", 1, "It runs."),
        ("2", None, "It ends."),
    ]


@pytest.mark.parametrize(
    ("line", "heading"),
    [
        ("1. Limitation of Liability. Neither party is liable.", "Limitation of Liability"),
        ("GOVERNING LAW: Irish law applies.", "GOVERNING LAW"),
        ("1. Entire agreement. This is all.", "Entire agreement"),
        ("1. WAIVER The waiver of one breach is of no other.", "WAIVER"),
        ("第七条 违约责任 违约方应当赔偿对方的损失。", "违约责任"),
        ("1. The Customer pays. The Provider delivers.", ""),
        ("1. IN NO EVENT SHALL IT BE LIABLE. That is all.", ""),
        ("1. NO REFUNDS.", ""),
    ],
)
def test_a_run_in_heading_is_found_and_a_short_term_is_not_one(line, heading):
    (clause,) = clauses(line)
    assert (clause.heading, clause.is_heading) == (heading, False)


def test_each_clause_has_the_pages_of_its_own_text():
    text = "1. It starts here and ends there. 2. It is short. 3. It is last."
    block = Block(text, page=4, turns=(text.index("ends"), text.index("3.")))
    found = clauses(block, Block("It goes on.", page=7))
    assert [(each.page, each.last_page) for each in found] == [(4, 5), (5, 5), (6, 7)]


MARKERS = "1.|2.|3|1.1|2.1|1.1.1|(a)|(b)|(i)|(ii)|A.|Article I|Section 2|Exhibit A|第一条|（一）|①"
WORDS = "Fees|FEES|are due.|Pay now:|or;|Contents|IN WITNESS WHEREOF|甲方付款。|□|\t|Term ... 4"


@pytest.mark.parametrize("seed", range(4))
def test_no_text_is_lost_reordered_or_invented(seed):
    chance = random.Random(seed)
    parts = MARKERS.split("|") + WORDS.split("|") * 2
    numbers = re.compile("|".join(map(re.escape, sorted(MARKERS.split("|"), key=len)[::-1])))

    def words(text):
        return re.sub(r"[\s.]", "", numbers.sub("", text))

    for _ in range(100):
        blocks = [
            Block(
                " ".join(chance.choices(parts, k=chance.randrange(6))),
                chance.choice(["paragraph"] * 6 + ["heading", "row", "footnote", "text box"]),
                chance.choice([""] * 6 + ["1.", "(a)", "1.1", "甲"]),
                chance.choice([None, 0, 1]),
            )
            for _ in range(chance.randrange(20))
        ]
        found = clauses_of(blocks)
        assert words("\n".join(c.text for c in found)) == words("\n".join(b.text for b in blocks))
        for id, clause in enumerate(found, 1):
            assert (clause.parent or 0) < clause.id == id
            assert clause.text.startswith(clause.heading)
            for line in clause.text.split("\n"):
                assert any(line in blocks[index].text for index in clause.blocks)
