"""Sketches as rows for a sink."""

import datetime
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows, IntervalWindow
from apache_beam.typehints.row_type import RowTypeConstraint

from beam_sketches.core import checks
from beam_sketches.core.sketch import Sketch
from beam_sketches.errors import SketchError
from beam_sketches.periods.period import Period
from beam_sketches.transforms import field_types, windowing
from beam_sketches.transforms.fields import split_pair
from beam_sketches.transforms.staging import ship_to_workers
from beam_sketches.transforms.upstream import Upstream, stored_period

_ESTIMATE = ("estimate", "lower", "upper")


class ToRows(beam.PTransform):
    """Sketches, or `(key, sketch)` pairs -> rows for a sink.

    A row has the fields that `key` names; `period`, the start of the window or of the stored period; `pane`, its
    index, if panes accumulate, so that a reader can keep the latest; the bytes in `sketch`; and the sketch's figures,
    which for KMV are `estimate`, `lower` and `upper`.

    Args:
        key: A name for each part of the key. For a schema it may also give their types, as in `{"site": str}`.
        text: Whether to spell bytes in base64 and times in ISO 8601, as CSV and JSON need.
        top: For top items, give a row for each of this many heaviest, with `item` and its estimate in place of the
            sketch.
        schema: Whether to give `beam.Row`s with a schema in place of dicts. They also have `period_end`.
    """

    def __init__(
        self,
        key: str | Sequence[str] | Mapping[str, Any] = (),
        *,
        text: bool = False,
        top: int | None = None,
        schema: bool = False,
    ) -> None:
        super().__init__()
        self._names = (key,) if isinstance(key, str) else tuple(key)
        if not all(isinstance(name, str) for name in self._names):
            raise TypeError(f"key= takes the names of fields, not {key!r}.")
        declared = key if isinstance(key, Mapping) else {}
        if declared and not schema:
            raise SketchError("The types in key= are those of a schema. Pass schema=True, or give only the names.")
        self._declared = {name: field_types.declared_type(name, kind) for name, kind in declared.items()}
        self._text, self._schema = text, schema
        self._top = None if top is None else checks.whole_number("top", top, 1, sys.maxsize)
        own = ["period", "pane", "sketch" if top is None else "item", *_ESTIMATE, *["period_end"] * bool(schema)]
        _require_free(self._names, own)

    def expand(self, sketches: Any) -> Any:
        ship_to_workers(sketches.pipeline)
        upstream = Upstream.of(sketches)
        upstream.require_key(self._names, "ToRows")
        if self._top and upstream.value_type:
            _require_top(upstream.value_type)
        is_windowed = not isinstance(sketches.windowing.windowfn, GlobalWindows)
        period = None if is_windowed else stored_period(sketches)
        steps = windowing.groupings_before(sketches)
        with_pane = any(windowing.accumulates(step.inputs[0].windowing) for step in steps)
        types, hint = None, dict[str, Any]
        if self._schema:
            types = self._key_types(upstream)
            types |= dict.fromkeys(("period", "period_end") if is_windowed or period else (), datetime.datetime)
            types |= ({"pane": int} if with_pane else {}) | self._answer_types(upstream)
            hints = [(name, field_types.field_hint(kind, self._text)) for name, kind in types.items()]
            hint = RowTypeConstraint.from_fields(hints)
        do_fn = _ToRows(self._names, period, with_pane, self._top, self._text, types)
        return sketches | "Rows" >> beam.ParDo(do_fn).with_output_types(hint)

    def display_data(self) -> dict[str, Any]:
        return {"key": ", ".join(self._names), "text": self._text, "top": self._top or 0, "schema": self._schema}

    def _key_types(self, upstream: Upstream) -> dict[str, type]:
        known = dict(zip(self._names, upstream.key_types or (), strict=False)) | self._declared
        types = {}
        for name in self._names:
            field_types.require_field_name(name, "key")
            if (kind := known.get(name)) is None:
                example = ", ".join(f'"{name}": {(known.get(name) or str).__name__}' for name in self._names)
                raise SketchError(
                    f"schema=True needs the type of the key field {name!r}, and no step before ToRows tells it. "
                    f"Give the types, as in key={{{example}}}."
                )
            types[name] = kind
        return types

    def _answer_types(self, upstream: Upstream) -> dict[str, type]:
        if self._top:
            return {"item": upstream.item_type or str} | dict.fromkeys(_ESTIMATE, upstream.count_type)
        if not (upstream.value_type and issubclass(upstream.value_type, Sketch)):
            raise SketchError(
                "schema=True needs the type of the sketches, and no step before ToRows tells it. Give the last step "
                "a type hint, as in .with_output_types(tuple[str, KmvSketch])."
            )
        _require_free(self._names, upstream.value_type.figure_names)
        return {"sketch": bytes} | dict.fromkeys(upstream.value_type.figure_names, float)


