"""From `--error`, the sizes and `--seed` to a spec."""

import dataclasses
import math
from typing import Any, TypeVar

from beam_sketches.cli.request import Request, flag
from beam_sketches.core.spec import Spec
from beam_sketches.count_min.spec import CountMin
from beam_sketches.errors import SketchError
from beam_sketches.kmv.spec import Kmv
from beam_sketches.top_items.spec import TopItems

T = TypeVar("T", Kmv, CountMin, TopItems)

_SIZES = ("error", "k", "capacity", "width", "depth", "seed")
_ANSWERS = {Kmv: ("distinct", "overlap"), CountMin: ("count",), TopItems: ("top", "count")}


def new_spec(request: Request) -> Spec[Any]:
    error = request.error
    if request.command in _ANSWERS[Kmv]:
        return _sized(Kmv.for_error(error, 1 - request.confidence) if error else Kmv(), request, "k", "seed")
    counts = CountMin.for_error(error, min(0.01, 1 - request.confidence)) if error else CountMin()
    counts = _sized(counts, request, "width", "depth", "seed")
    if request.command == "count":
        return counts
    return _sized(TopItems(math.ceil(1 / error), counts) if error else TopItems(counts=counts), request, "capacity")


def require_fit(request: Request, stored: Spec[Any]) -> None:
    """Raises unless stored sketches can answer the command, at any size that it names."""
    commands = _ANSWERS[type(stored)]
    if request.command not in commands:
        raise SketchError(
            f"The table holds {type(stored).__name__} sketches, which answer `{'` and `'.join(commands)}` but not "
            f"`{request.command}`. Run `{request.command}` with --save on the data."
        )
    sizes = vars(stored) | (vars(stored.counts) if isinstance(stored, TopItems) else {})
    for field in filter(request.given, _SIZES):
        if getattr(request, field) != sizes.get(field) and new_spec(request) != stored:
            raise SketchError(f"The table holds sketches of {stored}, which {flag(field)} cannot change. Leave it out.")


def _sized(spec: T, request: Request, *fields: str) -> T:
    sizes = {field: getattr(request, field) if request.given(field) else getattr(spec, field) for field in fields}
    return CountMin(**sizes) if isinstance(spec, CountMin) else dataclasses.replace(spec, **sizes)
