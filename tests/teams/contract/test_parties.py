import pytest

from stretto import UsageError
from stretto.teams.contract import document_from_text
from stretto.teams.contract.references import Parties, parties_of

TERMS = "\n\n1. The Supplier shall deliver. Either Party may sue.\n\n2. Customer will pay."
IN_PROSE = 'Between ACME Ltd, of 1 High St. (the "Supplier"), and Birch, Inc. (“Customer”).' + TERMS
IN_A_TABLE = "Supplier: Acme Ltd\n\nCustomer: Birch, Inc." + TERMS
IN_CHINESE = (
    "甲方（委托方）：青禾零售有限公司\n\n乙方：远山科技有限公司\n\n第一条 甲方应付款。乙方应交付。"
)
MUTUAL = (
    'Each party ("Disclosing Party") tells the other ("Receiving Party"). This MNDA will last. '
    "The Receiving Party shall keep the Disclosing Party's secrets."
)


@pytest.mark.parametrize(
    ("text", "name"), [(IN_PROSE.replace("Inc.", "Ltd"), "Ltd"), (IN_CHINESE, "有限公司")]
)
def test_a_name_that_fits_both_sides_is_refused(text, name):
    with pytest.raises(UsageError, match=r"could be (Supplier or Customer|甲方 or 乙方)"):
        parties_of(document_from_text(text), name)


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
        (IN_CHINESE, "乙", ("乙方", "甲方")),
        (TERMS.replace("The ", "Main "), "supplier", ("Main Supplier", "Customer")),
        (IN_CHINESE, "委托方", ("甲方", "乙方")),
        (MUTUAL, "Disclosing Party", ("Disclosing Party", "Receiving Party")),
        (IN_PROSE.replace('the "Supplier"', '"Acme"'), "Acme", ("ACME", None)),
    ],
)
def test_a_party_is_known_by_its_name_or_its_role(text, name, parties):
    assert parties_of(document_from_text(text), name) == Parties(*parties)


@pytest.mark.parametrize("name", ["Cedar", "Acm", " ", "(*"])
def test_a_party_that_the_contract_never_names_is_refused(name):
    with pytest.raises(UsageError, match="Try Supplier or Customer"):
        parties_of(document_from_text(IN_PROSE), name)


def test_a_word_that_starts_a_sentence_is_no_part_of_a_partys_name():
    document = document_from_text("1. Customer shall pay.\n\n2. Only Provider may terminate.")

    assert parties_of(document, "Customer") == Parties("Customer", "Provider")
