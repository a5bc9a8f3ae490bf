"""Gathers a list into batches with no Python code for each item, wherever it holds only bytes."""

import marshal
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Bytes, Numbers
from ._batch import Limit, Packed, join
from ._items import Item, gather

Allocate: TypeAlias = Callable[[int], Bytes]

# So much stays in a core's cache for the several passes over it.
_STEP_BYTES = 256 << 10
_STEP_ITEMS = 8192
# Fewer items do not repay the setting up of a faster way.
_FEW_ITEMS = 256
_SAMPLES = 16
_HEADING_BYTES = 5


def gather_list(items: list[Item] | tuple[Item, ...], limit: Limit, allocate: Allocate) -> Iterator[Packed]:
    """`allocate` gives the memory that a large batch is packed into."""
    start = 0
    while start < len(items):
        first = items[start]
        count = limit.size_bytes // (len(first) + 1) if type(first) is bytes else limit.messages
        stop = min(len(items), start + max(1, min(count, limit.messages)))
        if packed := _join_equal(items, start, stop, allocate):
            yield packed
        elif operator.countOf(map(type, stretch := items[start:stop]), bytes) == len(stretch):
            yield from _join_any(stretch, limit, allocate)
        else:
            yield from gather(stretch, limit)
        start = stop


def _join_equal(
    items: list[Any] | tuple[Any, ...], start: int, stop: int, allocate: Allocate
) -> Packed | None:
    """Joins many short messages of one size, or gives None.

    marshal takes each item's size and bytes in one pass, for less than `len` and `join` cost. It writes a
    heading for the list and for each item. Where each heading has the expected size, the next lies where it
    is looked for. It takes any buffer for bytes, so the items' types are checked first.
    """
    if stop - start < _FEW_ITEMS:
        return None
    sample = items[start : stop : (stop - start) // _SAMPLES]
    sizes = {len(item) if type(item) is bytes else 0 for item in sample}
    size = sizes.pop()
    if sizes or not 0 < size <= _STEP_BYTES // _FEW_ITEMS:
        return None
    record = np.dtype([("type", "u1"), ("size", "<u4"), ("data", f"V{size}")])
    data, step = allocate((stop - start) * size), min(_STEP_ITEMS, _STEP_BYTES // size)
    joined = data.view(record["data"])
    for done in range(0, len(joined), step):
        room = joined[done : done + step]
        some = items[start + done : start + done + len(room)]
        if operator.countOf(map(type, some), bytes) != len(some):
            return None
        written = marshal.dumps(some, 2)
        if len(written) != _HEADING_BYTES + len(room) * record.itemsize:
            return None
        records = np.frombuffer(written, record, offset=_HEADING_BYTES)
        if (records["size"] != size).any():
            return None
        room[:] = records["data"]
    return Packed(data, size)


def _join_any(messages: Sequence[Any], limit: Limit, allocate: Allocate) -> Iterator[Packed]:
    if len(messages) < _FEW_ITEMS and sum(map(len, messages)) <= _STEP_BYTES:
        yield join(messages)
        return
    sizes = np.fromiter(map(len, messages), np.int64, len(messages))
    starts = np.concatenate(([0], np.cumsum(sizes)))
    for start, stop in _runs(starts, 0, len(messages), limit.size_bytes):
        if stop == start + 1:
            yield join(messages[start:stop])
            continue
        data = allocate(int(starts[stop] - starts[start]))
        for first, last in _runs(starts, start, stop, _STEP_BYTES):
            step = slice(starts[first] - starts[start], starts[last] - starts[start])
            data.data[step] = b"".join(messages[first:last])
        some = sizes[start:stop]
        yield Packed(data, int(some[0]) if some[0] and (some == some[0]).all() else some)


def _runs(starts: Numbers, start: int, end: int, size_bytes: int) -> Iterator[tuple[int, int]]:
    """Divides the messages from `start` to `end` into runs that fit `size_bytes`, or are one message."""
    while start < end:
        stop = min(end, max(start + 1, int(starts.searchsorted(starts[start] + size_bytes, "right")) - 1))
        yield start, stop
        start = stop
