import array
import hashlib
import random

import numpy as np
import pytest

from hashmesh import END_GROUP, Batch, Links, Node, Parts, Pipeline
from support import assert_digests, fails, random_messages, sha256, sha256d


def test_every_length_is_hashed_as_hashlib_does(client):
    messages = [random.Random(size).randbytes(size) for size in range(301)]
    assert_digests(client.hash("sha256", messages), messages)
    assert_digests(client.hash("sha256d", tuple(messages)), messages, sha256d)
    assert_digests(client.hash("sha3-256", iter(messages)), messages, lambda m: hashlib.sha3_256(m).digest())


def test_the_other_algorithms_give_their_published_digests(client):
    assert client.hash("keccak256", [b""]).tobytes().hex().startswith("c5d2460186f7233c927e7db2dcc703c0")
    assert client.hash("blake3", [b""]).tobytes().hex().startswith("af1349b9f5f9a1a6a0404dea36dcc949")


@pytest.mark.parametrize("messages", [[], [b""], [b""] * 3, [b"a"], [b"ab"] * 3], ids=repr)
def test_tiny_inputs(client, messages):
    for form in messages, iter(messages), Batch(messages):
        assert_digests(client.hash("sha256", form), messages)


def test_a_list_that_only_seems_to_be_of_one_size(client):
    messages = random_messages(10_000)
    messages[-3:-1] = messages[-3][:-1], messages[-2] + b"!"
    assert_digests(client.hash("sha256", messages), messages)
    messages = random_messages(100)
    with pytest.raises(TypeError, match="encode"):
        client.hash("sha256", [messages[0], "x" * 64, *messages])
    assert_digests(client.hash("sha256", [messages[0], Parts([messages[1]]), *messages[2:]]), messages)


