"""Count-Min sketches in the making, for many groups at once."""

import numpy as np

from beam_sketches.core.counters import Counters
from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import Lists, added_totals, padded, totals_of
from beam_sketches.core.spans import Spans, slices_of
from beam_sketches.core.state import GroupStates
from beam_sketches.count_min import column_format, table
from beam_sketches.count_min.column import CountMinColumn
from beam_sketches.count_min.spec import CountMin
from beam_sketches.jit.kernels import Ints

_CELLS_AT_A_TIME = 1 << 15  # in wide counters, which should stay in the L2 cache


class CountMinGroups(GroupStates):
    """The groups are held as they are stored, in narrow counters. Only a few tables at a time are widened."""

    def __init__(self, spec: CountMin) -> None:
        self._spec = spec
        nothing, no_numbers = Spans.of_bytes([]), np.empty(0, np.int64)
        self.column = CountMinColumn(spec, nothing, Counters(nothing, no_numbers), np.empty(0, np.bool_), no_numbers)

    def add(self, rows: Lists, is_distinct: bool = False) -> None:
        """With `is_distinct`, each group's hashes rise and have weights, so they may need no sorting."""
        self._combine(rows, rows.totals(), self.column.pick(slice(0)), np.empty(0, np.int64), is_distinct)

    def merge(self, bounds: Ints, sketches: Spans) -> None:
        self.merge_column(bounds, column_format.read(self._spec, sketches))

    def merge_column(self, bounds: Ints, column: CountMinColumn) -> None:
        lists, groups = column.lists(), np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        rows, totals = lists._replace(bounds=lists.bounds[bounds]), totals_of(column.totals, bounds)
        self._combine(rows, totals, column.pick(column.is_table), groups[column.is_table], False)

    def result(self, kinds: KindColumn) -> Spans:
        if len(kinds) > len(self.column.totals):
            self.add(Lists.nothing(len(kinds)))
        return column_format.write(self.column, kinds)

    @property
    def nbytes(self) -> int:
        return self.column.hashes.nbytes + self.column.counters.cells.nbytes + 49 * len(self.column.totals)

    def _combine(self, rows: Lists, totals: Ints, tables: CountMinColumn, owners: Ints, is_distinct: bool) -> None:
        """Add rows, and tables to the groups in the rising `owners`. `totals` is what both weigh in each group."""
        held, limit = self.column, self._spec.exact_limit
        totals = added_totals(padded(held.totals, rows.groups), totals)
        is_table = padded(held.is_table, rows.groups).copy()
        is_table[owners] = True
        listed = held.lists()
        rows = listed.followed_by(rows)
        # One distinct item past the limit is enough to know that a group needs a table.
        found = rows if is_distinct and not len(listed.hashes) else rows.smallest(np.where(is_table, 0, limit + 1))
        is_table |= found.sizes > limit

        cells, cell_sizes = Counters.of(found.weights, found.bounds)
        with_tables = is_table.nonzero()[0]
        if len(with_tables):
            steps = slices_of(np.full(len(with_tables), self._spec.width * self._spec.depth), _CELLS_AT_A_TIME)
            parts = [self._tables(with_tables[some], rows, tables, owners) for some in steps]
            cells = Spans.join([cells.part(0, cells.sizes * ~is_table)])
            cells = cells.with_rows(is_table, Spans.concat([part.cells for part in parts]))
            cell_sizes[is_table] = np.concatenate([part.cell_sizes for part in parts])
        hashes = Spans.join([found.hash_spans().part(0, 8 * found.sizes * ~is_table)])
        self.column = CountMinColumn(self._spec, hashes, Counters(cells, cell_sizes), is_table, totals)

    def _tables(self, groups: Ints, rows: Lists, tables: CountMinColumn, owners: Ints) -> Counters:
        """The new tables of some rising groups, from the tables that they had, those merged in, and their rows."""
        held, size = self.column, self._spec.width * self._spec.depth
        sums = np.zeros(len(groups) * size, np.int64)
        had_one = held.is_table[groups[: groups.searchsorted(len(held.is_table))]].nonzero()[0]
        held.counters.pick(groups[had_one]).add_to(sums, had_one * size)
        if len(owners):
            theirs = slice(*owners.searchsorted([groups[0], groups[-1] + 1]))
            tables.counters.pick(theirs).add_to(sums, groups.searchsorted(owners[theirs]) * size)
        table.add_lists(self._spec, sums, rows.pick(groups))
        return Counters.of(sums, np.arange(len(groups) + 1) * size)
