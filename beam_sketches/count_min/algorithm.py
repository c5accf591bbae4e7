"""How Count-Min sketches are built, merged and read."""

import functools
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from beam_sketches.core.algorithm import Algorithm
from beam_sketches.core.item_values import ItemValues
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.spans import Spans, slices_of
from beam_sketches.count_min import column_format
from beam_sketches.count_min import format as stored_format
from beam_sketches.count_min.column import CountMinColumn
from beam_sketches.count_min.families import ITEM_SEED, Family
from beam_sketches.count_min.groups import CountMinGroups
from beam_sketches.count_min.sketch import CountMinSketch
from beam_sketches.count_min.spec import CountMin
from beam_sketches.count_min.state import CountMinState
from beam_sketches.errors import IncompatibleSketches, SketchError
from beam_sketches.items.kinds import Kinds
from beam_sketches.items.weights import Weighing
from beam_sketches.jit.kernels import Ints, Words


class CountMinAlgorithm(Algorithm[CountMinSketch]):
    spec_type = CountMin
    sketch_type = CountMinSketch
    takes_weights = True
    ignores_order = True
    item_seed = ITEM_SEED

    def __init__(self, spec: CountMin) -> None:
        super().__init__(spec)
        self.exact_limit, self.family = spec.exact_limit, spec.family
        self.weighing = Weighing(spec.decimals)
        self.merged_at_a_time = 4 if spec.width * spec.depth <= 2**20 else 1

    def new_state(self) -> CountMinState:
        return CountMinState(self.spec)

    @classmethod
    def from_bytes(cls, data: bytes, family: Family | None) -> CountMinSketch:
        return CountMinSketch(*stored_format.read(data, family))

    @classmethod
    def from_message(cls, extras: bytes, data: bytes) -> CountMinSketch:
        return cls.from_bytes(data, family_of(extras))

    def exact(self, hashes: Words, weights: Ints, values: Sequence[Any], kinds: Kinds, total: int) -> CountMinSketch:
        return CountMinSketch(self.spec, hashes, weights, kinds, total)

    def require_match(self, sketch: CountMinSketch) -> None:
        ours, theirs = self.spec, sketch.spec
        if theirs is ours or theirs == ours:
            return
        names = ("width", "depth", "decimals", "seed", "row_seeds")
        name = next((name for name in names if getattr(ours, name) != getattr(theirs, name)), None)
        difference = f"{name}: {getattr(ours, name)} and {getattr(theirs, name)}" if name else "hash family"
        if name == "seed" and None in (ours.seed, theirs.seed):
            difference = "row seeds: one has sampled seeds"
        raise IncompatibleSketches(f"the Count-Min sketches differ in {difference}. Build both from one spec")

    def describe(self) -> dict[str, Any]:
        spec = self.spec
        return {
            "type": spec.type_name,
            "width": spec.width,
            "depth": spec.depth,
            "seed": None if spec.seed is None else str(spec.seed),  # Many JSON readers round integers of 64 bits.
            "row_seeds": list(map(str, spec.row_seeds)),
            "own_family": spec.family is not None,
        } | ({"decimals": spec.decimals} if spec.decimals else {})

    @classmethod
    def from_description(cls, fields: dict[str, Any], family: Family | None) -> CountMin:
        if fields["own_family"] and family is None:
            raise SketchError("it was made with a caller's own hash family. Read it in Python, and pass family=.")
        return CountMin(
            fields["width"],
            fields["depth"],
            fields["seed"] and int(fields["seed"]),
            row_seeds=tuple(map(int, fields["row_seeds"])),
            family=family if fields["own_family"] else None,
            decimals=fields.get("decimals", 0),
        )

    def group_states(self, values: ItemValues) -> CountMinGroups:
        return CountMinGroups(self.spec)

    def accept_column(self, sketches: Spans, kinds: Kinds) -> tuple[Spans, KindColumn]:
        """Sketches that are not as we write them go through the reader of one, which converts or refuses them."""
        others = ~column_format.is_plain(self.spec, sketches)
        if others.any():
            sketches = sketches.with_rows(others, super().accept_column(sketches[others], kinds)[0])
        return sketches, column_format.kinds_of(self.spec, sketches)

    def sketches(self, column: Spans, kinds: KindColumn) -> Iterator[CountMinSketch]:
        for rows in slices_of(column.sizes, Algorithm.SHARED_BYTES):
            yield from column_format.read(self.spec, column[rows]).sketches(kinds[rows])

    def views(self) -> Mapping[type[Any], Callable[[Spans], Any]]:
        return {CountMinColumn: functools.partial(column_format.read, self.spec)}


@functools.lru_cache(16)
def family_of(extras: bytes) -> Family | None:
    return pickle.loads(extras) if extras else None
