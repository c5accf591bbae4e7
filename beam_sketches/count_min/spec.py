"""The shape and row seeds of a Count-Min table."""

import dataclasses
import functools
import math
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import numpy as np

from beam_sketches.core import checks
from beam_sketches.core.pairwise import split_mix
from beam_sketches.core.spec import Spec
from beam_sketches.count_min import families
from beam_sketches.count_min.families import Family
from beam_sketches.errors import SketchError
from beam_sketches.items.weights import MAX_DECIMALS
from beam_sketches.jit.kernels import Codes, Words

if TYPE_CHECKING:
    from beam_sketches.count_min.sketch import CountMinSketch  # noqa: F401

MAX_DEPTH = 64
MAX_CELLS = 2**27  # 1 GiB a table


@dataclasses.dataclass(frozen=True)
class CountMin(Spec["CountMinSketch"]):
    """Counts how often each item came, in `depth` rows of `width` counters.

    An answer is never too low, and is too high by more than 2 / width of the total with chance 2^-depth at most.
    With `decimals`, weights may have fractions, and are rounded to that many places.

    >>> CountMin().build(["a", "b", "a"], weights=[1, 2, 3]).query("a")
    4
    >>> CountMin(decimals=2).build(["a", "a"], weights=[22.96, 0.1]).query("a")
    23.06
    """

    width: int = 8192
    depth: int = 7
    seed: int | None = 9001  # None if the row seeds were sampled
    row_seeds: tuple[int, ...] = dataclasses.field(default=(), kw_only=True)
    family: Family | None = dataclasses.field(default=None, kw_only=True, compare=False)
    decimals: int = dataclasses.field(default=0, kw_only=True)
    fingerprint: bytes = dataclasses.field(default=b"", init=False)  # of the caller's family

    type_name = "count_min"

    def __post_init__(self) -> None:
        width, depth = _checked_shape(self.width, self.depth)
        if self.seed is None and self.row_seeds:
            seed = None
            row_seeds = tuple(checks.whole_number("a row seed", s, 0, checks.MAX_SEED) for s in self.row_seeds)
        else:
            seed = checks.whole_number("seed", self.seed, 0, checks.MAX_SEED)
            row_seeds = split_mix(seed, depth)
        if len(row_seeds) != depth or (self.row_seeds and tuple(self.row_seeds) != row_seeds):
            raise SketchError(f"row_seeds needs seed=None and one seed for each of the {depth} rows")
        _require_function("family", self.family)
        fingerprint = b"" if self.family is None else families.fingerprint(self.family, row_seeds, width)
        vars(self).update(width=width, depth=depth, seed=seed, row_seeds=row_seeds, fingerprint=fingerprint)
        vars(self).update(decimals=checks.whole_number("decimals", self.decimals, 0, MAX_DECIMALS))

    @classmethod
    def for_error(cls, epsilon: float, delta: float = 0.01, *, decimals: int = 0) -> Self:
        """The spec whose answers are too high by more than `epsilon` x total with chance at most `delta`.

        >>> CountMin.for_error(0.001)
        CountMin(width=2000, depth=7, seed=9001)
        """
        width, depth = 2 / checks.fraction("epsilon", epsilon), -math.log2(checks.fraction("delta", delta))
        if width > MAX_CELLS:
            raise SketchError(f"epsilon={epsilon} needs a table past the limit of {MAX_CELLS:,} cells")
        return cls(math.ceil(width), math.ceil(depth), decimals=decimals)

    @classmethod
    def sample(
        cls,
        width: int,
        depth: int,
        sample_seed: Callable[[], int] | None = None,
        family: Family | None = None,
        *,
        decimals: int = 0,
    ) -> Self:
        """A spec with row seeds drawn now: by one call of `sample_seed` a row, or from the operating system.

        `family(row_seed, hashes, width)` gives the column of each item hash in a uint64 array.
        """
        width, depth = _checked_shape(width, depth)
        _require_function("sample_seed", sample_seed)
        draw = sample_seed or functools.partial(secrets.randbits, 64)
        return cls(width, depth, None, row_seeds=tuple(draw() for _ in range(depth)), family=family, decimals=decimals)

    def __repr__(self) -> str:
        seeds = f"seed={self.seed}" + (f", row_seeds={self.row_seeds}" if self.seed is None else "")
        family = "" if self.family is None else f", family={self.family!r}"
        decimals = f", decimals={self.decimals}" if self.decimals else ""
        return f"CountMin(width={self.width}, depth={self.depth}, {seeds}{family}{decimals})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "decimals"}

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Version 0.1.0 would ignore a field that it does not know, so decimals go through a function that it lacks."""
        if self.decimals:
            return with_decimals, (with_decimals(self, 0), self.decimals)
        return super().__reduce_ex__(protocol)

    def columns(self, hashes: Words) -> Codes:
        """The column of each hash in the first row, then in the second, and so on. `hashes` is not empty."""
        if self.family is None:
            return families.built_in(families.built_in_keys(self.row_seeds), hashes, self.width)
        return np.concatenate([families.call(self.family, seed, hashes, self.width) for seed in self.row_seeds])

    @property
    def exact_limit(self) -> int:
        """About where a list of hashes and weights, when stored, grows as large as a table of small counts."""
        return self.width * self.depth // 8


def with_decimals(spec: CountMin, decimals: int) -> CountMin:
    """Pickles name this function, so it must stay here."""
    return dataclasses.replace(spec, decimals=decimals)


def _checked_shape(width: int, depth: int) -> tuple[int, int]:
    width, depth = (
        checks.whole_number("width", width, 1, MAX_CELLS),
        checks.whole_number("depth", depth, 1, MAX_DEPTH),
    )
    if width * depth > MAX_CELLS:
        raise SketchError(f"width x depth is {width * depth:,}, past the limit of {MAX_CELLS:,} cells")
    return width, depth


def _require_function(name: str, function: Any) -> None:
    if function is not None and not callable(function):
        raise TypeError(
            f"{name} must be a function, not the {type(function).__name__} {function!r}. "
            "For a fixed seed, use CountMin(width, depth, seed)"
        )
