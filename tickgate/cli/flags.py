"""Makes a command's flags from its class of options."""

import ast
import inspect
from collections.abc import Callable, Collection
from typing import Any, get_args

import click

from tickgate.running.options import Help, declared

Function = Callable[..., Any]
_WORDS = {"true": "True", "false": "False", "none": "None"}


def flags(
    options: type, only: Collection[str] = (), *, sweeps: bool = False
) -> Callable[[Function], Function]:
    """A decorator that adds a flag for each option, or for those named in `only`."""

    def decorate(function: Function) -> Function:
        for parameter, help in reversed(declared(options)):
            is_argument = parameter.name in ("predictor", "predictors")
            if help.has_flag and not is_argument and (not only or parameter.name in only):
                function = _flag(parameter, help, sweeps)(function)
        return function

    return decorate


def _flag(parameter: inspect.Parameter, help: Help, sweeps: bool) -> Callable[[Function], Function]:
    name, default = parameter.name, parameter.default
    flag = "--" + name.replace("_", "-")
    shared: dict[str, Any] = {"help": help.text, "metavar": help.metavar}
    more: dict[str, Any] = {"required": True} if default is parameter.empty else {}
    if name == "settings":
        flag, more = "--set", {"multiple": True, "callback": _sweeps if sweeps else _settings}
        shared["help"] = help.text + (
            " Several values, with commas between them, are a sweep." if sweeps else ""
        )
    elif name == "data":
        more |= {"multiple": True, "callback": _one_or_several}
    elif name == "trust":
        more = {"multiple": True}
    elif isinstance(default, bool):
        flag, more = f"{flag}/--no-{flag[2:]}" if default else flag, {"is_flag": True, "default": default}
    else:
        kinds = {parameter.annotation, *get_args(parameter.annotation)} - {type(None)}
        more["type"] = str if str in kinds else int if int in kinds else float
        more |= {} if default in (None, parameter.empty) else {"default": default, "show_default": True}
    return click.option(flag, name, **shared | more)


def _one_or_several(context: click.Context, option: click.Parameter, paths: tuple[str, ...]) -> Any:
    return paths if len(paths) > 1 else next(iter(paths), None)


def _settings(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    return {name: _literal(text) for name, text in map(_split, pairs)}


def _sweeps(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for name, text in map(_split, pairs):
        together = _literal(f"[{text}]")  # so that a comma within brackets or quotes separates nothing
        each = together if isinstance(together, list) and together else map(_literal, text.split(","))
        values.setdefault(name, []).extend(each)
    return values


def _split(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if not (equals and name.strip().isidentifier()):
        raise click.BadParameter(f"write NAME=VALUE, not {pair!r}.")
    return name.strip(), text


def _literal(text: str) -> Any:
    """A number, truth value, list or the like if the text spells one, and otherwise the text."""
    try:
        return ast.literal_eval(_WORDS.get(text.lower(), text))
    except (ValueError, SyntaxError):
        return text
