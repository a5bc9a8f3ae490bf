"""The way in."""

from __future__ import annotations

import mmap
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arrays import DIGEST_BYTES, Bytes
from ._backlog import Backlog
from ._batch import Batch
from ._connection import Connection
from ._credentials import Credentials, FilePath, Tls
from ._daemon import Daemon, Transport
from ._feed import DirectFeed, Feed, LiveFeed
from ._index import Index, describe_index, list_indexes
from ._items import Item, Node, Parts, gather
from ._job import Job
from ._lists import gather_list
from ._pipeline import Algorithm, Pipeline, shape_of
from ._replay import Replay
from ._request import FEWEST_LENT_RESULTS
from ._results import Results, collect
from ._unary import try_unary
from .v1 import hashmesh_pb2 as pb

Messages: TypeAlias = Batch | NDArray[Any] | Iterable[Item]


class Client:
    """A connection to hashmeshd. Any thread may call it. Close it, or use it in a `with`.

    `server` is "HOST:PORT", several of those joined by commas, or "unix:PATH". It fails at once if nothing
    listens there. See docs/python.md for the options.
    """

    def __init__(
        self,
        server: str = "127.0.0.1:7464",
        *,
        transport: Transport = "auto",
        tls: Tls | None = None,
        token: str | None = None,
        token_file: FilePath | None = None,
        insecure: bool = False,
        timeout: float = 30,
        retry_for: float = 30,
        batch_bytes: int | None = None,
    ) -> None:
        self._connection = Connection(server, Credentials(tls, token, token_file, insecure), timeout)
        try:
            self._daemon = Daemon(self._connection, transport, batch_bytes, retry_for)
        except BaseException:
            self._connection.close()
            raise

    def close(self) -> None:
        """Cancels what is running. Arrays and results stay valid."""
        self._connection.close()
        if regions := self._daemon.regions:
            regions.forget()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def description(self) -> pb.DescribeResponse:
        """The daemon's version, device and limits."""
        return self._daemon.description

    @property
    def why_not_shared(self) -> str | None:
        """None if this client can share memory with the daemon, and otherwise the reason that it cannot."""
        return self._daemon.why_not_shared

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """An array that the daemon reads and writes in place, or an ordinary one if that cannot be had."""
        model = np.broadcast_to(np.zeros((), dtype), shape)
        if self._daemon.regions and model.nbytes:
            self._daemon.refresh()
        regions = self._daemon.regions
        memory = regions.create(model.nbytes) if regions and model.nbytes else None
        return np.zeros(shape, dtype) if memory is None else memory.view(dtype).reshape(shape)

    def hash(self, pipeline: Pipeline | Algorithm, messages: Messages, *, out: Bytes | None = None) -> Bytes:
        """The `digests` of `run`: an array with a row of 32 bytes for each result."""
        return self.run(pipeline, messages, out=out).digests

    def run(
        self,
        pipeline: Pipeline | Algorithm,
        messages: Messages,
        *,
        group_size: int | None = None,
        out: Bytes | None = None,
    ) -> Results:
        """Runs all the messages through the pipeline, and returns all its results or none.

        `group_size` closes a group after every so many messages. A pipeline that only hashes can put its
        digests in the first rows of `out`. An iterator is read on the caller's thread.
        """
        daemon, shape, source = self._daemon, shape_of(pipeline), _as_source(messages)
        if out is not None:
            _check_out(out, source, shape.only_hashes)
        backlog = Backlog(
            self._feed(source, live=False), shape, group_size, None if out is None else len(out)
        )
        regions = daemon.regions
        in_place = isinstance(source, Batch) and regions is not None and regions.holds(source.packed.data)
        room = self._room_for_digests(source, in_place) if out is None and shape.only_hashes else out
        replay = Replay(daemon, shape)
        try:
            if (batch := backlog.whole()) is not None:
                rows = None if room is None or len(room) < batch.finished else room[: batch.finished]
                if results := try_unary(daemon, shape, replay, batch, rows, in_place=in_place):
                    return results
            return collect(list(Job(daemon, shape, replay, backlog, room, lend=in_place).results()), room)
        except BaseException as error:
            replay.explain(error, 0)
            raise

    def stream(
        self, pipeline: Pipeline | Algorithm, messages: Messages, *, group_size: int | None = None
    ) -> Stream:
        """Like `run`, but gives results as they come, in bounded memory.

        An iterator is read on a thread of the stream's, so it may wait, even for the stream's own results.
        """
        shape = shape_of(pipeline)
        backlog = Backlog(self._feed(_as_source(messages), live=True), shape, group_size, None)
        return Stream(Job(self._daemon, shape, Replay(self._daemon, shape), backlog))

    def create_index(self, name: str, *, ephemeral: bool = False, keys_only: bool = False) -> Index:
        """Makes a map, or with `keys_only` a set. A name that is taken is ALREADY_EXISTS."""
        request = pb.CreateIndexRequest(name=name, ephemeral=ephemeral, keys_only=keys_only)
        self._connection.ask("IndexService/CreateIndex", request, pb.CreateIndexResponse)
        return Index(self._daemon, name, keys_only=keys_only)

    def index(self, name: str) -> Index:
        """An index that exists. Any other is NOT_FOUND."""
        return Index(self._daemon, name, keys_only=describe_index(self._daemon, name).keys_only)

    def list_indexes(self) -> list[pb.IndexInfo]:
        return list_indexes(self._daemon)

    def drop_index(self, name: str) -> None:
        """Deletes an index for good."""
        self._connection.ask("IndexService/DropIndex", pb.DropIndexRequest(name=name), pb.DropIndexResponse)

    def _feed(self, source: Batch | Iterable[Item], *, live: bool) -> Feed:
        if isinstance(source, Batch):
            return DirectFeed(iter([source.packed]))
        if isinstance(source, list | tuple):
            return DirectFeed(
                gather_list(source, self._daemon.gather_limit(at_hand=True), self._daemon.scratch)
            )
        limit = self._daemon.gather_limit(at_hand=False)
        return LiveFeed(source, limit) if live else DirectFeed(gather(source, limit))

    def _room_for_digests(self, source: Batch | Iterable[Item], in_place: bool) -> Bytes | None:
        if isinstance(source, list | tuple):
            return np.empty((len(source), DIGEST_BYTES), np.uint8)
        if not isinstance(source, Batch):
            return None
        regions, count, room = self._daemon.regions, source.packed.finished, None
        if regions and in_place and count >= FEWEST_LENT_RESULTS:
            room = regions.borrow_for_results(count * DIGEST_BYTES)
        return np.empty((count, DIGEST_BYTES), np.uint8) if room is None else room.reshape(count, -1)


