"""What the commands have in common: printing, and the one place where errors become exits."""

import json
import os
import signal
import sys
from typing import Any

import click
import msgspec

import tickgate
from tickgate.cli.flags import parameters_of
from tickgate_core.errors import FLAGS_VARIABLE, BaseTickgateError, InterruptError, printable


class Command(click.Command):
    """It takes the parameters of its Python twin: by default, the function of `tickgate` that has its name.

    Its own function returns a result with `__str__` and `to_dict`, whose `status` may be "failed".
    """

    def __init__(self, *arguments: Any, twin: Any = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._twin = twin

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self.params:  # only now, so that a command imports no other's libraries
            self.params, on_arguments = parameters_of(self._twin or self._imported_twin())
            self.params.append(click.Option(["--json"], is_flag=True, help="Print one JSON document."))
            self.help = "\n\n".join([self.help or "", *on_arguments])
        return super().get_params(ctx)

    def invoke(self, ctx: click.Context) -> None:
        os.environ[FLAGS_VARIABLE] = "1"
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as nohup leaves it
                signal.signal(number, signal.default_int_handler)
        if as_json := ctx.params.pop("json"):
            json_output = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)  # whatever else is printed, by a predictor too, goes to standard error
        result, error = self._attempt(ctx)
        if error:
            click.echo(f"tickgate: {'failed ' if error.batch else ''}{error}", err=True)
        document = result.to_dict() if result else {"status": "failed", "error": error and error.record()}
        if as_json:
            with json_output:
                print(json.dumps(msgspec.to_builtins(document), indent=2), file=json_output)
        elif result:
            click.echo(str(result))
        sys.exit(error.exit_status if error else int(document.get("status") == "failed"))

    def _imported_twin(self) -> Any:
        try:
            return getattr(tickgate, str(self.name))
        except BaseTickgateError as error:  # a library that it needs is broken
            raise click.UsageError(str(error)) from error
        except KeyboardInterrupt:
            sys.exit(InterruptError.exit_status)

    def _attempt(self, ctx: click.Context) -> tuple[Any, BaseTickgateError | None]:
        try:
            return super().invoke(ctx), None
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
