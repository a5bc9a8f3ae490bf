"""Messages laid end to end, and how they are cut into requests."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import NO_NUMBERS, Buffer, Bytes, Integers, Numbers, as_array, as_bytes, as_numbers

LinkRows: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]


class Links(NamedTuple):
    """The links of a batch's messages, in compressed rows. See `Node` for what a link does."""

    counts: Integers
    """How many links each finished message has."""
    children: Integers
    """One for each link, the first message's first."""
    offsets: Integers
    """Likewise."""


class Limit(NamedTuple):
    """What one request may hold."""

    size_bytes: int
    messages: int
    """Also bounds its group ends and its links."""


class Packed(NamedTuple):
    """A checked batch, in the terms of a HashRequest."""

    data: Bytes
    sizes: int | Numbers
    """One size above 0 for all messages, or each one's."""
    continues: bool = False
    group_ends: Numbers = NO_NUMBERS
    links: LinkRows | None = None

    @property
    def messages(self) -> int:
        return self.data.size // self.sizes if isinstance(self.sizes, int) else self.sizes.size

    @property
    def finished(self) -> int:
        return self.messages - self.continues

    def copy(self) -> Packed:
        return self._replace(data=self.data.copy())

    def last_part(self) -> Packed:
        size = self.sizes if isinstance(self.sizes, int) else int(self.sizes[-1])
        return one_message(self.data[self.data.size - size :], continues=True)

    def fits(self, limit: Limit) -> bool:
        lists = self.messages, self.group_ends.size, self.links[1].size if self.links else 0
        return self.data.size <= limit.size_bytes and max(lists) <= limit.messages

    def cut(self, limit: Limit) -> Iterator[Packed]:
        """Gives views that fit `limit`. Cuts inside a message only if it alone is too large."""
        if self.fits(limit):
            yield self
            return
        byte_starts = _Starts(self.sizes)
        link_starts = _Starts(self.links[0]) if self.links else None
        start = group = 0
        while start < self.messages or group < self.group_ends.size:
            stop = min(self.messages, start + limit.messages, byte_starts.reach(start, limit.size_bytes))
            if link_starts and link_starts[self.finished] - link_starts[start] > limit.messages:
                stop = min(stop, link_starts.reach(start, limit.messages))
            ends = self.group_ends[group : group + limit.messages]
            if group + ends.size < self.group_ends.size:
                stop = min(stop, int(ends[-1]))
            ends = ends[: np.searchsorted(ends, stop, "right")]

            data = self.data[byte_starts[start] : byte_starts[stop]]
            sizes = self.sizes if isinstance(self.sizes, int) else self.sizes[start:stop]
            if stop == start and not ends.size:
                stop += 1
                data = self.data[byte_starts[start] : byte_starts[stop]]
                while data.size > limit.size_bytes:
                    yield one_message(data[: limit.size_bytes], continues=True)
                    data = data[limit.size_bytes :]
                sizes = np.array([data.size])

            links = None
            if self.links and link_starts:
                counts, children, offsets = self.links
                first, last = (link_starts[min(message, self.finished)] for message in (start, stop))
                links = counts[start:stop], children[first:last], offsets[first:last]
            yield Packed(data, sizes, start <= self.finished < stop, ends - start, links)
            start, group = stop, group + ends.size


NOTHING = Packed(np.zeros(0, np.uint8), NO_NUMBERS)


class _Starts:
    """Where each of some consecutive runs starts, given their sizes."""

    def __init__(self, sizes: int | NDArray[np.integer]) -> None:
        self._starts = sizes if isinstance(sizes, int) else np.append(0, np.cumsum(sizes, dtype=np.int64))

    def __getitem__(self, run: int) -> int:
        return self._starts * run if isinstance(self._starts, int) else int(self._starts[run])

    def reach(self, run: int, room: int) -> int:
        """The first run that does not fit in `room`, if they are laid there from `run` on."""
        if isinstance(self._starts, int):
            return run + room // self._starts
        return int(np.searchsorted(self._starts, self[run] + room, "right")) - 1


def one_message(data: Bytes, *, continues: bool = False) -> Packed:
    return Packed(data, data.size or np.zeros(1, np.int64), continues)


def join(messages: Sequence[bytes]) -> Packed:
    sizes = list(map(len, messages))
    one_size = sizes[0] if sizes and sizes.count(sizes[0]) == len(sizes) else 0
    return Packed(np.frombuffer(b"".join(messages), np.uint8), one_size or np.array(sizes, np.int64))


class Batch:
    """Many messages at once, of any number and size.

    `data` is a list of messages, an array with a message in each row, or a buffer that `message_size` or
    `sizes` divides. A contiguous array or buffer is not copied.

    `group_ends` closes a group after so many of the batch's finished messages; a repeated value makes an
    empty group. With `last_message_continues`, the next message sent goes on with this batch's last.
    """

    def __init__(
        self,
        data: Buffer | Sequence[Buffer],
        *,
        message_size: int | None = None,
        sizes: Integers | None = None,
        group_ends: Integers = (),
        links: Links | None = None,
        last_message_continues: bool = False,
    ) -> None:
        packed = divide(data, message_size, sizes)
        if last_message_continues and not packed.messages:
            raise ValueError("last_message_continues needs a message")
        finished = packed.messages - bool(last_message_continues)
        ends = as_numbers("group_ends", group_ends, 63, "i8")
        if ends.size and (np.diff(ends, append=finished) < 0).any():
            raise ValueError(f"group_ends must never decrease, nor pass the {finished} finished messages")
        rows = None if links is None else check_links(links, finished)
        self.packed = Packed(packed.data, packed.sizes, bool(last_message_continues), ends, rows)


def check_links(links: Links, messages: int) -> LinkRows:
    counts, children, offsets = (
        as_numbers(f"links.{name}", numbers, 32, "<u4")
        for name, numbers in zip(Links._fields, links, strict=True)
    )
    if counts.size != messages:
        raise ValueError(f"there are {counts.size} links.counts for {messages} finished messages")
    if not counts.sum() == children.size == offsets.size:
        raise ValueError(
            f"links.counts add up to {counts.sum()}, "
            f"but there are {children.size} children and {offsets.size} offsets"
        )
    return counts, children, offsets


def divide(
    data: Buffer | Sequence[Buffer], message_size: int | None = None, sizes: Integers | None = None
) -> Packed:
    is_list = isinstance(data, list | tuple)
    if is_list + (message_size is not None) + (sizes is not None) > 1:
        raise ValueError("give only one of a list of messages, message_size and sizes")
    if isinstance(data, list | tuple):
        return join([each if type(each) is bytes else as_bytes(each).tobytes() for each in data])
    array = as_array(data)
    flat = as_bytes(array)
    if sizes is not None:
        each = as_numbers("sizes", sizes, 40, "i8")
        if each.sum() != flat.size:
            raise ValueError(f"sizes add up to {each.sum()} bytes, but there are {flat.size}")
        return Packed(flat, each)
    if message_size is not None:
        if operator.index(message_size) <= 0 or flat.size % message_size:
            raise ValueError(f"a message_size of {message_size} does not divide {flat.size} bytes")
        return Packed(flat, int(message_size))
    if array.ndim < 2:
        raise TypeError(
            "a flat buffer could be one message or many; "
            "use [data], or Batch(data, message_size=...), or an array with a message in each row"
        )
    return Packed(flat, math.prod(array.shape[1:]) * array.itemsize or np.zeros(len(array), np.int64))
