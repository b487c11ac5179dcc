"""The calendar of partitions."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from oddlot.pipelines.config.calendar import Size
from oddlot.pipelines.report.health import counted

SHOWN_PARTITIONS = 400


class Kind(NamedTuple):
    style: str
    symbol: str
    name: str


INCIDENT, WARNED = Kind("incident", "▲", "incident"), Kind("warned", "!", "failed validation")
MISSING, WAITING = Kind("missing", "–", "missing"), Kind("warming", "○", "warming up")
STALE, IGNORED = Kind("stale", "↻", "stale or pending"), Kind("open", "…", "open or out of range")
BY_STATUS = {
    "scored": Kind("scored", "", "scored"),
    "blocked": Kind("blocked", "✕", "blocked"),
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


def partition_grid(partitions: pa.Table, size: Size) -> Grid:
    shape = SHAPES[size]
    rows = partitions.slice(max(len(partitions) - SHOWN_PARTITIONS, 0)).to_pylist()
    cells = []
    for row in rows:
        key, status = row["partition_key"], row["status"]
        warning = row["validation_detail"] if row["validation"] == "warned" else None
        kind = BY_STATUS[status]
        if status in ("scored", "warming_up"):
            kind = INCIDENT if row["has_incident"] else WARNED if warning else kind
        facts = [status.replace("_", " "), counted(row["row_count"], "row"), row["detail"]]
        facts += [row["anomalies"] and f"{row['anomalies']:,} flagged", warning and f"failed validation: {warning}"]
        cells.append(Cell(key, kind, _number(key, size), f"{key}: {'; '.join(filter(None, facts))}"))
    blocks = [_block(name, list(own), size) for name, own in groupby(cells, lambda cell: cell.key[: shape.prefix])]
    used = {cell.kind for cell in cells}
    kinds = [kind for kind in dict.fromkeys([INCIDENT, WARNED, *BY_STATUS.values()]) if kind in used]
    return Grid(shape.columns, blocks, kinds, len(cells))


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
