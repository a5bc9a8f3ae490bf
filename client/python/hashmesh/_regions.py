"""Memory that is shared with one run of one daemon. See region.proto.

A region lasts for as long as an array views it. Any thread may call these classes.
"""

import itertools
import mmap
import os
import socket
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from ._arrays import Bytes
from ._errors import Error
from .v1 import hashmesh_pb2 as pb
from .v1 import region_pb2

# Less than this travels sooner through the socket.
_SMALLEST_SHARED_BYTES = 128 << 10
_PACKET_BYTES = 4096
_ROW_BYTES = 128
_UNIT_BYTES = 2 << 20


class _Region(mmap.mmap):
    id: bytes
    instance: bytes
    address: int
    hidden = False
    """The caller has no view of it, for as long as its present lease lasts."""


class Regions:
    """Makes regions, and keeps some that have fallen out of use, since a new one is slow to make."""

    def __init__(self, daemon: pb.DescribeResponse, timeout: float, *, required: bool) -> None:
        """Raises Error if this process cannot share memory with `daemon`."""
        self._daemon = daemon
        self.quota_bytes = daemon.limits.region_bytes
        self._timeout = timeout
        self._required = required
        self.forget()
        self._dial().close()

    def forget(self) -> None:
        """Reuses none of the regions made so far. The daemon may still write to those of a cancelled call."""
        # A request of a list holds two: one for its data, and one for its results.
        self._idle_for_requests: deque[_Region] = deque(maxlen=20)
        self._idle_for_results: deque[_Region] = deque(maxlen=2)

    def suits(self, size_bytes: int) -> bool:
        """Whether so much should travel through shared memory."""
        return self._required or size_bytes >= _SMALLEST_SHARED_BYTES

    def create(self, size_bytes: int) -> Bytes | None:
        """Zeroed memory. Like those below, gives None if the daemon refuses and sharing is not required."""
        region = self._try_grant(size_bytes)
        return None if region is None else np.frombuffer(region, np.uint8)

    def borrow_for_results(self, size_bytes: int) -> Bytes | None:
        return self._borrow(self._idle_for_results, size_bytes)

    def borrow_for_packing(self, size_bytes: int) -> Bytes | None:
        """Fill it once, and never show it to the caller."""
        return self._borrow(self._idle_for_requests, size_bytes, hidden=True)

    def place(
        self, inputs: Sequence[NDArray[Any]], output_sizes: Sequence[int], *, changes_index: bool
    ) -> list[Bytes] | None:
        """A request's contiguous inputs, copied unless they are shared, and then room for its outputs.

        The daemon may read a failed request's inputs after the caller has filled them again. That must not
        reach an index, so with `changes_index` only what the client packed stays. A failure must be followed
        by `forget`, so that no later request fills that again.
        """
        columns = [column.reshape(-1).view(np.uint8) for column in inputs]
        stays = [
            (region := self._find(column)) is not None
            and (region.hidden or not changes_index)
            and column.flags.aligned
            for column in inputs
        ]
        sizes = [0 if stay else column.size for column, stay in zip(columns, stays, strict=True)]
        sizes += output_sizes
        *starts, total = itertools.accumulate((_round_up(size, _ROW_BYTES) for size in sizes), initial=0)
        room = self._borrow(self._idle_for_requests, total)
        if room is None:
            return None
        placed = [room[start : start + size] for start, size in zip(starts, sizes, strict=True)]
        for i, column in enumerate(columns):
            if stays[i]:
                placed[i] = column
            else:
                placed[i][:] = column
        return placed

    def holds(self, array: NDArray[Any]) -> bool:
        return self._find(array) is not None

    def span(self, array: Bytes) -> pb.Span | None:
        """Names contiguous bytes that are shared, unless there are none."""
        region = self._find(array) if array.size else None
        if region is None:
            return None
        return pb.Span(region=region.id, offset=_address(array) - region.address, size=array.nbytes)

    def _find(self, owner: object) -> _Region | None:
        while isinstance(owner, np.ndarray | memoryview):
            owner = owner.obj if isinstance(owner, memoryview) else owner.base
        return owner if isinstance(owner, _Region) and owner.instance == self._daemon.instance else None

    def _borrow(self, idle: deque[_Region], size_bytes: int, *, hidden: bool = False) -> Bytes | None:
        if not size_bytes:
            return np.empty(0, np.uint8)
        rounded = _round_up(size_bytes, _UNIT_BYTES)
        region = _take(idle, rounded)
        # Another thread may have called `forget` meanwhile, and then given its call's regions back to `idle`.
        if region is None or (idle is not self._idle_for_requests and idle is not self._idle_for_results):
            region = self._try_grant(rounded)
        if region is None:
            return None
        region.hidden = hidden
        # Every view of this array keeps it alive, so the region is idle again only when the last has gone.
        lease = np.frombuffer(region, np.uint8)
        weakref.finalize(lease, idle.append, region)
        return lease[:size_bytes]

    def _try_grant(self, size_bytes: int) -> _Region | None:
        try:
            return self._grant(size_bytes)
        except Error as error:
            idle = self._idle_for_requests, self._idle_for_results
            if error.code == StatusCode.RESOURCE_EXHAUSTED and any(idle):
                for regions in idle:
                    regions.clear()
                return self._try_grant(size_bytes)
            if self._required:
                raise
            return None

    def _dial(self) -> socket.socket:
        path = self._daemon.region_socket
        if not path:
            raise Error(StatusCode.FAILED_PRECONDITION, "the daemon does not offer shared memory")
        connection = None
        try:
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            connection.settimeout(self._timeout)
            connection.connect(path)
            greeting = region_pb2.RegionGreeting.FromString(connection.recv(_PACKET_BYTES))
            if greeting.instance == self._daemon.instance:
                return connection
            reason = "it belongs to another daemon" if greeting.instance else "the daemon closed it"
        except OSError as error:
            reason = error.strerror or str(error)
        if connection:
            connection.close()
        raise Error(StatusCode.UNAVAILABLE, f"cannot use the daemon's region socket {path}: {reason}")

    def _grant(self, size_bytes: int) -> _Region:
        fds: list[int] = []
        with self._dial() as connection:
            try:
                connection.send(region_pb2.RegionRequest(size=size_bytes).SerializeToString())
                packet, fds, _, _ = socket.recv_fds(connection, _PACKET_BYTES, 1)
                grant = region_pb2.RegionGrant.FromString(packet)
                if grant.error_code:
                    code = next(code for code in StatusCode if code.value[0] == grant.error_code)
                    raise Error(code, grant.error_message)
                if not fds:
                    raise Error(StatusCode.UNAVAILABLE, "no memory came with the daemon's grant of a region")
                # One call maps every page, which is far cheaper than a fault for each.
                region = _Region(fds[0], size_bytes, mmap.MAP_SHARED | mmap.MAP_POPULATE)
            except OSError as error:
                raise Error(StatusCode.UNAVAILABLE, f"cannot get a region: {error}") from None
            finally:
                for fd in fds:
                    os.close(fd)
            # Holding the connection open is what holds the region.
            weakref.finalize(region, os.close, connection.detach())
        region.id, region.instance = grant.id, self._daemon.instance
        region.address = _address(np.frombuffer(region, np.uint8))
        return region


def _take(idle: deque[_Region], size_bytes: int) -> _Region | None:
    """Uses only atomic steps and no lock, since the collector may give a region back at any point."""
    for _ in range(len(idle)):
        try:
            region = idle.pop()
        except IndexError:
            break
        if size_bytes <= len(region) <= 4 * size_bytes:
            return region
        idle.appendleft(region)
    return None


def _address(array: Bytes) -> int:
    return int(array.__array_interface__["data"][0])


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
