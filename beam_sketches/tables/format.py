"""What a sketch table says about itself: JSON in each file's Parquet metadata. See docs/sketch-tables.md."""

import base64
import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from beam_sketches import registry
from beam_sketches.errors import SketchError
from beam_sketches.items import kinds as item_kinds
from beam_sketches.periods import calendar
from beam_sketches.periods.period import Period
from beam_sketches.tables import time_ranges
from beam_sketches.tables.contents import Contents, names_of
from beam_sketches.tables.exclusion import Filter
from beam_sketches.tables.origin import Origin, Source

VERSION = 1
ORIGIN_KEY = b"beam_sketches.made_from"
_MOST_ORIGIN_BYTES = 64 << 20  # Far more than is ever written, so that damaged records cannot fill the memory.


class Shard(NamedTuple):
    """A file's place in its table.

    Attributes:
        write: Unique to one writing.
        number: The file's number, from 0.
        of: How many files the writing has.
        replaces: The writes that were in the folder before.
        turn: One more than the highest turn of those. Of two whole writes, the higher `rank` is the table.
        folder: A hash of the folder that was written to, or "" for a single file.
    """

    write: str
    number: int
    of: int
    replaces: tuple[str, ...] = ()
    turn: int = 0
    folder: str = ""

    @property
    def rank(self) -> tuple[int, str]:
        return self.turn, self.write

    @property
    def file_name(self) -> str:
        """The file's name in a folder."""
        return f"part-{self.number:05}-of-{self.of:05}-{self.write}.parquet"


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
        "shard": {name: value for name, value in shard._asdict().items() if value or name not in ("turn", "folder")},
    }
    return json.dumps(fields | ({"time": contents.time} if contents.time else {})).encode()


def decode_shard(data: bytes) -> Shard:
    shard = Shard(**{name: value for name, value in _fields(data)["shard"].items() if name in Shard._fields})
    shard = shard._replace(replaces=tuple(shard.replaces))
    _require([shard.write, shard.folder, *shard.replaces], str)
    _require([shard.number, shard.of, shard.turn], int)
    if not 0 <= shard.number < shard.of:
        raise ValueError(f"file {shard.number} of {shard.of}")
    return shard


def decode_period(data: bytes) -> Period | None:
    if not (fields := _fields(data)["period"]):
        return None
    period = Period(**{name: value for name, value in fields.items() if name in Period._fields})
    _require([period.every, period.timezone], str)
    _require([period.microseconds, period.offset], int)
    if period.every not in (*calendar.EVERY, "fixed"):
        raise SketchError(f"its periods, {period.every!r}, are newer than this version. Upgrade beam-sketches.")
    if period.every == "fixed" and period.microseconds < 1:
        raise ValueError(f"periods of {period.microseconds} microseconds")
    calendar.zone_named(period.timezone)
    return period


def decode_contents(data: bytes, family: Any) -> Contents:
    """The contents, but for their origin."""
    fields = _fields(data)
    kinds = item_kinds.decode(",".join(fields["kinds"]).encode())
    spec = registry.algorithm_named(fields["spec"]["type"]).from_description(fields["spec"], family)
    key, item = (names_of(name, fields[name]) for name in ("key", "item"))
    _require([fields["weight"] or "", fields.get("time") or ""], str)
    return Contents(spec, key, item, fields["weight"], decode_period(data), kinds, fields.get("time"))


def encode_origin(origin: Origin) -> bytes:
    """The records of a table's first file. Parquet's metadata is text, and sorted marks differ by small numbers."""
    sources = []
    for source in origin.remembered().sources:
        steps = None if source.marks is None else np.diff(source.files, prepend=np.uint64(0)).tolist()
        sources.append(source._asdict() | {"marks": steps})
    packer = zlib.compressobj(4, strategy=zlib.Z_FILTERED)  # Short matches among random digits only waste bits.
    return base64.b64encode(packer.compress(json.dumps(sources, separators=(",", ":")).encode()) + packer.flush())


def decode_origin(data: bytes) -> Origin:
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(data, validate=True), _MOST_ORIGIN_BYTES)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    return Origin(tuple(map(_source, json.loads(text))))


def _source(fields: Any) -> Source:
    marks = None if fields["marks"] is None else np.array(fields["marks"], np.uint64).cumsum().tobytes()
    times = fields["times"] and time_ranges.united((int(start), int(end)) for start, end in fields["times"])
    filters = tuple(Filter(*map(str, each)) for each in fields["filters"])
    first, last = map(int, fields["changed"])
    return Source(str(fields["id"]), fields["name"], marks, (first, last), times, str(fields["clock"]), filters)


def _fields(data: bytes) -> Any:
    fields = json.loads(data)
    if fields["version"] > VERSION:
        raise SketchError(
            f"it has format version {fields['version']}, and this version reads up to {VERSION}. Upgrade beam-sketches."
        )
    return fields


def _require(values: list[Any], wanted: type) -> None:
    for value in values:
        if type(value) is not wanted:
            raise TypeError(f"{value!r} is no {wanted.__name__}")
