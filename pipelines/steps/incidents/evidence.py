"""The rows that a finding keeps as evidence."""

import json
from dataclasses import replace

import pyarrow as pa

from oddlot.detectors.explanations.conditions import select
from oddlot.pipelines.steps.spoiled import as_conditions
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.records import Partition, StoredFinding
from oddlot.warehouse.storage.store import Store

SAMPLE_ROWS = 10
# With no condition, these kinds still affect the rows that are there, so that any of those is a fair sample.
IN_ANY_ROW = ("values", "format", "distribution", "relation")


def sample_keys(store: Store, partition: Partition, finding: StoredFinding) -> list[str]:
    """Of the rows that a finding affects, those with the lowest hashes, which their order cannot change."""
    conditions = as_conditions(json.loads(finding.conditions))
    if not (conditions or finding.kind in IN_ANY_ROW):
        return []
    lowest, tested = [], dict.fromkeys(condition.column for condition in conditions)
    for table in store.batches(partition.file or "", [col.HASH, col.KEY, *tested]):
        affected = table.filter(select(conditions, table)) if conditions else table
        lowest.append(affected.sort_by(col.HASH).slice(0, SAMPLE_ROWS))
    return _keys(pa.concat_tables(lowest).sort_by(col.HASH))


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
