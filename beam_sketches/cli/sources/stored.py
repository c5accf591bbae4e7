"""Stored sketch tables, which are rolled up to the groups and periods that were asked for."""

import dataclasses
from typing import Any

from beam_sketches.cli import messages
from beam_sketches.cli.commands import COMMANDS, Command
from beam_sketches.cli.file_groups import PATH, with_file_key
from beam_sketches.cli.request import flag
from beam_sketches.cli.sources.base import Source
from beam_sketches.core.spec import Spec
from beam_sketches.errors import SketchError
from beam_sketches.readers.names import same_names
from beam_sketches.tables.building import merge_rows
from beam_sketches.tables.stored import StoredTables
from beam_sketches.tables.table import SketchTable

_FOR_DATA = (
    "null",
    "integers",
    "encoding",
    "time_format",
    "explode",
    "optional",
    "delimiter",
    "quote",
    "escape",
    "names",
)
_SIZES = ("error", "k", "capacity", "width", "depth", "seed", "decimals")


class Stored(Source):
    def __init__(self, command: Command) -> None:
        super().__init__(command)
        request = self.request
        for field in filter(request.given, _FOR_DATA):
            raise SketchError(
                f"{flag(field)} says how to read data, but a sketch table is read as it is. Leave it out."
            )
        if request.timezone and not request.every:
            raise SketchError("Without --every, a sketch table's times are in its own zone. Leave out --timezone.")
        self._stored = StoredTables(
            request.files,
            key=self.key,
            roll_up=True,
            every=request.every and request.every.value,
            timezone=request.timezone,
            path_column=PATH if command.groups_by_file else None,
            rename=request.renamed,
            allow_repeats=request.allow_repeats,
            where=request.where,
            since=request.since,
            until=request.until,
            time=request.time,
        )
        stored = self._stored.contents
        self._require_fit(stored.spec)
        asked = [*(request.item or stored.item), request.weight or stored.weight or ""]
        if stored.item and not same_names(asked, [*stored.item, stored.weight or ""]):
            raise SketchError(f"The table counts {stored.counted} and nothing else. Leave out --item and --weight.")
        self.contents = dataclasses.replace(stored, key=self.key_names)
        self.span = self._stored.span

    def table(self) -> SketchTable:
        return SketchTable(self.contents, merge_rows(self._stored.parts(), self.contents, self.command.watch))

    def shards(self, pipeline: Any) -> tuple[Any, Any]:
        import apache_beam as beam

        from beam_sketches.io.read_sketches import ReadSketchTables

        shards = pipeline | ReadSketchTables(self._stored)
        return shards | "NameKey" >> beam.Map(with_file_key) if self.command.groups_by_file else shards, None

    def warn_of_no_rows(self) -> None:
        if given := list(filter(self.request.given, ("where", "since", "until"))):
            messages.say(f"Warning: No row of the sketch tables meets {' and '.join(map(flag, given))}.")

    def _require_fit(self, spec: Spec[Any]) -> None:
        """Raise unless the stored sketches can answer the command, at any size that it names."""
        name, views = self.command.name, spec.algorithm.views()
        if self.command.view() not in views:
            others = "` and `".join(command.name for command in COMMANDS if command.view() in views)
            answered = f"answer `{others}` but not" if others else "do not answer"
            raise SketchError(
                f"The table holds {type(spec).__name__} sketches, which {answered} `{name}`. "
                f"Run `{name}` with --save on the data."
            )
        for field in filter(self.request.given, _SIZES):
            if getattr(self.request, field) != _sizes(spec).get(field) and self.command.spec() != spec:
                raise SketchError(
                    f"The table holds sketches of {spec}, which {flag(field)} cannot change. Leave it out."
                )


def _sizes(spec: Spec[Any]) -> dict[str, Any]:
    """The fields of a spec, and of the specs within it."""
    sizes: dict[str, Any] = {}
    for name, value in vars(spec).items():
        sizes |= _sizes(value) if isinstance(value, Spec) else {name: value}
    return sizes