@pytest.mark.parametrize("sizes", [(1000,), (3000,), (0, 1, 900, 300_000)])
def test_a_list_is_packed_in_several_steps(connect, daemon, transport, sizes):
    messages = [b"", *random_messages(1_000_000 // max(sizes) + 20, sizes)]
    client = connect(daemon, transport=transport)
    for some in messages, messages[1:]:
        assert_digests(client.hash("sha256", some), some)


def test_any_flat_buffer_is_a_message(client):
    words = array.array("I", [1, 2, 3])
    items = [b"abc", bytearray(b"de"), memoryview(b"fghij")[::2], words, np.arange(4), np.arange(9)[::3]]
    assert_digests(client.hash("sha256", items), [memoryview(item).tobytes() for item in items])
    assert_digests(client.hash("sha256", np.array([b"a", b"b\0"], object)), [b"a", b"b\0"])


def test_each_row_of_an_array_is_a_message(client):
    words = np.random.default_rng(0).integers(1 << 32, size=(300, 4, 6), dtype=np.uint32)
    for rows in words, words[::2], words[:, 1], words.T, words[:0], words[:, :0], words.astype(">f8"):
        assert_digests(client.hash("sha256", rows), [row.tobytes() for row in rows])


def test_a_buffer_is_divided_by_one_size_or_by_many(client):
    messages = random_messages(200, (0, 1, 64, 5000))
    sizes = np.array([len(message) for message in messages], np.uint16)
    assert_digests(client.hash("sha256", Batch(b"".join(messages), sizes=sizes)), messages)
    messages = random_messages(5, (9000,))
    assert_digests(client.hash("sha256", Batch(b"".join(messages), message_size=9000)), messages)


def test_a_message_may_come_in_parts(client):
    parts = random_messages(40, (0, 7, 3000, 9000))
    begun = Batch([b"x", b"y"], last_message_continues=True)
    items = [b"a", Parts(iter(parts)), Parts([]), begun, Parts([b"z"])]
    assert_digests(client.hash("sha256", items), [b"a", b"".join(parts), b"", b"x", b"yz"])
    with fails("INVALID_ARGUMENT", "inside a message"):
        client.hash("sha256", begun)


def test_a_daemons_small_limits_are_kept_to(start_daemon, connect, transport):
    daemon = start_daemon("--max-request-bytes", "64KiB", "--max-batch-messages", "500")
    client = connect(daemon, transport=transport)
    messages = [*random_messages(3000, (0, 1, 200)), bytes(300_000)]
    assert_digests(client.hash("sha256", messages), messages)
    roots = client.hash(Pipeline().merkle("rfc6962", leaves="data"), Batch([], group_ends=[0] * 1200))
    assert_digests(roots, [b""] * 1200)


def test_an_iterator_may_reuse_its_buffer(client):
    messages = random_messages(60, (5000,))

    def refill(wrap):
        buffer = bytearray(5000)
        for buffer[:] in messages:
            yield wrap(buffer)

    for wrap in memoryview, lambda buffer: Batch(buffer, message_size=5000):
        assert_digests(client.hash("sha256", refill(wrap)), messages)
    assert client.hash("sha256", [Parts(refill(memoryview))]).tobytes() == sha256(b"".join(messages))


def test_digests_go_to_out(client):
    messages = random_messages(500)
    for out in np.zeros((600, 32), np.uint8), client.zeros((600, 32)):
        assert np.shares_memory(client.hash("sha256", iter(messages), out=out), out)
        assert_digests(out[:500], messages)
        assert not out[500:].any()
        with pytest.raises(ValueError, match="out has 499 rows"):
            client.hash("sha256", messages, out=out[:499])
        with pytest.raises(ValueError, match="overlaps"):
            client.hash("sha256", out, out=out)
        with pytest.raises(ValueError, match="contiguous"):
            client.hash("sha256", [], out=out[::2])
        with pytest.raises(ValueError, match="only hashes"):
            client.hash(Pipeline().sort(), [], out=out)


@pytest.mark.parametrize(
    ("make", "error", "match"),
    [
        (lambda: b"abc", TypeError, "one message or many"),
        (lambda: np.arange(3), TypeError, "one message or many"),
        (lambda: "abc", TypeError, "encode"),
        (lambda: [b"a", 7], TypeError, "not int"),
        (lambda: [[b"a"]], TypeError, r"Batch\(item\)"),
        (lambda: [np.zeros((2, 2))], TypeError, r"Batch\(item\)"),
        (lambda: np.array([b"a", b"bc"]), TypeError, "pads"),
        (lambda: np.array([[b"a"]], object), TypeError, "objects"),
        (lambda: [bytes(32), np.arange(4).astype(object), *[bytes(32)] * 998], TypeError, "objects"),
        (lambda: Parts([b"a"]), TypeError, "in a list"),
        (lambda: Batch(b"abc", message_size=2), ValueError, "does not divide"),
        (lambda: Batch(b"abc", message_size=0), ValueError, "does not divide"),
        (lambda: Batch(b"abc", sizes=[1, 1]), ValueError, "add up to 2"),
        (lambda: Batch(b"abc", sizes=[4, -1]), ValueError, "one is -1"),
        (lambda: Batch(b"abc", sizes=np.array([1.5, 1.5])), TypeError, "integers"),
        (lambda: Batch(b"abc", message_size=1, sizes=[3]), ValueError, "only one"),
        (lambda: Batch([b"a"], group_ends=[2]), ValueError, "group_ends"),
        (lambda: Batch([b"a"], group_ends=[1, 0]), ValueError, "group_ends"),
        (lambda: Batch([], last_message_continues=True), ValueError, "needs a message"),
        (lambda: Batch([b"a"], links=Links([], [], [])), ValueError, "0 links.counts for 1"),
        (lambda: Batch([b"a"], links=Links([1], [0], [])), ValueError, "add up to 1"),
        (lambda: [Node(b"a", {0: 1 << 32})], ValueError, "must lie"),
    ],
)
def test_unclear_input_is_refused_with_its_cause(connect, daemon, make, error, match):
    with pytest.raises(error, match=match):
        connect(daemon).hash("sha256", make())


def test_groups_need_a_pipeline_that_has_them(client):
    with fails("INVALID_ARGUMENT", "group_ends"):
        client.hash("sha256", [b"a", END_GROUP])
    with pytest.raises(ValueError, match="group_size"):
        client.run("sha256", [b"a"], group_size=5)
    with pytest.raises(ValueError, match="either group_size"):
        client.run(Pipeline().hash("sha256").sort(), [b"a", END_GROUP], group_size=5)
