"""The calendar of partitions."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

from oddlot.pipelines.config.calendar import Size
from oddlot.pipelines.report.context import SHOWN_PARTITIONS, ReportContext
from oddlot.pipelines.report.health import counted


class Kind(NamedTuple):
    style: str
    name: str


BY_SEVERITY = {
    "high": Kind("high", "high severity"),
    "medium": Kind("medium", "medium severity"),
    "low": Kind("low", "low severity"),
}
DEALT_WITH, WARNED = Kind("closed", "dealt with"), Kind("warned", "failed validation")
MISSING, WAITING = Kind("missing", "missing"), Kind("warming", "warming up")
STALE, IGNORED = Kind("stale", "stale or pending"), Kind("open", "open or out of range")
BY_STATUS = {
    "scored": Kind("scored", "scored"),
    "blocked": Kind("blocked", "blocked"),
    "warming_up": WAITING,
    "stale": STALE,
    "pending": STALE,
    "missing": MISSING,
    "late": MISSING,
    "empty": MISSING,
    "open": IGNORED,
    "out_of_range": IGNORED,
}


class Shape(NamedTuple):
    """How many characters of a partition's key name its block, and how wide a block is."""

    prefix: int
    columns: int


SHAPES: dict[Size, Shape] = {"hour": Shape(10, 6), "day": Shape(7, 7), "week": Shape(4, 7), "month": Shape(4, 4)}


@dataclass(frozen=True)
class Cell:
    key: str
    kind: Kind
    number: int
    account: str
    incidents: list[str]


@dataclass(frozen=True)
class Block:
    title: str
    indent: int
    cells: list[Cell]


@dataclass(frozen=True)
class Grid:
    columns: int
    blocks: list[Block]
    kinds: list[Kind]
    shown: int


def partition_grid(context: ReportContext) -> Grid:
    size, cells = context.monitor.partition, newest_cells(context, SHOWN_PARTITIONS)
    shape = SHAPES[size]
    blocks = [_block(name, list(own), size) for name, own in groupby(cells, lambda cell: cell.key[: shape.prefix])]
    used = {cell.kind for cell in cells}
    every = dict.fromkeys([*BY_SEVERITY.values(), DEALT_WITH, WARNED, *BY_STATUS.values()])
    return Grid(shape.columns, blocks, [kind for kind in every if kind in used], len(cells))


def newest_cells(context: ReportContext, most: int) -> list[Cell]:
    cells = []
    for row in context.partitions.slice(max(len(context.partitions) - most, 0)).to_pylist():
        key, status = row["partition_key"], row["status"]
        found = context.partition_incidents.get(key)
        facts = [status.replace("_", " "), counted(row["row_count"], "row"), row["detail"]]
        facts.append(row["anomalies"] and f"{row['anomalies']:,} flagged")
        kind = BY_STATUS[status]
        if found and found["severity"]:
            kind = BY_SEVERITY[found["severity"]]
        elif status in ("scored", "warming_up") and (found or row["validation"] == "warned"):
            kind = DEALT_WITH if found else WARNED
        number, account = _number(key, context.monitor.partition), "; ".join(filter(None, facts))
        cells.append(Cell(key, kind, number, account, found["incidents"] if found else []))
    return cells


def _number(key: str, size: Size) -> int:
    day = date.fromisoformat(key[:10])
    if size == "hour":
        return int(key[11:13])
    return {"day": day.day, "week": (day.timetuple().tm_yday + 6) // 7, "month": day.month}[size]


def _block(name: str, cells: list[Cell], size: Size) -> Block:
    if size != "day":
        return Block(name, (cells[0].number - (size != "hour")) % SHAPES[size].columns, cells)
    first = date.fromisoformat(cells[0].key)
    return Block(first.strftime("%b %Y"), first.weekday(), cells)
