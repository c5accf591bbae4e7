"""What the commands on sets of distinct items have in common."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import beam_sketches
from beam_sketches.cli.commands.base import Command

if TYPE_CHECKING:
    from beam_sketches.core.spec import Spec


class OnSets(Command):
    options: ClassVar[tuple[str, ...]] = ("k", "sketches", "confidence")

    def spec(self) -> Spec[Any]:
        kmv, error = beam_sketches.Kmv, self.request.error
        sized = kmv.for_error(error, 1 - self.request.confidence) if error else kmv()
        return dataclasses.replace(sized, **self.sizes("k", "seed"))

    @classmethod
    def view(cls) -> type[Any]:
        from beam_sketches.kmv.column import KmvColumn

        return KmvColumn
