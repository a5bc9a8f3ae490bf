"""Times every algorithm and stage from Python at many sizes, as a list, a buffer and a region."""

import functools
import json
import math
import signal
import sys
import time

import numpy as np
from python_harness import hashlib_loop, measure, require
from python_jobs import plan
from python_oracles import IN_HASHLIB, LINK_OFFSET, Expected, expect, sample, spread

import hashmesh

DEADLINE_SECONDS = 30
# So that small batches on an index have new keys for many calls.
FEWEST_KEYS = 1 << 20
# A list is joined fastest in steps that stay in a core's cache.
JOINED_BYTES = 256 << 10
JOINED_MESSAGES = 4096
LEGEND = """Rates are in M msg/s. `loop` is hashlib, and `cpu` is the best CPU code. % is of the lowest
ceiling: packing the messages, a call that does no work, or the C++ client. `xN R` is N times the calls
taking R times as long. Keccak-256, BLAKE3 and trees are checked by other calls to the daemon, and the rest
without it."""


def as_form(form, rows):
    return rows.view(f"V{rows.shape[1]}").ravel().tolist() if form == "list" else rows


class Bench:
    """The same random bytes in private memory and in a region, made once."""

    def __init__(self, client, seconds, sizes):
        """`sizes` has each job that it will time, with a call's messages."""
        self.client = client
        self.seconds = seconds
        self.idle_calls = measure(client.list_indexes, 1, self.seconds)[0]
        most_bytes = max(
            count * job.size * (job.volume_ratio if job.uses_index else 1) for job, count in sizes
        )
        self.ranks = np.arange(max(math.ceil(most_bytes / 32), FEWEST_KEYS), dtype=np.uint64)
        self.data = np.random.PCG64(0).random_raw(4 * len(self.ranks)).view(np.uint8)
        self.region = client.zeros(len(self.data))
        self.copy(self.data)
        self.out = client.zeros((max(0 if job.group else count for job, count in sizes), 32))
        # Every job shares one index, under the name that `dedup` gives it.
        names = (job.pipeline.stages[0].dedup.index for job, _ in sizes if job.stage == "dedup")
        self.index = client.create_index(next(names, "map"), ephemeral=True)
        self.expect = functools.cache(lambda job, count: expect(client, job, self.rows("region", job, count)))

    def copy(self, data):
        self.region[: data.size] = data.ravel()

    def join(self, messages, size):
        step = max(min(JOINED_BYTES // size, JOINED_MESSAGES), 1)
        for start in range(0, len(messages), step):
            joined = b"".join(messages[start : start + step])
            self.region.data[start * size : start * size + len(joined)] = joined

    def rows(self, form, job, count, call=0):
        memory = self.region if form == "region" else self.data
        return memory[call * count * job.size :][: count * job.size].reshape(count, job.size)

    def packer(self, job, form, count):
        """Gives a function that makes the copy which the client cannot avoid."""
        messages = as_form(form, self.rows(form, job, count))
        return lambda: self.join(messages, job.size) if form == "list" else self.copy(messages)

    def stateless(self, job, form, count):
        """Gives a function that prepares a numbered call and its check."""
        messages = as_form(form, self.rows(form, job, count))
        expected = self.expect(job, count)
        only_hashes = job.pipeline.stages[0].HasField("hash")
        out = self.out[:count] if form == "region" and only_hashes else None
        links = None
        if job.link_distance:
            children = np.arange(count - job.link_distance)
            counts = (np.arange(count) >= job.link_distance).astype(int)
            links = hashmesh.Links(counts, children, np.full_like(children, LINK_OFFSET))
            if form != "list":
                messages, links = hashmesh.Batch(messages, links=links), None

        def run():
            # A Batch packs its list, so that is timed.
            source = hashmesh.Batch(messages, links=links) if links else messages
            return self.client.run(job.pipeline, source, group_size=job.group or None, out=out)

        def check(results):
            require(expected.matches(results))
            results.digests[expected.places] = 0

        return lambda _call: (run, check)

    def on_index(self, job, form, count):
        """Likewise."""
        places, operation = spread(count), job.stage.removeprefix("index-")

        def prepare(call):
            rows = self.rows(form, job, count, call)
            keys, values = as_form(form, rows), self.ranks[call * count :][:count]
            if operation == "dedup":
                expected = Expected(count, places, rows[places], places)
                return lambda: self.client.run(job.pipeline, keys), lambda got: require(expected.matches(got))
            if operation == "find":
                return (
                    lambda: self.index.find(keys),
                    lambda got: require(
                        got.found.all() and np.array_equal(got.values[places], values[places])
                    ),
                )
            arguments = [keys] if operation == "remove" else [keys, values]
            return (
                lambda: getattr(self.index, operation)(*arguments),
                lambda found: require(np.count_nonzero(found) == (0 if operation == "insert" else count)),
            )

        return prepare

    def run(self, job, count, prepare, calls):
        """The seconds that so many calls take."""
        if job.uses_index:
            keys = self.rows("region", job, calls * count)
            self.index.remove(keys)
            if job.stage not in ("dedup", "index-insert"):
                self.index.insert(keys, self.ranks[: len(keys)])
        seconds = 0
        for number in range(calls):
            call, check = prepare(number)
            start = time.perf_counter()
            results = call()
            seconds += time.perf_counter() - start
            check(results)
            del call, results
        return seconds

    def time(self, job, form, count, native):
        prepare = (self.on_index if job.uses_index else self.stateless)(job, form, count)
        run = functools.partial(self.run, job, count, prepare)
        run(1)
        warm = run(1)
        calls = max(int(self.seconds / job.volume_ratio / warm), 1)
        if job.uses_index:
            calls = min(calls, len(self.ranks) // count // job.volume_ratio)
        small = run(calls) if calls > 1 else warm
        large = run(job.volume_ratio * calls)

        ceilings = {"idle call": count * self.idle_calls, "C++": native["value"]}
        if form != "region":
            ceilings["packing"] = measure(self.packer(job, form, count), count, self.seconds / 40, runs=1)[0]
        loop = None
        if job.stage in IN_HASHLIB:
            _, messages = sample(self.rows(form, job, count))
            loop = measure(
                lambda: hashlib_loop(messages, job.stage), len(messages), self.seconds / 40, runs=1
            )[0]
        return {
            "value": job.volume_ratio * calls * count / large / 1e6,
            "hashlib": loop,
            "baseline": native["baseline"],
            "baseline_name": native["baseline_name"],
            "ceiling": min(ceilings.values()),
            "ceiling_name": min(ceilings, key=ceilings.get),
            "time_ratio": large / small,
        }


def share(cell):
    return cell["value"] / cell["ceiling"]


def as_line(cell, volume_ratio):
    loop, baseline = (f"{cell[name]:.4g}" if cell[name] else "-" for name in ("hashlib", "baseline"))
    return (
        f"{cell['name']:48} n={cell['batch']:<8} {cell['value']:9.4g} "
        f"{cell['value'] * cell['message_bytes'] / 1e3:6.2f} GB/s  loop {loop:>9}  cpu {baseline:>9}  "
        f"{cell['ceiling_name']:11} {cell['ceiling']:9.4g} {share(cell):5.0%}  "
        f"x{volume_ratio} {cell['time_ratio']:5.1f}"
    )


def give_up(_signal, _frame):
    raise TimeoutError(f"no end within {DEADLINE_SECONDS} s")


def sweep(client, options):
    lines = sys.stderr if options.json else sys.stdout
    planned = [
        (name, *rest)
        for name, *rest in plan(json.loads(options.sweep.read_text()))
        if any(part in name for part in options.filter or [""])
    ]
    if not planned:
        sys.exit(f"{options.sweep} has no /shared cell, or none for a --filter")
    print(LEGEND, file=lines)
    signal.signal(signal.SIGALRM, give_up)
    start = time.perf_counter()
    bench = Bench(client, options.seconds, [(job, count) for _, job, _, count, _ in planned])
    cells = []
    for name, job, form, count, native in planned:
        cell = {"name": name, "stage": job.stage, "interface": f"python-{form}"}
        cell |= {"message_bytes": job.size, "batch": count, "unit": "M msg/s"}
        signal.alarm(DEADLINE_SECONDS)
        try:
            cell |= bench.time(job, form, count, native)
        except (TimeoutError, hashmesh.Error) as error:
            cell["error"] = str(error)
            print(f"{cell['name']:48} FAILED: {error}", file=lines, flush=True)
        else:
            print(as_line(cell, job.volume_ratio), file=lines, flush=True)
        signal.alarm(0)
        if options.json:
            print("," if cells else "[", json.dumps(cell), sep="", flush=True)
        cells.append(cell)
    if options.json:
        print("]")

    low = sorted((share(cell), cell["name"]) for cell in cells if cell.get("ceiling") and share(cell) < 0.5)
    seconds = time.perf_counter() - start
    print(
        f"\n{len(cells)} cells in {seconds:.0f} s. Under half of their ceiling, the worst first:", file=lines
    )
    for part, name in low:
        print(f"{part:7.2%} {name}", file=lines)
    if any("error" in cell for cell in cells):
        sys.exit("some cells failed")
