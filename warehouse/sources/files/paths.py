"""Columns that a file's path holds: hive-style folders, and the date in its name."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from urllib.parse import unquote

from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.files.header import fold
from oddlot.warehouse.sources.model import ReadOptions

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
DATE_IN_PATH = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])"
    r"(?:(?:T|[-_ ](?=\d\d[-_:]?\d\d))([01]\d|2[0-3])(?:[-_:]?([0-5]\d)(?:[-_:]?([0-5]\d))?)?)?(?!\d)"
)


def path_columns(path: str, present: Sequence[str], options: ReadOptions) -> dict[str, str | None]:
    """The values that the path adds to the file's own columns."""
    taken = set(map(fold, present))
    columns = {name: value for name, value in _folders(path).items() if fold(name) not in taken}
    if options.time is not None and fold(options.time) not in taken | set(map(fold, columns)):
        # A near miss is a slip in the config, which the file's date must not paper over.
        date = None if get_close_matches(fold(options.time), taken, cutoff=0.8) else date_in_path(path)
        if date is None:
            raise missing_column(options.time, "time", [*present, *columns])
        columns[options.time] = date
    return columns


def missing_column(name: str, role: str, present: Sequence[str]) -> OddlotError:
    close = get_close_matches(name, present, n=1)
    listed = ", ".join(repr(column[:60]) for column in present[:20]) + (", ..." if len(present) > 20 else "")
    hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listed}."
    return OddlotError(f"it has no {role} column {name!r}. {hint}")


def date_in_path(path: str) -> str | None:
    folders = {fold(name): value or "" for name, value in _folders(path).items()}
    if folders.get("year", "").isdecimal() and folders.get("month", "").isdecimal():
        day = folders.get("day") or "1"
        return f"{folders['year']}-{folders['month']:0>2}-{day:0>2} {folders.get('hour') or '':0>2}:00:00"
    # Of the folders, only those that are nothing but a date count: a dated project folder says nothing of its rows.
    folder, _, name = path.rpartition("/")
    dated_folder = re.search(rf"(?:^|[/=]){DATE_IN_PATH.pattern}$", folder)
    if not (match := DATE_IN_PATH.search(name) or dated_folder):
        return None
    year, _, month, day, hour, minute, second = match.groups("00")
    return f"{year}-{month}-{day} {hour}:{minute}:{second}"


def _folders(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, is_pair, value in pairs if is_pair}
