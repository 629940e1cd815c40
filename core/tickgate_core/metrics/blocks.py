"""How many days in a row an interval must keep together."""

MIN_BLOCKS = 5


def days_needed(overlap: int) -> int:
    """The fewest days that give an interval."""
    return MIN_BLOCKS * (2 * overlap - 1)


def block_days(days: int, overlap: int) -> int:
    """How many days in a row are drawn together. A block's ends cut through labels, so it spans several."""
    return max(1, min(6 * (overlap - 1), days // MIN_BLOCKS))
