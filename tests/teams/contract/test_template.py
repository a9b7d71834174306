import pytest

from stretto.teams.contract.template import changes_a_figure_or_negation, words


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Pay $100.", "Pay €100."),
        ("Pay 1,000.", "Pay 1.000."),
        ("Within thirty days.", "Within ninety days."),
        ("Within 3 days.", "Within 3 months."),
        ("Acme has 30, Birch 60.", "Acme has 60, Birch 30."),
        ("It can leave.", "It cannot leave."),
        ("It can leave.", "It can’t leave."),
        ("☒ Capped ☐ Unlimited", "☐ Capped ☒ Unlimited"),
        ("三十日内付款", "九十日内付款"),
    ],
)
def test_a_changed_figure_sign_or_negation_is_seen_and_matters(ours, theirs):
    assert words(ours) != words(theirs)
    assert changes_a_figure_or_negation(ours, theirs)


def test_a_rewording_changes_no_figure():
    assert not changes_a_figure_or_negation(
        "It shall pay $5 in 3 days.", "It pays $5 within 3 days"
    )
