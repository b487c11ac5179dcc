"""Finding the header among a file's first rows, and giving columns their names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from oddlot.warehouse.sources.model import ReadOptions, check_width

HEAD_ROWS = 100
MOST_NOTES_LIKE_DATA = 2
ABOVE_HEADER = "it is above the header"
FIGURE = re.compile(r"[-+]?[\d.,][\d.,:/ TZ+eE-]*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows_above_data: int
    # The rows above the header that look like data, and so must be accounted for.
    strays: Sequence[int] = ()


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """Passes over titles and notes. A table that starts straight with figures gets numbered columns."""
    cells = [without_trailing_blanks([cell.strip() for cell in row]) for row in rows]
    widths = Counter(len(row) for row in cells if row)
    if not widths:
        return Header([], len(rows))
    width = max(widths, key=lambda width: (widths[width], width))
    check_width(width)
    index = _naming_row(cells, options)
    if index is None:
        index = _first_full_row(cells, width)
    index = next((earlier for earlier in range(index) if _is_same_header(cells, earlier, index)), index)
    names = cells[index]
    if _is_data(names) and not set(map(fold, names)) & set(map(fold, options.named)):
        return Header([""] * max(width, len(names)), index)
    return Header(names + [""] * (min(width, len(rows[index])) - len(names)), index + 1, _strays(cells, index))


def _is_same_header(rows: list[list[str]], earlier: int, later: int) -> bool:
    """Joined exports repeat their header, perhaps with more columns. The first one starts the table."""
    names = set(map(fold, filter(None, rows[earlier])))
    shared = len(names & set(map(fold, rows[later])))
    between = rows[earlier + 1 : later]
    has_data = any(len(row) >= len(names) and any(map(FIGURE.fullmatch, row)) for row in between)
    return shared >= 2 and 2 * shared > len(names) and has_data


def _strays(rows: list[list[str]], header: int) -> list[int]:
    width = max(3, len(rows[header]) - 1)
    found = [at for at in range(header) if len(rows[at]) >= width and any(map(FIGURE.fullmatch, rows[at]))]
    return found if len(found) > MOST_NOTES_LIKE_DATA else []


def _naming_row(rows: list[list[str]], options: ReadOptions) -> int | None:
    """The widest row that holds a configured name."""
    wanted = set(map(fold, options.named))
    matches = [sum([fold(cell) in wanted for cell in row if not cell[:1].isdigit()]) for row in rows]
    if not any(matches):
        return None
    return max(range(len(rows)), key=lambda index: (matches[index], len(rows[index])))


def _first_full_row(rows: list[list[str]], width: int) -> int:
    for index, row in enumerate(rows):
        filled = sum(map(bool, row))
        below = rows[index + 1 : index + 4]
        on_figures = bool(below) and any(map(FIGURE.fullmatch, below[0])) and not any(map(FIGURE.fullmatch, row))
        nearly_full = on_figures and filled > max(1, width / 2)
        if (nearly_full or (len(row) >= width and filled * 2 >= width)) and not _is_note(row, below):
            return index
    return next(index for index, row in enumerate(rows) if row)


def _is_note(row: list[str], below: list[list[str]]) -> bool:
    """A note can be as wide as a narrow table; a row of names with figures under it then gives it away."""
    filled = [row for row in below if row]
    if len(filled) < 2 or len(filled[0]) < len(row):
        return False
    set_apart = not below[0] or row[0].startswith("#") or row[0].endswith(":")
    return set_apart and not any(map(FIGURE.fullmatch, filled[0])) and any(map(FIGURE.fullmatch, filled[1]))


def _is_data(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    counts_columns = len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
    return all(map(FIGURE.fullmatch, filled)) and not counts_columns


def without_trailing_blanks(row: list[str], keep: int = 0) -> list[str]:
    end = len(row)
    while end > keep and not row[end - 1].strip():
        end -= 1
    return row[:end]


def fold(name: str) -> str:
    """Created At and created_at are one name."""
    return " ".join(name.replace("_", " ").split()).casefold()


def column_names(found: Sequence[str], options: ReadOptions) -> list[str]:
    """Configured columns take their configured spelling. All names differ even in case, as SQL needs."""
    check_width(len(found))
    names = [name.replace("\0", "").strip() or f"column_{place}" for place, name in enumerate(found, 1)]
    wanted = set(options.named)
    if absent := [name for name in options.named if name not in names]:
        places = {fold(name): place for place, name in reversed(list(enumerate(names))) if name not in wanted}
        for name in absent:
            if fold(name) in places:
                names[places.pop(fold(name))] = name
    return _unique(names, wanted)


def _unique(names: list[str], wanted: set[str]) -> list[str]:
    taken, seen, copies = {name.casefold() for name in names}, set(), Counter[str]()
    if len(taken) == len(names):
        return names
    for place in sorted(range(len(names)), key=lambda place: names[place] not in wanted):
        name = names[place]
        if name.casefold() in seen:
            while names[place].casefold() in taken:
                copies[name] += 1
                names[place] = f"{name}_{copies[name] + 1}"
            taken.add(names[place].casefold())
        seen.add(name.casefold())
    return names
