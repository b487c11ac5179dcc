"""Whole sequences from a table: split from each row's text, or gathered from the rows of each entity."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Positions
from oddlot.detectors.core.batch import ANOMALOUS, Batch
from oddlot.detectors.core.reading import column, texts
from oddlot.detectors.core.timeline import Timeline
from oddlot.detectors.sequence.events import holds_sequences

JSON_LIST = "[]"  # as a separator: the text is a JSON array, which is how nested values are read
MAX_EARLIER_EVENTS = 1024  # of a sequence that began in an earlier partition
_PAUSE_QUANTILE = 0.99  # of the waits within sequences: one whose last event is more recent may still go on


@dataclass(frozen=True)
class Gathered:
    """`of_row` is each original row's place in `batch`. `unfinished` marks sequences that may not have ended."""

    batch: Batch
    of_row: Positions
    unfinished: Flags | None


def holds_json_lists(table: pa.Table, name: str) -> bool:
    values = column(table, name).drop_null()[:100]
    return bool(len(values)) and all(_json_list(text) is not None for text in values.to_pylist())


def split_texts(batch: Batch, event: str, separator: str | None) -> Batch:
    if separator is None or holds_sequences(column(batch.table, event).type):
        return batch
    lines = texts(batch.table, event).fill_null("").to_pylist()
    if separator == JSON_LIST:
        sequences = [[line] if (items := _json_list(line or "[]")) is None else items for line in lines]
    else:
        sequences = [[name for part in line.split(separator) if (name := part.strip())] for line in lines]
    return replace(batch, table=pa.table({event: pa.array(sequences, pa.list_(pa.string()))}))


def gather_entities(batch: Batch, event: str, entity: Sequence[str], time: str | None) -> Gathered:
    """One sequence for each entity of the batch, with its past. It is anomalous if any of its rows is labelled so."""
    timeline = Timeline.of(batch, entity, time)
    firsts, sizes = np.unique(timeline.starts, return_counts=True)
    lists = pa.LargeListArray.from_arrays(np.append(firsts, len(timeline.starts)), timeline.texts(event))
    own, of_row = np.unique(np.searchsorted(firsts, timeline.starts[timeline.places]), return_inverse=True)
    labels, ranks = np.full(len(own), -1, np.int8), np.full(len(own), np.iinfo(np.uint64).max, np.uint64)
    np.maximum.at(labels, of_row, batch.labels)
    labels[np.isin(firsts[own], timeline.starts[timeline.anomalous])] = ANOMALOUS
    np.minimum.at(ranks, of_row, batch.ranks)
    unfinished = None
    if batch.past is not None and timeline.times is not None:  # only then are the rows a slice of a longer log
        waits = np.diff(timeline.times)[np.diff(timeline.starts) == 0]
        pause = np.quantile(waits, _PAUSE_QUANTILE) if len(waits) else np.inf
        unfinished = timeline.times[(firsts + sizes - 1)[own]] + pause > timeline.times.max(initial=0)
    return Gathered(Batch(pa.table({event: lists.take(own)}), labels, ranks), of_row, unfinished)


def _json_list(text: object) -> list[str] | None:
    if not (isinstance(text, str) and text.startswith("[")):
        return None
    try:
        return [item if isinstance(item, str) else json.dumps(item) for item in json.loads(text)]
    except ValueError:
        return None
