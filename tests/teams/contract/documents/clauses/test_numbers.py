import pytest

from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.lines import starts_with_number
from stretto.teams.contract.documents.model import Block


def numbers(*paragraphs):
    blocks = [Block(each) if isinstance(each, str) else each for each in paragraphs]
    return [clause.number for clause in clauses_of(blocks)]


def numbers_of(markers):
    return "|".join(numbers(*(f"{each} The party pays." for each in markers.split("|"))))


@pytest.mark.parametrize(
    ("typed", "cited"),
    [
        (
            "7.|7.1|(a)|(i)|(ii)|(b)|7.1.1|7.2.|8.",
            "7|7.1|7.1(a)|7.1(a)(i)|7.1(a)(ii)|7.1(b)|7.1.1|7.2|8",
        ),
        ("1|1.1|a)|b)|2", "1|1.1|1.1(a)|1.1(b)|2"),
        (
            "ARTICLE IV|section 4.01|A.|B.",
            "Article IV|Section 4.01|Section 4.01(A)|Section 4.01(B)",
        ),
        ("§ 1|§2|(1)", "§ 1|§ 2|§ 2(1)"),
        ("Clause 1:|CLAUSE TWO -", "Clause 1|Clause TWO"),
        ("A.|B.|1.|2.", "A|B|1|2"),
        ("(1)|(2)|1.|1.1", "(1)|(2)|1|1.1"),
        ("1.|1.1|1.|2.|1.2|2.", "1|1.1|1.1(1)|1.1(2)|1.2|2"),
        ("1.|1.1|1.|2.|2.1", "1|1.1|1.1(1)|2|2.1"),
        (
            "1.|Exhibit A|1.|1.1|(a)|ANNEX 2|1.",
            "1|Exhibit A|Exhibit A 1|Exhibit A 1.1|Exhibit A 1.1(a)|Annex 2|Annex 2 1",
        ),
        ("1.|Schedule 1|Schedule 2|2.|2.1", "1|Schedule 1|Schedule 2|2|2.1"),
        (
            "Article I|Section 1|Article II|Section 1",
            "Article I|Section 1|Article II|Article II Section 1",
        ),
        (
            "第一章|第一条|（一）|(二)|1、|（1）|①",
            "第一章|第一条|第一条（一）|第一条（二）|第一条（二）1|第一条（二）1（1）|第一条（二）1（1）①",
        ),
        ("第一章|第一条|第二章|第二条|附件一|一、", "第一章|第一条|第二章|第二条|附件一|附件一 一"),
        ("１．|１．１|（ａ）|２．", "1|1.1|1.1（a）|2"),
    ],
)
def test_typed_numbers_are_cited_in_full(typed, cited):
    assert numbers_of(typed) == cited


@pytest.mark.parametrize(
    ("then", "cited"), [("(i)|(j)", "1(i)|1(j)"), ("(i)|(ii)|(i)", "1(h)(i)|1(h)(ii)|1(i)")]
)
def test_what_comes_next_tells_the_letter_i_from_the_numeral(then, cited):
    assert numbers_of(f"1.|(a)|(b)|(c)|(d)|(e)|(f)|(g)|(h)|{then}").endswith(f"|1(h)|{cited}")


@pytest.mark.parametrize(
    "line",
    [
        "2 January 2025 is the first day.",
        "1.5 million units are ordered.",
        "100 Main Street, Springfield",
        "1 Market Street",
        "2025. That year is the last.",
        "12.03.2025",
        "A. N. Other",
        "J. Doe",
        "(30) days are allowed.",
        "Section 2 of this Agreement survives.",
        "Section 1.1(a) applies to it.",
        "Exhibit A lists the fees.",
        "第二条约定的费用由甲方承担。",
        "第二条、第三条继续有效。",
        "3.5万元由甲方支付。",
    ],
)
def test_dates_amounts_addresses_and_references_are_text(line):
    clauses = clauses_of([Block("1. The terms are these."), Block(line), Block("2. That is all.")])
    assert [(each.number, each.text) for each in clauses] == [
        ("1", f"The terms are these.\n{line}"),
        ("2", "That is all."),
    ]


