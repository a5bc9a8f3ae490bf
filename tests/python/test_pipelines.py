import itertools
import random

import numpy as np
import pytest

from hashmesh import END_GROUP, Batch, Links, Node, Pipeline, to_list
from hashmesh.v1 import hashmesh_pb2 as pb
from support import assert_digests, fails, random_messages, sha256, sha256d

HASH = Pipeline().hash("sha256")
LOG = Pipeline().merkle("rfc6962", leaves="data")


def log_root(entries):
    if len(entries) < 2:
        return sha256(b"".join(b"\0" + entry for entry in entries))
    half = 1 << (len(entries) - 1).bit_length() - 1
    return sha256(b"\1" + log_root(entries[:half]) + log_root(entries[half:]))


def test_the_builder_reaches_every_field_of_every_stage():
    stages = (
        Pipeline()
        .hash("blake3", iterations=2, emit=True, linked=True)
        .below(1, order="big")
        .dedup("index", mode="add", replay_id="id", first_position=0)
        .smallest(1)
        .sort()
        .merkle("ssz", prove=[1], depth=0, mix_in_length=True)
        .merkle("ssz", prove="all")
        .stages
    )
    given = {(kind, field) for s in stages for kind, body in s.ListFields() for field, _ in body.ListFields()}
    kinds = pb.Stage.DESCRIPTOR.fields
    assert given == {(kind, field) for kind in kinds for field in kind.message_type.fields}
    assert {stage.WhichOneof("kind") for stage in stages} == {kind.name for kind in kinds}


def test_a_wrong_choice_names_the_right_ones():
    with pytest.raises(ValueError, match="sha256, sha256d, sha3-256, keccak256, blake3"):
        Pipeline().hash("md5")
    with pytest.raises(ValueError, match="leaves must be one of data, hashes"):
        Pipeline().merkle("bitcoin")
    with pytest.raises(ValueError, match="iterations"):
        Pipeline().hash("sha256", iterations=0)


def test_the_daemon_judges_a_pipeline_even_without_input(client):
    with fails("INVALID_ARGUMENT", r"pipeline\[1\]"):
        client.run(HASH.smallest(0), [])


def test_hashes_chain(client):
    messages = random_messages(200)
    digests = client.hash(Pipeline().hash("sha256", iterations=2).hash("sha256d"), messages)
    assert_digests(digests, messages, lambda message: sha256d(sha256d(message)))


@pytest.mark.parametrize("order", ["big", "little"])
def test_below_gives_positions_in_the_whole_input(client, order):
    messages = random_messages(5000)
    results = client.run(Pipeline().hash("sha256", emit=True).below(1 << 253, order=order), messages)
    kept = [i for i, message in enumerate(messages) if int.from_bytes(sha256(message), order) <= 1 << 253]
    assert results.positions.tolist() == kept
    assert_digests(results.digests, [messages[i] for i in kept])
    assert_digests(results.message_digests, messages)


def test_smallest_and_sort_work_on_each_group(client):
    messages = random_messages(1000)
    for pipeline, most in (HASH.smallest(5), 5), (HASH.sort(), 300):
        results = client.run(pipeline, messages, group_size=300)
        ranked = [
            sorted(range(1000)[start : start + 300], key=lambda i: sha256(messages[i]))[:most]
            for start in range(0, 1000, 300)
        ]
        assert [results.positions[group].tolist() for group in results.groups()] == ranked
        assert_digests(results.digests, [messages[i] for i in itertools.chain(*ranked)])


def test_a_filter_may_precede_groups(client):
    messages = random_messages(1000)
    results = client.run(HASH.below(1 << 255, order="big").sort(), messages)
    assert to_list(results.digests) == sorted(each for each in map(sha256, messages) if each[0] < 0x80)


def test_an_answer_may_take_many_responses(connect, daemon, transport):
    digests = np.random.default_rng(0).integers(256, size=(200_000, 32), dtype=np.uint8)
    batch = Batch(digests, group_ends=[150_000])
    results = connect(daemon, transport=transport).run(Pipeline().sort(), batch)
    assert results.group_ends.tolist() == [150_000, 200_000]
    assert to_list(results.digests) == sorted(to_list(digests[:150_000])) + sorted(to_list(digests[150_000:]))
    assert np.array_equal(results.digests, digests[results.positions])


