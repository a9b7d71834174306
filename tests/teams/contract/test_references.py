import pytest

from stretto.teams.contract import Clause, Document
from stretto.teams.contract.references import References


@pytest.mark.parametrize("number", ["第一百零一条", "第一百〇一条", "第一〇一条", "第一百一条"])
def test_a_chinese_citation_finds_its_clause_however_word_writes_the_number(number):
    cited = Clause(id=1, number=number, text="甲方应当付款。")
    citing = Clause(id=2, text="违反第一百零一条的，应当赔偿。")
    document = Document(name="a.docx", format="docx", language="zh", clauses=(cited, citing))
    assert References(document).of(citing, citing.text) == [(1, cited.text)]
