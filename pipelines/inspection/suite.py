"""A monitor's learned ranges as a Great Expectations suite, to run on one partition's rows in another project."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from oddlot.pipelines.config.calendar import Size
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.steps.validate.statistics_suite import load_great_expectations
from oddlot.warehouse import columns as col
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.publishing.relations import ROW, shown_names
from oddlot.warehouse.queries.metrics import Range, distinct_values, widest_ranges
from oddlot.warehouse.storage.records import PASSED

# A suite's bounds are fixed, so they hold the ranges of every partition in the newest whole cycle.
CYCLES: dict[Size, int] = {"hour": 168, "day": 31, "week": 13, "month": 12}
MOST_LISTED_VALUES = 200
QUANTILES = {"quantile_10": 0.1, "quantile_50": 0.5, "quantile_90": 0.9}


def learned_suite(view: MonitorView) -> str:
    """As the JSON that Great Expectations itself stores."""
    monitor, plan = view.monitor, view.plan
    passed = [o for o in plan.learnable(plan.span) if o in view.state.validations and plan.outcome(o) == PASSED]
    keys = [plan.filled[ordinal].partition_key for ordinal in passed]
    with view.project.connect() as connection:
        ranges = widest_ranges(connection, monitor.name, keys[-CYCLES[monitor.partition] :])
        if not any(each.metric == "row_count" for each in ranges):
            raise OddlotError(f"{monitor.name} has learned no ranges yet; it needs more partitions, and `oddlot run`.")
        kinds = col.kinds_in(plan.filled[passed[-1]].columns)
        shown, remembered = shown_names(kinds, ROW), keys[-plan.metrics.profile_reach :]
        values = {
            each.column: distinct_values(connection, monitor.name, shown[each.column], remembered, MOST_LISTED_VALUES)
            for each in ranges
            if each.metric == "new_value_share" and each.column and kinds.get(each.column) == col.TEXT
        }
    gx = load_great_expectations()
    expectations = [gx.expectations.ExpectTableColumnsToMatchSet(column_set=list(kinds))]
    if len(monitor.key) > 1:
        expectations.append(gx.expectations.ExpectCompoundColumnsToBeUnique(column_list=list(monitor.key)))
    elif monitor.key:
        expectations.append(gx.expectations.ExpectColumnValuesToBeUnique(column=monitor.key[0]))
    for each in ranges:
        if each.column is None or each.column in kinds:
            expectations += _expectations(gx.expectations, each, kinds, values)
    expectations += _quantile_expectations(gx.expectations, ranges, kinds)
    notes = f"Learned by oddlot for one {monitor.partition} of rows, from those up to {keys[-1]}."
    return json.dumps(gx.ExpectationSuite(monitor.name, expectations, notes=notes).to_json_dict(), indent=2)


def _expectations(
    types: Any, learned: Range, kinds: Mapping[str, str], values: Mapping[str, list[str] | None]
) -> Iterator[Any]:
    """Nothing for a metric that Great Expectations would compute differently, such as a winsorised mean."""
    metric, column = learned.metric, learned.column or ""
    low, high = _ends(learned)
    if metric == "row_count":
        fewest, most = math.ceil(max(low or 0, 0)), None if high is None else math.floor(high)
        yield types.ExpectTableRowCountToBeBetween(min_value=fewest, max_value=most)
    elif metric == "null_share" and high is not None and high < 1:
        yield types.ExpectColumnValuesToNotBeNull(column=column, mostly=_at_least(1 - high))
    elif metric == "new_value_share" and values.get(column) and high is not None and high < 1:
        yield types.ExpectColumnValuesToBeInSet(column=column, value_set=values[column], mostly=_at_least(1 - high))
    elif kinds.get(column) != col.NUMBER or (low, high) == (None, None):
        return
    elif metric == "maximum":
        yield types.ExpectColumnMaxToBeBetween(column=column, min_value=low, max_value=high)
    elif metric == "minimum":
        yield types.ExpectColumnMinToBeBetween(column=column, min_value=low, max_value=high)


def _quantile_expectations(types: Any, ranges: list[Range], kinds: Mapping[str, str]) -> Iterator[Any]:
    for column in (name for name, kind in kinds.items() if kind == col.NUMBER):
        if own := {QUANTILES[r.metric]: _ends(r) for r in ranges if r.column == column and r.metric in QUANTILES}:
            bounds = {"quantiles": list(own), "value_ranges": list(own.values())}
            yield types.ExpectColumnQuantileValuesToBeBetween(column=column, quantile_ranges=bounds)


def _ends(learned: Range) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in (learned.low, learned.high)]


def _at_least(share: float) -> float:
    """Rounded down to a hundredth of a percent."""
    return math.floor(share * 10_000) / 10_000
