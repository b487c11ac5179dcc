"""The user's own Great Expectations suite, over a partition's rows."""

import threading
from collections.abc import Sequence
from typing import Any

from oddlot.pipelines.config.loading import suggest
from oddlot.pipelines.config.sections import Expectation
from oddlot.pipelines.steps.validate.statistics_suite import load_great_expectations, run_suite
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.storage.records import Check, Partition
from oddlot.warehouse.storage.store import Store

_IN_USE = threading.Lock()


def check_rows(store: Store, wanted: Sequence[Expectation], partition: Partition) -> list[Check]:
    """One at a time in a process: Great Expectations keeps the current batch in its context."""
    with _IN_USE:
        return _check_rows(store, wanted, partition)


def _check_rows(store: Store, wanted: Sequence[Expectation], partition: Partition) -> list[Check]:
    built = [_build(expectation, position) for position, expectation in enumerate(wanted)]
    columns = _columns_named(wanted) or list(col.kinds_in(partition.columns))
    checks = []
    for result in run_suite(col.with_floats(store.read(partition.file or "", columns)), built, "BASIC"):
        expectation = wanted[result.expectation_config.meta["position"]]
        observed = result.result.get("observed_value", result.result.get("unexpected_count"))
        column = (expectation.model_extra or {}).get("column")
        checks.append(
            Check(
                ordinal=partition.ordinal,
                partition_key=partition.partition_key,
                expectation=expectation.type,
                column_name=column,
                success=bool(result.success),
                blocking=expectation.blocking,
                observed=float(observed) if isinstance(observed, int | float) else None,
                low=None,
                high=None,
                detail=None
                if result.success
                else f"{expectation.type}{f' on {column}' * bool(column)}: {_why(result)}",
            )
        )
    return checks


def _build(expectation: Expectation, position: int) -> Any:
    load_great_expectations()
    from great_expectations.expectations.registry import (
        get_expectation_impl,
        list_registered_expectation_implementations,
    )

    known, key = list_registered_expectation_implementations(), f"expectations.{position}"
    if expectation.type not in known:
        raise OddlotError(f"{key}.type: {expectation.type!r} is not an expectation.{suggest(expectation.type, known)}")
    try:
        return get_expectation_impl(expectation.type)(**(expectation.model_extra or {}), meta={"position": position})
    except (ValueError, TypeError) as error:
        raise OddlotError(f"{key}: {' '.join(str(error).split())}") from None


def _columns_named(wanted: Sequence[Expectation]) -> list[str]:
    """The columns to read, or none where an expectation may look at any."""
    arguments = [expectation.model_extra or {} for expectation in wanted]
    if all("column" in each and "row_condition" not in each for each in arguments):
        return list({each["column"] for each in arguments})
    return []


def _why(result: Any) -> str:
    if "unexpected_count" in result.result:
        return f"{result.result['unexpected_count']:,} rows do not meet it"
    if "observed_value" in result.result:
        return f"found {result.result['observed_value']}"
    errors = [each for each in [result.exception_info, *result.exception_info.values()] if hasattr(each, "get")]
    return next((str(each["exception_message"]) for each in errors if each.get("exception_message")), "not met")
