"""CSV that a spreadsheet opens safely: text never becomes a formula, and numbers stay numbers."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

FORMULA = r"^\s*[=+@-]|^[\t\r]"
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def csv_blocks(batches: pa.RecordBatchReader) -> Iterator[str]:
    yield ",".join(_fields(pa.array(batches.schema.names, pa.string())).to_pylist()) + "\n"
    for batch in batches:
        fields = [_fields(column) for column in batch.columns]
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
        yield "".join((line or '""') + "\n" for line in lines.to_pylist())


def as_text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    if pa.types.is_nested(kind):
        plain = values.to_pylist()
        return pa.array(
            [None if v is None else json.dumps(v, default=str, ensure_ascii=False) for v in plain], "string"
        )
    try:
        return values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _fields(values: pa.Array) -> pa.Array:
    text = as_text(values)
    if is_number(values.type):
        return text
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, NUMBER))
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
