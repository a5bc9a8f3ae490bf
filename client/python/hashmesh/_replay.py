"""What a job needs to go on after a broken connection."""

import secrets
import time

from grpc import StatusCode

from ._arrays import Bytes
from ._batch import Packed
from ._daemon import Daemon
from ._errors import Error
from ._index import describe_index, has_key
from ._pipeline import Shape, adds_keys
from .v1 import hashmesh_pb2 as pb

_LONGEST_KEPT_BYTES = 64 << 20
_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.5


class Replay:
    def __init__(self, daemon: Daemon, shape: Shape) -> None:
        self._daemon, self._shape = daemon, shape
        adding = next(filter(adds_keys, shape.stages)).dedup if shape.adds_keys else None
        # It is text, so that it can be typed into a pipeline.
        self.id = None if adding is None else adding.replay_id or secrets.token_hex(16).encode()
        self._first_position = 0 if adding is None else adding.first_position
        self.may_have_added = False
        self._answered_any = False
        self._instance: bytes | None = None
        self._latest_result: bytes | None = None
        self._open_message: list[Packed] = []
        self._open_bytes = 0
        self._deadline: float | None = None
        self._pause = 0.0
        self._resuming = False

    def opening(self, position: int) -> bytes:
        """A request with only the pipeline, for a call whose first message is at `position`."""
        if not self._shape.adds_keys:
            return self._shape.encoded
        request = pb.HashRequest.FromString(self._shape.encoded)
        for stage in filter(adds_keys, request.pipeline):
            stage.dedup.replay_id = stage.dedup.replay_id or self.id or b""
            if self._resuming:
                stage.dedup.first_position += position
        return request.SerializeToString()

    def check_indexes(self) -> None:
        """Refuses another index of the same name, which would call new what the caller has had."""
        instance = self._daemon.description.instance
        if self._instance not in (None, instance):
            witness = self._latest_result
            for stage in reversed(self._shape.stages):
                if stage.HasField("hash"):
                    witness = None
                elif stage.HasField("dedup"):
                    self._check_index(stage.dedup.index, witness if adds_keys(stage) else None)
        self._instance = instance

    def _check_index(self, name: str, added_key: bytes | None) -> None:
        if describe_index(self._daemon, name).ephemeral:
            reason = "it is ephemeral"
        elif added_key and not has_key(self._daemon, name, added_key):
            reason = "it lacks a key that was added"
        else:
            return
        raise Error(
            StatusCode.NOT_FOUND,
            "the daemon has restarted or another has taken its place, "
            f"and its index {name!r} is not the one that this run used: {reason}",
        )

    def note_answered(self, batch: Packed, digests: Bytes) -> None:
        self._answered_any = True
        if digests.size:
            self._latest_result = digests[-1].tobytes()
        if batch.finished:
            self._open_message, self._open_bytes, self._deadline = [], 0, None
        if batch.continues and not self._shape.keeps_state:
            part = batch.last_part()
            self._open_message.append(part)
            self._open_bytes += part.data.size
            if self._open_bytes > _LONGEST_KEPT_BYTES:
                self._open_message.clear()

    def resume(self, error: Error) -> list[Packed]:
        """Raises the break, or gives the answered parts of an unfinished message, to send again."""
        if self._daemon.connection.closed:
            raise error
        if self._deadline is None:
            self._deadline, self._pause = time.monotonic() + self._daemon.retry_for, 0
        if self._shape.keeps_state and self._answered_any:
            reason = "its pipeline has groups or links"
        elif self._open_bytes > _LONGEST_KEPT_BYTES:
            reason = f"it was over {_LONGEST_KEPT_BYTES >> 20} MiB into a message"
        elif time.monotonic() >= self._deadline:
            reason = "the time for retries ran out"
        else:
            self._resuming = True
            parts, self._open_message, self._open_bytes = self._open_message, [], 0
            return parts
        raise Error(error.code, f"{error.message}; the run cannot resume, as {reason}") from None

    def next_pause(self) -> float:
        pause = self._pause
        self._pause = min(max(2 * pause, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        return pause

    def explain(self, error: BaseException, position: int) -> None:
        """Tells a caller who has had the results before `position` how to learn what else was added."""
        if not self.may_have_added:
            return
        position = 0 if self._shape.keeps_state else position
        advice = (
            f"To learn what the run added, send its messages again from position {position}, "
            f"with replay_id={self.id!r}, first_position={self._first_position + position}"
        )
        if isinstance(error, Error):
            error.message += f". {advice}"
            error.args = error.code, error.message
        else:
            vars(error).setdefault("__notes__", []).append(advice)
