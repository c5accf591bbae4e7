"""Finished sketches and start-up."""

import itertools
import os
import subprocess
import sys
import tempfile
import time

import datasketches
import numpy as np

from beam_sketches import CountMin, Kmv, from_bytes
from benchmarks import data, peers
from benchmarks.timing import compare, repeated

PEER = "datasketches"
theirs = datasketches.compact_theta_sketch.deserialize


def each(work, times, ours, peer, truth):
    others = {PEER: repeated(times, peer)}
    return compare(work, times, repeated(times, ours), others, truth=truth, unit="µs")


def merging(name, sketches, truth):
    stored = [sketch.to_bytes() for sketch in sketches]
    ours, loaded = list(map(from_bytes, stored)), list(map(theirs, stored))
    slicing = {"floor: a slice of each": lambda: [sketch.hashes[:8] for sketch in ours]}
    reading = {"floor: reading every hash": lambda: [np.frombuffer(data, np.int64).max() for data in stored]}
    for form, we, they, floor in [
        ("", lambda: Kmv().merge(ours), lambda: peers.theta_union(loaded), slicing),
        (", from bytes", lambda: Kmv().merge(stored), lambda: peers.theta_union(map(theirs, stored)), reading),
    ]:
        yield compare(
            f"Merge 10,000 KMV sketches, {name}{form}; each",
            len(stored),
            lambda we=we: we().value,
            {PEER: lambda they=they: they().get_estimate(), **(floor if name == "disjoint" else {})},
            truth=truth,
            unit="µs",
            rounds=3,
        )


def kmv_operations():
    yield from merging("disjoint", [Kmv().build(np.arange(i * 5000, (i + 1) * 5000)) for i in range(10_000)], 5e7)
    yield from merging("overlapping", [Kmv().build(np.arange(i, i + 50_000)) for i in range(10_000)], 60_000)
    a, b = Kmv().build(np.arange(100_000)), Kmv().build(np.arange(50_000, 150_000))
    c, d = theirs(a.to_bytes()), theirs(b.to_bytes())

    def intersection():
        both = datasketches.theta_intersection()
        both.update(c)
        both.update(d)
        return both.get_result().get_estimate()

    yield each("KMV union", 500, lambda: (a | b).value, lambda: peers.theta_union([c, d]).get_estimate(), 150_000)
    yield each("KMV intersection", 500, lambda: (a & b).value, intersection, 50_000)
    a_not_b = datasketches.theta_a_not_b().compute
    yield each("KMV difference", 500, lambda: (a - b).value, lambda: a_not_b(c, d).get_estimate(), 50_000)
    for compress, name in [(False, "bytes"), (True, "compressed bytes")]:
        stored = a.to_bytes(compress)
        yield each(
            f"KMV to {name}", 2000, lambda z=compress: a.to_bytes(z), lambda z=compress: c.serialize(z), stored.__eq__
        )
        # Several copies, since the time to read one may depend on where it lies in memory.
        copies = itertools.cycle([a.to_bytes(compress) for _ in range(8)])
        yield each(
            f"KMV from {name}",
            2000,
            lambda copies=copies: from_bytes(next(copies)).value,
            lambda copies=copies: theirs(next(copies)).get_estimate(),
            a.value,
        )


def count_min_operations():
    column = data.skewed(500_000)
    values, (item, count) = column.to_pylist(), data.heaviest(column)
    ours, peer = CountMin().build(column), peers.count_min(values, depth=7)

    # Sketches of different data, too many for the CPU's caches, as in a real merge.
    parts = [column[start : start + 100_000] for start in range(0, 400_000, 1000)]
    our_parts = list(map(CountMin().build, parts)) * 25
    their_parts = [peers.count_min(part.to_pylist(), depth=7) for part in parts] * 25

    def their_merge():
        merged = datasketches.count_min_sketch(7, 8192)
        for part in their_parts:
            merged.merge(part)
        return merged.get_estimate(item)

    yield compare(
        "Merge 10,000 Count-Min sketches; each",
        10_000,
        lambda: CountMin().merge(our_parts).query(item),
        {PEER: their_merge},
        truth=25 * sum(int((part.to_numpy() == item).sum()) for part in parts),
        unit="µs",
        rounds=3,
    )
    stored, their_bytes = ours.to_bytes(), peer.serialize()
    yield each("Count-Min to bytes", 200, ours.to_bytes, peer.serialize, (stored, their_bytes).__contains__)
    yield each(
        "Count-Min from bytes",
        200,
        lambda: from_bytes(stored).total,
        lambda: datasketches.count_min_sketch.deserialize(their_bytes).total_weight,
        len(values),
    )
    yield each("Count-Min query of one item", 2000, lambda: ours.query(item), lambda: peer.get_estimate(item), count)
    yield compare(
        "Count-Min query_many; each item",
        len(values),
        lambda: ours.query_many(column).max(),
        {PEER: lambda: max(map(peer.get_estimate, values))},
        truth=count,
    )


def start_up():
    def python(code, cache):
        return int(subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "NUMBA_CACHE_DIR": cache}))

    first_call = "from beam_sketches import Kmv; print(round(Kmv().build(range(9999)).value))"
    with tempfile.TemporaryDirectory() as cache:
        for work, code, rounds in [
            ("Python, importing Kmv", "from beam_sketches import Kmv; print(9999)", 3),
            ("The same and a first sketch, with a cold cache", first_call, 1),
            ("The same with a warm cache", first_call, 3),
        ]:
            yield compare(
                work,
                1,
                lambda c=code: python(c, cache),
                {},
                truth=9999,
                rounds=rounds,
                unit="s",
                clock=time.perf_counter,
            )


def rows():
    yield from kmv_operations()
    yield from count_min_operations()
    yield from start_up()
