"""Merging runs of neighbouring rows, for any type of sketch."""

from typing import Any

import numpy as np

from beam_sketches.core.item_values import ItemValues
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.spans import Spans, bounds_of
from beam_sketches.core.spec import Spec
from beam_sketches.items import kinds as item_kinds
from beam_sketches.jit.kernels import Ints, Mask
from beam_sketches.tables.group_kinds import GroupKinds
from beam_sketches.tables.rows import SketchRows


def kinds_in(kinds: KindColumn, starts: Ints, ends: Ints) -> KindColumn:
    """The kinds of item in each run of rows, from its start up to its end."""
    found, labels = GroupKinds(), {}
    for label in kinds.union():
        before = bounds_of(np.array([label in choice for choice in kinds.choices])[kinds.codes])
        labels[label] = before[ends] > before[starts]
    found.note(np.arange(len(starts), dtype=np.uint32), labels, len(starts))
    return found.column(len(starts))


def merged_runs(spec: Spec[Any], sketches: Spans, bounds: Ints, kinds: KindColumn) -> Spans:
    """The merge of the sketches from each bound up to the next. `kinds` are those of the results."""
    if not len(sketches):
        return sketches
    states = spec.algorithm.group_states(ItemValues())
    states.merge(bounds, sketches)
    return states.result(kinds)


def merged_windows(spec: Spec[Any], rows: SketchRows, blocks: Ints, starts: Ints, ends: Ints) -> Spans:
    """The merge of each window of rows, with a few merges for each row however long the windows are.

    `blocks` has a rising number for each row. A window is the end of one block, the beginning of one, or the end of
    one and the beginning of the next (van Herk, and Gil and Werman). No row is merged into a window twice.
    """
    numbers = np.arange(len(rows))
    before, after = numbers - blocks.searchsorted(blocks), blocks.searchsorted(blocks, "right") - 1 - numbers
    is_split = blocks[starts] != blocks[ends - 1]
    needs_tail: Mask = is_split | (before[starts] > 0)
    windows = heads = _scan(spec, rows.sketches, rows.kinds, before)[ends - 1]
    if needs_tail.any():
        tails = _scan(spec, rows.sketches[::-1], rows.kinds[::-1], after[::-1])[::-1][starts]
        kinds = kinds_in(rows.kinds, starts[is_split], ends[is_split])
        both = _merged_pairs(spec, tails[is_split], heads[is_split], kinds)
        windows = heads.with_rows(needs_tail, tails[needs_tail]).with_rows(is_split, both)
    return Spans.join([windows])  # The copy lets go of the merges that were only steps on the way.


def _scan(spec: Spec[Any], sketches: Spans, kinds: KindColumn, before: Ints) -> Spans:
    """Each row merged with the `before` rows before it, which are those of its block.

    This is the scan of Brent and Kung: under two merges for each row, in 2 log(n) steps on whole columns.
    """
    counts = before + 1
    gaps = [1 << bit for bit in range(int(counts.max(initial=0)).bit_length())]
    rising = [(gap, counts % (2 * gap) == 0) for gap in gaps]
    falling = [(gap, (counts % (2 * gap) == gap) & (counts > gap)) for gap in reversed(gaps)]
    for step, (gap, is_due) in enumerate([*rising, *falling]):
        if len(due := np.flatnonzero(is_due)):
            held = 2 * gap if step < len(rising) else counts[due]
            merged = _merged_pairs(spec, sketches[due - gap], sketches[due], kinds_in(kinds, due + 1 - held, due + 1))
            sketches = sketches.with_rows(due, merged)
    return sketches


def _merged_pairs(spec: Spec[Any], ours: Spans, theirs: Spans, kinds: KindColumn) -> Spans:
    in_turn = np.arange(2 * len(ours)).reshape(2, -1).T.ravel()
    return merged_runs(spec, Spans.concat([ours, theirs])[in_turn], 2 * np.arange(len(ours) + 1), kinds)


def require_comparable(kinds: KindColumn) -> None:
    """Refuse to compare rows that have no kind of item in common, such as ids as numbers and as text."""
    item_kinds.admit(set(), [kinds.choices[code] for code in np.flatnonzero(np.bincount(kinds.codes))])
