"""A run or an index operation that fits one request."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hashmesh import Pipeline
from hashmesh._connection import Connection
from hashmesh._regions import Regions
from support import assert_digests, fails, random_messages, wait_until

HASH = Pipeline().hash("sha256")


@pytest.fixture
def calls(monkeypatch):
    """The unary methods that are called, and "stream" for any other call."""
    made, ask, acquire = [], Connection.ask, Connection.acquire

    def spy_ask(connection, method, *more, **options):
        start = len(made)
        try:
            return ask(connection, method, *more, **options)
        finally:
            made[start] = method.split("/")[1]

    def spy_acquire(connection, **options):
        made.append("stream")
        return acquire(connection, **options)

    monkeypatch.setattr(Connection, "ask", spy_ask)
    monkeypatch.setattr(Connection, "acquire", spy_acquire)
    return made


@pytest.mark.parametrize("count", [1, 10_000])
def test_it_is_one_unary_call(connect, daemon, transport, calls, name, count):
    client = connect(daemon, transport=transport)
    index = client.create_index(name, ephemeral=True, keys_only=True)
    rows, out = client.zeros((count, 32)), client.zeros((count, 32))
    messages = random_messages(count)
    calls.clear()
    for form in messages, iter(messages), rows:
        assert_digests(client.hash("sha256", form, out=out), rows if form is rows else messages)
    assert len(client.hash(HASH.sort(), messages)) == count
    assert len(client.hash(HASH.dedup(name, mode="check"), messages)) == count
    assert not index.remove(out).any()
    assert calls == ["Hash"] * 5 + ["Apply"]


def test_a_dedup_that_adds_goes_on_a_stream(connect, daemon, calls, name):
    client = connect(daemon)
    client.create_index(name, ephemeral=True)
    calls.clear()
    assert client.run(HASH.dedup(name, mode="add"), [b"a", b"a"]).positions.tolist() == [0]
    assert calls == ["Describe", "stream"]


def test_no_request_that_changes_an_index_names_the_callers_region(connect, daemon, name, monkeypatch):
    client = connect(daemon, transport="shared")
    index = client.create_index(name, ephemeral=True, keys_only=True)
    rows, named, span = client.zeros((10_000, 32)), [], Regions.span
    monkeypatch.setattr(Regions, "span", lambda regions, array: named.append(array) or span(regions, array))
    client.run(HASH.dedup(name, mode="add"), rows)
    index.insert(rows)
    index.remove(rows)
    assert named
    assert not any(np.shares_memory(array, rows) for array in named)
    index.find(rows)
    assert any(np.shares_memory(array, rows) for array in named)


def test_its_results_are_the_callers_own(connect, daemon, transport):
    client = connect(daemon, transport=transport)
    pipeline = Pipeline().hash("sha256", emit=True).sort()
    results = client.run(pipeline, messages := random_messages(5000))
    client.run(pipeline, messages[::-1])
    assert_digests(results.digests, [messages[position] for position in results.positions])
    assert all(each.flags.writeable for each in (results.digests, results.positions, results.message_digests))


def test_an_answer_that_is_too_large_for_a_unary_call_comes_on_a_stream(connect, daemon, transport):
    pipeline = Pipeline().merkle("rfc6962", leaves="data", prove="all")
    results = connect(daemon, transport=transport).run(pipeline, random_messages(10_000))
    assert [proof.position for proof in results.proofs] == list(range(10_000))


def test_an_index_write_whose_answer_was_lost_is_not_repeated(relay, connect, daemon, transport, name):
    index = connect(daemon).create_index(name, ephemeral=True, keys_only=True)
    remote = connect(relay, transport=transport).index(name)
    relay.deaf = True
    with ThreadPoolExecutor() as pool:
        insert = pool.submit(remote.insert, bytes(32))
        wait_until(lambda: index.info().keys)
        relay.cut()
    with fails("UNAVAILABLE"):
        insert.result()


def test_a_dedup_on_no_index_has_nothing_to_replay(connect, daemon, name):
    with fails("NOT_FOUND", name) as caught:
        connect(daemon).run(HASH.dedup(name, mode="add"), [b"a"])
    assert "replay_id" not in str(caught.value)


@pytest.mark.parametrize("transport", ["auto", "shared"])
@pytest.mark.parametrize("has_regions", [False, True])
def test_a_restart_between_calls_needs_no_retry(start_daemon, connect, transport, has_regions):
    daemon = start_daemon()
    hasher, indexer = (connect(daemon, transport=transport, retry_for=0) for _ in range(2))
    index = indexer.create_index("keys", keys_only=True)
    keys = np.random.default_rng(0).integers(256, size=(5000, 32), dtype=np.uint8)
    if has_regions:
        hasher.hash("sha256", keys)
        index.find(keys)
    daemon.restart()
    assert_digests(hasher.hash("sha256", keys), keys)
    assert not index.insert(keys).any()
    assert daemon.metric("hashmesh_regions") == 2
