"""What a list or an iterator of messages may hold, and how those are gathered into batches."""

import dataclasses
import enum
import operator
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, TypeAlias

import numpy as np

from ._arrays import Buffer, as_array, as_bytes
from ._batch import Batch, Limit, Links, Packed, check_links, join, one_message


class _Marker(enum.Enum):
    END_GROUP = enum.auto()


END_GROUP: Final = _Marker.END_GROUP
"""Closes a group after the messages so far."""


@dataclasses.dataclass(frozen=True)
class Parts:
    """One message of any size, given as an iterable of its parts."""

    parts: Iterable[Buffer]


@dataclasses.dataclass(frozen=True)
class Node:
    """A message of a graph, for a pipeline whose first stage is `linked`."""

    data: Buffer
    links: Mapping[int, int]
    """From an offset in `data` to the position of an earlier message, whose digest overwrites the 32 bytes
    there, in a copy, before `data` is hashed."""


Item: TypeAlias = Buffer | Batch | Parts | Node | _Marker
# An item, or some of one, that fits a request and that its giver can no longer change.
Unit: TypeAlias = bytes | Packed | tuple[bytes, list[int], list[int]] | _Marker


def units(items: Iterable[Item], limit: Limit) -> Iterator[Unit]:
    """Copies each item before it asks for the next, since an iterator may fill one buffer again and again."""
    for item in items:
        if (type(item) is bytes and len(item) <= limit.size_bytes) or item is END_GROUP:
            yield item
        elif isinstance(item, Batch):
            yield from map(Packed.copy, item.packed.cut(limit))
        elif isinstance(item, Parts):
            yield from _units_of_parts(item.parts, limit)
        elif isinstance(item, Node):
            children, offsets = (
                list(map(operator.index, each)) for each in (item.links.values(), item.links)
            )
            if min(children + offsets, default=0) < 0 or max(children + offsets, default=0) >> 32:
                raise ValueError(f"a link's offset and child must lie from 0 to 2**32 - 1: {item.links}")
            yield as_bytes(item.data).tobytes(), children, offsets
        elif isinstance(item, list | tuple) or as_array(item).ndim > 1:
            raise TypeError(
                "a list or an array of rows among the messages could be one message or many; "
                "use Batch(item) for many, and Parts(item) or item.ravel() for one"
            )
        elif (data := as_bytes(item)).size <= limit.size_bytes:
            yield data.tobytes()
        else:
            yield from map(Packed.copy, one_message(data).cut(limit))


def _units_of_parts(parts: Iterable[Buffer], limit: Limit) -> Iterator[Unit]:
    held = bytearray()
    for part in parts:
        data = as_bytes(part)
        while data.size > (room := limit.size_bytes - len(held)):
            held += data[:room].data
            yield one_message(as_bytes(held), continues=True)
            held, data = bytearray(), data[room:]
        held += data.data
    yield bytes(held)


class Gatherer:
    """Joins units into batches of about one request each, which wait in `ready`."""

    def __init__(self, limit: Limit) -> None:
        self.ready: deque[Packed] = deque()
        self._limit = limit
        self._start()

    def _start(self) -> None:
        self._room_bytes, self._room_units = self._limit
        self._messages: list[bytes] = []
        self._group_ends: list[int] = []
        self._link_counts: dict[int, int] = {}
        self._children: list[int] = []
        self._offsets: list[int] = []

    def add(self, unit: Unit) -> None:
        if isinstance(unit, bytes):
            self._messages.append(unit)
            self._room_bytes -= len(unit)
        elif isinstance(unit, Packed):
            self.flush()
            return self.ready.append(unit)
        elif isinstance(unit, tuple):
            data, children, offsets = unit
            self._link_counts[len(self._messages)] = len(children)
            self._children += children
            self._offsets += offsets
            return self.add(data)
        else:
            self._group_ends.append(len(self._messages))
        self._room_units -= 1
        if self._room_bytes <= 0 or not self._room_units:
            self.flush()

    def flush(self) -> None:
        if not self._messages and not self._group_ends:
            return
        links = None
        if self._link_counts:
            counts = [self._link_counts.get(message, 0) for message in range(len(self._messages))]
            links = check_links(Links(counts, self._children, self._offsets), len(counts))
        ends = np.array(self._group_ends, np.int64)
        self.ready.append(join(self._messages)._replace(group_ends=ends, links=links))
        self._start()


def gather(items: Iterable[Item], limit: Limit) -> Iterator[Packed]:
    """If `items` raises, first gives what came before."""
    gatherer = Gatherer(limit)
    try:
        for unit in units(items, limit):
            gatherer.add(unit)
            while gatherer.ready:
                yield gatherer.ready.popleft()
    except Exception:
        gatherer.flush()
        yield from gatherer.ready
        raise
    gatherer.flush()
    yield from gatherer.ready
