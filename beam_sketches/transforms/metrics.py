"""The counters `items` and `missing`, in the namespace `beam_sketches`."""

from apache_beam.metrics import Metrics

_ITEMS = Metrics.counter("beam_sketches", "items")
_MISSING = Metrics.counter("beam_sketches", "missing")


def report(items: int, missing: int) -> None:
    _ITEMS.inc(items)
    if missing:
        _MISSING.inc(missing)
