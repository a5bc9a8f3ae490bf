"""Builds pipelines. Only the names of choices are checked here; whether one can run is for the daemon."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Literal, TypeAlias

from ._arrays import DIGEST_BYTES, Integers, as_numbers
from .v1 import hashmesh_pb2 as pb

Algorithm: TypeAlias = Literal["sha256", "sha256d", "sha3-256", "keccak256", "blake3"]
Order: TypeAlias = Literal["big", "little"]


def _choose(what: str, choice: str, values: Iterable[str], prefix: str, suffix: str = "") -> str:
    """The value of a protobuf enum that `choice` names."""
    names = {
        value.removeprefix(prefix).removesuffix(suffix).lower().replace("_", "-"): value
        for value in values
        if not value.endswith("_UNSPECIFIED")
    }
    if name := names.get(str(choice).lower().replace("_", "-")):
        return name
    raise ValueError(f"{what} must be one of {', '.join(names)}, not {choice!r}")


def _order(order: Order) -> str:
    return _choose("order", order, pb.ByteOrder.keys(), "BYTE_ORDER_", "_ENDIAN")


class Pipeline:
    """A list of stages. Each method returns a new pipeline with one more.

    Pipeline().hash("sha256d").smallest(10)
    """

    def __init__(self, stages: Iterable[pb.Stage] = ()) -> None:
        self.stages = tuple(stages)

    def _then(self, stage: pb.Stage) -> Pipeline:
        return Pipeline((*self.stages, stage))

    def hash(
        self, algorithm: Algorithm, *, iterations: int = 1, emit: bool = False, linked: bool = False
    ) -> Pipeline:
        """Hashes each input, `iterations` times over.

        On the first stage, `emit` also returns every message's digest, and `linked` lets messages have links.
        """
        if iterations < 1:
            raise ValueError(f"iterations must be at least 1, not {iterations}")
        name = _choose("algorithm", algorithm, pb.Algorithm.keys(), "ALGORITHM_")
        stage = pb.HashStage(algorithm=name, iterations=iterations, emit=emit, linked=linked)
        return self._then(pb.Stage(hash=stage))

    def below(self, target: int | bytes, *, order: Order) -> Pipeline:
        """Keeps the digests that, read in `order`, are at most `target`: a number, or big-endian bytes."""
        if isinstance(target, int):
            if not 0 <= target < 1 << 256:
                raise ValueError("target must lie from 0 to 2**256 - 1")
            target = target.to_bytes(DIGEST_BYTES, "big")
        return self._then(pb.Stage(below=pb.BelowStage(target=target, order=_order(order))))

    def dedup(
        self,
        index: str,
        *,
        mode: Literal["add", "check"],
        replay_id: bytes | str = b"",
        first_position: int | None = None,
    ) -> Pipeline:
        """Keeps the digests that are not in `index`, and with "add" puts them in.

        The same input, run again with the same `replay_id`, gives the same results however far the first run
        got. Without one, each run has a random one. `first_position` is where in that input this one starts.
        """
        stage = pb.DedupStage(
            index=index,
            mode=_choose("mode", mode, pb.DedupStage.Mode.keys(), "MODE_"),
            replay_id=replay_id.encode() if isinstance(replay_id, str) else replay_id,
            first_position=first_position,
        )
        return self._then(pb.Stage(dedup=stage))

    def smallest(self, k: int, *, order: Order = "big") -> Pipeline:
        """Keeps each group's `k` smallest digests, ascending."""
        return self._then(pb.Stage(smallest=pb.SmallestStage(k=k, order=_order(order))))

    def sort(self) -> Pipeline:
        """Gives each group's digests, ascending by their bytes."""
        return self._then(pb.Stage(sort=pb.SortStage()))

    def merkle(
        self,
        scheme: Literal["bitcoin", "rfc6962", "ssz", "openzeppelin"],
        *,
        leaves: Literal["data", "hashes"] | None = None,
        prove: Integers | Literal["all"] = (),
        depth: int | None = None,
        mix_in_length: bool = False,
    ) -> Pipeline:
        """Gives each group's root, and proofs for the messages at the positions in `prove`.

        A first stage other than SSZ must say whether its `leaves` are "data" to hash, or "hashes" already.
        """
        name = _choose("scheme", scheme, pb.MerkleStage.Scheme.keys(), "SCHEME_")
        if leaves is None and (self.stages or name == "SCHEME_SSZ"):
            leaves = "hashes"
        if isinstance(prove, str) and prove != "all":
            raise ValueError(f"prove must be 'all' or a list of positions, not {prove!r}")
        stage = pb.MerkleStage(
            scheme=name,
            leaves=_choose("leaves", leaves or "", pb.MerkleStage.Leaves.keys(), "LEAVES_"),
            prove=() if isinstance(prove, str) else as_numbers("prove", prove, 64, "u8").tolist(),
            prove_all=isinstance(prove, str),
            depth=depth,
            mix_in_length=mix_in_length,
        )
        return self._then(pb.Stage(merkle=stage))


def adds_keys(stage: pb.Stage) -> bool:
    return stage.dedup.mode == pb.DedupStage.MODE_ADD


def shape_of(pipeline: Pipeline | Algorithm) -> Shape:
    if not isinstance(pipeline, Pipeline | str):
        raise TypeError(f"the first argument is a Pipeline or an algorithm, not {type(pipeline).__name__}")
    return Shape(pipeline.stages) if isinstance(pipeline, Pipeline) else _shape_of_algorithm(pipeline)


@functools.cache
def _shape_of_algorithm(algorithm: Algorithm) -> Shape:
    return Shape(Pipeline().hash(algorithm).stages)


class Shape:
    """What a pipeline takes and gives."""

    def __init__(self, stages: tuple[pb.Stage, ...]) -> None:
        if not stages:
            raise ValueError("the pipeline has no stage")
        self.stages = stages
        self.encoded = pb.HashRequest(pipeline=stages).SerializeToString()
        kinds = {stage.WhichOneof("kind") for stage in stages}
        self.indexes = [stage.dedup.index for stage in stages if stage.HasField("dedup")]
        self.adds_keys = any(map(adds_keys, stages))
        self.emits = stages[0].hash.emit
        self.only_hashes = kinds == {"hash"}
        self.filters = bool(kinds & {"below", "dedup"})
        self.gives_roots = "merkle" in kinds
        self.gives_positions = not self.only_hashes and not self.gives_roots
        self.has_groups = bool(kinds & {"smallest", "sort", "merkle"})
        # A message's results depend on what the call itself holds of earlier ones.
        self.keeps_state = self.has_groups or stages[0].hash.linked
        self._kept = [stage.smallest.k for stage in stages if stage.HasField("smallest")]

    def most_results(self, groups: int, messages: int) -> int:
        """For so many groups, which hold so many messages together."""
        return groups if self.gives_roots else min([messages, *(k * groups for k in self._kept)])
