"""What the Python rows and the Python sweep share."""

import contextlib
import hashlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


@contextlib.contextmanager
def start_daemon(program, device):
    """Gives its address."""
    with tempfile.TemporaryDirectory() as folder:
        addresses = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
        command = [program, *addresses, "--device", device, "--data-dir", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                log = ""
                while not (listening := re.search(r"listening on (\S+)", log)):
                    log += daemon.stderr.readline() or sys.exit(f"hashmeshd did not start:\n{log}")
                yield listening[1]
            finally:
                daemon.terminate()


def hashlib_loop(messages, algorithm="sha256d"):
    new = hashlib.sha3_256 if algorithm == "sha3-256" else hashlib.sha256
    if algorithm == "sha256d":
        return [new(new(message).digest()).digest() for message in messages]
    return [new(message).digest() for message in messages]


def as_rows(digests):
    return np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)


def measure(job, messages, seconds, check=None, runs=3):
    """The median, lowest and highest rates of at least so many runs, in millions a second."""
    rates, timed = [], 0
    while len(rates) < runs or timed < seconds:
        start = time.perf_counter()
        result = job()
        took = time.perf_counter() - start
        rates.append(messages / took / 1e6)
        timed += took
        if check:
            check(result)
        del result
    return statistics.median(rates), min(rates), max(rates)


def require(right):
    if not right:
        sys.exit("a result is wrong")


def describe(client, options):
    sizes = f"the sizes in {options.sweep}" if options.sweep else f"1/{options.shrink} size"
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"CPU: {cpu[1] if cpu else os.uname().machine}, {len(os.sched_getaffinity(0))} cores\n"
        f"Device: {client.description.device} ({client.description.device_name})\n"
        f"Python {sys.version.split()[0]}, NumPy {np.__version__}\n"
        f"Figures: {options.seconds:g} s each, [lowest .. highest] sample; "
        f"inputs at {sizes}; targets are for an H100 with 16 cores\n"
    )
