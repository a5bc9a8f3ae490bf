"""What a pipeline gives."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ._arrays import DIGEST_BYTES, NO_DIGESTS, NO_NUMBERS, Bytes, Numbers, as_digests, concatenate


def to_list(digests: Bytes) -> list[bytes]:
    """Makes a bytes object of each row of `digests`."""
    rows: list[bytes] = as_digests(digests).view(f"V{DIGEST_BYTES}").ravel().tolist()
    return rows


@dataclasses.dataclass(frozen=True, slots=True)
class Proof:
    """That the message at `position` is a leaf of the tree of `group`."""

    position: int
    group: int
    leaf: bytes
    leaf_index: int
    leaf_count: int
    siblings: list[bytes]
    """From the leaf up. With `mix_in_length`, the last is the number of leaves."""


@dataclasses.dataclass(frozen=True, eq=False)
class Results:
    """All the results of a run, or the next of a stream. What the pipeline does not give is empty.

    Positions of messages and numbers of groups count from 0 over the whole input.
    """

    digests: Bytes
    """A row of 32 bytes for each result. After `merkle`, each group's root."""
    positions: Numbers
    """The message behind each digest, if the pipeline drops or reorders them and does not end in `merkle`."""
    group_ends: Numbers
    """For each group, how many of `digests` precede its end."""
    mutated_groups: Numbers
    """The Bitcoin trees in which two equal siblings let another list of leaves have the same root."""
    proofs: list[Proof]
    """In order of position."""
    message_digests: Bytes
    """With `emit`, every message's digest from the first stage."""
    first_index: int = 0
    """How many results came before these."""
    first_group: int = 0
    """How many groups came before these."""
    first_message: int = 0
    """The position of the first of `message_digests`."""

    def groups(self) -> Iterator[slice]:
        """Each group's part of `digests` and `positions`."""
        return itertools.starmap(slice, itertools.pairwise([0, *self.group_ends.tolist()]))


class Before(NamedTuple):
    """How much came before an answer, in the order of the last fields of Results."""

    results: int = 0
    groups: int = 0
    messages: int = 0


def collect(parts: Sequence[Results], room: Bytes | None) -> Results:
    """Joins all the results of a run. Their digests lie in `room` already, unless it is too small."""
    count = sum(len(part.digests) for part in parts)
    in_room = None if room is None or count > len(room) else room[:count]
    return Results(
        concatenate([part.digests for part in parts], NO_DIGESTS) if in_room is None else in_room,
        concatenate([part.positions for part in parts], NO_NUMBERS),
        concatenate([part.group_ends + part.first_index for part in parts], NO_NUMBERS),
        concatenate([part.mutated_groups for part in parts], NO_NUMBERS),
        [proof for part in parts for proof in part.proofs],
        concatenate([part.message_digests for part in parts], NO_DIGESTS),
    )
