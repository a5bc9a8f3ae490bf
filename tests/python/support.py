"""A real daemon, a relay that breaks on demand, and hashlib as the oracle."""

import contextlib
import hashlib
import os
import random
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

import hashmesh

ROOT = Path(__file__).parents[2]
HASHMESHD = os.environ.get("HASHMESHD", str(ROOT / "build/bin/hashmeshd"))


def sha256(message):
    return hashlib.sha256(message).digest()


def sha256d(message):
    return sha256(sha256(message))


def random_messages(count, sizes=(64,)):
    chance = random.Random(count)
    return [chance.randbytes(chance.choice(sizes)) for _ in range(count)]


def assert_digests(digests, messages, oracle=sha256):
    assert digests.shape == (len(messages), 32)
    expected = map(oracle, messages)
    assert [i for i, row in enumerate(hashmesh.to_list(digests)) if row != next(expected)][:5] == []


@contextlib.contextmanager
def fails(code, match=None):
    with pytest.raises(hashmesh.Error, match=match) as caught:
        yield caught
    assert caught.value.code.name == code


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


class Daemon:
    """Keeps its address and its data folder when it is started again."""

    def __init__(self, folder, *flags, address="127.0.0.1:0"):
        self.address = address
        self._log = folder / "log"
        self._flags = ["--data-dir", folder / "data", "--region-socket", folder / "regions", *flags]
        self.start()

    def start(self):
        small = ["--device", "cpu", "--cpu-nodes", "2", "--arena-bytes", "256MiB"]
        command = [HASHMESHD, "--listen", self.address, "--metrics-listen", "127.0.0.1:0", *small]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *self._flags], stderr=log)
        self.address = wait_until(lambda: self._logged("listening on"))

    def _logged(self, words):
        assert self.process.poll() is None, self._log.read_text()
        found = re.search(words + r" ([\d.]+:\d+)\s", self._log.read_text())
        return found and found[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *more_flags):
        self.kill()
        self._flags += more_flags
        self.start()

    def metric(self, prefix):
        with socket.create_connection(self._logged("metrics on").split(":")) as connection:
            connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            with connection.makefile() as page:
                values = [float(line.split()[-1]) for line in page if line.startswith(prefix)]
        assert values, prefix
        return sum(values)


class Relay:
    """Passes connections on to a daemon. While `deaf`, it loses what the daemon says."""

    def __init__(self, daemon):
        self._target = daemon.address.split(":")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.deaf = False
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._target)
                self._sockets += near, far
                for way in (near, far, False), (far, near, True):
                    way[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, from_daemon):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if from_daemon and self.deaf:
                    return
                sink.sendall(data)

    def cut(self):
        self.deaf = False
        for each in self._sockets.copy():
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.cut()
        for each in self._sockets:
            each.close()