class Stream(Iterator[Results]):
    """The results of `Client.stream`, in order. Only its end without an exception says that none is missing.

    It starts when it is first read. To leave it early, close it or use it in a `with`.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._results = self._explained(job)
        self.replay_id = job.replay.id
        """The id of a `dedup` that adds, or None."""

    @staticmethod
    def _explained(job: Job) -> Generator[Results, None, None]:
        try:
            yield from job.results()
        except Exception as error:
            job.replay.explain(error, job.answered.messages)
            raise

    def __next__(self) -> Results:
        return next(self._results)

    def cancel(self) -> None:
        """Makes the reader raise CANCELLED. Any thread may call it."""
        self._job.cancel()

    def close(self) -> None:
        """Abandons what is unanswered."""
        self._results.close()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_source(messages: Messages) -> Batch | Iterable[Item]:
    if isinstance(messages, np.ndarray) and messages.dtype == object and messages.ndim == 1:
        return list(messages)
    if isinstance(messages, np.ndarray | bytes | bytearray | memoryview | mmap.mmap | str):
        return Batch(messages)
    if isinstance(messages, Parts | Node):
        raise TypeError(f"{type(messages).__name__} is one message; put it in a list")
    return messages


def _check_out(out: Bytes, source: Batch | Iterable[Item], only_hashes: bool) -> None:
    if not only_hashes:
        raise ValueError("out needs a pipeline that only hashes, and so gives one digest for each message")
    is_rows = isinstance(out, np.ndarray) and out.dtype == np.uint8 and out.shape[1:] == (DIGEST_BYTES,)
    if not (is_rows and out.flags.c_contiguous and out.flags.writeable):
        raise ValueError(f"out must be a writable, contiguous array of uint8 with rows of {DIGEST_BYTES}")
    if isinstance(source, Batch) and np.may_share_memory(out, source.packed.data):
        raise ValueError("out overlaps the messages")
