"""A matrix as an Arrow table of one column, which spares a bare array the trip through a column for each feature.

It is made only where the matrix holds just the numeric features, in order, so its columns need no names.
"""

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Floats, column_major

_NAME = "\0matrix"


def pack(matrix: Floats) -> pa.Table:
    values = pa.array(np.ascontiguousarray(matrix, np.float64).ravel())
    return pa.Table.from_arrays([pa.FixedSizeListArray.from_arrays(values, matrix.shape[1])], [_NAME])


def is_packed(table: pa.Table) -> bool:
    return bool(table.schema.get_field_index(_NAME) == 0)


def unpack(table: pa.Table) -> Floats:
    """A new matrix, with each column contiguous."""
    column = table.column(0)
    rows = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    width = rows.type.list_size
    values = np.asarray(np.from_dlpack(rows.values), float)[rows.offset * width :][: len(rows) * width]
    return column_major(values.reshape(-1, width))


def column_names(table: pa.Table) -> tuple[str, ...]:
    """Of any table, packed or not."""
    return positional_names(table.column(0).type.list_size) if is_packed(table) else tuple(table.column_names)


def positional_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(width))
