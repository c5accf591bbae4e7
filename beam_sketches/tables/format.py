"""What a sketch table says about itself: JSON in each file's Parquet metadata. See docs/sketch-tables.md."""

import dataclasses
import functools
import json
from typing import Any, NamedTuple

from beam_sketches.core.contract import Spec
from beam_sketches.count_min.families import Family
from beam_sketches.count_min.spec import CountMin
from beam_sketches.errors import SketchError
from beam_sketches.items import kinds as item_kinds
from beam_sketches.items.kinds import NO_KINDS, Kinds
from beam_sketches.kmv.spec import Kmv
from beam_sketches.periods.period import Period
from beam_sketches.top_items.spec import TopItems

VERSION = 1


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a table's sketches are of. `item` is empty if the writer did not know its columns."""

    spec: Spec[Any]
    key: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    weight: str | None = None
    period: Period | None = None
    kinds: Kinds = NO_KINDS


class Shard(NamedTuple):
    """A file's place in its table. `write` is unique to one writing, and `replaces` names earlier ones."""

    write: str
    number: int
    of: int
    replaces: tuple[str, ...] = ()


@functools.lru_cache(16)
def encode_spec(spec: Spec[Any]) -> str:
    """A spec as text. Unlike one that holds a caller's hash family, that can always go through a shuffle."""
    return json.dumps(_spec_fields(spec))


def encode(
    shard: Shard,
    *,
    spec: str,
    kinds: Kinds,
    key: tuple[str, ...],
    item: tuple[str, ...],
    weight: str | None,
    period: Period | None,
) -> bytes:
    """The metadata of one file, from the fields of `Contents`. `spec` comes from `encode_spec`."""
    fields = {
        "version": VERSION,
        "spec": json.loads(spec),
        "kinds": sorted(kinds),
        "key": key,
        "item": item,
        "weight": weight,
        "period": period and {name: value for name, value in period._asdict().items() if value},
        "shard": shard._asdict(),
    }
    return json.dumps(fields).encode()


def decode_shard(data: bytes) -> Shard:
    shard = _fields(data)["shard"]
    return Shard(shard["write"], shard["number"], shard["of"], tuple(shard["replaces"]))


def decode_contents(data: bytes, family: Family | None) -> Contents:
    fields = _fields(data)
    period = fields["period"] and Period(**{k: v for k, v in fields["period"].items() if k in Period._fields})
    kinds = item_kinds.decode(",".join(fields["kinds"]).encode())
    spec = _spec(fields["spec"], family)
    return Contents(spec, tuple(fields["key"]), tuple(fields["item"]), fields["weight"], period, kinds)


def _fields(data: bytes) -> Any:
    fields = json.loads(data)
    if fields["version"] > VERSION:
        raise SketchError(
            f"it has format version {fields['version']}, and this version reads up to {VERSION}. Upgrade beam-sketches."
        )
    return fields


def _spec_fields(spec: Spec[Any]) -> dict[str, Any]:
    # Seeds are text because many JSON readers round integers of 64 bits.
    if isinstance(spec, Kmv):
        return {"type": "kmv", "k": spec.k, "seed": str(spec.seed), "pairwise": spec.pairwise}
    if isinstance(spec, TopItems):
        return {"type": "top_items", "capacity": spec.capacity, "counts": _spec_fields(spec.counts)}
    assert isinstance(spec, CountMin)
    return {
        "type": "count_min",
        "width": spec.width,
        "depth": spec.depth,
        "seed": None if spec.seed is None else str(spec.seed),
        "row_seeds": list(map(str, spec.row_seeds)),
        "own_family": spec.family is not None,
    }


def _spec(fields: dict[str, Any], family: Family | None) -> Any:
    if fields["type"] == "kmv":
        return Kmv(fields["k"], int(fields["seed"]), fields["pairwise"])
    if fields["type"] == "top_items":
        return TopItems(fields["capacity"], _spec(fields["counts"], family))
    if fields["own_family"] and family is None:
        raise SketchError("it was made with a caller's own hash family. Read it with ReadSketches(..., family=).")
    return CountMin(
        fields["width"],
        fields["depth"],
        fields["seed"] and int(fields["seed"]),
        row_seeds=tuple(map(int, fields["row_seeds"])),
        family=family if fields["own_family"] else None,
    )
