"""What the Python sweep times, under the names and at the sizes of bench/sweep/plan.cc."""

from typing import NamedTuple

from hashmesh import Pipeline

ALGORITHMS = ["sha256", "sha256d", "sha3-256", "keccak256", "blake3"]
SCHEMES = ["bitcoin", "rfc6962", "ssz", "openzeppelin"]
_LATER_TREES = [f"merkle-{scheme}" for scheme in SCHEMES[1:]]
FORMS = ["list", "buffer", "region"]
MILLION = 1_000_000
MESSAGE_SIZES = [1, 33, 80, 1000, 70_000, 5 * MILLION]
BATCHES = [1, 7, 1000, MILLION]
CHARTED_BATCHES = [1, 7, 32, 200, 1000, 4000, 16_000, 64_000, 250_000, MILLION]
LARGEST_GROUP = 10 * MILLION
# A bulk batch. Outside a region, it has at most a sixteenth as many messages.
BULK_BYTES = 64 << 20
BULK_MESSAGES = 1 << 20
SMALLEST_KEPT = 10
BELOW_FIRST_BYTE = 0x0F
INDEX = "map"


class Job(NamedTuple):
    stage: str
    pipeline: Pipeline | None
    """None for an index operation."""
    size: int = 32
    batch: int = 0
    """0 is bulk."""
    group: int = 0
    link_distance: int = 0
    """Each message links to the one so far before it."""

    @property
    def name(self):
        if self.group:
            return f"{self.stage}/group={self.group}"
        return f"{self.stage}/batch={self.batch}" if self.batch else f"{self.stage}/bytes={self.size}"

    @property
    def uses_index(self):
        """Then each call has keys of its own."""
        return self.stage == "dedup" or self.pipeline is None


def jobs():
    start = Pipeline()
    for batch in CHARTED_BATCHES:
        yield Job("sha256d", start.hash("sha256d"), 64, batch)
    for algorithm in ALGORITHMS:
        for size in MESSAGE_SIZES:
            yield Job(algorithm, start.hash(algorithm), size)
    for batch in 1, 1000, 64_000:
        yield Job("iterations", start.hash("sha256", iterations=100), batch=batch)
    for batch in BATCHES:
        stage, distance = ("linked-wide", 1 << 15) if batch == MILLION else ("linked-chain", 1)
        yield Job(stage, start.hash("sha256", linked=True), 80, batch, link_distance=distance)
    for batch in BATCHES:
        yield Job("below", start.below(bytes([BELOW_FIRST_BYTE, *[0xFF] * 31]), order="big"), batch=batch)
        yield Job("dedup", start.dedup(INDEX, mode="add"), batch=batch)
        for operation in "insert", "find", "update", "remove":
            yield Job(f"index-{operation}", None, batch=batch)
    for group in 1, 3, LARGEST_GROUP:
        yield Job("smallest", start.smallest(SMALLEST_KEPT), group=group)
        yield Job("sort", start.sort(), group=group)
        for scheme in SCHEMES:
            yield Job(f"merkle-{scheme}", start.merkle(scheme, leaves="hashes"), group=group)


def plan(shrink):
    """Gives for each cell its job's name, the job shrunk, the form of its input, and a call's messages."""

    def shrunk(count):
        return max(count // shrink, 1) if count > 1000 else count

    for job in jobs():
        group = shrunk(job.group)
        # What a form adds does not depend on the stage, so most stages take only two, and some trees one.
        forms = FORMS if job.stage in ALGORITHMS else FORMS[2:] if job.stage in _LATER_TREES else FORMS[1:]
        for form in forms:
            bulk = min(BULK_BYTES // job.size, BULK_MESSAGES // (1 if form == "region" else 16)) // shrink
            count = shrunk(job.batch) or max(bulk // (group or 1), 1) * (group or 1)
            yield job.name, job._replace(group=group), form, count
