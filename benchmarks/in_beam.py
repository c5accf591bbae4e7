"""Whole pipelines on the local runner, with their source and their start-up. Nanoseconds an element."""

import types

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.stats import ApproximateUnique
from apache_beam.transforms.window import FixedWindows, GlobalWindow, SlidingWindows
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches.transforms import (
    CountDistinct,
    KmvCombineFn,
    SketchCombineFn,
    SketchDistinct,
    SketchFrequencies,
    SketchTopItems,
)
from benchmarks import data, peers
from benchmarks.timing import compare

SIZE = 2_000_000

# Workers share this process, so elements and answers need not travel through the job's graph.
_RUN = types.SimpleNamespace(elements=None, answers=[])


class _Emit(beam.DoFn):
    def process(self, _):
        return _RUN.elements

    def infer_output_type(self, _):  # or Beam would walk every element to find it
        return beam.typehints.Any


def _keep(answer):
    _RUN.answers.append(answer[1] if isinstance(answer, tuple) else answer)


def job(elements, make_steps, measure=lambda answer: answer):
    """A contestant whose answer is the sum over all that its pipeline gives."""

    def run():
        _RUN.elements, _RUN.answers = elements, []
        with beam.Pipeline(runner="FnApiRunner") as pipeline:
            pcoll = pipeline if elements is None else pipeline | beam.Impulse() | beam.ParDo(_Emit())
            for step in make_steps():
                pcoll |= step
            _ = pcoll | beam.Map(_keep)
        return sum(map(measure, _RUN.answers))

    return run


def value(sketch):
    return sketch.value


def total(sketch):
    return sketch.total


def globally(name, items):
    others = {
        "ApproximateUnique": job(items, lambda: [ApproximateUnique.Globally(4096)]),
        "datasketches": job(items, lambda: [beam.CombineGlobally(peers.ThetaCombineFn())]),
        "floor: no-op DoFn": job(items, lambda: [beam.ParDo(peers.NoOpDoFn())]),
    }
    ours = job(items, lambda: [CountDistinct.Globally()])
    return compare(f"Beam, {name}, globally", len(items), ours, others, truth=len(set(items)), rounds=3)


def per_key(keys, as_text=False):
    pairs = [(f"key {key}", item) for key, item in keyed(keys, SIZE)] if as_text else keyed(keys, SIZE)
    others = {
        "ApproximateUnique": job(pairs, lambda: [ApproximateUnique.PerKey(4096)]),
        "datasketches": job(pairs, lambda: [beam.CombinePerKey(peers.ThetaCombineFn())]),
        "floor: no-op combine": job(pairs, lambda: [beam.CombinePerKey(peers.NoOpCombineFn())]),
    }
    ours = job(pairs, lambda: [CountDistinct.PerKey()])
    work = f"Beam, {keys:,} {'text ' * as_text}keys"
    return compare(work, SIZE, ours, others, truth=len(set(pairs)), rounds=3)


def keyed(keys, size):
    return list(
        zip(np.random.default_rng(1).integers(0, keys, size).tolist(), data.integers(size).to_pylist(), strict=True)
    )


def stamped(elements, seconds):
    """In order of time, over so many seconds."""
    values = [WindowedValue(e, i * seconds // len(elements), (GlobalWindow(),)) for i, e in enumerate(elements)]
    for value in values:
        _ = value.timestamp  # Beam makes this object once and keeps it, which only the first contestant would pay for
    return values


def fixed_windows():
    pairs = stamped(keyed(100, SIZE // 4), 600)

    def windowed(make):
        return job(pairs, lambda: [beam.WindowInto(FixedWindows(60)), make()])

    others = {
        "ApproximateUnique": windowed(lambda: ApproximateUnique.PerKey(4096)),
        "floor: no-op combine": windowed(lambda: beam.CombinePerKey(peers.NoOpCombineFn())),
    }
    ours = windowed(CountDistinct.PerKey)
    return compare("Beam, fixed windows, 100 keys", len(pairs), ours, others, truth=len(pairs), rounds=3)


def sliding_windows():
    items, windows = stamped(data.integers(SIZE // 4).to_pylist(), 120), SlidingWindows(60, 1)
    plain = job(
        items, lambda: [beam.WindowInto(windows), beam.CombineGlobally(KmvCombineFn()).without_defaults()], value
    )
    return compare(
        "Beam, sliding windows of 60 periods",
        len(items),
        job(items, lambda: [CountDistinct.Globally(window=windows)]),
        {"plain combine": plain},
        truth=60 * len(items),
        rounds=3,
    )


def rows():
    yield globally("integers", data.integers(SIZE).to_pylist())
    yield globally("strings", data.short_strings(SIZE).to_pylist())
    yield per_key(100)
    yield per_key(100_000)
    yield per_key(100_000, as_text=True)
    yield fixed_windows()
    yield sliding_windows()


def shapes():
    """Every sketch through every other way into Beam."""
    size = SIZE // 4
    pairs = keyed(100, size)
    dicts = [{"key": key, "item": item, "weight": 1} for key, item in pairs]

    def tables(keys, rows):
        random = np.random.default_rng(1)
        columns = {"key": data.as_text(pa.array(random.integers(0, keys, rows))), "item": data.integers(rows)}
        table = pa.table({**columns, "time": np.arange(rows) * 86_400 // rows})
        # Copies, not slices: Beam pickles some elements to learn their size, and a slice would bring its parent.
        return [table.take(np.arange(start, start + 500_000)) for start in range(0, rows, 500_000)]

    big, many = tables(100, 10_000_000), tables(1_000_000, 3_000_000)
    for name, sketch, measure in [
        ("KMV", SketchDistinct, value),
        ("Count-Min", SketchFrequencies, total),
        ("Top items", SketchTopItems, total),
    ]:
        spec = sketch.PerKey().spec
        cases = [
            ("pairs", pairs, size, sketch.PerKey),
            ("pairs into the CombineFn", pairs, size, lambda spec=spec: beam.CombinePerKey(SketchCombineFn(spec))),
            ("dicts", dicts, size, lambda s=sketch: s.PerKey(key="key", item="item")),
            ("tables, globally", big, 10_000_000, lambda s=sketch: s.Globally(item="item")),
            ("tables, 100 keys", big, 10_000_000, lambda s=sketch: s.PerKey(key="key", item="item")),
            (
                "tables, 24 windows",
                big,
                10_000_000,
                lambda s=sketch: s.Globally(item="item", time="time", window=FixedWindows(3600)),
            ),
            ("tables, a million keys", many, 3_000_000, lambda s=sketch: s.PerKey(key="key", item="item")),
        ]
        for shape, elements, count, make in cases:
            yield compare(
                f"{name}, {shape}", count, job(elements, lambda make=make: [make()], measure), {}, truth=count, rounds=2
            )
