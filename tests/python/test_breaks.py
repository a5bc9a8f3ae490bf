import re
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from hashmesh import END_GROUP, Parts, Pipeline
from hashmesh.v1 import hashmesh_pb2 as pb
from support import assert_digests, fails, random_messages, sha256, wait_until


def interrupted(items, actions):
    """Runs each action before the item at its position."""
    for position, item in enumerate(items):
        if position in actions:
            actions[position]()
        yield item


def adding(name, **settings):
    return Pipeline().hash("sha256").dedup(name, mode="add", **settings)


def test_no_daemon_is_an_error_at_once(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon, retry_for=0.05)
    daemon.kill()
    with fails("UNAVAILABLE", f"cannot reach hashmeshd at {daemon.address}"):
        connect(daemon)
    with fails("UNAVAILABLE", "time for retries"):
        client.hash("sha256", [b"a"])


def test_hashing_goes_on_after_breaks_even_inside_a_message(relay, connect, transport):
    client = connect(relay, transport=transport, batch_bytes=4096)
    messages, parts = random_messages(3000), random_messages(60, (3000,))
    items = [*messages, Parts(interrupted(parts, {30: relay.cut, 50: relay.cut}))]
    digests = client.hash("sha256", interrupted(items, {1000: relay.cut, 2000: relay.cut}))
    assert_digests(digests, [*messages, b"".join(parts)])


def test_a_broken_tree_gives_no_root(relay, connect):
    entries = interrupted([b"a", END_GROUP, *random_messages(2000)], {1500: relay.cut})
    with fails("UNAVAILABLE", "groups"):
        connect(relay, batch_bytes=4096).run(Pipeline().merkle("rfc6962", leaves="data"), entries)


def test_dedup_loses_no_record_whose_answer_was_lost(relay, connect, daemon, transport, name):
    index = connect(daemon).create_index(name, ephemeral=True)
    messages = random_messages(2000)

    def cut_once_more_are_added():
        wait_until(lambda: relay.deaf and index.info().keys >= 1024)
        relay.cut()

    def deafen():
        # A request holds 64 messages, so this is all that has been sent.
        wait_until(lambda: index.info().keys == 960)
        relay.deaf = True

    client = connect(relay, transport=transport, batch_bytes=4096)
    with ThreadPoolExecutor() as pool:
        cutter = pool.submit(cut_once_more_are_added)
        results = client.run(adding(name), interrupted(messages * 2, {1000: deafen}))
        cutter.result()
    assert results.positions.tolist() == list(range(2000))
    assert index.find(results.digests).values.tolist() == list(range(2000))


def test_dedup_resumes_on_a_durable_index_after_a_restart(start_daemon, connect, transport):
    daemon = start_daemon()
    client = connect(daemon, transport=transport, batch_bytes=4096)
    client.create_index("seen")
    messages = random_messages(1500)
    results = client.run(adding("seen"), interrupted(messages * 2, {1000: daemon.restart}))
    assert results.positions.tolist() == list(range(1500))
    assert_digests(results.digests, messages)


def test_dedup_resumes_though_its_results_are_not_its_keys(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon, batch_bytes=4096)
    for name in "seen", "banned":
        client.create_index(name)
    pipeline = adding("seen").hash("sha256").dedup("banned", mode="check")
    results = client.run(pipeline, interrupted(random_messages(1500) * 2, {1000: daemon.restart}))
    assert results.positions.tolist() == list(range(1500))


@pytest.mark.parametrize(("ephemeral", "reason"), [(True, "is ephemeral"), (False, "lacks a key")])
def test_dedup_refuses_another_index_of_the_same_name(start_daemon, connect, transport, ephemeral, reason):
    daemon = start_daemon()
    client = connect(daemon, transport=transport, batch_bytes=4096)
    client.create_index("seen", ephemeral=ephemeral)

    def replace():
        daemon.kill()
        other = start_daemon(address=daemon.address)
        connect(other).create_index("seen", ephemeral=ephemeral)

    with fails("NOT_FOUND", reason):
        client.run(adding("seen"), interrupted(random_messages(2000), {1000: replace}))


def test_a_failed_dedup_says_how_to_learn_the_rest(relay, connect, name):
    client = connect(relay, batch_bytes=4096, retry_for=0)
    client.create_index(name, ephemeral=True)
    messages, heard = random_messages(3000), []
    stream = client.stream(adding(name), interrupted(messages, {2000: relay.cut}))
    with fails("UNAVAILABLE", stream.replay_id.decode()) as caught:
        heard.extend(position for part in stream for position in part.positions)
    position = int(re.search(r"first_position=(\d+)", str(caught.value))[1])
    rest = client.run(adding(name, replay_id=stream.replay_id, first_position=position), messages[position:])
    assert [*heard, *(rest.positions + position)] == list(range(3000))


def test_an_iterators_exception_carries_the_replay_id(connect, daemon, name):
    client = connect(daemon)
    client.create_index(name, ephemeral=True)
    with pytest.raises(ZeroDivisionError) as caught:
        client.run(adding(name), interrupted([b"a", b"b"], {1: lambda: 1 / 0}))
    replay_id = re.search(r"replay_id=b'(\w+)'", caught.value.__notes__[0])[1]
    assert client.run(adding(name, replay_id=replay_id), [b"a", b"b"]).positions.tolist() == [0, 1]


