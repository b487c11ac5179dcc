"""Rows as sequences of events: one event a row, or a whole sequence in each row of a list column."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Flags, Positions, Ranks
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.reading import column, texts
from oddlot.detectors.core.timeline import Timeline
from oddlot.detectors.errors import DetectorError

_START, _END, _MISSING = np.uint64(1), np.uint64(2), np.uint64(3)


@dataclass(frozen=True)
class Events:
    """Events laid out by place, sequence after sequence. They are known by the hash of their text, never by number."""

    codes: Positions  # by place, into `names`
    names: list[str]
    hashes: Ranks  # of each name
    starts: Positions  # for each place, the first place of its sequence
    places: Positions  # for each row: its event, or the end of its sequence
    timeline: Timeline | None  # None for whole sequences

    @staticmethod
    def of(batch: Batch, event: str, entity: Sequence[str], time: str | None) -> "Events":
        values = column(batch.table, event)
        if not holds_sequences(values.type):
            timeline = Timeline.of(batch, entity, time)
            return Events(*_encode(timeline.texts(event)), timeline.starts, timeline.places, timeline)
        return Events.of_lists(values.combine_chunks(), event)

    @staticmethod
    def of_lists(lists: pa.Array, event: str) -> "Events":
        lengths = lists.value_lengths().fill_null(0).to_numpy().astype(np.intp)
        codes, names, hashes = _encode(texts(pa.table({event: lists.flatten()}), event))
        ends = np.cumsum(lengths + 1) - 1
        codes = np.insert(codes, np.cumsum(lengths), len(names) - 1)
        return Events(codes, names, hashes, np.repeat(ends - lengths, lengths + 1), ends, None)

    @cached_property
    def keys(self) -> Ranks:
        return self.hashes[self.codes]

    @cached_property
    def depth(self) -> Positions:
        """How many events of its sequence come before each."""
        return np.arange(len(self.codes)) - self.starts

    @property
    def is_end(self) -> Flags:
        return np.equal(self.codes, len(self.names) - 1)

    def runs(self, length: int) -> list[tuple[Ranks, Ranks]]:
        """For each length up to this, the hashes of the run that ends at each place, and of its lead-up."""
        lead, found = np.zeros(len(self.codes), np.uint64), []
        for back in range(length):
            if back:
                lead = combine(lead, np.where(self.depth < back, _START, np.roll(self.keys, back)))
            found.append((combine(lead, self.keys), lead))
        return found

    def repeats(self, span: int) -> Positions:
        """How often each event occurs among the last `span` of its sequence, itself included."""
        places = np.arange(len(self.codes))
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(self.names))), kind="stable")
        offsets = self.codes[order] * len(places)
        firsts = np.maximum(order - span + 1, self.starts[order])
        repeats = np.empty(len(places), np.intp)
        repeats[order] = places - np.searchsorted(offsets + order, offsets + firsts) + 1
        return repeats

    def describe_run(self, place: int, length: int) -> str:
        """The run that ends at a place."""
        first = max(place - length + 1, int(self.starts[place]))
        names = [self.names[code] for code in self.codes[first : place + 1]]
        if len(names) < length:
            names.insert(0, "(start)")
        return ", ".join(names)


def holds_sequences(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def combine(first: Ranks, second: Ranks) -> Ranks:
    """A hash of an ordered pair of hashes."""
    mixed = (first + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) + second)


def as_event_rows(rows: Any, name: str) -> Any:
    """A list of events, or of sequences, as a table of one column. Tables pass through."""
    if isinstance(rows, Batch | pa.Table | pa.RecordBatch | dict) or hasattr(rows, "columns"):
        return rows
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (1,):
        rows = rows[:, 0]
    try:
        items = rows.tolist() if hasattr(rows, "tolist") else list(rows)
        return pa.table({name: pa.array(items, from_pandas=True)})
    except (ValueError, TypeError) as error:
        raise DetectorError(f"Give a table, a list of events of one type, or a list of such lists: {error}") from error


def _encode(values: pa.Array) -> tuple[Positions, list[str], Ranks]:
    """The last name is that of a sequence's end."""
    encoded = values.dictionary_encode(null_encoding="encode")
    found = encoded.dictionary.to_pylist()
    names = ["(missing)" if text is None else text if len(text) <= 60 else text[:59] + "…" for text in found]
    hashes = np.array([*(_MISSING if text is None else _hash(text) for text in found), _END], np.uint64)
    return np.from_dlpack(encoded.indices).astype(np.intp), [*names, "(end)"], hashes


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
