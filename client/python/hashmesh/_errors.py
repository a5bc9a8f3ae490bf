"""Failures of the daemon, or of the way to it. Wrong arguments are TypeError or ValueError instead."""

from grpc import StatusCode

_BREAKS = {StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.UNKNOWN, StatusCode.INTERNAL}


class Error(Exception):
    """A gRPC status code, and a message that names the cause."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def is_break(error: Error) -> bool:
    """Whether a lost connection or a stopping daemon could have caused it."""
    return error.code in _BREAKS


def check_count(what: str, given: int, due: int, *, exact: bool = True) -> None:
    """Refuses an answer that does not fit its request."""
    if given > due or (exact and given < due):
        bound = "" if exact else "at most "
        raise Error(StatusCode.DATA_LOSS, f"the daemon gave {given} {what} where {bound}{due} were due")
