"""Named maps from 32-byte keys to 64-bit values, and sets of such keys."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from ._arrays import DIGEST_BYTES, Buffer, Bytes, Integers, as_array, as_numbers
from ._batch import divide
from ._daemon import Daemon
from ._errors import Error, check_count
from ._regions import Regions
from .v1 import hashmesh_pb2 as pb

Keys: TypeAlias = Buffer | Iterable[Buffer]
Flags: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = NDArray[np.uint64]


class Lookup(NamedTuple):
    found: Flags
    values: Values
    """Each key's value, or 0 if it was not found. Empty for a set."""


def list_indexes(daemon: Daemon) -> list[pb.IndexInfo]:
    request = pb.ListIndexesRequest()
    return list(daemon.connection.ask("IndexService/ListIndexes", request, pb.ListIndexesResponse).indexes)


def describe_index(daemon: Daemon, name: str) -> pb.IndexInfo:
    for index in list_indexes(daemon):
        if index.name == name:
            return index
    # The daemon can tell why it has none, unless one has been created since.
    nothing = pb.ApplyRequest(index=name, operation=pb.OPERATION_FIND)
    daemon.connection.ask("IndexService/Apply", nothing, pb.ApplyResponse)
    raise Error(StatusCode.NOT_FOUND, f"there was no index named {name!r}")


def has_key(daemon: Daemon, name: str, key: bytes) -> bool:
    request = pb.ApplyRequest(index=name, operation=pb.OPERATION_FIND, keys=key)
    return any(daemon.connection.ask("IndexService/Apply", request, pb.ApplyResponse).found)


class Index:
    """Comes from `Client.index` or `Client.create_index`. Any thread may call it.

    Keys have 32 bytes each: an array's rows, a list of bytes, or a buffer of them end to end. An operation
    acts as if on each key in turn, and tells for each whether it was there just before its turn. It is never
    retried: after a failure, it may have taken effect in part.
    """

    def __init__(self, daemon: Daemon, name: str, *, keys_only: bool) -> None:
        self._daemon = daemon
        self.name = name
        self.keys_only = keys_only

    def info(self) -> pb.IndexInfo:
        """Its size and counters, as of now."""
        return describe_index(self._daemon, self.name)

    def insert(self, keys: Keys, values: Integers | None = None) -> Flags:
        """Adds the keys that are not there, and flags them False. A map needs values; a set takes none."""
        if (values is None) != self.keys_only:
            raise ValueError(
                "a set takes no values" if self.keys_only else "a map needs a value for each key"
            )
        return self._apply(pb.OPERATION_INSERT, keys, values).found

    def find(self, keys: Keys) -> Lookup:
        return self._apply(pb.OPERATION_FIND, keys, None)

    def update(self, keys: Keys, values: Integers) -> Flags:
        """Gives each key that is there its new value, and adds none."""
        return self._apply(pb.OPERATION_UPDATE, keys, values).found

    def remove(self, keys: Keys) -> Flags:
        return self._apply(pb.OPERATION_REMOVE, keys, None).found

    def _apply(self, operation: pb.Operation, keys: Keys, values: Integers | None) -> Lookup:
        daemon, rows = self._daemon, _as_keys(keys)
        given = as_numbers("values", () if values is None else values, 64, "<u8", copy=False)
        if values is not None and len(given) != len(rows):
            raise ValueError(f"there are {len(rows)} keys, but {len(given)} values")
        gives_values = operation == pb.OPERATION_FIND and not self.keys_only
        lookup = Lookup(np.empty(len(rows), np.bool_), np.empty(len(rows) * gives_values, np.uint64))

        regions = daemon.regions if daemon.regions and daemon.regions.suits(rows.size) else None
        # The first request trusts the regions that the client has, though the daemon may have restarted.
        start, trusting = 0, True
        while start < len(rows):
            limit = daemon.socket_limit
            if regions:
                in_place = operation == pb.OPERATION_FIND and regions.holds(rows)
                limit = daemon.in_place_limit if in_place else daemon.shared_limit
            piece = slice(start, start + min(limit.messages, limit.size_bytes // DIGEST_BYTES))
            answer = Lookup(lookup.found[piece], lookup.values[piece])
            if not regions:
                self._apply_inline(operation, rows[piece], given[piece], answer)
            elif not self._apply_shared(regions, operation, rows[piece], given[piece], answer, trusting):
                if trusting:
                    daemon.refresh()
                regions, trusting = daemon.regions if trusting else None, False
                continue
            start, trusting = piece.stop, False
        return lookup

    def _apply_inline(self, operation: pb.Operation, keys: Bytes, values: Values, answer: Lookup) -> None:
        response = self._ask(len(keys), operation=operation, keys=keys.tobytes(), values=values.tolist())
        check_count("found flags", len(response.found), len(keys))
        check_count("values", len(response.values), len(answer.values))
        answer.found[:] = np.frombuffer(response.found, np.uint8)
        if answer.values.size:
            answer.values[:] = np.array(response.values, np.uint64)

    def _apply_shared(
        self,
        regions: Regions,
        operation: pb.Operation,
        keys: Bytes,
        values: Values,
        answer: Lookup,
        trusting: bool,
    ) -> bool:
        """Gives False if it did nothing for want of a region, or, when `trusting`, perhaps so."""
        placed = None
        try:
            rooms = answer.found.nbytes, answer.values.nbytes
            placed = regions.place([keys, values], rooms, changes_index=operation != pb.OPERATION_FIND)
            if placed is None:
                return False
            fields = "shared_keys", "shared_values", "found_output", "values_output"
            spans = dict(zip(fields, map(regions.span, placed), strict=True))
            self._ask(len(keys), operation=operation, **spans)
        except BaseException as error:
            if placed is not None:
                regions.forget()
            # After NOT_FOUND nothing has changed, or else the index that did is gone.
            if (
                trusting
                and isinstance(error, Error)
                and (placed is None or error.code == StatusCode.NOT_FOUND)
            ):
                return False
            raise
        answer.found[:], answer.values[:] = placed[2], placed[3].view("<u8")
        return True

    def _ask(self, count: int, **fields: Any) -> pb.ApplyResponse:
        request = pb.ApplyRequest(index=self.name, **fields)
        response = self._daemon.connection.ask("IndexService/Apply", request, pb.ApplyResponse, timed=False)
        check_count("results", response.count, count)
        return response


def _as_keys(keys: Keys) -> Bytes:
    if isinstance(keys, Iterable) and not isinstance(keys, bytes | bytearray | memoryview | np.ndarray | str):
        packed = divide(list(keys))
    else:
        packed = divide(keys, None if as_array(keys).ndim > 1 else DIGEST_BYTES)
    for size in [packed.sizes] if isinstance(packed.sizes, int) else packed.sizes:
        if size != DIGEST_BYTES:
            raise ValueError(f"a key must have {DIGEST_BYTES} bytes, and one has {size}")
    return packed.data.reshape(-1, DIGEST_BYTES)
