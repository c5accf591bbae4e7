"""What a PCollection's windowing allows, and what lies upstream of it."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms import trigger
from apache_beam.transforms.window import TimestampCombiner

from beam_sketches.core.sketch import Sketch
from beam_sketches.core.spec import Spec
from beam_sketches.errors import SketchError


def why_no_precombining(windowing: Any) -> str | None:
    """Why a bundle's elements cannot travel as one sketch without changing a pane; None if they can."""
    if windowing.windowfn.is_merging():
        return "the windows merge"
    if windowing.timestamp_combiner != TimestampCombiner.OUTPUT_AT_EOW:
        return "the timestamp combiner needs each element's time"
    if _counts_elements(windowing.triggerfn.to_runner_api(None)):
        return "the trigger counts elements"
    return None


def why_no_fanout(windowing: Any) -> str | None:
    """Why grouping twice could change a pane; None if it cannot."""
    several_panes = "a window can fire more than once, and a second grouping would move its panes"
    return why_no_precombining(windowing) or (None if fires_once(windowing) else several_panes)


def fires_once(windowing: Any) -> bool:
    fn = windowing.triggerfn
    at_watermark = type(fn) is trigger.DefaultTrigger or (
        type(fn) is trigger.AfterWatermark and not fn.early and not fn.late
    )
    return at_watermark and windowing.allowed_lateness == 0 and not accumulates(windowing)


def accumulates(windowing: Any) -> bool:
    return bool(windowing.accumulation_mode == trigger.AccumulationMode.ACCUMULATING)


def same_windows(a: Any, b: Any) -> bool:
    """Compare two `WindowFn`s, also of a class that has no `==`."""
    return bool(a == b) or (type(a) is type(b) and vars(a) == vars(b))


def copy_of(windowing: Any, **changes: Any) -> Any:
    """A `WindowInto` with this windowing. `WindowInto(windowing)` would forget the allowed lateness."""
    arguments = {
        "trigger": windowing.triggerfn,
        "accumulation_mode": windowing.accumulation_mode,
        "timestamp_combiner": windowing.timestamp_combiner,
        "allowed_lateness": windowing.allowed_lateness,
    }
    return beam.WindowInto(windowing.windowfn, **{**arguments, **changes})


def groupings_before(sketches: Any) -> list[Any]:
    """The steps that cut these sketches into panes: each `GroupByKey` upstream, as far back as their making.

    A later `WindowInto` hides the accumulation mode, so the graph is the only witness.
    """
    found, visited, waiting = [], set(), [sketches]
    while waiting:
        step = waiting.pop().producer
        if step is None or id(step) in visited:
            continue
        visited.add(id(step))
        if isinstance(step.transform, beam.GroupByKey):
            found.append(step)
            if _is_in_a_combine_of_items(step):
                continue
        waiting += step.inputs
        waiting += [side.pvalue for side in step.side_inputs if _names_a_sketch(side.pvalue.element_type)]
    return found


def require_no_repeats(sketches: Any, who: str) -> None:
    """Raise if these sketches may repeat each other, as accumulating panes do."""
    for step in groupings_before(sketches):
        if accumulates(step.inputs[0].windowing):
            raise SketchError(
                f"{who} would count items more than once: its input comes from accumulating panes (at "
                f"{step.full_label!r}), and each repeats those before it. Build the sketches with "
                "AccumulationMode.DISCARDING; a WindowInto after that may accumulate"
            )


def require_no_repeats_for(spec: Spec[Any], sketches: Any, who: str) -> None:
    """`require_no_repeats`, unless sketches of this spec may be merged twice."""
    if not spec.algorithm.ignores_repeats:
        require_no_repeats(sketches, who)


def _counts_elements(message: Any) -> bool:
    """Whether a trigger's proto waits for several elements. Waiting for one is waiting for any."""
    for field, value in message.ListFields():
        if field.name == "element_count":
            return bool(value.element_count > 1)
        if field.message_type and any(map(_counts_elements, [value] if hasattr(value, "ListFields") else value)):
            return True
    return False


def _is_in_a_combine_of_items(step: Any) -> bool:
    return any(getattr(outer.transform, "sketches_items", False) for outer in enclosing(step))


def enclosing(step: Any) -> Iterator[Any]:
    while step := step.parent:
        yield step


def _names_a_sketch(hint: Any) -> bool:
    return (isinstance(hint, type) and issubclass(hint, Sketch)) or any(
        map(_names_a_sketch, getattr(hint, "tuple_types", ()))
    )
