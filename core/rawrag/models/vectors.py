"""Vectors at length 1, and as the store keeps them."""

from collections.abc import Sequence

import numpy as np
import simsimd
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Packed = NDArray[np.int8]


def unit(vectors: Floats) -> Floats:
    """Scales the rows to length 1, in place."""
    vectors /= np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-20)[:, None]
    return vectors


def quantize(matrix: Floats, bits: int = 8) -> tuple[NDArray[np.int8], Floats]:
    """Int8 rows, and a scale for each."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / (2 ** (bits - 1) - 1)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def pack(vectors: Floats) -> list[bytes]:
    """Only the direction matters, so the scale isn't kept."""
    return [row.tobytes() for row in quantize(vectors)[0]]


def unpack(packed: Sequence[bytes]) -> Floats:
    return unit(np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32))


def dots(first: Packed, second: Packed) -> Floats:
    """Of each row with the same row of the other, or with its only one. NumPy would first widen every number."""
    return np.asarray(simsimd.dot(first, second, out_dtype="float32"), np.float32).reshape(len(first))


def all_dots(first: Packed, second: Packed) -> Floats:
    """Of each row of the first with each of the second. A matrix product would wake a thread for each core."""
    return np.asarray(simsimd.cdist(first, second, "dot", out_dtype="float32"), np.float32)
