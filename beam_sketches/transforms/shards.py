"""`CombinePerKey` for a batch job, with many keys to a shuffled element.

Beam spends about 10 µs on each key that it groups, which is most of the cost when keys have few items. Here it
groups shards of keys. A key's shard follows from its encoded bytes, so keys meet just as in a `GroupByKey`.
"""

import collections
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam import typehints
from apache_beam.transforms.window import GlobalWindows

from beam_sketches import wire

SHARDS = 4096
_PACKING_BYTES = 32 << 20
_MERGING_BYTES = 256 << 20


def combine(pairs: Any, fn: Any) -> Any:
    """`(key, sketch)` pairs under the default windowing -> one for each key."""
    key_type, _ = pairs.element_type.tuple_types
    key_coder = beam.coders.registry.get_coder(key_type).as_deterministic_coder("the keys of a sketch")
    return (
        pairs
        | "Pack" >> beam.ParDo(_Pack(key_coder)).with_output_types(typehints.KV[int, typehints.List[bytes]])
        | "Group" >> beam.GroupByKey()
        | "Combine" >> beam.ParDo(_Combine(key_coder, fn)).with_output_types(pairs.element_type)
    )


class _Pack(beam.DoFn):
    """Gives `(shard, [key, sketch, key, sketch, ...])`, all as bytes."""

    def __init__(self, key_coder: Any) -> None:
        super().__init__()
        self._key_coder = key_coder

    def start_bundle(self) -> None:
        self._encode = self._key_coder.get_impl().encode
        self._shards: dict[int, list[bytes]] = collections.defaultdict(list)
        self._size = 0

    def process(self, pair: Any) -> Any:
        key, message = self._encode(pair[0]), wire.pack(pair[1])
        self._shards[zlib.crc32(key) % SHARDS] += key, message
        self._size += len(key) + len(message) + 100
        return self.finish_bundle() if self._size > _PACKING_BYTES else None

    def finish_bundle(self) -> Any:
        shards = self._shards
        self.start_bundle()
        return list(map(GlobalWindows.windowed_value_at_end_of_window, shards.items()))


class _Combine(beam.DoFn):
    def __init__(self, key_coder: Any, fn: Any) -> None:
        super().__init__()
        self._key_coder = key_coder
        self._fn = fn

    def process(self, shard: Any) -> Any:
        decode, beyond = self._key_coder.get_impl().decode, None
        while True:
            merged, beyond = self._merge(shard[1], beyond)
            for key, held in merged.items():
                yield decode(key), wire.unpack(held) if type(held) is bytes else self._fn.extract_output(held)
            if beyond is None:
                return

    def _merge(self, packs: Iterable[list[bytes]], first: bytes | None) -> tuple[dict[bytes, Any], bytes | None]:
        """Merge the keys from `first` up, as many as fit in memory. Also returns the first that did not fit.

        A key holds its one message, or once it has more an accumulator.
        """
        merged: dict[bytes, Any] = {}
        size, beyond = 0, None
        for key, message in _entries(packs):
            if (first is not None and key < first) or (beyond is not None and key >= beyond):
                continue
            held = merged.get(key)
            if held is None:
                merged[key] = message
                size += _size(message)
            else:
                size -= _size(held)
                if type(held) is bytes:
                    held = merged[key] = self._fn.add_input(self._fn.create_accumulator(), wire.unpack(held))
                size += _size(self._fn.add_input(held, wire.unpack(message)))
            if size > _MERGING_BYTES and len(merged) > 1:
                later = sorted(merged)[len(merged) // 2 :]
                size, beyond = size - sum(_size(merged.pop(key)) for key in later), later[0]
        return merged, beyond

    def display_data(self) -> Any:
        return self._fn.display_data()


def _entries(packs: Iterable[list[bytes]]) -> Iterator[tuple[bytes, bytes]]:
    for pack in packs:
        yield from zip(pack[0::2], pack[1::2], strict=True)


def _size(held: Any) -> int:
    return 200 + (len(held) if type(held) is bytes else int(held.nbytes))
