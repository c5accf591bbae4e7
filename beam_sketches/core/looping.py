"""The states of many groups for a sketch that has no kernels for that: one `State` for each, in a loop."""

import itertools
from collections.abc import Sequence
from typing import Any

from beam_sketches.core.item_values import ItemValues
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import Lists
from beam_sketches.core.spans import Spans
from beam_sketches.core.state import GroupStates, State
from beam_sketches.items.batches import Batch
from beam_sketches.items.weights import require_room, total_of
from beam_sketches.jit.kernels import Ints, Words


class LoopingStates(GroupStates):
    def __init__(self, algorithm: Any, values: ItemValues) -> None:
        self._algorithm = algorithm
        self._values = values
        self._states: list[State[Any]] = []
        self._totals: list[int] = []

    def add(self, rows: Lists) -> None:
        for group, (start, end) in enumerate(itertools.pairwise(rows.bounds.tolist())):
            if start < end:
                batch = self._batch(rows.hashes[start:end], rows.weights[start:end])
                self._state(group, batch.total).add([batch])

    def merge(self, bounds: Ints, sketches: Spans) -> None:
        stored = iter(sketches)
        for group, (start, end) in enumerate(itertools.pairwise(bounds.tolist())):
            for sketch in map(self._algorithm.accept, itertools.islice(stored, end - start)):
                self._state(group, sketch.held_weight).merge(sketch)

    def result(self, kinds: KindColumn) -> Spans:
        sketches = (self._state(group, 0).result(labels, self._totals[group]) for group, labels in enumerate(kinds))
        return Spans.of_bytes([sketch.to_bytes() for sketch in sketches])

    @property
    def nbytes(self) -> int:
        return sum(200 + state.nbytes for state in self._states)

    def _state(self, group: int, more_weight: int) -> State[Any]:
        while len(self._states) <= group:
            self._states.append(self._algorithm.new_state())
            self._totals.append(0)
        self._totals[group] += more_weight
        require_room(self._totals[group])
        return self._states[group]

    def _batch(self, hashes: Words, weights: Ints) -> Batch:
        def values(rows: Ints) -> Sequence[Any]:
            return self._values.values_of(hashes[rows])

        return Batch(hashes, weights, total_of(weights) if len(weights) else len(hashes), {}, values)