def test_a_line_starts_with_a_number_only_if_it_could_be_a_clause():
    assert all(map(starts_with_number, ["  7.1 Fees", "(iv) fees", "第七条 中止", "Article IV"]))
    assert not any(map(starts_with_number, ["30 Days", "Section 7.1 above", "Civil law", ""]))


def test_automatic_numbers_nest_by_their_levels():
    labels = [("1.", 0), ("1.", 1), ("2.", 1), ("2.", 0), ("甲、", 1), ("乙、", 1), ("3.", 0)]
    blocks = [Block("It is so.", label=label, level=level) for label, level in labels]
    assert numbers(*blocks) == ["1", "1.1", "1.2", "2", "2 甲", "2 乙", "3"]


def test_numbers_that_start_again_under_a_title_are_cited_with_it():
    body = ["1. It starts.", "1.1 It goes on."]
    cited = numbers(*body, Block("Data Addendum", "heading", level=0), *body)
    assert cited == ["1", "1.1", "", "Data Addendum 1", "Data Addendum 1.1"]


@pytest.mark.parametrize(
    "contents",
    [
        ["Contents", "1. Term", "2. Fees", "Schedule 1 Prices"],
        ["1. Term ........ 1", "2. Fees\t2", "Schedule 1 Prices 3"],
        ["TABLE OF CONTENTS 1. Term 1 2. Fees 2", "Schedule 1 Prices 3"],
    ],
)
def test_a_table_of_contents_is_one_clause_with_no_number(contents):
    body = ["1. Term", "It is a year.", "2. Fees", "They are due.", "Schedule 1 Prices", "Ten."]
    assert numbers(*contents, *body) == ["", "1", "2", "Schedule 1"]


def test_sections_that_run_on_are_split_but_references_and_inline_lists_are_not():
    terms = [
        "It sells the Shares, subject to Section 1.2 Fees.",
        "It shall: (i) pay; (ii) report; and (iii) file. Section 1.3 does not apply.",
        "It ends. Section 9.4 Survival is kept.",
    ]
    text = " ".join(f"Section 1.{n} {each}" for n, each in enumerate(terms, 1))
    clauses = clauses_of([Block(f"They agree. SECTION 1. SALES {text}")])
    assert [(each.number, each.text) for each in clauses] == [
        ("", "They agree."),
        ("Section 1", "SALES"),
        *((f"Section 1.{n}", each) for n, each in enumerate(terms, 1)),
    ]


def test_chinese_articles_that_run_on_are_split():
    text = "第一条 甲方付款。第二条 乙方依据第一条交货。第三条 本合同生效。"
    assert numbers(text) == ["第一条", "第二条", "第三条"]


def test_a_list_that_a_page_cut_is_split_throughout():
    cited = numbers("1. It pays for: (a) rent; (b) light;", "(c) heat; and (d) water.")
    assert cited == ["1", "1(a)", "1(b)", "1(c)", "1(d)"]


def test_word_s_round_zero_is_a_digit():
    assert numbers_of("第九十九条|第一○○条|第一○一条") == "第九十九条|第一○○条|第一○一条"


@pytest.mark.parametrize("form", ["{}.", "({})", "Section {}", "{}.1", "1.{}", "第{}条"])
def test_numbers_go_on_past_999(form):
    written = [form.format(n) for n in range(997, 1004)]
    clauses = clauses_of([Block(f"{number} The fee is due.") for number in written])
    assert [each.number for each in clauses] == [number.rstrip(".") for number in written]


def test_a_year_and_a_statutes_section_are_no_numbers():
    texts = ["1. Term.", "2024. That is the year.", "Section 1542. A release.", "2. Fees."]
    assert [each.number for each in clauses_of([Block(text) for text in texts])] == ["1", "2"]


def test_traditional_characters_number_clauses_too():
    texts = ["第一條 付款", "甲方應付款。", "第二條 終止"]
    assert [each.number for each in clauses_of([Block(t) for t in texts])] == ["第一條", "第二條"]
