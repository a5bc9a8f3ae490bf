"""Runs one input through one pipeline, on streams.

One thread sends until the window is full and then reads the oldest answer. A write never waits, so nothing
can deadlock, and the window bounds the memory.
"""

import sys
import threading
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

from grpc import StatusCode

from ._arrays import Bytes
from ._backlog import Backlog
from ._batch import NOTHING, Limit, Packed
from ._call import Call
from ._daemon import WINDOW, Daemon
from ._errors import Error, check_count, is_break
from ._pipeline import Shape
from ._replay import Replay
from ._request import Request
from ._results import Before, Results

_SPREAD_CALLS = 4
# A call stays with one daemon, so a job that spreads keeps opening new ones.
_SPREAD_REQUESTS = 16


class _Flight(NamedTuple):
    call: Call
    request: Request | None
    """None stands for the end of the call."""
    shift: int = 0


class Job:
    """One thread at a time may call it, but for `cancel`.

    Digests go to `out` for as long as it has rows. With `lend`, the first answers may stay in shared memory.
    """

    def __init__(
        self,
        daemon: Daemon,
        shape: Shape,
        replay: Replay,
        backlog: Backlog,
        out: Bytes | None = None,
        *,
        lend: bool = False,
    ) -> None:
        self._daemon, self._shape, self._backlog, self._out = daemon, shape, backlog, out
        self._lend = lend
        self.replay = replay
        self.answered = Before()
        # How many messages have been sent: in all, and since the last end of a group.
        self._sent = self._open_messages = 0
        self._flights: deque[_Flight] = deque()
        self._live_calls: list[Call] = []
        self._writable_calls: list[Call] = []
        self._inside_message_on: Call | None = None
        # Decided when the first request leaves, and again after each break.
        self._spread: bool | None = None
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()
        for call in self._live_calls.copy():
            call.cancel()
        self._backlog.feed.close()

    def results(self) -> Generator[Results, None, None]:
        """If the input fails, gives the results before the fault, and leaves the open group unclosed."""
        backlog, flights = self._backlog, self._flights
        try:
            while True:
                if not backlog.batches and len(flights) < WINDOW:
                    backlog.take(wait=not flights)
                self._check_cancelled()
                try:
                    if backlog.batches and len(flights) < WINDOW:
                        self._send()
                        continue
                    if backlog.ended and not backlog.batches:
                        for call in self._writable_calls.copy():
                            self._end_call(call)
                    if not flights:
                        break
                    results = self._receive()
                except Error as error:
                    self._check_cancelled()
                    self._resume(error)
                    continue
                if results:
                    yield results
            if backlog.fault is not None:
                raise backlog.fault
        finally:
            # At exit, the other threads have been stopped, perhaps while they held the locks that these take.
            if not sys.is_finalizing():
                self._drop_calls()
                backlog.feed.close()

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Error(StatusCode.CANCELLED, "the stream was cancelled") from None

    def _choose_route(self, first: Packed) -> bool:
        """Whether to spread. If not, what is known of the daemon is brought up to date."""
        if self._daemon.should_spread(self._shape, first):
            return True
        self._daemon.refresh()
        self.replay.check_indexes()
        return False

    def _send(self) -> None:
        daemon = self._daemon
        if self._spread is None:
            self._spread = self._choose_route(self._backlog.batches[0])
        encoded = None
        if not self._spread and (regions := daemon.regions):
            request = self._cut_first(daemon.shared_limit)
            if regions.suits(request.size_bytes):
                encoded = request.encode_shared(regions, daemon.shared_limit)
        if encoded is None:
            request = self._cut_first(daemon.socket_limit)
            encoded = request.encode_inline()

        call = self._inside_message_on or self._choose_call()
        call.write(encoded if call.requests else self.replay.opening(self._sent) + encoded)
        batch = self._backlog.batches.popleft()
        self._flights.append(_Flight(call, request, self._sent - call.messages))
        call.unanswered += 1
        call.messages += batch.finished
        self._sent += batch.finished
        if batch.group_ends.size:
            self._open_messages = -int(batch.group_ends[-1])
        self._open_messages += batch.finished
        if batch.messages:
            self._inside_message_on = call if batch.continues else None
        if self._uses_many_calls() and call.requests >= _SPREAD_REQUESTS and not self._inside_message_on:
            self._end_call(call)

    def _cut_first(self, limit: Limit) -> Request:
        batches, out = self._backlog.batches, self._out
        batches.extendleft(reversed(list(batches.popleft().cut(limit))))
        stop = self._sent + batches[0].finished
        rows = out[self._sent : stop] if out is not None and stop <= len(out) else None
        return Request(batches[0], self._shape, rows, self._open_messages)

    def _uses_many_calls(self) -> bool:
        return bool(self._spread) and not self._shape.keeps_state

    def _choose_call(self) -> Call:
        calls = self._writable_calls
        best = min(calls, key=lambda call: call.unanswered, default=None)
        if best and not (best.unanswered and self._uses_many_calls() and len(calls) < _SPREAD_CALLS):
            return best
        call = Call(self._daemon.connection, spread=bool(self._spread))
        self._live_calls.append(call)
        calls.append(call)
        if self._shape.adds_keys:
            # No shared memory is named before this answer, which says that any broken call has stopped.
            call.write(self.replay.opening(self._sent))
            Request(NOTHING, self._shape).decode(call.read(), self.answered)
            self.replay.may_have_added = True
        return call

    def _end_call(self, call: Call) -> None:
        call.end_input()
        self._writable_calls.remove(call)
        self._flights.append(_Flight(call, None))

    def _receive(self) -> Results | None:
        call, request, shift = self._flights[0]
        if request is None:
            # Only this final status says that nothing is missing.
            check_count("responses after the last", len(list(call.read())), 0)
            self._flights.popleft()
            self._live_calls.remove(call)
            call.close()
            return None
        lend = self._lend and self.answered.results < self._daemon.in_place_limit.messages
        results = request.decode(call.read(), self.answered, shift, lend=lend)
        self._flights.popleft()
        call.unanswered -= 1
        self.replay.note_answered(request.batch, results.digests)
        before = self.answered
        self.answered = Before(
            before.results + len(results.digests),
            before.groups + len(results.group_ends),
            before.messages + request.batch.finished,
        )
        gives_any = results.digests.size or results.group_ends.size or results.message_digests.size
        return results if gives_any else None

    def _resume(self, error: Error) -> None:
        unanswered = [flight.request.batch for flight in self._flights if flight.request]
        limits = self._daemon.description.limits
        broke = is_break(error) or any(call.was_cut_for_a_pause(error, limits) for call in self._live_calls)
        self._drop_calls()
        if not broke:
            raise error
        self._backlog.batches.extendleft(reversed(self.replay.resume(error) + unanswered))
        self._sent, self._open_messages, self._spread = self.answered.messages, 0, None
        self._cancelled.wait(self.replay.next_pause())

    def _drop_calls(self) -> None:
        if self._live_calls and not self._spread and (regions := self._daemon.regions):
            regions.forget()
        while self._live_calls:
            self._live_calls.pop().close()
        self._flights.clear()
        self._writable_calls.clear()
        self._inside_message_on = None
