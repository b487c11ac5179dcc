"""JSON Lines as columns of text. Nested values stay JSON, and a line that is no object is a reject."""

import json
import re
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
# A field's name, and its value if that is a fraction with more digits than a float is written with.
LONG_FRACTION = r'([^\\:,\[{\s]"\s*:\s*)(-?(?:\d{14,}\.\d+|[1-9][\d.]{18,}|0\.0*[1-9]\d{17,}))(\s*[,}])'
BEFORE_ELEMENT = re.compile(r"\s*[\[,]\s*")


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
            rows = pa.table(_exact_fields(connection, lines["text"], pointers), list(names))
            yield Chunk(rows, np.asarray(lines["line"]), rejects)


def _exact_fields(connection: Connection, objects: pa.ChunkedArray, pointers: list[str]) -> list[pa.ChunkedArray]:
    """DuckDB would round a long fraction, so it is read as a string. Nested values get no such quotes."""
    fields = _fields(connection, objects, pointers)
    if not pc.any(pc.match_substring_regex(objects, LONG_FRACTION)).as_py():
        return fields
    quoted = _fields(connection, pc.replace_substring_regex(objects, LONG_FRACTION, r'\1"\2"\3'), pointers)
    pairs = zip(fields, quoted, strict=True)
    return [pc.if_else(pc.match_substring_regex(plain, r"^[\[{]"), plain, exact) for plain, exact in pairs]


def _fields(connection: Connection, objects: pa.ChunkedArray, pointers: list[str]) -> list[pa.ChunkedArray]:
    connection.register("lines", pa.table({"text": objects}))
    values = connection.sql(VALUES, params={"pointers": pointers}).to_arrow_table().column(0)
    return [pc.list_element(values, place) for place in range(len(pointers))]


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
    """A JSON array of objects, an element a line. Each keeps its own text, and so all digits of its numbers."""
    text = "".join(blocks)
    try:
        count = len(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise OddlotError(f"it is not valid JSON: {error}.") from error
    decoder, end, lines = json.JSONDecoder(), 0, list[str]()
    while len(lines) < count and (gap := BEFORE_ELEMENT.match(text, end)):
        _, end = decoder.raw_decode(text, gap.end())
        lines.append(text[gap.end() : end].replace("\n", " ") + "\n")
    yield "".join(lines)
