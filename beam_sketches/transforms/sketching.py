"""The transform that builds a sketch of any spec, by the fastest route that the windowing allows.

Every route keeps one rule: a pane's sketch holds exactly the elements that `GroupByKey` would put in that pane.
"""

import copy
import logging
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import apache_beam as beam
from apache_beam import typehints
from apache_beam.transforms.window import GlobalWindows, WindowFn

from beam_sketches.core.spec import Spec
from beam_sketches.errors import SketchError
from beam_sketches.transforms import elementwise, precombine, shards, shuffle, windowing
from beam_sketches.transforms.calendar import as_window, period_within
from beam_sketches.transforms.combine_fns import PartsCombineFn, as_spec, describe
from beam_sketches.transforms.fields import Field, Fields
from beam_sketches.transforms.finish import Finish
from beam_sketches.transforms.packs import Packing
from beam_sketches.transforms.staging import ship_to_workers

_LOGGER = logging.getLogger("beam_sketches")


class Outputs(NamedTuple):
    """What a transform gives after `with_exception_handling()`."""

    good: Any  # the sketches
    bad: Any  # (element, (exception type, its repr, its traceback)), as from ParDo


class Sketching(beam.PTransform):
    spec_type: type[Any] = Spec
    sketches_items = True  # panes upstream of this are items to it, not sketches
    answer: Callable[[Any], Any] | None = None  # what to give in place of each sketch
    answer_type: type[Any] | None = None

    def __init__(self, spec: Spec[Any], fields: Fields, window: Any, fanout: int | None) -> None:
        super().__init__()
        spec, window = as_spec(spec, self.spec_type), as_window(window)
        if fields.weighted and not spec.algorithm.takes_weights:
            raise TypeError(f"{type(spec).__name__} counts distinct items and takes no weights")
        if not isinstance(window, WindowFn | beam.WindowInto | None):
            raise TypeError(f"window= takes a WindowFn or a WindowInto, not the {type(window).__name__} {window!r}")
        if fields.time is not None and window is None:
            raise SketchError("time= says which window a row goes to, so it needs window= too")
        self.spec = spec
        self.fields = fields
        self._windowing = window and (beam.WindowInto(window) if isinstance(window, WindowFn) else window).windowing
        self._fanout = shuffle.check_fanout(fanout)
        self._exception_handling: dict[str, Any] | None = None

    def with_exception_handling(self, **options: Any) -> Self:
        """Give `(sketches, bad elements)`. The options are those of `ParDo.with_exception_handling`."""
        twin = copy.copy(self)
        twin._exception_handling = options
        return twin

    def default_label(self) -> str:
        return type(self).__qualname__

    def display_data(self) -> dict[str, Any]:
        shown = {name: getattr(self.fields, name) for name in ("key", "item", "weight", "time")}
        shown |= {"fanout": self._fanout, "window": self._windowing}
        return describe(self.spec) | {name: str(value) for name, value in shown.items() if value is not None}

    def expand(self, pcoll: Any) -> Any:
        ship_to_workers(pcoll.pipeline)
        self.fields.require_in_schema(pcoll.element_type)
        key_type = shuffle.key_type_of(pcoll) if self.fields.is_paired else Any
        if self._exception_handling is None:
            return self._sketch(pcoll, key_type)
        check = beam.ParDo(elementwise.Check(self.spec, self.fields, self._key_coder(key_type)))
        good, bad = pcoll | "Check" >> check.with_exception_handling(**self._exception_handling)
        return Outputs(self._sketch(good, key_type), bad)

    def _sketch(self, pcoll: Any, key_type: Any) -> Any:
        fields, target = self.fields, self._windowing or pcoll.windowing
        finish = Finish(fields.per_key, fields.key is not None, self.answer)
        answer_type = self.answer_type or self.spec.algorithm.sketch_type
        output_type = typehints.KV[key_type, answer_type] if fields.per_key else answer_type
        if fields.per_key and target.is_default() and not self._fanout:
            packing = Packing(self.spec, self._key_coder(key_type), by_value=fields.key is not None)
            do_fn = precombine.InGlobalWindow(self.spec, fields, packing.pack)
            packs = self._windowed(pcoll) | "PreCombine" >> beam.ParDo(do_fn).with_output_types(shards.PACKS)
            combine = beam.ParDo(shards.Combine(packing, finish)).with_output_types(output_type)
            return packs | "Group" >> beam.GroupByKey() | "Combine" >> combine

        pairs = self._pairs(pcoll, key_type)
        if not fields.per_key:
            pairs = shuffle.with_empty_part(pairs, self.spec)
        fn = PartsCombineFn(self.spec, fields.weighted)
        return finish.after(shuffle.combine(pairs, fn, self._fanout, is_global=not fields.per_key), output_type)

    def _pairs(self, pcoll: Any, key_type: Any) -> Any:
        """`(key, item or sketch)` pairs in their final windows."""
        spec, fields, target = self.spec, self.fields, self._windowing or pcoll.windowing
        parts = typehints.KV[key_type, spec.algorithm.sketch_type]
        obstacle = windowing.why_no_precombining(target)
        if self._windowing and not obstacle and period_within(target.windowfn):
            if pcoll.windowing.windowfn != GlobalWindows():
                pcoll = pcoll | "LeaveWindows" >> beam.WindowInto(GlobalWindows())
            in_periods = beam.ParDo(precombine.InPeriods(spec, fields, period_within(target.windowfn)))
            return pcoll | "PreCombine" >> in_periods.with_output_types(parts) | "Window" >> windowing.copy_of(target)

        pcoll = self._windowed(pcoll)
        if obstacle:
            return pcoll | "Extract" >> beam.ParDo(elementwise.Extract(spec, fields)).with_output_types(
                typehints.KV[key_type, Any]
            )
        if target.windowfn != GlobalWindows():
            wrapped = pcoll | "PreCombine" >> beam.ParDo(precombine.InGivenWindows(spec, fields))
            return wrapped | "Unwrap" >> beam.ParDo(precombine.Unwrap()).with_output_types(parts)
        return pcoll | "PreCombine" >> beam.ParDo(precombine.InGlobalWindow(spec, fields)).with_output_types(parts)

    def _windowed(self, pcoll: Any) -> Any:
        """The elements in the windows of `window=`, assigned one by one."""
        if not self._windowing:
            return pcoll
        if self._windowing.windowfn != GlobalWindows():
            _LOGGER.warning(
                "window= assigns each row by itself, which is slower, because %s.",
                windowing.why_no_precombining(self._windowing)
                or "the windows are not fixed, sliding or calendar windows",
            )
        if self.fields.time is not None:
            pcoll = pcoll | "Stamp" >> beam.ParDo(elementwise.Stamp(self.fields))
        return pcoll | "Window" >> windowing.copy_of(self._windowing)

    def _key_coder(self, key_type: Any) -> Any:
        return beam.coders.registry.get_coder(key_type).as_deterministic_coder(self.label)


class SketchGlobally(Sketching):
    """Elements -> one sketch for each window.

    An element is an item or an array of items; with `weighted`, a pair of that and its weight; with `item=`, a
    row or an Arrow table. `item=`, `weight=` and `time=` name fields, or for single rows are functions.
    `window=` does the windowing here, which is much faster for tables and for sliding windows. `fanout=` spreads
    the merging over that many workers.
    """

    is_global = True

    def __init__(
        self,
        spec: Spec[Any],
        *,
        item: Field = None,
        weight: Field = None,
        weighted: bool = False,
        window: Any = None,
        time: Field = None,
        fanout: int | None = None,
    ) -> None:
        super().__init__(spec, Fields(False, None, item, weight, time, weighted), window, fanout)


class SketchPerKey(Sketching):
    """`(key, element)` pairs, or with `key=` rows and tables -> `(key, sketch)`. See `SketchGlobally`."""

    def __init__(
        self,
        spec: Spec[Any],
        *,
        key: Field = None,
        item: Field = None,
        weight: Field = None,
        weighted: bool = False,
        window: Any = None,
        time: Field = None,
        fanout: int | None = None,
    ) -> None:
        super().__init__(spec, Fields(True, key, item, weight, time, weighted), window, fanout)
