"""The rows that a finding keeps as evidence."""

import json
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.explanations.conditions import select
from oddlot.pipelines.steps.spoiled import as_conditions
from oddlot.warehouse import columns as col
from oddlot.warehouse.queries.predicates import share_matching
from oddlot.warehouse.storage.records import Partition, StoredFinding
from oddlot.warehouse.storage.store import Store

SAMPLE_ROWS = 10
# A finding lies within a `where` if this share of its rows do, judged on a sample of this many.
WITHIN_SHARE, TESTED_ROWS = 0.95, 200
# A finding of these kinds that has no condition and counts most rows is in all of them, and any are a fair sample.
IN_ANY_ROW = ("values", "format", "distribution", "relation")


def sample_keys(store: Store, partition: Partition, finding: StoredFinding, examples: Sequence[int]) -> list[str]:
    """`examples` are the hashes of rows that the diagnosis singled out."""
    if examples:
        is_example = pc.field(col.HASH).isin(pa.array(examples, pa.uint64()))
        tables = store.batches(partition.file or "", [col.HASH, col.KEY])
        return _keys(pa.concat_tables(table.filter(is_example) for table in tables).sort_by(col.HASH))
    if json.loads(finding.conditions) or (finding.kind in IN_ANY_ROW and 2 * finding.row_count > partition.rows):
        return _keys(_affected(store, partition, finding, SAMPLE_ROWS, [col.KEY]))
    return []


def lies_within(
    store: Store, partition: Partition | None, finding: StoredFinding, flagged: pa.Table | None, places: Sequence[str]
) -> list[str]:
    """Those of the SQL conditions `places` that the finding's segment meets, or nearly all of its rows."""
    candidates = []
    if places and finding.segment:
        name, _, value = finding.segment.partition("=")
        candidates.append(pa.table({name: [value]}))
    if places and finding.kind == "rows" and flagged is not None:
        candidates.append(flagged.select(col.user_columns(flagged.column_names)))
    elif places and partition and finding.kind != "volume":
        rows = _affected(store, partition, finding, TESTED_ROWS, list(col.kinds_in(partition.columns)))
        candidates.append(rows.drop_columns(col.HASH))
    return [where for where in places if any(share_matching(rows, where) >= WITHIN_SHARE for rows in candidates)]


def _affected(store: Store, partition: Partition, finding: StoredFinding, most: int, columns: list[str]) -> pa.Table:
    """Of the rows that a finding affects, those with the lowest hashes, which their order cannot change."""
    conditions, lowest = as_conditions(json.loads(finding.conditions)), []
    wanted = dict.fromkeys([col.HASH, *columns, *(condition.column for condition in conditions)])
    for table in store.batches(partition.file or "", list(wanted)):
        affected = table.filter(select(conditions, table)) if conditions else table
        lowest.append(affected.sort_by(col.HASH).slice(0, most))
    return pa.concat_tables(lowest).sort_by(col.HASH).slice(0, most)


def with_peak(finding: StoredFinding, flagged: pa.Table) -> StoredFinding:
    """The finding with the strangest of its flagged rows; and with a sample of them, if it has no other."""
    if not len(flagged):
        return finding
    ranked = flagged.sort_by([(col.SCORE, "descending")])
    keys = _keys(ranked)
    return replace(
        finding, peak_score=ranked[col.SCORE][0].as_py(), peak_row_key=keys[0], sample_keys=finding.sample_keys or keys
    )


def _keys(rows: pa.Table) -> list[str]:
    return list(rows[col.KEY].slice(0, SAMPLE_ROWS).cast(pa.string()).to_pylist())
