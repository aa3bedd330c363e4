"""Vectors at length 1, and as the store keeps them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def unit(vectors: Floats) -> Floats:
    """Scales the rows to length 1, in place."""
    vectors /= np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-20)[:, None]
    return vectors


def quantize(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Int8 rows, and a scale for each."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def pack(vectors: Floats) -> list[bytes]:
    """Only the direction matters, so the scale isn't kept."""
    return [row.tobytes() for row in quantize(vectors)[0]]


def unpack(packed: Sequence[bytes]) -> Floats:
    return unit(np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32))