@pytest.mark.parametrize("seed", range(4))
def test_groups_are_the_same_however_they_are_given(client, seed):
    chance = random.Random(seed)
    trees = [random_messages(chance.choice([0, 0, 1, 2, 7, 150]), (0, 30, 64, 64, 5000)) for _ in range(12)]
    roots = [log_root(tree) for tree in trees]
    marked = [item for tree in trees for item in (*tree, END_GROUP)]
    batch = Batch(list(itertools.chain(*trees)), group_ends=np.cumsum([len(tree) for tree in trees]))
    for form in marked, iter(marked), batch:
        assert to_list(client.hash(LOG, form)) == roots
    assert to_list(client.hash(LOG, [*marked, b"last"])) == [*roots, log_root([b"last"])]


def test_every_one_of_very_many_groups_ends_where_it_should(connect, daemon, transport):
    client = connect(daemon, transport=transport, batch_bytes=1 << 27 if transport == "shared" else None)
    ends = np.unique(np.geomspace(1, 2_200_000, 5000).astype(int))
    batch = Batch(np.zeros((ends[-1], 1), np.uint8), group_ends=ends)
    results = client.run(HASH.smallest(1), batch)
    assert results.positions.tolist() == [0, *ends[:-1]]
    assert results.group_ends.tolist() == list(range(1, len(ends) + 1))


def test_input_that_ends_inside_a_message_closes_no_group(client):
    stream = client.stream(LOG, Batch([b"a", b"b"], last_message_continues=True))
    with fails("INVALID_ARGUMENT", "inside a message"):
        next(stream)


def test_no_input_is_one_empty_group(client):
    assert to_list(client.hash(LOG, [])) == [sha256(b"")]
    assert client.run(HASH.sort(), []).group_ends.tolist() == [0]


def test_bitcoin_proofs_lead_to_their_roots_and_mutation_is_flagged(client):
    a, b, c = random_messages(3)
    pipeline = Pipeline().merkle("bitcoin", leaves="data", prove="all")
    results = client.run(pipeline, [a, b, c, END_GROUP, a, b, c, c])
    first, second = to_list(results.digests)
    assert first == second
    assert results.mutated_groups.tolist() == [1]
    assert [(p.position, p.group, p.leaf_count) for p in results.proofs[2:4]] == [(2, 0, 3), (3, 1, 4)]
    for proof, message in zip(results.proofs, [a, b, c, a, b, c, c], strict=True):
        node = sha256d(message)
        assert proof.leaf == node
        for level, sibling in enumerate(proof.siblings):
            node = sha256d(sibling + node if proof.leaf_index >> level & 1 else node + sibling)
        assert node == first


def test_a_position_to_prove_must_be_sent(client):
    pipeline = Pipeline().merkle("rfc6962", leaves="data", prove=[1])
    assert [proof.position for proof in client.run(pipeline, [b"a", b"b", END_GROUP]).proofs] == [1]
    with fails("INVALID_ARGUMENT"):
        client.run(pipeline, [b"a", END_GROUP])


def test_ssz_pads_and_mixes_in_the_length(client):
    leaf, zero = sha256(b"leaf"), bytes(32)
    root = sha256(sha256(sha256(leaf + zero) + sha256(zero + zero)) + (1).to_bytes(32, "little"))
    assert to_list(client.hash(Pipeline().merkle("ssz", depth=2, mix_in_length=True), [leaf])) == [root]


def test_an_openzeppelin_tree_hashes_ordered_pairs(client):
    leaves = Pipeline().hash("keccak256", iterations=2)
    pair = b"".join(sorted(to_list(client.hash(leaves, [b"a", b"b"]))))
    root = client.hash(leaves.sort().merkle("openzeppelin"), [b"a", b"b"])
    assert np.array_equal(root, client.hash("keccak256", [pair]))


def test_links_carry_digests_through_a_graph(client):
    chance = random.Random(0)
    nodes, filled = [], []
    for position, data in enumerate(random_messages(400, (100, 100, 200, 6000))):
        offsets = chance.sample([1, 33, 68], min(position, chance.randrange(4)))
        nodes.append(Node(data, {offset: chance.randrange(position) for offset in offsets}))
        filled.append(bytearray(data))
        for offset, child in nodes[-1].links.items():
            filled[-1][offset : offset + 32] = sha256(filled[child])
    links = Links(
        [len(node.links) for node in nodes],
        [child for node in nodes for child in node.links.values()],
        [offset for node in nodes for offset in node.links],
    )
    linked = Pipeline().hash("sha256", linked=True)
    mixed = [node if node.links else node.data for node in nodes]
    for form in nodes, mixed, Batch([node.data for node in nodes], links=links):
        assert_digests(client.hash(linked, form), filled)
    with fails("INVALID_ARGUMENT"):
        client.hash(linked, [Node(bytes(32), {0: 0})])
    with fails("INVALID_ARGUMENT", "linked"):
        client.hash("sha256", nodes)
