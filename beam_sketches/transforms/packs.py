"""Groups as they travel through a batch job's shuffle.

Most keys of a large job have a few rows in each bundle. These travel as hashed rows, many keys to a pack, and
are grouped again on the other side. So a key's sketch is made once, and is never written, read or merged.

A pack is a list of bytes. `[b"", key, message]` holds one key's sketch. `[form, sizes, hashes, weights, values,
key, key, ...]` holds rows, where `form` is the size of a weight and then the kinds that each of the keys has.
"""

import collections
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from beam_sketches import wire
from beam_sketches.core.counters import narrowest
from beam_sketches.core.spec import Spec
from beam_sketches.items import kinds, literals
from beam_sketches.items.batches import UNWEIGHTED, Batch
from beam_sketches.items.columns import values_at
from beam_sketches.items.values import pack_integers
from beam_sketches.items.weights import MAX_TOTAL, total_of
from beam_sketches.jit.kernels import Ints
from beam_sketches.transforms import keys, small
from beam_sketches.transforms.groups import RANGES_AT_A_TIME, Groups
from beam_sketches.transforms.numbering import Numbering

SHARDS = 1024
_FIRST_KEY = 5

Pack: TypeAlias = list[bytes]


class Packing:
    """A key's shard follows from its encoded bytes, so keys meet just as in a `GroupByKey`."""

    def __init__(self, spec: Spec[Any], key_coder: Any, by_value: bool) -> None:
        self.spec = spec
        self.key_coder = key_coder
        self._by_value = by_value

    def pack(self, groups: Groups[Any]) -> Iterator[tuple[int, Pack]]:
        """Drain the groups into `(shard, pack)` pairs."""
        large, small_keys, ranges = groups.split()
        for key, sketch in large:
            [name] = self._encode([key])
            yield zlib.crc32(name) % SHARDS, [b"", name, wire.pack(sketch)]
        names = self._encode(small_keys)
        labels = Numbering().of(ranges.kinds) * SHARDS + pack_integers(list(map(zlib.crc32, names))) % SHARDS
        order = labels.argsort()
        for start in range(0, len(order), RANGES_AT_A_TIME):
            some = order[start : start + RANGES_AT_A_TIME]
            yield from self._pack_rows(labels[some], list(map(names.__getitem__, some.tolist())), ranges.pick(some))

    def unpack(self, packs: Iterable[Pack], groups: Groups[Any], is_wanted: Callable[[bytes], bool] | None) -> None:
        """Add the packs to groups, whose keys are the encoded ones."""
        alike = collections.defaultdict(list)
        for pack in packs:
            if pack[0]:
                alike[pack[0]].append(pack)
            elif is_wanted is None or is_wanted(pack[1]):
                groups.add_sketch(pack[1], wire.unpack(pack[2]))
        for form, some in alike.items():
            self._unpack_rows(form, some, groups, is_wanted)

    def _encode(self, its_keys: Iterable[Any]) -> list[bytes]:
        return list(
            map(self.key_coder.get_impl().encode, map(keys.to_shuffle, its_keys) if self._by_value else its_keys)
        )

    def _pack_rows(self, labels: Ints, names: list[bytes], ranges: small.Ranges) -> Iterator[tuple[int, Pack]]:
        """A pack for each run of equal labels."""
        hashes, sums, rows, stops = ranges.without_repeats()
        weights = narrowest(sums if self.spec.algorithm.takes_weights else UNWEIGHTED, MAX_TOTAL)
        values = ranges.rows.values(rows) if self.spec.algorithm.keeps_values else None
        sizes, bounds = np.diff(stops, prepend=0).astype("<u2"), [0, *stops.tolist()]
        for first, last in itertools.pairwise([*np.diff(labels, prepend=-1).nonzero()[0].tolist(), len(labels)]):
            its_rows = slice(bounds[first], bounds[last])
            yield (
                labels.item(first) % SHARDS,
                [
                    bytes([weights.itemsize]) + kinds.encode(ranges.kinds[first]),
                    sizes[first:last].tobytes(),
                    hashes[its_rows].tobytes(),
                    weights[its_rows].tobytes(),
                    b"" if values is None else literals.dumps(values[its_rows]),
                    *names[first:last],
                ],
            )

    def _unpack_rows(
        self, form: bytes, packs: list[Pack], groups: Groups[Any], is_wanted: Callable[[bytes], bool] | None
    ) -> None:
        sizes, hashes, weights = (
            np.frombuffer(b"".join([pack[place] for pack in packs]), dtype)
            for place, dtype in enumerate(("<u2", "<u8", f"<u{form[0]}"), 1)
        )
        names = list(itertools.chain.from_iterable(pack[_FIRST_KEY:] for pack in packs))
        values = list(itertools.chain.from_iterable(literals.loads(pack[4]) for pack in packs if pack[4]))
        if is_wanted:
            wanted = np.array(list(map(is_wanted, names)))
            if not wanted.any():
                return
            rows = wanted.repeat(sizes)
            names, values = list(itertools.compress(names, wanted)), list(itertools.compress(values, rows.tobytes()))
            sizes, hashes, weights = sizes[wanted], hashes[rows], weights[rows[: len(weights)]]
        amounts = weights.astype(np.int64)
        total = total_of(amounts) if len(amounts) else len(hashes)
        batch = Batch(hashes, amounts, total, dict.fromkeys(kinds.decode(form[1:])), lambda at: values_at(values, at))
        groups.add_hashed(groups.number(names).repeat(sizes), batch, values)
