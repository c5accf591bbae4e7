"""Which route a transform takes. It is the fastest on which no pane can differ from that of a `GroupByKey`."""

import enum
from typing import Any, NamedTuple

from apache_beam.transforms.window import GlobalWindows

from beam_sketches.periods.period import Period
from beam_sketches.transforms import windowing
from beam_sketches.transforms.calendar import period_within


class Route(enum.Enum):
    COLUMNS = "columns"  # Partial tables are merged by shard, and pairs are made only at the end.
    PANES = "pre-combined panes"  # Each bundle gives a sketch for each key and window, which Beam combines.
    ELEMENTS = "element by element"  # Beam combines the elements themselves.


class Plan(NamedTuple):
    """A route and the reason for it.

    With `periods`, rows are sketched by period and the sketches get their windows. Without, each element has its
    windows before it is sketched.
    """

    route: Route
    reason: str
    periods: Period | None = None


def plan_for(target: Any, *, assigns: bool, per_key: bool, is_bounded: bool, is_streaming: bool) -> Plan:
    """The plan for sketches in the windowing `target`.

    Args:
        assigns: Whether the transform assigns the windows itself, by `window=`.
        per_key: Whether there is a sketch for each key.
        is_bounded: Whether the input ends.
        is_streaming: Whether the job runs as a stream, in which windows may close before the input ends.

    >>> import apache_beam as beam
    >>> sessions = beam.WindowInto(beam.window.Sessions(60)).windowing
    >>> plan_for(sessions, assigns=True, per_key=True, is_bounded=True, is_streaming=False)[:2]
    (<Route.ELEMENTS: 'element by element'>, 'the windows merge')
    """
    if obstacle := windowing.why_no_precombining(target):
        return Plan(Route.ELEMENTS, obstacle)
    periods = period_within(target.windowfn) if assigns else None
    if periods is None and target.windowfn != GlobalWindows():
        has_no_periods = "the windows are not fixed, sliding or calendar windows"
        return Plan(Route.PANES, has_no_periods if assigns else "the elements have their windows already")
    if not per_key:
        return Plan(Route.PANES, "there is just one sketch for each window", periods)
    if not is_bounded or (is_streaming and periods):
        return Plan(Route.PANES, "the input is a stream", periods)
    if not (windowing.fires_once(target) if periods else target.is_default()):
        return Plan(Route.PANES, "the windows have a trigger or allow lateness", periods)
    return Plan(Route.COLUMNS, "the job is a batch in which each window fires once", periods)
