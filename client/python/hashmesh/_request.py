"""One batch as a HashRequest, and its answer as Results."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from grpc import StatusCode

from ._arrays import DIGEST_BYTES, NO_DIGESTS, NO_NUMBERS, Bytes, Numbers, as_digests, concatenate
from ._batch import Limit, Packed
from ._errors import Error, check_count
from ._pipeline import Shape
from ._regions import Regions
from ._results import Before, Proof, Results, to_list
from .v1 import hashmesh_pb2 as pb

# Fewer are always copied out, so that results which the caller keeps do not use up the daemon's regions.
FEWEST_LENT_RESULTS = 1 << 18
# A group's results may be those of many requests. Past this many, they have a region only if no filter can
# leave it unused, and only within a share of the daemon's quota.
_REQUESTS_IN_A_REGION = 4
_LARGE_REGIONS_IN_QUOTA = 4
_POSITION_BYTES = 8
_FEWEST_ENDS_FOR_NUMPY = 512
_GROUP_ENDS_TAG = bytes([pb.HashRequest.GROUP_ENDS_FIELD_NUMBER << 3 | 2])


class Request:
    """Holds the shared memory that it names, so keep it until it is answered.

    `out` has a row for each digest. `open_messages` of the batch's first group came in earlier requests.
    """

    def __init__(self, batch: Packed, shape: Shape, out: Bytes | None = None, open_messages: int = 0) -> None:
        self.batch = batch
        self._shape, self._out = shape, out
        self._most_results = batch.finished
        if shape.has_groups:
            ends = batch.group_ends
            self._most_results = shape.most_results(ends.size, ends.size and open_messages + int(ends[-1]))
        self._inputs: list[Bytes] = []
        self._digests: Bytes | None = None
        self._positions: Bytes | None = None

    @property
    def size_bytes(self) -> int:
        """About how much it carries, there and back."""
        return self.batch.data.size + self._most_results * DIGEST_BYTES

    def encode_inline(self) -> bytes:
        batch = self.batch
        packed: dict[str, Any] = {"data": batch.data.tobytes()}
        if not isinstance(batch.sizes, int):
            packed["sizes"] = batch.sizes.tolist()
        links = batch.links and {
            name: numbers.tolist()
            for name, numbers in zip(("counts", "children", "offsets"), batch.links, strict=True)
        }
        return self._encode(packed, links=links)

    def encode_shared(self, regions: Regions, limit: Limit) -> bytes | None:
        """Gives None if there is no region for it. The digests go straight to `out`, if that is shared.

        The batch fits `limit`.
        """
        results, shape = self._most_results, self._shape
        if results <= self.batch.finished:
            return self._encode_shared(regions, results)
        size_bytes = results * (DIGEST_BYTES + _POSITION_BYTES * shape.gives_positions)
        few = results <= _REQUESTS_IN_A_REGION * limit.messages
        if few or (not shape.filters and size_bytes <= regions.quota_bytes // _LARGE_REGIONS_IN_QUOTA):
            with contextlib.suppress(Error):
                if encoded := self._encode_shared(regions, results):
                    return encoded
        return self._encode_shared(regions, 0)

    def _encode_shared(self, regions: Regions, results: int) -> bytes | None:
        """With room for so many results, or with none if they are to come through the socket."""
        batch = self.batch
        inputs = {"shared": batch.data}
        if not isinstance(batch.sizes, int):
            inputs["shared_sizes"] = batch.sizes.astype("<u4")
        links = ("shared_counts", "shared_children", "shared_offsets") if batch.links else ()
        out = self._out if self._out is not None and regions.holds(self._out) else None
        rooms = (
            results * DIGEST_BYTES * (out is None),
            results * _POSITION_BYTES * self._shape.gives_positions,
        )
        columns = [*inputs.values(), *(batch.links or ())]
        placed = regions.place(columns, rooms, changes_index=self._shape.adds_keys)
        if placed is None:
            return None
        *self._inputs, digests, positions = placed
        spans = list(map(regions.span, self._inputs))
        fields: dict[str, Any] = {}
        if links:
            fields["links"] = dict(zip(links, spans[len(inputs) :], strict=True))
        if results:
            self._digests = as_digests(digests) if out is None else out
            self._positions = positions if positions.size else None
            fields.update(output=regions.span(self._digests), positions_output=regions.span(positions))
        return self._encode(dict(zip(inputs, spans, strict=False)), **fields)

    def _encode(self, packed: dict[str, Any], **fields: Any) -> bytes:
        batch = self.batch
        if isinstance(batch.sizes, int):
            packed["message_size"] = batch.sizes
        request = pb.HashRequest(packed=packed, last_message_continues=batch.continues, **fields)
        return request.SerializeToString() + _encode_group_ends(batch.group_ends)

    def decode(
        self, responses: Iterable[pb.HashResponse], before: Before, shift: int = 0, *, lend: bool = False
    ) -> Results:
        """Checks the answer against the request. With `lend`, many results may stay in shared memory.

        `shift` turns the call's positions into the input's.
        """
        shape, messages, groups = self._shape, self.batch.finished, self.batch.group_ends.size
        digests, emitted, positions, group_ends, mutated = [], [], [], [], []
        proofs: list[Proof] = []
        count, more = 0, True
        for response in responses:
            if data := response.digests:
                digests.append(np.frombuffer(data, np.uint8))
            if data := response.message_digests:
                emitted.append(np.frombuffer(data, np.uint8))
            if response.positions:
                positions.append(np.array(response.positions, np.int64))
            if response.group_ends:
                group_ends.append(np.array(response.group_ends, np.int64) + count)
            if response.mutated_groups:
                mutated.append(np.array(response.mutated_groups, np.int64))
            if response.proofs:
                proofs += map(_proof, response.proofs)
            count, more = count + response.count, response.more
        ends = concatenate(group_ends, NO_NUMBERS)

        if more:
            raise Error(StatusCode.DATA_LOSS, "the daemon ended the call before the end of an answer")
        check_count("group ends", ends.size, groups)
        check_count("results", count, self._most_results, exact=not shape.gives_positions)
        if shape.has_groups:
            check_count("results", count, int(ends.max(initial=0)))
        inline = count if self._digests is None else 0
        check_count("bytes of digests", sum(map(len, digests)), inline * DIGEST_BYTES)
        check_count("positions", sum(map(len, positions)), inline * shape.gives_positions)
        check_count("bytes of emitted digests", sum(map(len, emitted)), messages * shape.emits * DIGEST_BYTES)

        lend = lend and count >= FEWEST_LENT_RESULTS
        if self._digests is None:
            rows = _copy(digests, self._out)
        elif self._digests is self._out or (lend and self._out is None):
            rows = self._digests[:count]
        else:
            rows = _copy([self._digests[:count].reshape(-1)], self._out)
        numbers = concatenate(positions, NO_NUMBERS)
        if self._positions is not None:
            numbers = self._positions.view("<i8")[:count].astype(np.int64, copy=not lend)
        return Results(
            rows,
            numbers + shift if shift else numbers,
            ends,
            concatenate(mutated, NO_NUMBERS),
            proofs,
            _copy(emitted, None),
            *before,
        )


def _copy(parts: list[Bytes], out: Bytes | None) -> Bytes:
    if not parts:
        return NO_DIGESTS if out is None else out
    return np.concatenate(parts, out=None if out is None else out.reshape(-1)).reshape(-1, DIGEST_BYTES)


def _encode_group_ends(ends: Numbers) -> bytes:
    """The field, to be appended to a request. protobuf takes a list one Python number at a time."""
    if ends.size < _FEWEST_ENDS_FOR_NUMPY:
        return pb.HashRequest(group_ends=ends.tolist()).SerializeToString() if ends.size else b""
    field = _varints(ends)
    return _GROUP_ENDS_TAG + _varints(np.array([len(field)])) + field


def _varints(numbers: Numbers) -> bytes:
    """Each is padded to four bytes, which protobuf allows. They must be under 2**28."""
    words = numbers.astype("<u4")
    for high_bits in 0xFFFFFF80, 0xFFFF8000, 0xFF800000:
        words += words & high_bits
    words |= 0x808080
    return words.tobytes()


def _proof(proof: pb.Proof) -> Proof:
    siblings = to_list(np.frombuffer(proof.siblings, np.uint8))
    return Proof(proof.position, proof.group, proof.leaf, proof.leaf_index, proof.leaf_count, siblings)
