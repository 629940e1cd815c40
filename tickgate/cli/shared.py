"""What the commands have in common: options, printing, and the one place where errors become exits."""

import functools
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import click

from tickgate_protos.errors import InterruptError, TickgateError, printable

Function = Callable[..., Any]


def options(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    return lambda function: functools.reduce(
        lambda inner, outer: outer(inner), reversed(decorators), function
    )


days = options(
    click.option(
        "--days", metavar="FIRST:LAST", help="Inclusive, in the data's own dates. Either end may be left out."
    ),
    click.option(
        "--warmup-days", type=int, default=0, metavar="N", help="Leave the first N of them unscored."
    ),
)
task = click.option("--task", metavar="FILE", help="A TOML file for a task other than Jane Street's.")
kaggle_input = click.option("--kaggle-input", metavar="DIR", help="The folder that stands for /kaggle/input.")
timeouts = options(
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="For each batch but the first. [default: 60]"
    ),
    click.option("--startup-timeout", type=float, metavar="SECONDS", help="To start serving. [default: 900]"),
    click.option(
        "--total-timeout", type=float, metavar="SECONDS", help="For the whole run. [default: 28800]"
    ),
)
budget = options(
    click.option(
        "--horizon-days", type=int, metavar="N", help="Project time and memory to N days. [default: 120]"
    ),
    click.option(
        "--unscored-days", type=int, metavar="N", help="How many of those are unscored. [default: 0]"
    ),
    click.option("--memory-gb", type=float, metavar="GB", help="The cap for projected memory. [default: 30]"),
)


def command(function: Function) -> click.Command:
    """A command whose function returns a result with `to_dict`, `__str__`, and `status` in the dict."""

    @functools.wraps(function)
    def invoke(as_json: bool, **arguments: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if as_json:  # whatever else is printed, by a predictor too, goes to standard error
            json_output = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)
        result, error = _attempt(function, arguments)
        if error:
            click.echo(f"tickgate: {'failed ' if error.batch else ''}{error}", err=True)
        document = result.to_dict() if result else {"status": "failed", "error": error and error.to_dict()}
        if as_json:
            with json_output:
                print(json.dumps(document, indent=2), file=json_output)
        elif result:
            click.echo(result)
        sys.exit(error.exit_status if error else int(document.get("status") == "failed"))

    decorated = click.command()(invoke)
    decorated.params.append(
        click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document.")
    )
    return decorated


def _attempt(function: Function, arguments: dict[str, Any]) -> tuple[Any, TickgateError | None]:
    try:
        return function(**arguments), None
    except TickgateError as error:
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
