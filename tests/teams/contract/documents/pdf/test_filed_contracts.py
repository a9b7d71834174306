import re

import pytest

from stretto.teams.contract.documents.pdf import read_pdf


@pytest.mark.parametrize(
    ("name", "text", "headers"),
    [
        ("cuad_c05_service.pdf", "c05.txt", r"(\s\d\s+)?Rise Education Group|\d\s*\Z"),
        ("cuad_c10_distributor.pdf", "c10.txt", r"Page -\d+-"),
    ],
)
def test_a_filed_contract_has_the_words_of_its_text(shared_data, name, text, headers):
    blocks = read_pdf((shared_data / "contracts" / name).read_bytes(), name).blocks
    expected = re.sub(headers, " ", (shared_data / "cuad" / "txt" / text).read_text("utf-8"))
    assert re.findall(r"\w+", " ".join(block.text for block in blocks)) == re.findall(
        r"\w+", expected
    )
    assert [block.text for block in blocks if block.text[0].islower()] == []
