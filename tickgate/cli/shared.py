"""What the commands have in common: options, printing, and the one place where errors become exits."""

import ast
import functools
import json
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import Any

import click
import msgspec

from tickgate_core.errors import BaseTickgateError, InterruptError, printable

Function = Callable[..., Any]
_KEYWORD = re.compile(r"`([a-z_]+)=([^`\n]*)`")
_WORDS = {"true": "True", "false": "False", "none": "None"}


def options(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    return lambda function: functools.reduce(
        lambda inner, outer: outer(inner), reversed(decorators), function
    )


def data(**more: Any) -> Callable[[Function], Function]:
    def one_or_two(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> Any:
        if len(paths) > 2:
            raise click.BadParameter("give one path, or two: test, then lags.")
        return paths if len(paths) == 2 else next(iter(paths), None)

    return click.option("--data", metavar="PATH", multiple=True, callback=one_or_two, **more)


def split_setting(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if not (equals and name.strip().isidentifier()):
        raise click.BadParameter(f"write NAME=VALUE, not {pair!r}.")
    return name.strip(), text


def literal(text: str) -> Any:
    """A number, truth value, list or the like if the text spells one, and otherwise the text."""
    try:
        return ast.literal_eval(_WORDS.get(text.lower(), text))
    except (ValueError, SyntaxError):
        return text


def with_flags(text: str) -> str:
    """Messages name options as Python's keywords. This respells them for the command line."""

    def flag(match: re.Match[str]) -> str:
        name, value = "set" if match[1] == "settings" else match[1].replace("_", "-"), match[2].strip("'")
        return {"": f"--{name}", "True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")

    return _KEYWORD.sub(flag, text)


days = options(
    click.option(
        "--days", metavar="FIRST:LAST", help="Inclusive, in the data's own dates. Either end may be left out."
    ),
    click.option(
        "--warmup-days", type=int, default=0, metavar="N", help="Leave the first N of them unscored."
    ),
)
task = click.option(
    "--task",
    metavar="NAME|FILE",
    help="jane-street, hull, mitsui or a TOML file. [default: as the data suggests]",
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda context, option, pairs: {name: literal(text) for name, text in map(split_setting, pairs)},
    help="A keyword for the predictor's class or function.",
)
kaggle_input = click.option("--kaggle-input", metavar="DIR", help="The folder that stands for /kaggle/input.")
stage = options(
    kaggle_input,
    click.option("--kaggle-lib", metavar="DIR", help="Utility scripts, which a submission imports by name."),
    click.option("--working", metavar="DIR", help="Start a submission's /kaggle/working as a copy of this."),
)
mounts = click.option(
    "--mounts/--no-mounts",
    default=True,
    help="Give the predictor real /kaggle folders, or rewrite its paths.",
)
timeouts = options(
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="For each batch but the first. [default: the task's]"
    ),
    click.option(
        "--startup-timeout", type=float, metavar="SECONDS", help="To start serving. [default: the task's]"
    ),
    click.option(
        "--total-timeout", type=float, metavar="SECONDS", help="For the whole run. [default: the task's]"
    ),
)
budget = options(
    click.option(
        "--horizon-days",
        type=int,
        metavar="N",
        help="Project time and memory to N days. [default: the task's]",
    ),
    click.option(
        "--unscored-days", type=int, metavar="N", help="How many of those are unscored. [default: 0]"
    ),
    click.option(
        "--memory-gb", type=float, metavar="GB", help="The cap for projected memory. [default: the task's]"
    ),
)


def command(function: Function) -> click.Command:
    """A command whose function returns a result with `to_dict`, `__str__`, and `status` in the dict."""

    @functools.wraps(function)
    def invoke(as_json: bool, **arguments: Any) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as nohup leaves it
                signal.signal(number, signal.default_int_handler)
        if as_json:  # whatever else is printed, by a predictor too, goes to standard error
            json_output = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)
        result, error = _attempt(function, arguments)
        if error:
            click.echo(with_flags(f"tickgate: {'failed ' if error.batch else ''}{error}"), err=True)
        document = result.to_dict() if result else {"status": "failed", "error": error and error.record()}
        if as_json:
            with json_output:
                print(with_flags(json.dumps(msgspec.to_builtins(document), indent=2)), file=json_output)
        elif result:
            click.echo(with_flags(str(result)))
        sys.exit(error.exit_status if error else int(document.get("status") == "failed"))

    decorated = click.command()(invoke)
    decorated.params.append(
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document.")
    )
    return decorated


def _attempt(function: Function, arguments: dict[str, Any]) -> tuple[Any, BaseTickgateError | None]:
    try:
        return function(**arguments), None
    except BaseTickgateError as error:
        return error.run, error
    except KeyboardInterrupt:
        return None, InterruptError("interrupted.")


class Printed:
    """A result that is a line of text and a few fields."""

    def __init__(self, text: str, **fields: Any) -> None:
        self._text, self._fields = text, fields

    def to_dict(self) -> dict[str, Any]:
        return self._fields

    def __str__(self) -> str:
        return printable(self._text)
