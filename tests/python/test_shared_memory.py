import gc

import numpy as np
import pytest

from hashmesh import Batch, Pipeline, _regions, to_list
from hashmesh._call import Call
from hashmesh.v1 import hashmesh_pb2 as pb
from support import assert_digests, fails, random_messages, wait_until


def fill(array):
    array[:] = np.random.default_rng(0).integers(256, size=array.shape, dtype=np.uint8)
    return array


def regions_of(request):
    return {request.packed.shared.region, request.output.region}


@pytest.fixture
def written(monkeypatch):
    """The requests that are written to streams."""
    requests, write = [], Call.write

    def spy(call, request):
        requests.append(pb.HashRequest.FromString(request))
        write(call, request)

    monkeypatch.setattr(Call, "write", spy)
    return requests


def test_an_array_in_a_region_is_hashed_in_place(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon)
    assert client.why_not_shared is None
    messages, out = fill(client.zeros((50_000, 63))), client.zeros((50_000, 32))
    assert_digests(client.hash("sha256", messages[7:], out=out[3:]), messages[7:])
    assert daemon.metric("hashmesh_regions") == 2
    del messages, out
    wait_until(lambda: daemon.metric("hashmesh_regions") == 0)


def test_a_shared_request_holds_32_mib(connect, daemon, written):
    client = connect(daemon)
    rows = client.zeros((40 << 8, 4096))
    rows[:, 0] = np.arange(len(rows)) % 251
    for messages in rows.copy(), list(map(bytes, rows)):
        assert_digests(client.hash("sha256", messages), rows)
    assert [round(request.packed.shared.size / 2**20) for request in written] == [32, 8] * 2


def test_a_list_for_an_index_is_sent_from_where_it_was_packed(connect, daemon, name, written):
    client = connect(daemon)
    client.create_index(name, ephemeral=True)
    keys = random_messages(10_000, (32,))
    assert to_list(client.hash(Pipeline().dedup(name, mode="add"), keys * 2)) == keys
    # A copy would lie in one region with the results.
    assert written[-1].packed.shared.region not in (b"", written[-1].output.region)


def test_no_later_call_reuses_the_regions_of_a_failed_index_write(start_daemon, connect, written):
    client = connect(start_daemon("--max-call-hashes", "8000"))
    client.create_index("seen", ephemeral=True)
    adding = Pipeline().hash("sha256").dedup("seen", mode="add")
    client.run(adding, random_messages(5000))
    used = regions_of(written[-1])
    with fails("RESOURCE_EXHAUSTED", "max-call-hashes"):
        client.run(adding, random_messages(10_000))
    assert regions_of(written[-1]) == used
    gc.collect()
    client.run(adding, random_messages(5001))
    assert not regions_of(written[-1]) & used


def test_a_write_that_is_interrupted_as_it_leaves_counts_as_failed(
    connect, daemon, name, written, monkeypatch
):
    client = connect(daemon)
    client.create_index(name, ephemeral=True)
    adding, keys, write = Pipeline().dedup(name, mode="add"), random_messages(5000, (32,)), Call.write

    def interrupted(call, request):
        write(call, request)
        if written[-1].HasField("packed"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Call, "write", interrupted)
        with pytest.raises(KeyboardInterrupt):
            client.run(adding, keys)
    used = regions_of(written[-1])
    gc.collect()
    client.run(adding, keys)
    assert not regions_of(written[-1]) & used


def test_a_region_is_not_reused_if_its_call_fails_while_another_borrows(connect, daemon, monkeypatch):
    regions = connect(daemon)._daemon.regions
    leases, take = [regions.borrow_for_packing(1)], _regions._take
    used = regions.span(leases[0]).region

    def take_after_a_failure(*arguments):
        regions.forget()
        leases.clear()
        return take(*arguments)

    monkeypatch.setattr(_regions, "_take", take_after_a_failure)
    assert regions.span(regions.borrow_for_packing(1)).region != used


def test_results_in_a_region_that_once_held_a_list_are_copied_for_an_index(connect, daemon, name, written):
    client = connect(daemon)
    index = client.create_index(name, ephemeral=True)
    list(client.stream("sha256", [bytes(4096)] * 3000))
    packed = written[-1].packed.shared.region
    keys = client.hash(Pipeline().below((1 << 256) - 1, order="big"), fill(client.zeros((1 << 18, 32))))
    assert client._daemon.regions.span(keys).region == packed
    client.run(Pipeline().dedup(name, mode="add"), keys)
    assert written[-1].packed.shared.region not in (b"", packed)
    assert index.info().keys == len(keys)


