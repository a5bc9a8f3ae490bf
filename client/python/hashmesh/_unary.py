"""Runs an input that fits one request as a unary call. A stream costs two threads and several round trips."""

from grpc import StatusCode

from ._arrays import Bytes
from ._batch import Packed
from ._daemon import Daemon
from ._errors import Error, is_break
from ._pipeline import Shape
from ._replay import Replay
from ._request import Request
from ._results import Before, Results
from .v1 import hashmesh_pb2 as pb

_REFUSALS = {StatusCode.INVALID_ARGUMENT, StatusCode.NOT_FOUND, StatusCode.UNAUTHENTICATED}


def try_unary(
    daemon: Daemon, shape: Shape, replay: Replay, batch: Packed, out: Bytes | None, *, in_place: bool
) -> Results | None:
    """Gives None if a Job must run the batch instead. With `in_place`, it lies in a region of the caller's.

    It trusts what the client last heard of the daemon, and does not work out how large proofs may be. So it
    leaves every failure to the Job as well, which asks afresh, and then succeeds or meets the same error.
    """
    # No later call can stop a unary one that is still on its way, so it could add keys after the run.
    if shape.adds_keys:
        return None
    request = Request(batch, shape, out)
    spread = daemon.should_spread(shape, batch)
    encoded = _encode(daemon, shape, request, spread, in_place)
    if encoded is None:
        return None
    try:
        response = daemon.connection.ask(
            "HashService/Hash", shape.encoded + encoded, pb.HashResponse, timed=False, spread=spread
        )
    except BaseException as error:
        refused = isinstance(error, Error) and error.code in _REFUSALS
        if not refused and not spread and (regions := daemon.regions):
            regions.forget()
        if not isinstance(error, Error):
            raise
        if is_break(error):
            replay.resume(error)
        return None
    return request.decode([response], Before(), lend=in_place)


def _encode(daemon: Daemon, shape: Shape, request: Request, spread: bool, in_place: bool) -> bytes | None:
    batch, regions = request.batch, daemon.regions
    if batch.group_ends.size + shape.emits * batch.finished > daemon.description.limits.response_results:
        return None
    if spread or not regions or not regions.suits(request.size_bytes):
        return request.encode_inline() if batch.fits(daemon.socket_limit) else None
    limit = daemon.in_place_limit if in_place else daemon.shared_limit
    if not batch.fits(limit):
        return None
    try:
        return request.encode_shared(regions, limit)
    except Error:
        return None
