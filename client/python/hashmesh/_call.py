"""One HashStream. gRPC's own thread does the writing, so only `read` ever waits."""

import atexit
import ctypes
import queue
import time
import weakref
from collections.abc import Iterator
from typing import Any

import grpc

from ._connection import Connection
from ._errors import Error
from .v1 import hashmesh_pb2 as pb

_grpc_calls: set[weakref.ref[Any]] = set()


@atexit.register
def _leak_grpc_calls() -> None:
    """Their finalizers take a lock, which a thread that the exiting interpreter has stopped may hold."""
    for call in _grpc_calls.copy():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(call()))


class Call:
    def __init__(self, connection: Connection, *, spread: bool) -> None:
        self.requests = self.unanswered = self.messages = 0
        self._connection = connection
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_write, self._longest_pause = time.monotonic(), 0.0
        metadata = connection.credentials.metadata()
        self._channel = connection.acquire(spread=spread)
        method: Any = self._channel.grpc.stream_stream(
            "/hashmesh.v1.HashService/HashStream", None, pb.HashResponse.FromString
        )
        self._responses = method(iter(self._outbox.get, None), metadata=metadata)
        _grpc_calls.add(weakref.ref(self._responses, _grpc_calls.discard))

    def write(self, request: bytes) -> None:
        self.requests += 1
        self._longest_pause, self._last_write = self._pause(), time.monotonic()
        self._outbox.put(request)

    def end_input(self) -> None:
        self._outbox.put(None)

    def read(self) -> Iterator[pb.HashResponse]:
        """The responses of the next answer, or as many as came before the call ended well."""
        try:
            for response in self._responses:
                yield response
                if not response.more:
                    break
        except grpc.RpcError as error:
            raise self._connection.failure(self._channel, error) from None

    def was_cut_for_a_pause(self, error: Error, limits: pb.Limits) -> bool:
        """The daemon's other limits have the same code, but are met while requests flow."""
        neared = any(0 < limit <= 2 * self._pause() for limit in (limits.idle_seconds, limits.stall_seconds))
        return neared and error.code == grpc.StatusCode.RESOURCE_EXHAUSTED

    def _pause(self) -> float:
        return max(self._longest_pause, time.monotonic() - self._last_write)

    def cancel(self) -> None:
        """Any thread may call it."""
        self._responses.cancel()

    def close(self) -> None:
        # In this order, since the end of input would close a group that is cut short.
        self.cancel()
        self.end_input()
        self._connection.release(self._channel)
