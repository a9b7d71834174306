import pytest

from stretto.teams.contract import Clause, Document, document_from_text
from stretto.teams.contract.references import References, likely_parties


@pytest.mark.parametrize("number", ["第一百零一条", "第一百〇一条", "第一〇一条", "第一百一条"])
def test_a_chinese_citation_finds_its_clause_however_word_writes_the_number(number):
    cited = Clause(id=1, number=number, text="甲方应当付款。")
    citing = Clause(id=2, text="违反第一百零一条的，应当赔偿。")
    document = Document(name="a.docx", format="docx", language="zh", clauses=(cited, citing))
    assert References(document).of(citing, citing.text) == [(1, cited.text)]


def test_a_citation_in_traditional_characters_finds_its_clause():
    document = document_from_text("第一條 甲方應當付款。\n\n第二條 違反第一條的，應當賠償。")
    cited, citing = document.clauses
    assert References(document).of(citing, citing.text) == [(1, cited.text)]


def test_the_parties_to_choose_from_are_those_that_act():
    text = (
        "1. NTC shall deliver. NTC may invoice. The Fees shall be due. The Fees shall include tax."
        "\n\n2. The Buyer shall pay. The Receiving Party shall keep it secret."
    )
    assert likely_parties(document_from_text(text)) == ["NTC", "Buyer"]


def test_the_parties_that_the_opening_introduces_come_before_others_that_act():
    text = (
        'This is between Acme Ltd (the “Maker”) and Bolt Inc. ("Buyer"), for pumps ("Goods").'
        "\n\n1. The Maker shall deliver. The Carrier shall load. The Carrier may rest."
        "\n\n2. The Buyer shall pay. The Goods shall be new."
    )
    assert likely_parties(document_from_text(text)) == ["Maker", "Buyer"]
