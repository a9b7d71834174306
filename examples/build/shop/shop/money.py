"""Amounts of money, in whole cents."""


def percent_of(cents: int, percent: int) -> int:
    """That percentage of an amount, rounded down to a whole cent."""
    return cents * percent // 100


def format_cents(cents: int) -> str:
    """The amount in dollars, such as $12.50."""
    return f"${cents // 100}.{cents % 100:02d}"
