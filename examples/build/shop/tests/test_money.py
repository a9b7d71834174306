from shop.money import format_cents, percent_of


def test_a_percentage_is_rounded_down():
    assert percent_of(999, 10) == 99


def test_cents_have_two_digits():
    assert format_cents(1205) == "$12.05"
