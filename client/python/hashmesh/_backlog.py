"""A run's input, from its feed until it is sent."""

from collections import deque

import numpy as np

from ._batch import NOTHING, Packed
from ._feed import Feed
from ._pipeline import Shape


class Backlog:
    """It closes the last group itself, so that every result is in the answer to some request."""

    def __init__(self, feed: Feed, shape: Shape, group_size: int | None, out_rows: int | None) -> None:
        if group_size is not None and not (shape.has_groups and group_size > 0):
            raise ValueError("group_size must be above 0, and needs a pipeline with smallest, sort or merkle")
        self.feed = feed
        self.batches: deque[Packed] = deque()
        self.ended = False
        self.fault: Exception | None = None
        """What the input raised instead of ending."""
        self._shape, self._group_size, self._out_rows = shape, group_size, out_rows
        self._messages = 0
        self._last_group_end: int | None = None
        self._took_any = self._inside_message = False

    def take(self, *, wait: bool) -> None:
        """Adds the feed's next batch, if there is one."""
        if self.ended or self.fault is not None:
            return
        try:
            if (batch := self.feed.take(wait=wait)) is not None:
                self._add(batch)
        except StopIteration:
            self._end()
        except Exception as error:
            self.fault = error

    def whole(self) -> Packed | None:
        """Reads far enough to give all the input, if it is one batch. The batch stays in `batches`."""
        self.take(wait=True)
        self.take(wait=True)
        return self.batches[0] if self.ended else None

    def _add(self, batch: Packed) -> None:
        if size := self._group_size:
            if batch.group_ends.size:
                raise ValueError("give either group_size, or END_GROUP and group_ends")
            ends = np.arange(size - self._messages % size, batch.finished + 1, size)
            batch = batch._replace(group_ends=ends)
        if batch.group_ends.size:
            self._last_group_end = self._messages + int(batch.group_ends[-1])
        self._messages += batch.finished
        if self._out_rows is not None and self._messages > self._out_rows:
            raise ValueError(f"out has {self._out_rows} rows, and there are more messages")
        if batch.messages:
            self._inside_message = batch.continues
        self._took_any = True
        self.batches.append(batch)

    def _end(self) -> None:
        self.ended = True
        if self._shape.has_groups and self._last_group_end != self._messages and not self._inside_message:
            last = self.batches.pop() if self.batches else NOTHING
            self.batches.append(last._replace(group_ends=np.append(last.group_ends, last.finished)))
        elif not self._took_any:
            # Even for no input, the daemon checks the pipeline.
            self.batches.append(NOTHING)
