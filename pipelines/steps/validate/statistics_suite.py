"""The Great Expectations suite over many partitions' statistics."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa


@cache
def load_great_expectations() -> Any:
    """Imported late, as it takes seconds."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    with warnings.catch_warnings(action="ignore"):
        import great_expectations

    return great_expectations


@cache
def _frames() -> Any:
    context = load_great_expectations().get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    frames = context.data_sources.add_pandas("oddlot").add_dataframe_asset("rows")
    return frames.add_batch_definition_whole_dataframe("all")


def run_suite(table: pa.Table, expectations: Sequence[Any], result_format: object) -> list[Any]:
    batch = _frames().get_batch({"dataframe": _as_frame(table)})
    suite = load_great_expectations().ExpectationSuite(name="oddlot", expectations=expectations)
    return list(batch.validate(suite, result_format=result_format).results)


def _as_frame(table: pa.Table) -> Any:
    """Whole numbers and booleans keep their type where they have nulls; pandas would make them floats."""
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            frame[name] = column.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes(dtype_backend="numpy_nullable")
    return frame


def out_of_bounds(statistics: dict[str, Any]) -> list[int]:
    """The positions at which `observed` is not between `low` and `high`."""
    at_least = load_great_expectations().expectations.ExpectColumnPairValuesAToBeGreaterThanB
    pairs = [("observed", "low"), ("high", "observed")]
    suite = [at_least(column_A=a, column_B=b, or_equal=True, ignore_row_if="neither") for a, b in pairs]
    detail = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
    results = run_suite(pa.table(statistics), suite, detail)
    return [int(position) for result in results for position in result.result["unexpected_index_list"]]
