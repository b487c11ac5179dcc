"""The least and greatest unlabelled value of each numeric column. They tell a refit which summaries it can reuse."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.warehouse import columns as col
from oddlot.warehouse.decimals import as_floats

Ranges = dict[str, tuple[float, float]]


def widened(ranges: Ranges, table: pa.Table, unlabelled: NDArray[np.bool_]) -> Ranges:
    wider = dict(ranges)
    for name in col.user_columns(table.column_names) if unlabelled.any() else ():
        if col.kind_of(table[name].type) != col.NUMBER:
            continue
        values = as_floats(table[name]).to_numpy()
        if len(values := values[unlabelled & ~np.isnan(values)]):
            low, high = ranges.get(name, (np.inf, -np.inf))
            wider[name] = min(low, float(values.min())), max(high, float(values.max()))
    return wider
