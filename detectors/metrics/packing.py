"""A JSON header and a few arrays as compressed bytes."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_CODEC = pa.Codec("zstd", 1)
_WORD = 8


def pack(header: Any, arrays: Sequence[NDArray[Any]]) -> bytes:
    text = json.dumps([header, [(array.dtype.str, array.shape) for array in arrays]]).encode()
    parts = [len(text).to_bytes(_WORD, "little"), text, *(array.tobytes() for array in arrays)]
    body = b"".join(part.ljust(_aligned(len(part))) for part in parts)
    return len(body).to_bytes(_WORD, "little") + bytes(_CODEC.compress(body, asbytes=True))


def unpack(data: bytes) -> tuple[Any, list[NDArray[Any]]]:
    body = _CODEC.decompress(data[_WORD:], int.from_bytes(data[:_WORD], "little"), asbytes=True)
    at = _WORD + _aligned(int.from_bytes(body[:_WORD], "little"))
    header, layout = json.loads(body[_WORD:at])
    arrays = []
    for dtype, shape in layout:
        arrays.append(np.ndarray(shape, dtype, body, at))
        at += _aligned(arrays[-1].nbytes)
    return header, arrays


def _aligned(size: int) -> int:
    return -(-size // _WORD) * _WORD
