"""gRPC channels, and unary calls on them. Failures leave here as Error."""

import contextlib
import dataclasses
import threading
import time
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ._addresses import Addresses, resolve
from ._credentials import Credentials
from ._errors import Error, is_break

Response = TypeVar("Response", bound=Message)

_LOOKUP_SECONDS = 5
_CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    # Otherwise a new channel shares the connections of the one that it replaces, and their back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", _LOOKUP_SECONDS * 1000),
    # A call that gRPC might retry holds on to the requests it has sent.
    ("grpc.enable_retries", 0),
    # A proxy named in the environment would be sent even what is meant for loopback, token and all.
    ("grpc.enable_http_proxy", 0),
    # So that a call whose daemon's host has vanished fails, instead of waiting for ever.
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.keepalive_timeout_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
]


@dataclasses.dataclass(eq=False)
class _Channel:
    grpc: grpc.Channel
    addresses: Addresses
    broken: bool = False
    users: int = 0


class Connection:
    """The way to a server's name. Any thread may call it.

    The home channel keeps to one of the name's addresses, as indexes and regions need. The spread channel
    takes them in turn.
    """

    def __init__(self, server: str, credentials: Credentials, timeout: float) -> None:
        self.server = server
        self.credentials = credentials
        self.timeout = timeout
        self.closed = False
        self._addresses = resolve(server)
        self._next_lookup = time.monotonic() + _LOOKUP_SECONDS
        self._seen_several = False
        # Reentrant, since the collector may end a dropped stream's calls at any point.
        self._lock = threading.RLock()
        self._current: dict[bool, _Channel] = {}
        self._open: set[_Channel] = set()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            channels, self._open = self._open, set()
        for channel in channels:
            channel.grpc.close()

    def ask(
        self,
        method: str,
        request: Message | bytes,
        answer: type[Response],
        *,
        timed: bool = True,
        spread: bool = False,
    ) -> Response:
        if method.startswith("IndexService/"):
            self.require_one_daemon()
        encoded = request if isinstance(request, bytes) else request.SerializeToString()
        metadata = self.credentials.metadata()
        channel = self.acquire(spread=spread)
        try:
            call: Any = channel.grpc.unary_unary(f"/hashmesh.v1.{method}", None, answer.FromString)
            timeout = self.timeout if timed else None
            response: Response = call(encoded, timeout, metadata)
            return response
        except grpc.RpcError as error:
            raise self.failure(channel, error) from None
        finally:
            self.release(channel)

    def may_be_several(self) -> bool:
        """Whether the name has ever stood for more than one daemon."""
        self._look_up()
        return self._seen_several

    def require_one_daemon(self) -> None:
        if self.may_be_several():
            reason = "stands for several daemons, and an index lives in one; give that one's address"
            raise Error(grpc.StatusCode.FAILED_PRECONDITION, f"{self.server} {reason}")

    def _look_up(self) -> Addresses:
        if time.monotonic() >= self._next_lookup:
            self._next_lookup = time.monotonic() + _LOOKUP_SECONDS
            # If the name cannot be looked up, the addresses that it had may still serve.
            with contextlib.suppress(Error):
                self._addresses = resolve(self.server)
        addresses = self._addresses
        if addresses.several:
            self._seen_several = True
        return addresses

    def acquire(self, *, spread: bool) -> _Channel:
        addresses = self._look_up()
        with self._lock:
            if self.closed:
                raise Error(grpc.StatusCode.CANCELLED, "the client is closed")
            channel = self._current.get(spread)
            if channel is None or channel.broken or channel.addresses != addresses:
                policy = ("grpc.lb_policy_name", "round_robin" if spread else "pick_first")
                channel = _Channel(self.credentials.dial(addresses, [*_CHANNEL_OPTIONS, policy]), addresses)
                self._current[spread] = channel
                self._open.add(channel)
            channel.users += 1
            unused = {each for each in self._open if not each.users and each not in self._current.values()}
            self._open -= unused
        for each in unused:
            each.grpc.close()
        return channel

    def release(self, channel: _Channel) -> None:
        with self._lock:
            channel.users -= 1

    def failure(self, channel: _Channel, cause: grpc.RpcError) -> Error:
        error = Error(cause.code(), cause.details() or "")
        if is_break(error):
            # A channel that has failed waits before it dials again, and a new one does not.
            channel.broken, self._next_lookup = True, 0
        return error
