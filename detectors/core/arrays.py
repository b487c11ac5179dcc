"""Array types, and arithmetic whose result for a row does not depend on the rows beside it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]
Labels = NDArray[np.int8]
Ranks = NDArray[np.uint64]

TILE = 128
_COPIED_AT_ONCE = 1 << 15


def row_sums(matrix: Floats) -> Floats:
    """Sum each row from left to right."""
    sums: Floats = np.add.reduce(_by_columns(matrix), axis=1, dtype=float)
    return sums[: len(matrix)]


def squared_lengths(matrix: Floats) -> Floats:
    """`row_sums(matrix**2)` without a second matrix."""
    columns = _by_columns(matrix)
    sums: Floats = np.einsum("ij,ij->i", columns, columns)
    return sums[: len(matrix)]


def _by_columns(matrix: Floats) -> Floats:
    """NumPy adds whole columns in turn if they are contiguous and hold several rows. Else its order varies."""
    if len(matrix) == 1:
        matrix = matrix.repeat(2, axis=0)
    return matrix if matrix.strides[0] == matrix.itemsize < matrix.strides[1] else np.asfortranarray(matrix)


def surely_within(matrix: Floats, limit: float) -> bool:
    """A test in one pass: if it holds, no value is NaN or as large as `limit`."""
    values = matrix.ravel("K")
    return bool(np.vdot(values, values) < limit * limit)


def product(matrix: Floats, weights: Floats) -> Floats:
    """`matrix @ weights` in tiles of one shape, because BLAS picks its kernel, and so its rounding, by shape."""
    rows, width = matrix.shape
    tiles, padded = -(-rows // TILE), matrix.T
    if rows % TILE or not padded.flags.c_contiguous:
        padded = np.zeros((width, tiles * TILE))
        padded[:, :rows] = matrix.T
    result = np.empty((weights.shape[1], tiles * TILE))
    np.matmul(
        np.ascontiguousarray(weights.T),
        padded.reshape(width, tiles, TILE).transpose(1, 0, 2),
        out=result.reshape(len(result), tiles, TILE).transpose(1, 0, 2),
    )
    return result.T[:rows]


def column_major(matrix: Floats) -> Floats:
    """A float copy with each column contiguous, made in strips that stay in the cache."""
    copy, step = np.empty(matrix.shape, order="F"), 1 + _COPIED_AT_ONCE // max(matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        copy[start : start + step] = matrix[start : start + step]
    return copy


def kept_rows(matrix: Floats, keep: Flags) -> Floats:
    """`matrix[keep]` with columns still contiguous, or the matrix itself if all rows are kept."""
    return matrix if keep.all() else np.compress(keep, matrix.T, axis=1).T


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and zero where `bottom` is zero."""
    result: Floats = np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
    return result


def lowest(ranks: Ranks, count: int) -> Positions:
    """Positions of the `count` lowest ranks, lowest first."""
    if len(ranks) > 4 * count:  # ranks are uniform, so this rules out most of them at a glance
        likely = np.flatnonzero(ranks < np.uint64((3 * count << 63) // len(ranks)))
        if count <= len(likely) < len(ranks) // 2:
            return likely[lowest(ranks[likely], count)]
    chosen = np.argpartition(ranks, count)[:count] if count < len(ranks) else np.arange(len(ranks))
    return chosen[np.argsort(ranks[chosen])]
