"""Makes a command's arguments and flags from the signature and docstring of its Python twin."""

import ast
import inspect
import os
from typing import Any, get_args

import click

from tickgate.running.options import WITHOUT_FLAGS, descriptions
from tickgate_core.calendar import Days

_ARGUMENTS = ("predictor", "predictors", "run", "runs", "other", "others", "folder", "submission", "solution")
_WORDS = {"true": "True", "false": "False", "none": "None"}


def parameters_of(twin: Any) -> tuple[list[click.Parameter], list[str]]:
    """The parameters, and a paragraph of help on each argument, since click has none for those."""
    given = inspect.signature(twin).parameters
    texts = {name: " ".join(text.replace("`", "").split()) for name, text in descriptions(twin).items()}
    parameters: list[click.Parameter] = [
        _argument(one) if name in _ARGUMENTS else _flag(one, texts.get(name), sweeps="predictors" in given)
        for name, one in given.items()
        if name not in WITHOUT_FLAGS
    ]
    return parameters, [f"{name.upper()}: {texts.get(name)}" for name in given if name in _ARGUMENTS]


def _argument(parameter: inspect.Parameter) -> click.Argument:
    if parameter.default is not parameter.empty:
        return click.Argument([parameter.name], required=False, default=parameter.default)
    is_optional = parameter.kind is parameter.VAR_POSITIONAL
    count = -1 if is_optional or parameter.name == "predictors" else 1
    return click.Argument([parameter.name], required=not is_optional, nargs=count)


def _flag(parameter: inspect.Parameter, help: str | None, sweeps: bool) -> click.Option:
    name, default = parameter.name, parameter.default
    flag = "--" + name.replace("_", "-")
    more: dict[str, Any] = _type_of(parameter)
    if default is parameter.empty:
        more["required"] = True
    if name == "settings":
        flag, metavar = "--set", "NAME=VALUE[,VALUE...]" if sweeps else "NAME=VALUE"
        more = {"multiple": True, "callback": _sweeps if sweeps else _settings, "metavar": metavar}
    elif name in ("data", "trust"):
        more |= {"multiple": True, "callback": _one_or_several if name == "data" else None}
    elif isinstance(default, bool):
        flag, more = f"{flag}/--no-{flag[2:]}" if default else flag, {"is_flag": True, "default": default}
    elif default not in (None, parameter.empty):
        more |= {"default": default, "show_default": True}
    return click.Option([flag, name], help=help, **more)


def _type_of(parameter: inspect.Parameter) -> dict[str, Any]:
    kinds = {parameter.annotation, *get_args(parameter.annotation)}
    if parameter.annotation == Days:
        return {"metavar": "FIRST:LAST"}
    if str in kinds:
        return {"metavar": "PATH" if os.PathLike[str] in kinds and parameter.name != "task" else None}
    return {"type": int, "metavar": "N"} if int in kinds else {"type": float, "metavar": "X"}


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
