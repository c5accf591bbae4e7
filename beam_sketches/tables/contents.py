"""What a sketch table's sketches are of, and which tables may be merged."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from beam_sketches import wire
from beam_sketches.core.spec import Spec
from beam_sketches.errors import IncompatibleSketches, SketchError
from beam_sketches.items import kinds as item_kinds
from beam_sketches.items.kinds import NO_KINDS, Kinds
from beam_sketches.jit.kernels import Ints
from beam_sketches.periods.period import Period
from beam_sketches.readers.names import renamed, same_names
from beam_sketches.readers.parquet_format import PERIOD, SKETCH
from beam_sketches.tables import time_ranges
from beam_sketches.tables.origin import Origin
from beam_sketches.tables.repeats import require_no_repeats

_SAME_COLUMNS = "Merge only tables of the same columns. If a column has only had its name changed, read with rename=."


@dataclasses.dataclass(frozen=True)
class Contents:
    """`item` is empty, and `weight` and `time` are None, also where the writer did not know its columns."""

    spec: Spec[Any]
    key: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    weight: str | None = None
    period: Period | None = None
    kinds: Kinds = NO_KINDS
    time: str | None = None
    window: str | None = None  # "rolling(7)" or "cumulative()", if that made each row hold several periods
    is_first_seen: bool = False
    span: tuple[int, int] | None = None  # for a shard, the starts of the first and the last period of the whole table
    origin: Origin = dataclasses.field(default=Origin(), compare=False, repr=False)

    @classmethod
    def asked_for(
        cls, spec: Any, item: Any, key: Any, weight: str | None, time: str | None, every: str | None, timezone: str
    ) -> Self:
        """The contents that the arguments of `SketchTable.build` describe. Raises if they cannot be built."""
        if not isinstance(spec, Spec):
            raise TypeError(f"spec must be a spec such as Kmv(), not the {type(spec).__name__} {spec!r}.")
        for argument, name in (("weight", weight), ("time", time)):
            if not isinstance(name, str | None):
                raise TypeError(f"{argument}= takes the name of one column, not {name!r}.")
        if weight is not None:
            spec.algorithm.require_weights()
        if (time is None) != (every is None):
            raise SketchError("time= names the column by which every= groups the rows. Give both or neither.")
        if every is None and timezone != "UTC":
            raise SketchError("timezone= has no effect without every=. Give both or neither.")
        period = None if every is None else Period.named(every, timezone)
        contents = cls(spec, key_names(key), names_of("item", item), weight, period, time=time)
        if not contents.item:
            raise SketchError("item= needs the name of at least one column.")
        return contents

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the table is built from, each once."""
        return list(dict.fromkeys([*self.key, *self.item, *(name for name in (self.weight, self.time) if name)]))

    @property
    def counted(self) -> str:
        """What was counted, in words."""
        return " and ".join(map(repr, self.item)) + (f" weighted by {self.weight!r}" if self.weight else "")

    def made_from(self, origin: Origin, starts: Ints | None) -> Self:
        """These contents with an origin, for rows whose periods have these starts."""
        if self.period and starts is not None and any(source.times is None for source in origin.sources):
            origin = origin.dated(time_ranges.of_periods(self.period, starts), self.time, self.period.timezone)
        return dataclasses.replace(self, origin=origin)

    def without_origin(self) -> Self:
        """These contents for the parts of a table that travel to workers, since an origin may be large."""
        return dataclasses.replace(self, origin=Origin())

    def renamed(self, rename: Mapping[str, str]) -> Self:
        """These contents with new names for the columns that `rename` lists."""
        if not rename:
            return self
        weight, time = (name and renamed([name], rename)[0] for name in (self.weight, self.time))
        key, item = key_names(renamed(self.key, rename)), tuple(renamed(self.item, rename))
        return dataclasses.replace(self, key=key, item=item, weight=weight, time=time)

    def require_time(self, time: str | None, name: str = "The table") -> None:
        """Raise if the periods are known to have been made by another column."""
        if time and self.time and not same_names([time], [self.time]):
            raise SketchError(
                f"{name} has the periods of the column {self.time!r}, so it cannot give those of {time!r}. "
                "Leave out time=, or sketch the data again by that column."
            )

    def longer_period(self, every: str | None, timezone: str | None, name: str = "The table") -> Period | None:
        """The period of a roll-up, by default in our own zone. Raises if our periods do not add up to it."""
        if every is None:
            if timezone is not None:
                raise SketchError("timezone= has no effect without every=. Give both or neither.")
            return None
        wanted = Period.named(every, timezone or (self.period.timezone if self.period else "UTC"))
        if not (self.period and self.period.may_add_up_to(wanted)):
            raise SketchError(
                f"{name} holds {self.period or 'no periods'}, so it cannot give {wanted}. "
                "Sketch the data again with those."
            )
        return wanted

    def require_separate_periods(self, done: str) -> None:
        """Raise if the rows of a key overlap. `done` says what then cannot be done with them, such as "stored"."""
        if self.window:
            raise SketchError(
                f"The rows of a {self.window} table overlap, so they cannot be {done}. "
                "Do that with the table that it was made from."
            )

    def require_plain(self, done: str) -> None:
        """Raise unless each row holds just the items of its key and period."""
        self.require_separate_periods(done)
        if self.is_first_seen:
            raise SketchError(
                f"The rows of a first_seen() table cannot be {done}, since an item that is new to one key or table "
                "may be old in another. Do that with the table that it was made from, and call first_seen() after it."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # A caller's hash family may be a lambda, which plain pickling refuses and the message of a sketch carries.
        fields = {name: value for name, value in vars(self).items() if name != "spec"}
        return _unpickled, (wire.pack(self.spec.merge([])), fields)


def _unpickled(empty_sketch: bytes, fields: dict[str, Any]) -> Contents:
    return Contents(wire.unpack(empty_sketch).spec, **fields)


def names_of(argument: str, names: Any) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    listed = (names,) if isinstance(names, str) else tuple(names) if isinstance(names, Sequence) else (names,)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{argument}= takes the name of a column or a sequence of names, not {names!r}.")
    return listed


def key_names(key: Any) -> tuple[str, ...]:
    names = names_of("key", key)
    if len({name.casefold() for name in (*names, PERIOD, SKETCH)}) < len(names) + 2:
        raise SketchError(f"The key columns {names} must differ from each other, {PERIOD!r} and {SKETCH!r}.")
    return names


def common_contents(tables: Sequence[tuple[str, Contents]], allow_repeats: bool = False) -> Contents:
    """What these named tables all hold, with the first one's key and period. Raises if merging them would mislead."""
    first = tables[0]
    named = next((table for table in tables if table[1].item), first)
    timed = next((table for table in tables if table[1].period), first)
    clocked = next((table for table in tables if table[1].time), first)
    by_kinds: dict[Kinds, tuple[str, Contents]] = {}
    for table in tables:
        ours = table[1]
        if ours.spec != first[1].spec:
            raise _differ(first, table, "spec", lambda c: c.spec, "Build both with the same sizes and seed.")
        if ours.item and not same_names([*ours.item, ours.weight or ""], [*named[1].item, named[1].weight or ""]):
            raise _differ(named, table, "what they count", lambda c: c.counted, _SAME_COLUMNS)
        if ours.time and not same_names([ours.time], [clocked[1].time or ""]):
            raise _differ(clocked, table, "their time column", lambda c: repr(c.time), _SAME_COLUMNS)
        if ours.period and timed[1].period and ours.period.timezone != timed[1].period.timezone:
            raise _differ(timed, table, "time zone", lambda c: c.period, "Build both with the same timezone=.")
        by_kinds.setdefault(ours.kinds, table)
        for other in by_kinds.values():
            try:
                item_kinds.require_common(other[1].kinds, ours.kinds)
            except IncompatibleSketches:
                remedy = "One id would count twice. If all are whole numbers, read the text again with integers=."
                raise _differ(other, table, "the kind of item", _describe_kinds, remedy) from None
    if not (allow_repeats or first[1].spec.algorithm.ignores_repeats):
        require_no_repeats([(name, contents.origin) for name, contents in tables])
    return dataclasses.replace(
        first[1],
        item=named[1].item,
        weight=named[1].weight,
        kinds=frozenset().union(*by_kinds),
        time=clocked[1].time,
        origin=Origin.of_all(contents.origin for _, contents in tables),
    )


def _describe_kinds(contents: Contents) -> str:
    return " or ".join(sorted(item_kinds.describe(contents.kinds)))


def _differ(
    a: tuple[str, Contents], b: tuple[str, Contents], what: str, show: Callable[[Contents], object], remedy: str
) -> IncompatibleSketches:
    return IncompatibleSketches(
        f"The sketch tables differ in {what}: {a[0]} has {show(a[1])}, and {b[0]} has {show(b[1])}. {remedy}"
    )