def test_a_region_of_results_is_reused_only_when_its_last_view_has_gone(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon)
    messages = fill(client.zeros((1 << 18, 8)))
    kept, first = client.hash("sha256", messages)[-5:].view(np.uint64), messages[-5:].copy()
    for turn in range(4):
        messages[:, 0] = turn
        assert_digests(client.hash("sha256", messages)[-5:], messages[-5:])
        assert daemon.metric("hashmesh_regions") == 3
    client.close()
    assert_digests(kept.view(np.uint8), first)


@pytest.mark.parametrize("batch_bytes", [None, 8 << 20])
def test_many_results_of_other_stages_stay_as_they_are_given(connect, daemon, batch_bytes):
    client = connect(daemon, batch_bytes=batch_bytes)
    rows = fill(client.zeros((600_000, 32)))
    everything = Pipeline().below((1 << 256) - 1, order="big")
    kept = [client.run(everything, rows[start:]) for start in range(2)]
    for start, results in enumerate(kept):
        assert np.array_equal(results.digests, rows[start:])
        assert np.array_equal(results.positions, np.arange(len(rows) - start))


def test_both_transports_give_the_same_for_shared_data(connect, daemon):
    shared, plain = connect(daemon), connect(daemon, transport="socket")
    assert "socket" in plain.why_not_shared
    data = fill(shared.zeros(3_000_000))
    pipeline = Pipeline().hash("blake3", emit=True).below(1 << 255, order="big")
    for batch in Batch(data, message_size=10), Batch(data[1:], sizes=[0, 999_999, *[100] * 20_000]):
        ours, theirs = (vars(client.run(pipeline, batch)) for client in (shared, plain))
        assert all(np.array_equal(ours[field], theirs[field]) for field in ours)


@pytest.mark.parametrize(("quota", "reason"), [("0", "does not offer"), ("1MiB", None)])
def test_without_regions_the_socket_serves_unless_sharing_is_required(start_daemon, connect, quota, reason):
    daemon = start_daemon("--max-region-bytes", quota)
    client = connect(daemon)
    assert reason in client.why_not_shared if reason else client.why_not_shared is None
    messages = random_messages(40_000)
    assert_digests(client.hash("sha256", messages), messages)
    rows = fill(client.zeros((40_000, 64)))
    assert_digests(client.hash("sha256", rows), rows)
    assert not client.create_index("keys", keys_only=True).insert(rows[:, :32]).any()
    with fails("FAILED_PRECONDITION" if reason else "RESOURCE_EXHAUSTED", reason):
        connect(daemon, transport="shared").hash("sha256", messages)


@pytest.mark.parametrize("batch_bytes", [1 << 20, 6 << 20])
def test_a_group_too_large_for_a_region_comes_through_the_socket(start_daemon, connect, batch_bytes):
    client = connect(start_daemon("--max-region-bytes", "24MiB"), transport="shared", batch_bytes=batch_bytes)
    rows = np.random.default_rng(0).integers(256, size=(700_000, 8), dtype=np.uint8)
    results = client.run(Pipeline().hash("sha256").sort(), rows)
    assert np.array_equal(np.sort(results.positions), np.arange(len(rows)))


@pytest.mark.parametrize(
    ("count", "filters", "in_region"),
    [
        (4 << 15, True, True),
        ((4 << 15) + 1, True, False),
        ((16 << 20) // 40, False, True),
        ((16 << 20) // 40 + 1, False, False),
    ],
)
def test_a_large_groups_results_get_a_region_only_if_it_is_worth_it(
    start_daemon, connect, written, count, filters, in_region
):
    """A request holds 2**15 messages, and a result takes 40 bytes."""
    daemon = start_daemon("--max-region-bytes", "64MiB")
    client = connect(daemon, transport="shared", batch_bytes=1 << 20)
    rows = fill(np.empty((count, 32), np.uint8))
    start = Pipeline().below((1 << 256) - 1, order="big") if filters else Pipeline()
    results = client.run(start.sort(), rows)
    assert np.array_equal(results.positions, np.argsort(rows.view(">u8")[:, 0]))
    assert np.array_equal(results.digests, rows[results.positions])
    assert written[-1].HasField("output") == in_region


def test_required_sharing_stays_required_after_a_restart(start_daemon, connect):
    daemon = start_daemon()
    client = connect(daemon, transport="shared")
    daemon.restart("--max-region-bytes", "0")
    for _ in range(2):
        with fails("FAILED_PRECONDITION"):
            client.hash("sha256", [b"a"])


def test_another_daemons_array_is_copied(start_daemon, connect, daemon):
    rows = fill(connect(daemon).zeros((5000, 64)))
    assert_digests(connect(start_daemon()).hash("sha256", rows), rows)
