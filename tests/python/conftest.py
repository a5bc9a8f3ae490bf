import contextlib
import secrets

import pytest

import hashmesh

pytest.register_assert_rewrite("support")
from support import Daemon, Relay  # noqa: E402


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("daemon"))
    yield daemon
    daemon.kill()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_daemon(tmp_path_factory, cleanup):
    """Starts a daemon of the test's own, with these flags."""

    def start(*flags, **options):
        daemon = Daemon(tmp_path_factory.mktemp("daemon"), *flags, **options)
        cleanup.callback(daemon.kill)
        return daemon

    return start


@pytest.fixture
def relay(daemon, cleanup):
    return cleanup.enter_context(contextlib.closing(Relay(daemon)))


@pytest.fixture
def connect(cleanup):
    return lambda daemon, **options: cleanup.enter_context(hashmesh.Client(daemon.address, **options))


@pytest.fixture(params=["socket", "shared"])
def transport(request):
    return request.param


@pytest.fixture(params=[None, 4096], ids=["whole", "cut"])
def client(request, connect, daemon, transport):
    """Each test of it runs by both transports, with its input whole and cut into many requests."""
    return connect(daemon, transport=transport, batch_bytes=request.param)


@pytest.fixture
def name():
    return secrets.token_hex(8)
