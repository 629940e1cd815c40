"""What the commands have in common: printing, and the one place where errors become exits."""

import functools
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import click
import msgspec

from tickgate_core.errors import FLAGS_VARIABLE, BaseTickgateError, InterruptError, printable

Function = Callable[..., Any]


def command(function: Function) -> click.Command:
    """A command whose function returns a result with `to_dict`, `__str__`, and `status` in the dict."""

    @functools.wraps(function)
    def invoke(as_json: bool, **arguments: Any) -> None:
        os.environ[FLAGS_VARIABLE] = "1"
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as nohup leaves it
                signal.signal(number, signal.default_int_handler)
        if as_json:  # whatever else is printed, by a predictor too, goes to standard error
            json_output = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)
        result, error = _attempt(function, arguments)
        if error:
            click.echo(f"tickgate: {'failed ' if error.batch else ''}{error}", err=True)
        document = result.to_dict() if result else {"status": "failed", "error": error and error.record()}
        if as_json:
            with json_output:
                print(json.dumps(msgspec.to_builtins(document), indent=2), file=json_output)
        elif result:
            click.echo(str(result))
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
