"""What a client knows of its daemon, and so how large its requests are."""

import contextlib
import threading
from typing import Literal, TypeAlias

import numpy as np

from ._arrays import Bytes
from ._batch import Limit, Packed
from ._connection import Connection
from ._errors import Error
from ._pipeline import Shape
from ._regions import Regions
from .v1 import hashmesh_pb2 as pb

Transport: TypeAlias = Literal["auto", "socket", "shared"]

# So many requests of a job are in flight.
WINDOW = 8
# The most that a request takes beside the data for each message that it may hold, with room to spare: a size,
# a group end, a count of links and one link.
_OVERHEAD_BYTES = 64


class Daemon:
    """Any thread may call it."""

    def __init__(
        self, connection: Connection, transport: Transport, batch_bytes: int | None, retry_for: float
    ) -> None:
        if transport not in ("auto", "socket", "shared"):
            raise ValueError(f"transport must be auto, socket or shared, not {transport!r}")
        if batch_bytes is not None and not 64 <= batch_bytes <= 1 << 30:
            raise ValueError(f"batch_bytes must lie from 64 to 2**30, not {batch_bytes}")
        self.connection = connection
        self.transport = transport
        self.retry_for = retry_for
        self.description = pb.DescribeResponse()
        self.regions: Regions | None = None
        self.why_not_shared: str | None = "the socket transport was asked for"
        self._batch_bytes = batch_bytes
        self._lock = threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        """Notices a daemon that has restarted, and so has none of the old one's regions."""
        try:
            description = self.connection.ask(
                "HashService/Describe", pb.DescribeRequest(), pb.DescribeResponse
            )
        except Error as error:
            message = f"cannot reach hashmeshd at {self.connection.server}: {error.message}"
            raise Error(error.code, message) from None
        with self._lock:
            if description.instance == self.description.instance:
                return
            if self.transport != "socket":
                required = self.transport == "shared"
                try:
                    self.regions = Regions(description, self.connection.timeout, required=required)
                    self.why_not_shared = None
                except Error as error:
                    self.why_not_shared = error.message
                    if required:
                        raise
                    self.regions = None
            self._set_limits(description.limits)
            self.description = description

    def should_spread(self, shape: Shape, first: Packed) -> bool:
        """Whether a run should go to all the name's daemons, or to the one that has indexes and regions."""
        if shape.indexes:
            self.connection.require_one_daemon()
            return False
        regions = self.regions
        if self.transport == "shared":
            return False
        return not regions or (self.connection.may_be_several() and not regions.holds(first.data))

    def scratch(self, size_bytes: int) -> Bytes:
        """Memory to pack a request's data into: shared, if that is how it will travel."""
        regions = self.regions
        if regions and regions.suits(size_bytes) and not self.connection.may_be_several():
            # Whoever sends the data meets the same error, and can resume.
            with contextlib.suppress(Error):
                if (room := regions.borrow_for_packing(size_bytes)) is not None:
                    return room
        return np.empty(size_bytes, np.uint8)

    def gather_limit(self, *, at_hand: bool) -> Limit:
        """For messages that come one by one. An iterator's batches are small, so that it holds little."""
        if not self.regions:
            return self.socket_limit
        return self.shared_limit if at_hand else self._iterator_limit

    def _set_limits(self, limits: pb.Limits) -> None:
        def limit(size_bytes: int, messages: int) -> Limit:
            if self._batch_bytes is not None:
                size_bytes, messages = self._batch_bytes, self._batch_bytes // 32
            most = min(limits.batch_messages, limits.request_bytes // _OVERHEAD_BYTES)
            return Limit(size_bytes, min(messages, most))

        inline = limit(1 << 20, 1 << 15)
        self.socket_limit = inline._replace(size_bytes=min(inline.size_bytes, limits.request_bytes // 4))
        # Each request costs Python about as long as a GPU takes over 16 MiB.
        self.shared_limit = limit(32 << 20, 1 << 19)
        # What needs no copy, and would be in flight all at once, gains nothing from being cut.
        self.in_place_limit = limit(WINDOW * 32 << 20, WINDOW << 19)
        self._iterator_limit = limit(4 << 20, 1 << 15)
