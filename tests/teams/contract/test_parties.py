import pytest

from stretto import UsageError
from stretto.teams.contract import document_from_text
from stretto.teams.contract.parties import Parties, parties_of

TERMS = "\n\n1. The Supplier shall deliver. Either Party may sue.\n\n2. Customer will pay."
IN_PROSE = 'Between ACME Ltd, of 1 High St. (the "Supplier"), and Birch, Inc. (“Customer”).' + TERMS
IN_A_TABLE = "Supplier: Acme Ltd\n\nCustomer: Birch, Inc." + TERMS
IN_CHINESE = (
    "甲方（委托方）：青禾零售有限公司\n\n乙方：远山科技有限公司\n\n第一条 甲方应付款。乙方应交付。"
)


@pytest.mark.parametrize(
    ("text", "name", "parties"),
    [
        (IN_PROSE, "acme", ("Supplier", "Customer")),
        (IN_PROSE, "Birch,  Inc.", ("Customer", "Supplier")),
        (IN_PROSE, "the CUSTOMER", ("Customer", "Supplier")),
        (IN_A_TABLE, "Birch", ("Customer", "Supplier")),
        (IN_A_TABLE, "Acme", ("Supplier", "Customer")),
        (IN_CHINESE, "远山科技", ("乙方", "甲方")),
        (IN_CHINESE, "青禾零售有限公司", ("甲方", "乙方")),
        (IN_CHINESE, "甲方", ("甲方", "乙方")),
    ],
)
def test_a_party_is_known_by_its_name_or_its_role(text, name, parties):
    assert parties_of(document_from_text(text), name) == Parties(*parties)


@pytest.mark.parametrize("name", ["Cedar", "Acm", " ", "(*"])
def test_a_party_that_the_contract_never_names_is_refused(name):
    with pytest.raises(UsageError, match="Try Supplier or Customer"):
        parties_of(document_from_text(IN_PROSE), name)
