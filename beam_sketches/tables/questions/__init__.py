"""The questions that a sketch table answers. Each works on whole columns, a piece of the rows on each thread."""

from beam_sketches.tables.questions.answers import FIGURES, periods
from beam_sketches.tables.questions.audiences import audience
from beam_sketches.tables.questions.counts import changes, count, estimates, largest, top
from beam_sketches.tables.questions.histogram import histogram
from beam_sketches.tables.questions.pairs import overlaps, refuse_many_pairs, retention
from beam_sketches.tables.questions.subtotals import subtotals

__all__ = [
    "FIGURES",
    "audience",
    "changes",
    "count",
    "estimates",
    "histogram",
    "largest",
    "overlaps",
    "periods",
    "refuse_many_pairs",
    "retention",
    "subtotals",
    "top",
]