def key_fields(names: Sequence[str], element: Any) -> tuple[dict[str, Any], Sketch]:
    """A sketch or a `(key, sketch)` pair, as the key's named parts and the sketch."""
    key, sketch = split_pair(element, "(key, sketch)") if names else ((), element)
    if not isinstance(sketch, Sketch):
        raise TypeError(f"expected a sketch, not a {type(sketch).__name__}. For (key, sketch) pairs, pass key=")
    parts = tuple(key) if isinstance(key, tuple | beam.Row) else (key,)
    if len(parts) != len(names):
        raise SketchError(f"key= names {len(names)} fields, but the key {key!r} has {len(parts)} parts")
    return dict(zip(names, parts, strict=True)), sketch


def _require_free(names: Sequence[str], own: Sequence[str]) -> None:
    if len({*names, *own}) < len(names) + len(own):
        raise SketchError(f"The names in key=, {list(names)}, must differ from each other and from {list(own)}.")


def _require_top(sketch_type: type) -> None:
    if not hasattr(sketch_type, "top"):
        raise SketchError(f"top= needs top-items sketches, not a {sketch_type.__name__}. Use SketchTopItems.")


class _ToRows(beam.DoFn):
    """`period` is that of stored rows in the global window. `types` has each field's type if there is a schema."""

    def __init__(
        self,
        names: Sequence[str],
        period: Period | None,
        with_pane: bool,
        top: int | None,
        text: bool,
        types: dict[str, type] | None,
    ) -> None:
        super().__init__()
        self._names, self._period, self._with_pane = names, period, with_pane
        self._top, self._text, self._types = top, text, types

    def process(
        self,
        element: Any,
        window: Any = beam.DoFn.WindowParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Any:
        if type(element) is tuple and element[:1] == ((),) and not self._names:  # A stored table that has no key.
            element = element[1]
        labels, sketch = key_fields(self._names, element)
        span = (window.start.micros, window.end.micros) if isinstance(window, IntervalWindow) else None
        if span := span or (self._period and self._period.span(timestamp.micros)):
            labels["period"] = field_types.instant(span[0])
            if self._types:
                labels["period_end"] = field_types.instant(span[1])
        if self._with_pane:
            labels["pane"] = pane.index
        labels = self._spelled(labels)
        rows = (labels | self._spelled(answer) for answer in self._answers(sketch))
        return [beam.Row(**row) for row in rows] if self._types else list(rows)

    def _answers(self, sketch: Any) -> Iterator[dict[str, Any]]:
        if self._top:
            _require_top(type(sketch))
            field_types.require_count_type(sketch, self._types["estimate"] if self._types else None)
            for item, estimate in sketch.top(self._top):
                yield {"item": item, **dict(zip(_ESTIMATE, estimate, strict=True))}
        else:
            _require_free(self._names, sketch.figure_names)
            yield {"sketch": sketch.to_bytes(), **dict(zip(sketch.figure_names, sketch.figures(), strict=True))}

    def _spelled(self, fields: dict[str, Any]) -> dict[str, Any]:
        if types := self._types:
            return {name: field_types.for_schema(v, types[name], self._text, name) for name, v in fields.items()}
        return {name: field_types.for_json(value) for name, value in fields.items()} if self._text else fields
