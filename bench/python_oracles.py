"""What a call of the Python sweep should give, at some places in its results."""

import hashlib
from typing import NamedTuple

import numpy as np
from python_harness import as_rows, hashlib_loop

IN_HASHLIB = ["sha256", "sha256d", "sha3-256"]
LINK_OFFSET = 4
SAMPLE_BYTES = 1 << 20
SAMPLE_MESSAGES = 256
# For results that each take many steps to work out.
FEW = 16
STEP_PAIRS = 1 << 16


class Expected(NamedTuple):
    count: int
    places: np.ndarray
    digests: np.ndarray
    positions: np.ndarray | None = None

    def matches(self, results):
        return (
            len(results.digests) == self.count
            and np.array_equal(results.digests[self.places], self.digests)
            and (self.positions is None or np.array_equal(results.positions[self.places], self.positions))
        )


def spread(count, most=SAMPLE_MESSAGES):
    return np.linspace(count - 1, 0, min(count, most), dtype=int)


def sample(rows):
    places = spread(len(rows), max(min(SAMPLE_MESSAGES, SAMPLE_BYTES // rows.shape[1]), 1))
    return places, list(map(bytes, rows[places]))


def expect(client, job, rows):
    (stage,) = job.pipeline.stages
    if job.stage == "iterations":
        places, digests = sample(rows)
        for _ in range(stage.hash.iterations):
            digests = hashlib_loop(digests, "sha256")
        return Expected(len(rows), places, as_rows(digests))
    if job.link_distance:
        places = spread(len(rows), FEW)
        return Expected(
            len(rows), places, as_rows(linked(rows, place, job.link_distance) for place in places)
        )
    if stage.HasField("hash"):
        places, messages = sample(rows)
        if job.stage in IN_HASHLIB:
            return Expected(len(rows), places, as_rows(hashlib_loop(messages, job.stage)))
        return Expected(len(rows), places, client.hash(job.stage, messages))
    if job.stage == "below":
        kept = np.flatnonzero(rows.view("S32")[:, 0] <= stage.below.target)
        places = spread(len(kept))
        return Expected(len(kept), places, rows[kept[places]], kept[places])
    groups = rows.reshape(-1, job.group, 32)
    if job.stage.startswith("merkle-"):
        places = spread(len(groups), FEW)
        roots = [root(client, job.stage.removeprefix("merkle-"), groups[place]) for place in places]
        return Expected(len(groups), places, np.array(roots))
    return ranked(groups, min(job.group, stage.smallest.k) if job.stage == "smallest" else job.group)


def linked(rows, place, distance):
    digest = b""
    for row in rows[place % distance : place + 1 : distance]:
        message = bytearray(row)
        message[LINK_OFFSET : LINK_OFFSET + len(digest)] = digest
        digest = hashlib.sha256(message).digest()
    return digest


def ranked(groups, kept):
    """The digests are random, so their first eight bytes decide."""
    keys = groups.view(">u8")[:, :, 0].astype(np.uint64)
    places = spread(len(groups) * kept, FEW)
    numbers, ranks = np.divmod(places, kept)
    ascending = {number: np.sort(keys[number]) for number in set(numbers)}
    within = [np.argmax(keys[n] == ascending[n][rank]) for n, rank in zip(numbers, ranks, strict=True)]
    return Expected(len(groups) * kept, places, groups[numbers, within], numbers * groups.shape[1] + within)


def root(client, scheme, level):
    """Climbs with the daemon's `hash` stage, since hashlib would take seconds."""
    zero = bytes(32)
    while len(level) > 1:
        pairs, odd = level[: len(level) // 2 * 2].reshape(-1, 64), level[len(level) // 2 * 2 :]
        above = [
            parents(client, scheme, pairs[start:][:STEP_PAIRS]) for start in range(0, len(pairs), STEP_PAIRS)
        ]
        if len(odd) and scheme in ("bitcoin", "ssz"):
            odd = parents(client, scheme, [bytes(odd) + (zero if scheme == "ssz" else bytes(odd))])
        level = np.concatenate([odd, *above] if scheme == "openzeppelin" else [*above, odd])
        zero = hashlib.sha256(zero + zero).digest()
    return level[0]


def parents(client, scheme, pairs):
    if scheme == "rfc6962":
        pairs = np.insert(pairs, 0, 1, axis=1)
    elif scheme == "openzeppelin":
        halves, words = pairs.view("V32"), pairs.view(">u8")
        pairs = np.where(words[:, :1] > words[:, 4:5], halves[:, ::-1], halves).view(np.uint8)
    return client.hash({"bitcoin": "sha256d", "openzeppelin": "keccak256"}.get(scheme, "sha256"), pairs)
