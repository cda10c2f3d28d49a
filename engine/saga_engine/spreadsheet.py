"""Users' text in the CSV files that a spreadsheet will open."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def inert(cell: object) -> object:
    """Text that would run as a formula gets an apostrophe in front."""
    return "'" + cell if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
