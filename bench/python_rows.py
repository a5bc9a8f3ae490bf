#!/usr/bin/env python3
"""Times the Python client beside a hashlib loop, on a daemon of its own, and checks the digests."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from python_harness import as_rows, describe, hashlib_loop, measure, require, start_daemon
from python_sweep import sweep

import hashmesh

MESSAGE_BYTES = 64
SHARED_MESSAGES = 1 << 24
LIST_MESSAGES = 1_000_000
SHARED_TARGET = 600
LIST_TARGET = 8


def time_shared(client, messages, expected, count, seconds):
    """The array repeats the list, whose length does not divide a request's, so every digest is known."""
    array = client.zeros((count, MESSAGE_BYTES))
    rows = np.frombuffer(b"".join(messages), np.uint8).reshape(-1, MESSAGE_BYTES)
    stretches = [slice(start, start + len(rows)) for start in range(0, count, len(rows))]
    for stretch in stretches:
        array[stretch] = rows[: len(array[stretch])]
    out = client.zeros((count, 32))
    sample = np.random.default_rng(1).integers(count, size=4096)

    def job():
        return client.hash("sha256d", array, out=out)

    def check_sample(digests):
        require(np.array_equal(digests[sample], expected[sample % len(rows)]))
        digests[sample] = 0

    check_sample(job())
    figure = measure(job, count, seconds, check_sample)
    words = job().view(np.uint64)
    require(all((words[s] == expected.view(np.uint64)[: len(words[s])]).all() for s in stretches))
    return figure


def time_list(client, messages, expected, seconds):
    def job():
        return client.hash("sha256d", messages)

    job()
    return measure(job, len(messages), seconds, lambda digests: require(np.array_equal(digests, expected)))


def row(name, figure, baseline, target, least, judged):
    return {
        "name": name,
        "unit": "M msg/s",
        "value": figure[0],
        "baseline": baseline[0],
        "baseline_name": "a hashlib loop",
        "ceiling": None,
        "target": target,
        "met": figure[0] >= least if judged else None,
        "spread": figure[1:],
        "baseline_spread": baseline[1:],
    }


def print_table(rows):
    def line(label, value, spread, rest):
        print(f"{label:20} {value:7.2f} M msg/s  {f'[{spread[0]:.2f} .. {spread[1]:.2f}]':20} {rest}")

    for each in rows:
        verdict = {None: "not judged", True: "met", False: "MISSED"}[each["met"]]
        times = each["value"] / each["baseline"]
        line(each["name"], each["value"], each["spread"], f"{verdict}: {each['target']}; {times:.1f}x")
        line("  baseline", each["baseline"], each["baseline_spread"], each["baseline_name"])


def run_rows(client, options):
    data = np.random.default_rng(0).bytes(LIST_MESSAGES // options.shrink * MESSAGE_BYTES)
    messages = [data[start : start + MESSAGE_BYTES] for start in range(0, len(data), MESSAGE_BYTES)]
    expected = as_rows(hashlib_loop(messages))
    baseline = measure(lambda: hashlib_loop(messages), len(messages), options.seconds)
    judged = client.description.device == "cuda" and options.shrink == 1
    shared = time_shared(client, messages, expected, SHARED_MESSAGES // options.shrink, options.seconds)
    listed = time_list(client, messages, expected, options.seconds)
    rows = [
        row("python_shm", shared, baseline, f"{SHARED_TARGET} M msg/s", SHARED_TARGET, judged),
        row("python_list", listed, baseline, f"{LIST_TARGET}x baseline", LIST_TARGET * baseline[0], judged),
    ]
    if options.json:
        print(json.dumps(rows))
    else:
        print_table(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("daemon", help="the path of hashmeshd")
    parser.add_argument("--device", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--json", action="store_true", help="print a JSON list instead of a table")
    parser.add_argument("--seconds", type=float, help="the least time for each figure: 1, or 0.04 in a sweep")
    parser.add_argument("--batch-bytes", type=int, help="the most payload in a request")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--shrink", type=int, default=1, help="divide the size of each input by this")
    sizes.add_argument(
        "--sweep",
        type=Path,
        metavar="CELLS",
        help="time each job in this output of hashmesh-bench --sweep --json, in every form of input",
    )
    parser.add_argument(
        "--filter", nargs="+", action="extend", help="sweep only the names that hold one of these"
    )
    options = parser.parse_args()
    options.seconds = options.seconds or (0.04 if options.sweep else 1)
    if not 1 <= options.shrink <= 65536:
        parser.error("--shrink must lie from 1 to 65536")

    # The sweep has small calls too, which by default go through the socket.
    transport = "auto" if options.sweep else "shared"
    with (
        start_daemon(options.daemon, options.device) as address,
        hashmesh.Client(address, transport=transport, batch_bytes=options.batch_bytes) as client,
    ):
        if client.why_not_shared:
            sys.exit(client.why_not_shared)
        print(describe(client, options), file=sys.stderr if options.json else sys.stdout, flush=True)
        (sweep if options.sweep else run_rows)(client, options)


if __name__ == "__main__":
    main()
