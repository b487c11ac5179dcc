"""Numbers and lists as they stand in a sentence."""

from collections.abc import Sequence

MOST_LISTED, LONGEST_QUOTE = 3, 40


def percent(share: float) -> str:
    if share < 0.00005:
        return "0%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def row_count(count: float) -> str:
    return "1 row" if round(count) == 1 else f"{round(count):,} rows"


def usually(share: float) -> str:
    return "usually none" if percent(share) == "0%" else f"usually {percent(share)}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…")


def listed(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED + 1:
        items = [*items[:MOST_LISTED], f"{len(items) - MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
