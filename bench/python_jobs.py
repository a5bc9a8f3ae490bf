"""Turns the JSON of `hashmesh-bench --sweep` into what the Python sweep times."""

import sys
from typing import NamedTuple

from hashmesh import Pipeline

# The most messages of a bulk batch outside a region, unless one group has more.
LOOSE_MESSAGES = 1 << 16
# A list of so many bytes objects takes too long to build.
TOO_LONG_FOR_A_LIST = 10_000_000


class Job(NamedTuple):
    stage: str
    pipeline: Pipeline | None
    """None for an index operation."""
    size: int
    group: int
    link_distance: int
    """Each message links to the one so far before it."""
    volume_ratio: int
    """It is timed again with so many times the calls."""

    @property
    def uses_index(self):
        """Then each call has keys of its own."""
        return self.stage == "dedup" or self.pipeline is None


def parse(text):
    """A pipeline of one stage."""
    verb, *words = text.split()
    plain = [word for word in words if "=" not in word]
    pairs = (word.split("=") for word in words if "=" in word)
    named = {name: int(value) if value.isdigit() else value for name, value in pairs}
    match verb:
        case "below":
            return Pipeline().below(*map(bytes.fromhex, plain), **named)
        case "smallest":
            return Pipeline().smallest(*map(int, plain), **named)
        case "dedup" | "merkle" | "sort":
            return getattr(Pipeline(), verb)(*plain, **named)
    return Pipeline().hash(verb, **dict.fromkeys(plain, True), **named)


def plan(native_cells):
    """Gives for each cell its name, job and form, a call's messages, and the C++ client's cell."""
    for native in native_cells:
        name, _, interface = native["name"].rpartition("/")
        if interface != "shared":
            continue
        if "error" in native:
            sys.exit(f"{native['name']} failed in hashmesh-bench: {native['error']}")
        stage, group, count = native["stage"], native["group"], native["batch"]
        pipeline = None if stage.startswith("index-") else parse(native["text"])
        job = Job(
            stage, pipeline, native["message_bytes"], group, native["link_distance"], native["volume_ratio"]
        )
        whole = group or 1
        loose = count if native["awaited"] else min(count, max(LOOSE_MESSAGES // whole, 1) * whole)
        for form, messages in ("list", loose), ("buffer", loose), ("region", count):
            if form != "list" or messages < TOO_LONG_FOR_A_LIST:
                yield f"{name}/python-{form}", job, form, messages, native
