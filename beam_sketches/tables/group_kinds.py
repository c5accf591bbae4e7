"""Which kinds of item each group has seen."""

import threading
from collections.abc import Mapping

import numpy as np

from beam_sketches.core.kind_column import KindColumn
from beam_sketches.core.lists import padded
from beam_sketches.core.numbering import Numbering
from beam_sketches.items.kinds import NO_KINDS
from beam_sketches.jit.kernels import Codes, Mask
from beam_sketches.tables.keys import mark


class GroupKinds:
    """A group has only the kinds of its own rows, or its bytes would depend on its neighbours."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has: dict[str, Mask] = {}
        self._all_have: dict[str, int] = {}  # for each label, a number below which every group has it

    def note(self, groups: Codes, labels: Mapping[str, Mask | None], count: int) -> None:
        """Each label stands for some of the rows, or with None for all. There are `count` groups so far."""
        with self._lock:
            for label, rows in labels.items():
                if (complete := self._all_have.get(label, 0)) < count:
                    has = self._has.get(label, np.empty(0, np.bool_))
                    has = self._has[label] = has if len(has) > count else padded(has, 2 * count + 1)
                    mark(groups if rows is None else groups[rows], has)
                    self._all_have[label] = complete + int(has[complete:].argmin())

    def column(self, count: int) -> KindColumn:
        codes, choices = np.zeros(count, np.uint32), [NO_KINDS]
        for label, has in self._has.items():
            codes = 2 * codes + padded(has, count)[:count]
            choices = [kinds | {label} if bit else kinds for kinds in choices for bit in (0, 1)]
            if len(choices) > 4:  # keep only the combinations that occur
                numbering = Numbering()
                codes = numbering.of_words(codes.astype(np.uint64))
                choices = [choices[code] for code in numbering.words().tolist()]
        return KindColumn(codes, tuple(choices))
