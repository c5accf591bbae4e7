"""`CombinePerKey` for a batch job, with many keys to a shuffled element.

Beam spends about 10 µs on each key that it groups, which is most of the cost when keys have few items. Here it
groups the packs of a shard, and the keys are grouped in `Groups`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam import typehints

from beam_sketches.transforms.combine_fns import describe
from beam_sketches.transforms.finish import Finish
from beam_sketches.transforms.groups import Groups
from beam_sketches.transforms.packs import Pack, Packing

PACKS = typehints.KV[int, typehints.List[bytes]]
_UNPACKING_BYTES = 2 << 20


class Combine(beam.DoFn):
    """`(shard, packs)` -> a result for each key. Small shards wait, to share the cost of grouping."""

    def __init__(self, packing: Packing, finish: Finish) -> None:
        super().__init__()
        self._packing = packing
        self._finish = finish

    def start_bundle(self) -> None:
        self._waiting: list[Pack] = []
        self._size = 0

    def process(self, shard: Any, value: Any = beam.DoFn.WindowedValueParam) -> Any:
        self._pane = value.with_value(None)
        packs, size = next(_lots(shard[1]))
        if size >= _UNPACKING_BYTES:  # there may be more, and more than fits in memory
            return self._results(shard[1])
        self._waiting += packs
        self._size += size
        return self.finish_bundle() if self._size >= _UNPACKING_BYTES else None

    def finish_bundle(self) -> Iterator[Any]:
        packs = self._waiting
        self.start_bundle()
        if packs:
            yield from map(self._pane.with_value, self._results(packs))

    def display_data(self) -> Any:
        return describe(self._packing.spec)

    def _results(self, packs: Iterable[Pack], parts: int = 1, part: int = 0) -> Iterator[Any]:
        """Read the packs for one part of their keys. If that is too much for memory, read them again for each half."""
        groups: Groups[Any] = Groups(self._packing.spec)
        is_wanted = None if parts == 1 else lambda name: hash(name) % parts == part
        for lot, _ in _lots(packs):
            self._packing.unpack(lot, groups, is_wanted)
            if groups.is_full and len(groups) > 1:
                del groups, lot
                for half in (part, part + parts):
                    yield from self._results(packs, 2 * parts, half)
                return
        decode, result = self._packing.key_coder.get_impl().decode, self._finish.result
        for name, sketch in groups.drain():
            yield result(decode(name), sketch)


def _lots(packs: Iterable[Pack]) -> Iterator[tuple[list[Pack], int]]:
    """The packs, some at a time, with about the memory that they take."""
    lot, size = [], 0
    for pack in packs:
        lot.append(pack)
        size += sum(map(len, pack)) + 50 * len(pack)
        if size >= _UNPACKING_BYTES:
            yield lot, size
            lot, size = [], 0
    yield lot, size
