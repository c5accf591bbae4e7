"""Asking a PCollection of Count-Min sketches about a PCollection of items."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam import typehints
from apache_beam.transforms import trigger
from apache_beam.utils.windowed_value import WindowedValue

from beam_sketches.core.sketch import from_bytes
from beam_sketches.count_min.sketch import CountMinSketch
from beam_sketches.errors import SketchError
from beam_sketches.items.columns import as_column, is_array, values_at
from beam_sketches.items.literals import plain
from beam_sketches.items.values import check_item
from beam_sketches.top_items.sketch import TopItemsSketch
from beam_sketches.transforms import windowing
from beam_sketches.transforms.staging import ship_to_workers

_BATCH = 4096


class QueryFrequencies(beam.PTransform):
    """Items or arrays of items -> `(item, count)`, from the sketch of the item's window.

    `sketches` is a PCollection of Count-Min or top-items sketches, in the same windows as the items. Of
    accumulating panes the latest counts; other sketches of one window are added. With none, every count is 0.
    """

    def __init__(self, sketches: Any) -> None:
        super().__init__()
        if not isinstance(sketches, beam.PCollection):
            raise TypeError(
                f"QueryFrequencies takes a PCollection of sketches, not a {type(sketches).__name__}. "
                "For one sketch, pass pipeline | beam.Create([sketch])"
            )
        self._sketches = sketches

    def expand(self, items: Any) -> Any:
        ship_to_workers(items.pipeline)
        ours, theirs = items.windowing.windowfn, self._sketches.windowing.windowfn
        if theirs.is_merging() or not windowing.same_windows(ours, theirs):
            raise SketchError(
                f"the items are in {_name(ours)} and the sketches in {_name(theirs)}. QueryFrequencies needs "
                "the same windows on both sides, and not merging ones such as sessions"
            )
        sketches = self._sketches | "Counts" >> beam.Map(_counts).with_output_types(CountMinSketch)
        are_repeats = self._are_repeats()
        if not are_repeats and not windowing.fires_once(sketches.windowing):
            # A streaming runner shows a side input's latest pane only, so make that pane hold the sum.
            running = windowing.copy_of(
                sketches.windowing,
                trigger=trigger.Repeatedly(trigger.AfterCount(1)),
                accumulation_mode=trigger.AccumulationMode.ACCUMULATING,
            )
            sketches = sketches | "Relabel" >> beam.Map(_itself).with_output_types(CountMinSketch)
            sketches._windowing = running.windowing  # WindowInto would also assign overlapping windows again
            sketches = sketches | "RunningSum" >> beam.CombineGlobally(_add_all).without_defaults()
            are_repeats = True
        view = beam.pvalue.AsList(sketches)
        view._window_mapping_fn = _itself  # Beam's own mapping goes by time, which is ambiguous where windows overlap
        return items | "Query" >> beam.ParDo(_Query(are_repeats), view).with_output_types(typehints.KV[Any, int])

    def _are_repeats(self) -> bool:
        """Whether the sketches of a window are the accumulating panes of one grouping."""
        steps = windowing.groupings_before(self._sketches)
        accumulating = [step for step in steps if windowing.accumulates(step.inputs[0].windowing)]
        if accumulating and not (len(accumulating) == 1 and _flows_straight(accumulating[0], self._sketches)):
            windowing.require_no_repeats(self._sketches, "QueryFrequencies")
        return bool(accumulating)


def _flows_straight(grouping: Any, sketches: Any) -> bool:
    """Whether the grouping's panes reach `sketches` in their own windows, and with no others mixed in."""
    if not windowing.same_windows(grouping.inputs[0].windowing.windowfn, sketches.windowing.windowfn):
        return False
    step = sketches.producer
    while step is not grouping and step is not None and len(step.inputs) == 1:
        step = step.inputs[0].producer
    return step is grouping and _has_one_key(grouping)


def _has_one_key(grouping: Any) -> bool:
    """Per-key sketches stripped of their keys would pass for panes of one another."""
    return any(
        isinstance(outer.transform, beam.CombineGlobally) or getattr(outer.transform, "is_global", False)
        for outer in windowing.enclosing(grouping)
    )


def _name(window_fn: Any) -> str:
    return f"{type(window_fn).__name__}({', '.join(f'{k}={v}' for k, v in vars(window_fn).items() if k[0] != '_')})"


def _itself(value: Any) -> Any:
    return value


def _counts(sketch: Any) -> Any:
    sketch = from_bytes(sketch) if isinstance(sketch, bytes) else sketch
    if not isinstance(sketch, CountMinSketch | TopItemsSketch):
        raise TypeError(f"QueryFrequencies needs Count-Min sketches without keys, not a {type(sketch).__name__}")
    return sketch.counts if isinstance(sketch, TopItemsSketch) else sketch


def _add_all(sketches: Any) -> Any:
    present = [sketch for sketch in sketches if sketch is not None]
    return present[0].spec.merge(present) if present else None


class _Query(beam.DoFn):
    def __init__(self, are_repeats: bool) -> None:
        super().__init__()
        self._are_repeats = are_repeats

    def start_bundle(self) -> None:
        self._waiting: dict[Any, tuple[Any, list[Any]]] = {}  # window -> its sketches, its windowed items
        self._count = 0

    def process(
        self,
        element: Any,
        sketches: Any,
        value: Any = beam.DoFn.WindowedValueParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Any:
        if is_array(type(element)):
            column = as_column(element)
            items = map(plain, values_at(column, np.arange(len(column))))
            return list(zip(items, self._ask(sketches, column), strict=True))
        check_item(element)
        self._waiting.setdefault(window, (sketches, []))[1].append(value)
        self._count += 1
        return self.finish_bundle() if self._count >= _BATCH else None

    def finish_bundle(self) -> Iterator[Any]:
        waiting = self._waiting
        self.start_bundle()
        for window, (sketches, values) in waiting.items():
            for value, count in zip(values, self._ask(sketches, [v.value for v in values]), strict=True):
                yield WindowedValue((value.value, count), value.timestamp, (window,), value.pane_info)

    def _ask(self, sketches: Any, items: Any) -> list[int]:
        present = [sketch for sketch in sketches if sketch is not None]
        if not present:
            return [0] * len(items)
        # Each accumulating pane holds those before it, so the latest is the heaviest.
        sketch = max(present, key=lambda pane: pane.total) if self._are_repeats else _add_all(present)
        return list(sketch.query_many(items).tolist())
