"""Timing several ways of doing one job, side by side."""

import gc
import time
import types
from collections.abc import Mapping
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: float
    others: dict  # name -> cost
    unit: str = "ns"
    notes: Mapping = types.MappingProxyType({})  # name, or "ours" -> what else it took, such as CPU time

    def ratio(self, name):
        return self.others[name] / self.ours


def compare(work, size, ours, others, *, truth, rounds=5, unit="ns", clock=time.process_time):
    """The best of several rounds, taken in turn so that a noisy moment costs every contestant alike.

    A contestant is a function that returns its answer. `truth` is a number that the answer must be within 8% of
    (HyperLogLog peers get 35%), or a predicate. A name that starts with "floor" does no sketching, and is not checked.
    """
    contestants = {"ours": ours, **others}
    best = dict.fromkeys(contestants, float("inf"))
    cpu = {}
    gc.collect()
    gc.freeze()  # no contestant should pay for walking the input
    for turn in range(rounds):
        for name, run in contestants.items():
            if turn and best[name] > 4:  # long enough to be steady
                continue
            gc.collect()
            start, cpu_start = clock(), time.process_time()
            answer = run()
            if (seconds := clock() - start) < best[name]:
                best[name], cpu[name] = seconds, time.process_time() - cpu_start
            slack = 0.35 if name in ("Polars", "DuckDB") else 0.08
            if not name.startswith("floor") and not (
                truth(answer) if callable(truth) else abs(answer - truth) <= slack * truth
            ):
                raise AssertionError(f"{work}: {name} answered {answer!r}")
    gc.unfreeze()
    scale = {"ns": 1e9, "µs": 1e6, "ms": 1e3, "s": 1}[unit] / size
    costs = {name: seconds * scale for name, seconds in best.items()}
    # Timed by the clock, threads may have used more. The CPU time of a process that was started is not known here.
    shows_cpu = clock is not time.process_time and cpu["ours"] > best["ours"] / 2
    notes = {name: f"CPU {figure(seconds * scale)}" for name, seconds in cpu.items() if shows_cpu}
    return Row(work, costs.pop("ours"), costs, unit, notes)


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"


def repeated(times, function):
    """For work too short to time once."""

    def run():
        for _ in range(times - 1):
            function()
        return function()

    return run
