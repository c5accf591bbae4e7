import apache_beam as beam
import pytest
from apache_beam.transforms.window import FixedWindows, GlobalWindows, Sessions, SlidingWindows

from beam_sketches.transforms import CalendarWindows
from beam_sketches.transforms.plan import Route, plan_for
from tests.transforms.test_panes import FIRINGS, Uneven

BATCH = {"assigns": True, "per_key": True, "is_bounded": True, "is_streaming": False}


@pytest.mark.parametrize(
    ("windows", "firing", "changes", "route", "reason", "by_period"),
    [
        (GlobalWindows(), "default", {"assigns": False}, Route.COLUMNS, "batch", False),
        (GlobalWindows(), "default", {"is_streaming": True}, Route.COLUMNS, "batch", False),
        (SlidingWindows(60, 10), "default", {}, Route.COLUMNS, "batch", True),
        (CalendarWindows("month"), "default", {}, Route.COLUMNS, "batch", True),
        (FixedWindows(60), "default", {"per_key": False}, Route.PANES, "one sketch", True),
        (FixedWindows(60), "default", {"is_bounded": False}, Route.PANES, "stream", True),
        (FixedWindows(60), "default", {"is_streaming": True}, Route.PANES, "stream", True),
        (FixedWindows(60), "lateness", {}, Route.PANES, "lateness", True),
        (GlobalWindows(), "early-late-discarding", {}, Route.PANES, "trigger", False),
        (FixedWindows(60), "default", {"assigns": False}, Route.PANES, "already", False),
        (Uneven(), "default", {}, Route.PANES, "not fixed", False),
        (Sessions(5), "default", {}, Route.ELEMENTS, "merge", False),
        (FixedWindows(60), "count-discarding", {}, Route.ELEMENTS, "counts elements", False),
        (FixedWindows(60), "latest", {}, Route.ELEMENTS, "timestamp combiner", False),
    ],
)
def test_the_plan_is_the_fastest_route_that_keeps_the_panes(windows, firing, changes, route, reason, by_period):
    plan = plan_for(beam.WindowInto(windows, **FIRINGS[firing]).windowing, **BATCH | changes)
    assert (plan.route, reason in plan.reason, plan.periods is not None) == (route, True, by_period)
