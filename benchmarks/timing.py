"""Timing several ways of doing one job, side by side."""

import gc
import time
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    others: dict  # name -> cost
    goals: dict  # name -> how many times faster than it we mean to be; below 1 for a floor
    unit: str = "ns"

    def ratio(self, name):
        return self.others[name] / self.ours


def compare(work, size, ours, others, *, truth, goals=None, rounds=5, unit="ns", clock=time.process_time):
    """The best of several rounds, taken in turn so that a noisy moment costs every contestant alike.

    A contestant is a function that returns its answer. `truth` is a number that the answer must be within 8% of
    (HyperLogLog peers get 35%), or a predicate. A name that starts with "floor" does no sketching, and is not checked.
    """
    contestants = {"ours": ours, **others}
    best = dict.fromkeys(contestants, float("inf"))
    gc.collect()
    gc.freeze()  # no contestant should pay for walking the input
    for turn in range(rounds):
        for name, run in contestants.items():
            if turn and best[name] > 4:  # long enough to be steady
                continue
            gc.collect()
            start = clock()
            answer = run()
            best[name] = min(best[name], clock() - start)
            slack = 0.35 if name in ("Polars", "DuckDB") else 0.08
            if not name.startswith("floor") and not (
                truth(answer) if callable(truth) else abs(answer - truth) <= slack * truth
            ):
                raise AssertionError(f"{work}: {name} answered {answer!r}")
    gc.unfreeze()
    costs = {name: seconds / size * {"ns": 1e9, "µs": 1e6, "ms": 1e3, "s": 1}[unit] for name, seconds in best.items()}
    return Row(work, costs.pop("ours"), costs, {n: g for n, g in (goals or {}).items() if n in costs}, unit)


def repeated(times, function):
    """For work too short to time once."""

    def run():
        for _ in range(times - 1):
            function()
        return function()

    return run
