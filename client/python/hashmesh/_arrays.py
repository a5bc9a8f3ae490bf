"""Views of a caller's buffers and numbers as NumPy arrays."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DIGEST_BYTES = 32

Bytes: TypeAlias = NDArray[np.uint8]
Numbers: TypeAlias = NDArray[np.int64]
# Any other object with the buffer protocol works too.
Buffer: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]
Integers: TypeAlias = Sequence[int] | NDArray[np.integer[Any]]

NO_DIGESTS: Bytes = np.zeros((0, DIGEST_BYTES), np.uint8)
NO_NUMBERS: Numbers = np.zeros(0, np.int64)


def as_array(data: object) -> NDArray[Any]:
    """Views an array or a buffer in its own shape."""
    if isinstance(data, np.ndarray):
        array = np.asarray(data)
    else:
        try:
            array = np.asarray(memoryview(data))  # type: ignore[arg-type]
        except TypeError:
            hint = "; encode it" if isinstance(data, str) else ""
            raise TypeError(f"expected bytes or another buffer, not {type(data).__name__}{hint}") from None
    if array.dtype.hasobject:
        raise TypeError("an array of objects holds no bytes of its own; use .tolist()")
    if array.dtype.kind in "SU" and array.dtype.itemsize > 1:
        raise TypeError(
            f"an array of {array.dtype} pads its strings with zeros; "
            "use .tolist() to leave the padding out, or .view('uint8') to keep it"
        )
    return array


def as_bytes(data: object) -> Bytes:
    """Views the bytes of an array or a buffer in C order. Copies them only if they lie in another."""
    return np.ascontiguousarray(as_array(data)).reshape(-1).view(np.uint8)


def as_numbers(name: str, numbers: Integers, bits: int, dtype: str, *, copy: bool = True) -> NDArray[Any]:
    """Converts whole numbers, and refuses those that would be rounded, or do not fit `bits` with no sign."""
    if not isinstance(numbers, np.ndarray):
        numbers = list(map(operator.index, numbers))
        low, high = min(numbers, default=0), max(numbers, default=0)
    elif numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a flat array of integers, not {numbers.dtype}{numbers.shape}")
    elif not numbers.size or (numbers.dtype.kind == "u" and 8 * numbers.itemsize <= bits):
        low = high = 0
    else:
        low, high = int(numbers.min()), int(numbers.max())
    if low < 0 or high >> bits:
        raise ValueError(f"{name} must lie from 0 to 2**{bits} - 1, and one is {low if low < 0 else high}")
    return np.array(numbers, dtype) if copy else np.ascontiguousarray(numbers, dtype)


def as_digests(data: Buffer) -> Bytes:
    return as_bytes(data).reshape(-1, DIGEST_BYTES)


def concatenate(arrays: Sequence[NDArray[Any]], nothing: NDArray[Any]) -> NDArray[Any]:
    """Unlike NumPy's, it copies only if there are several."""
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else nothing