def test_a_client_and_its_arrays_outlive_a_restart(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon)
    rows, out = client.zeros((5000, 64)), client.zeros((5000, 32))
    for turn in range(3):
        rows[:, 0] = turn
        assert_digests(client.hash("sha256", rows if turn % 2 else rows.copy(), out=out), rows)
        daemon.restart()
    assert client.why_not_shared is None


def test_a_job_spreads_over_daemons_that_come_and_go(start_daemon, connect):
    first, second, late = daemons = [start_daemon() for _ in range(3)]
    late.kill()
    client = connect(SimpleNamespace(address=",".join(d.address for d in daemons)), batch_bytes=4096)
    worked = []

    def has_worked(daemon):
        return daemon.metric("hashmesh_accepted") > 0

    def numbers():
        for number in range(1_000_000):
            yield b"%064d" % number
            if number % 2000 == 1999 and not worked and has_worked(first) and has_worked(second):
                worked.extend([first, second])
                late.start()
                first.process.terminate()
            elif number % 2000 == 1999 and worked and has_worked(late):
                return worked.append(late)

    digests = client.hash("sha256", numbers())
    assert worked == daemons
    assert_digests(digests, [b"%064d" % number for number in range(len(digests))])
    assert len(digests) % 2000 == 0


def test_a_daemon_that_joins_a_name_is_found(start_daemon, connect, monkeypatch):
    old = start_daemon()
    port = old.address.split(":")[1]
    new = start_daemon(address=f"127.0.0.2:{port}")
    ips, look_up = ["127.0.0.1"], socket.getaddrinfo

    def getaddrinfo(host, *more):
        return [found for ip in (ips if host == "hashmesh.test" else [host]) for found in look_up(ip, *more)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr("hashmesh._connection._LOOKUP_SECONDS", 1)
    client = connect(SimpleNamespace(address=f"hashmesh.test:{port}"))
    assert client.list_indexes() == []
    ips.append("127.0.0.2")
    wait_until(lambda: len(client.hash("sha256", [b"a"])) and new.metric("hashmesh_accepted"))
    for use in client.list_indexes, lambda: client.run(adding("seen"), [b"a"]):
        with fails("FAILED_PRECONDITION", "several daemons"):
            use()


def test_each_form_of_address_reaches_the_daemon(start_daemon, connect, tmp_path_factory):
    local = f"unix:{tmp_path_factory.mktemp('unix')}/socket"
    port = start_daemon("--listen", local).address.split(":")[1]
    for address in local, f"localhost:{port}", f"dns:///localhost:{port}", f"[::ffff:127.0.0.1]:{port}":
        assert connect(SimpleNamespace(address=address)).list_indexes() == []
    for address in "", "http://localhost", "localhost:0", "localhost:70000", "::1":
        with pytest.raises(ValueError, match="HOST:PORT"):
            connect(SimpleNamespace(address=address))


def test_a_stream_outlives_the_daemons_patience_with_an_idle_call(start_daemon, connect):
    daemon = start_daemon("--max-idle-seconds", "1")

    def idle():
        wait_until(lambda: daemon.metric("hashmesh_accepted") and not daemon.metric("hashmesh_open_streams"))

    stream = connect(daemon).stream("sha256", interrupted([b"a", b"b"], {1: idle}))
    assert [part.digests.tobytes() for part in stream] == [sha256(b"a"), sha256(b"b")]


def test_a_limit_that_is_met_while_requests_flow_is_not_retried(start_daemon, connect):
    client = connect(start_daemon("--max-call-hashes", "100"))
    with fails("RESOURCE_EXHAUSTED", r"\(--max-call-hashes\)$"):
        client.hash("sha256", random_messages(200))


@pytest.mark.parametrize("unary", [False, True])
@pytest.mark.parametrize(
    "answers",
    [
        [],
        [pb.HashResponse(count=1, digests=bytes(32))],
        [pb.HashResponse(count=2, digests=bytes(32))],
        [pb.HashResponse(count=2, digests=bytes(64), more=True)],
        [pb.HashResponse(count=2, digests=bytes(64))] * 2,
    ],
)
def test_an_answer_that_does_not_fit_is_data_loss(connect, daemon, cleanup, answers, unary):
    description = connect(daemon).description.SerializeToString()
    encoded = [answer.SerializeToString() for answer in answers]
    methods = {
        "Describe": grpc.unary_unary_rpc_method_handler(lambda *_: description),
        "Hash": grpc.unary_unary_rpc_method_handler(lambda *_: encoded[0] if len(encoded) == 1 else b""),
        "HashStream": grpc.stream_stream_rpc_method_handler(lambda *_: iter(encoded)),
    }
    del methods["HashStream" if unary else "Hash"]
    handler = grpc.method_handlers_generic_handler("hashmesh.v1.HashService", methods)
    server = grpc.server(cleanup.enter_context(ThreadPoolExecutor(2)), [handler])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    cleanup.callback(server.stop, None)
    client = connect(SimpleNamespace(address=address), transport="socket")
    with fails("DATA_LOSS"):
        list((client.hash if unary else client.stream)("sha256", [b"a", b"b"]))
