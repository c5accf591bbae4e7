"""What a sketch table says about itself: JSON in each file's Parquet metadata. See docs/sketch-tables.md."""

import json
from typing import Any, NamedTuple

from beam_sketches import registry
from beam_sketches.errors import SketchError
from beam_sketches.items import kinds as item_kinds
from beam_sketches.periods.period import Period
from beam_sketches.tables.contents import Contents

VERSION = 1


class Shard(NamedTuple):
    """A file's place in its table. `write` is unique to one writing, and `replaces` names earlier ones."""

    write: str
    number: int
    of: int
    replaces: tuple[str, ...] = ()


def encode(contents: Contents, shard: Shard) -> bytes:
    """The metadata of one file."""
    fields = {
        "version": VERSION,
        "spec": contents.spec.algorithm.describe(),
        "kinds": sorted(contents.kinds),
        "key": contents.key,
        "item": contents.item,
        "weight": contents.weight,
        "period": contents.period and {name: value for name, value in contents.period._asdict().items() if value},
        "shard": shard._asdict(),
    }
    return json.dumps(fields | ({"time": contents.time} if contents.time else {})).encode()


def decode_shard(data: bytes) -> Shard:
    shard = _fields(data)["shard"]
    return Shard(shard["write"], shard["number"], shard["of"], tuple(shard["replaces"]))


def decode_contents(data: bytes, family: Any) -> Contents:
    fields = _fields(data)
    period = fields["period"] and Period(**{k: v for k, v in fields["period"].items() if k in Period._fields})
    kinds = item_kinds.decode(",".join(fields["kinds"]).encode())
    spec = registry.algorithm_named(fields["spec"]["type"]).from_description(fields["spec"], family)
    return Contents(
        spec, tuple(fields["key"]), tuple(fields["item"]), fields["weight"], period, kinds, fields.get("time")
    )


def _fields(data: bytes) -> Any:
    fields = json.loads(data)
    if fields["version"] > VERSION:
        raise SketchError(
            f"it has format version {fields['version']}, and this version reads up to {VERSION}. Upgrade beam-sketches."
        )
    return fields
