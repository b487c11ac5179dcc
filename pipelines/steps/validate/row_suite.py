"""The user's own Great Expectations suite, over a partition's rows."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.config.sections import Expectation
from oddlot.pipelines.steps.validate.statistics_suite import load_great_expectations, run_suite
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.records import Check, Partition
from oddlot.warehouse.storage.store import Store

ABOUT_TYPES = ("expect_column_values_to_be_of_type", "expect_column_values_to_be_in_type_list")
# Great Expectations keeps the current batch in its context, so a process runs one suite at a time.
_IN_USE = threading.Lock()


def check_rows(store: Store, wanted: Sequence[Expectation], zone: ZoneInfo, partition: Partition) -> list[Check]:
    """`zone` is that of the bounds, and of the times, that name none."""
    rows = store.read(partition.file or "", _columns_named(wanted) or list(col.kinds_in(partition.columns)))
    rows = col.with_floats(rows)
    with _IN_USE:
        together, results = [], []
        for position, expectation in enumerate(wanted):
            built, column = _build(expectation, position, rows.schema, zone), _arguments(expectation).get("column")
            if expectation.type in ABOUT_TYPES and column in rows.column_names:
                # A null has no type, and with one pandas would hold whole numbers as another.
                results += run_suite(rows.select([column]).drop_null(), [built], "BASIC")
            else:
                together.append(built)
        results += run_suite(rows, together, "BASIC") if together else []
    by_position = {result.expectation_config.meta["position"]: result for result in results}
    return [_check(partition, wanted[position], result) for position, result in sorted(by_position.items())]


def _arguments(expectation: Expectation) -> Mapping[str, Any]:
    return expectation.model_extra or {}


def _build(expectation: Expectation, position: int, schema: pa.Schema, zone: ZoneInfo) -> Any:
    load_great_expectations()
    from great_expectations.expectations.registry import (
        get_expectation_impl,
        list_registered_expectation_implementations,
    )

    known, key = list_registered_expectation_implementations(), f"expectations.{position}"
    if expectation.type not in known:
        raise OddlotError(f"{key}.type: {expectation.type!r} is not an expectation.{suggest(expectation.type, known)}")
    arguments = dict(_arguments(expectation))
    if arguments.get("column") in schema.names and pa.types.is_temporal(
        type_ := schema.field(arguments["column"]).type
    ):
        for name, is_day_end in (
            ("min_value", arguments.get("strict_min")),
            ("max_value", not arguments.get("strict_max")),
        ):
            if name in arguments:
                arguments[name] = _comparable(arguments[name], type_, zone, is_day_end=bool(is_day_end))
    try:
        return get_expectation_impl(expectation.type)(**arguments, meta={"position": position})
    except (ValueError, TypeError) as error:
        raise OddlotError(f"{key}: {' '.join(str(error).split())}") from None


def _comparable(bound: object, type_: pa.DataType, zone: ZoneInfo, *, is_day_end: bool) -> object:
    """A date or time that pandas can compare with a column of this type. A date stands for its whole day."""
    if isinstance(bound, str):
        with suppress(ValueError):
            bound = (date if len(bound) <= len("2024-01-01") else datetime).fromisoformat(bound)
    if not isinstance(bound, date):
        return bound
    if not isinstance(bound, datetime):
        bound = datetime.combine(bound, time.max if is_day_end else time.min)
    local = bound.astimezone(zone) if bound.tzinfo else bound.replace(tzinfo=zone)
    if pa.types.is_date(type_):
        return local.date()
    return local if getattr(type_, "tz", None) else local.replace(tzinfo=None)


def _columns_named(wanted: Sequence[Expectation]) -> list[str]:
    """The columns to read, or none where an expectation may look at any."""
    arguments = [_arguments(expectation) for expectation in wanted]
    if all("column" in each and "row_condition" not in each for each in arguments):
        return list({each["column"] for each in arguments})
    return []


def _check(partition: Partition, expectation: Expectation, result: Any) -> Check:
    observed = result.result.get("observed_value", result.result.get("unexpected_count"))
    column = _arguments(expectation).get("column")
    subject = f"{expectation.type} on {column}" if column else expectation.type
    return Check(
        ordinal=partition.ordinal,
        partition_key=partition.partition_key,
        expectation=expectation.type,
        column_name=column,
        success=bool(result.success),
        blocking=expectation.blocking,
        observed=float(observed) if isinstance(observed, int | float) else None,
        low=None,
        high=None,
        detail=None if result.success else f"{subject}: {_why(result)}",
    )


def _why(result: Any) -> str:
    if "unexpected_count" in result.result:
        return f"{result.result['unexpected_count']:,} rows do not meet it"
    if "observed_value" in result.result:
        return f"found {result.result['observed_value']}"
    errors = [each for each in [result.exception_info, *result.exception_info.values()] if hasattr(each, "get")]
    return next((str(each["exception_message"]) for each in errors if each.get("exception_message")), "not met")
