"""The four commands: their help, and which options of `Request` each takes."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import typer

from beam_sketches.cli.request import Request


class Command(NamedTuple):
    summary: str
    own_options: tuple[str, ...]
    examples: tuple[str, ...]


COMMANDS = {
    "distinct": Command(
        "How many different items there are.",
        ("k", "sketches", "confidence"),
        (
            "visits.csv --item user",
            "visits.csv --item user --by site --time when --every day --save days.parquet",
            "days.parquet --every month",
        ),
    ),
    "top": Command(
        "Which items are the heaviest.",
        ("n", "weight", "capacity", "width", "depth"),
        ("visits.csv --item page -n 3", "visits.csv --item page --weight bytes --by site --format csv"),
    ),
    "count": Command(
        "How often the given items occur.",
        ("of", "weight", "width", "depth", "confidence"),
        ("visits.csv --item page --of /home --of /cart", "visits.csv --item site --item page --of shop,/home"),
    ),
    "overlap": Command(
        "How many items each pair of groups, or of FILEs, shares.",
        ("k", "sketches", "confidence"),
        ("visits.csv --item user --by site", "visits.csv buyers.csv --item user"),
    ),
}
_ABOUT = "Count distinct and frequent items in Parquet, CSV, JSON Lines and text files, with error bounds."
_BEAM = "Options after -- go to Beam, as in: -- --runner=FlinkRunner --temp_location=s3://bucket/tmp"


def make_app(run: Callable[[Request], None], beam_arguments: Sequence[str]) -> typer.Typer:
    """The command line, which calls `run` with what was asked."""
    firsts = [f"{name} {command.examples[0]}" for name, command in COMMANDS.items()]
    app = typer.Typer(
        help=_ABOUT,
        epilog=_epilog(firsts),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name, command in COMMANDS.items():
        epilog = _epilog([f"{name} {example}" for example in command.examples])
        app.command(name, help=command.summary, epilog=epilog)(_function(name, run, beam_arguments))
    return app


def _epilog(examples: list[str]) -> str:
    # "\b" keeps a paragraph's lines as they are.
    return "\n".join(["\b", "Examples:", *(f"  beam-sketches {example}" for example in examples), "", "\b", _BEAM])


def _function(name: str, run: Callable[[Request], None], beam_arguments: Sequence[str]) -> Any:
    """A function whose signature, which is what Typer reads, has the fields that this command takes."""

    def function(**arguments: Any) -> None:
        run(Request(name, beam_arguments, **arguments))

    not_shared = {option for command in COMMANDS.values() for option in command.own_options}
    left_out = {"command", "beam_arguments", *not_shared} - set(COMMANDS[name].own_options)
    parameters = [p for p in inspect.signature(Request).parameters.values() if p.name not in left_out]
    function.__annotations__ = {p.name: p.annotation for p in parameters}
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return function
