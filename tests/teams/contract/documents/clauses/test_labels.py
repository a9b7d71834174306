import pytest

from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.documents.reading import document_from_text


def labels(*paragraphs):
    return [each.label for each in document_from_text("\n\n".join(paragraphs), "a.md").clauses]


@pytest.mark.parametrize("word", ["Section", "Clause"])
def test_a_number_is_cited_with_the_word_that_the_contract_uses(word):
    assert labels(
        "# 1. Fees",
        "1.1 The Customer pays as follows:",
        f"(a) The fee in {word.lower()} 2 is due at once.",
        "# Exhibit A",
        "1\\. The price is fixed.",
    ) == [f"{word} 1", f"{word} 1.1", f"{word} 1.1(a)", "Exhibit A", f"Exhibit A, {word} 1"]


def test_chinese_numbers_take_the_divisions_of_chinese_law():
    assert labels(
        "第一条 付款",
        "1、甲方按下列方式付款：",
        "（1）签订之日支付一半。",
        "第二条 解除",
        "（一）有下列情形的，合同解除：",
        "1、乙方破产。",
        "附件一",
        "1、价格不变。",
    ) == [
        *("第一条", "第一条第1款", "第一条第1款第（1）项"),
        *("第二条", "第二条第（一）项", "第二条第（一）项第1目"),
        *("附件一", "附件一第1条"),
    ]


def test_text_without_a_number_is_cited_by_its_heading_and_first_words():
    assert labels(
        "# Key Terms",
        "| Governing Law | England |\n|---|---|",
        "[ x ] Either party may end this agreement at any time by notice.",
        "(a) Fees are not refunded.",
    ) == [
        "Key Terms",
        "Key Terms, “Governing Law”",
        "Key Terms, “Either party may end this agreement at…”",
        "Key Terms (a)",
    ]


def test_a_clause_that_was_stored_without_a_label_is_still_cited():
    assert Clause(id=3, number="7.1", text="Fees are due.").citation == "7.1"
    assert Clause(id=3, text="Fees are due.").citation == "“Fees are due.”"
