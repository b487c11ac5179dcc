"""Digests of any window of partitions, each in constant time however long the window."""

from bisect import bisect_left
from collections.abc import Mapping
from hashlib import blake2b
from itertools import accumulate

WORD = 1 << 64


class RollingDigest:
    def __init__(self, versions: Mapping[int, str]) -> None:
        """`versions` holds, by ordinal, a text that changes whenever that partition's part in a result does."""
        self._ordinals = sorted(versions)
        hashes = (blake2b(f"{o} {versions[o]}".encode(), digest_size=8).digest() for o in self._ordinals)
        self._sums = [0, *accumulate(map(int.from_bytes, hashes))]

    def over(self, window: range) -> str:
        first, stop = bisect_left(self._ordinals, window.start), bisect_left(self._ordinals, window.stop)
        return f"{(self._sums[stop] - self._sums[first]) % WORD:016x}"
