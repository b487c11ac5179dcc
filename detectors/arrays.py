"""Array types, and arithmetic whose result for a row does not depend on the rows beside it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]
Labels = NDArray[np.int8]
Ranks = NDArray[np.uint64]

_TILE = 128


def row_sums(matrix: Floats) -> Floats:
    """Sum each row from left to right. NumPy's own order of addition changes with the shape."""
    total = np.zeros(len(matrix))
    for column in matrix.T:
        total += column
    return total


def squared_lengths(matrix: Floats) -> Floats:
    """`row_sums(matrix**2)` without a second matrix."""
    total, squares = np.zeros(len(matrix)), np.empty(len(matrix))
    for column in matrix.T:
        total += np.square(column, out=squares)
    return total


def product(matrix: Floats, weights: Floats) -> Floats:
    """`matrix @ weights` in tiles of one shape, because BLAS picks its kernel, and so its rounding, by shape."""
    rows, width = matrix.shape
    tiles = -(-rows // _TILE)
    padded = np.zeros((width, tiles * _TILE))
    padded[:, :rows] = matrix.T
    result = np.empty((weights.shape[1], tiles * _TILE))
    np.matmul(
        np.ascontiguousarray(weights.T),
        padded.reshape(width, tiles, _TILE).transpose(1, 0, 2),
        out=result.reshape(len(result), tiles, _TILE).transpose(1, 0, 2),
    )
    return result.T[:rows]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and zero where `bottom` is zero."""
    result: Floats = np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
    return result


def lowest(ranks: Ranks, count: int) -> Positions:
    """Positions of the `count` lowest ranks, lowest first."""
    chosen = np.argpartition(ranks, count)[:count] if count < len(ranks) else np.arange(len(ranks))
    return chosen[np.argsort(ranks[chosen])]
