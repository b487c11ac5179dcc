"""JSON Lines as columns of text. Nested values stay JSON, and a line that is no object is a reject."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.warehouse.engine import Connection, connect
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources.model import Chunk, Reject, check_width

IS_OBJECT = "SELECT starts_with(text, '{') AND json_valid(text) FROM lines"
KEY_LISTS = "SELECT json_keys(text) AS keys FROM lines GROUP BY keys ORDER BY min(line)"
VALUES = "SELECT json_extract_string(text, $pointers) FROM lines"


def read_json_lines(blocks: Callable[[], Iterator[str]], watched: Iterator[str]) -> Iterator[Chunk]:
    """A field may first appear on the last line, so `blocks` is read for the names before `watched` is for the rows."""
    with connect() as connection:
        names: dict[str, None] = {}
        for lines, _ in _objects(connection, blocks()):
            connection.register("lines", lines)
            names |= dict.fromkeys(name for (keys,) in connection.execute(KEY_LISTS).fetchall() for name in keys)
            check_width(len(names))
        if not names:
            raise OddlotError("it starts like JSON Lines, but no line holds a whole object. Write one object a line.")
        pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
        for lines, rejects in _objects(connection, watched):
            connection.register("lines", lines)
            values = connection.sql(VALUES, params={"pointers": pointers}).to_arrow_table().column(0)
            rows = pa.table([pc.list_element(values, place) for place in range(len(names))], list(names))
            yield Chunk(rows, np.asarray(lines["line"]), rejects)


def _objects(connection: Connection, blocks: Iterator[str]) -> Iterator[tuple[pa.Table, tuple[Reject, ...]]]:
    first = 1
    for block in blocks:
        text = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([block]), "\n").flatten())
        lines = pa.table({"line": np.arange(first, first + len(text)), "text": text}).filter(pc.not_equal(text, ""))
        first += len(text) - 1
        connection.register("lines", lines)
        whole = connection.sql(IS_OBJECT).to_arrow_table().column(0)
        broken = lines.filter(pc.invert(whole)).to_pylist()
        yield lines.filter(whole), tuple(Reject(row["line"], "not a JSON object", row["text"]) for row in broken)


def array_as_lines(blocks: Iterator[str]) -> Iterator[str]:
    """A JSON array of objects, an element a line."""
    try:
        yield "".join(json.dumps(element) + "\n" for element in json.loads("".join(blocks)))
    except (ValueError, RecursionError) as error:
        raise OddlotError(f"it is not valid JSON: {error}.") from error
