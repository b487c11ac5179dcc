"""Which rows of a partition's fragments count, so that each row is there once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import Hashes, distinguish, hash_rows, occurrences
from oddlot.warehouse.storage.store import Store

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Selection:
    """Masks over the rows of all files, in order. A row that is neither kept nor rejected is a copy."""

    kept: Mask
    rejected: Mask
    # Of the kept rows; equal rows are told apart by their occurrence number.
    hashes: Hashes
    is_unchanged: bool


def select_rows(store: Store, files: Sequence[str], *, keyed: bool) -> Selection:
    """Earlier files take precedence."""
    hashes = [store.read(file, [col.HASH])[col.HASH].to_numpy() for file in files]
    every = np.concatenate(hashes) if len(files) > 1 else hashes[0]
    kept, rejected = _by_key(store, files, hashes) if keyed else _by_content(store, files, hashes)
    chosen = every if kept.all() else every[kept]
    distinct = chosen if keyed else distinguish(chosen)
    only_the_first = len(chosen) == len(hashes[0]) and bool(kept[: len(chosen)].all())
    return Selection(kept, rejected, distinct, only_the_first and distinct is chosen)


def _by_key(store: Store, files: Sequence[str], hashes: list[Hashes]) -> tuple[Mask, Mask]:
    """Within a file the last line with a key wins. Other files' rows are copies if equal to the winner."""
    as_text = any(not pa.types.is_integer(store.schema(file).field(col.KEY).type) for file in files)
    keys = np.concatenate([_key_words(store, file, as_text)[::-1] for file in files])
    kept = occurrences(keys) == 0
    rejected = ~kept
    if rejected.any() and len(files) > 1:
        contents = np.concatenate([part[::-1] for part in hashes])
        first_in_file = np.concatenate([occurrences(part[::-1]) == 0 for part in hashes])
        origin = np.repeat(np.arange(len(files)), [len(part) for part in hashes])
        order = np.argsort(keys[kept])
        winner = np.flatnonzero(kept)[order[np.searchsorted(keys[kept], keys, sorter=order)]]
        rejected &= ~((contents == contents[winner]) & (origin != origin[winner]) & first_in_file)
    edges = np.cumsum([len(part) for part in hashes])[:-1]
    kept, rejected = (np.concatenate([part[::-1] for part in np.split(mask, edges)]) for mask in (kept, rejected))
    return kept, rejected


def _key_words(store: Store, file: str, as_text: bool) -> Hashes:
    if as_text:
        parts = [hash_rows(keys.cast(pa.schema({col.KEY: pa.string()}))) for keys in store.batches(file, [col.KEY])]
        return np.concatenate(parts)
    words: Hashes = store.read(file, [col.KEY])[col.KEY].to_numpy().astype(np.uint64)
    return words


def _by_content(store: Store, files: Sequence[str], hashes: list[Hashes]) -> tuple[Mask, Mask]:
    """Without a key, equal rows are copies only where two files mostly agree; else they are separate events."""
    masks = [np.ones(len(part), bool) for part in hashes]
    if len(files) > 1 and occurrences(np.concatenate(hashes)).any():
        times = [times_of(store.read(file, [col.TIME])) for file in files]
        held, held_times = hashes[0], times[0]
        for part, part_times, mask in zip(hashes[1:], times[1:], masks[1:], strict=True):
            shared = np.isin(distinguish(part), distinguish(held))
            start, end = max(part_times.min(), held_times.min()), min(part_times.max(), held_times.max())
            overlap = min(np.count_nonzero((start <= each) & (each <= end)) for each in (part_times, held_times))
            if 2 * shared.sum() > overlap:
                mask &= ~shared
            held, held_times = np.r_[held, part[mask]], np.r_[held_times, part_times[mask]]
    kept = np.concatenate(masks)
    return kept, np.zeros(len(kept), bool)
