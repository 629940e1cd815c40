"""What libraries keep in globals, which a predictor would lose in another process or thread."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

SEEDS = ("random", "numpy.random", "torch")
SETTINGS = ("numpy", "sklearn")  # each thread has its own
_GETTERS_AND_SETTERS = {
    "random": ("getstate", "setstate"),
    "numpy.random": ("get_state", "set_state"),
    "torch": ("get_rng_state", "set_rng_state"),
    "numpy": ("geterr", "seterr"),
    "sklearn": ("get_config", "set_config"),
}
_SLOW_TO_IMPORT = ("torch", "sklearn")


def read_states(names: Iterable[str] = SETTINGS) -> dict[str, Any]:
    loaded = [name for name in names if name in sys.modules]
    return {name: getattr(sys.modules[name], _GETTERS_AND_SETTERS[name][0])() for name in loaded}


def read_pandas_options() -> dict[str, Any]:
    """Those that can change a result, if they are not at their defaults."""
    if not (pandas := sys.modules.get("pandas")):
        return {}
    changed: dict[str, Any] = {}
    names = [f"{group}.{key}" for group in ("mode", "future") for key in dir(getattr(pandas.options, group))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that some are deprecated
        for name in names:
            with pandas.option_context(name, value := pandas.get_option(name)):
                pandas.reset_option(name)
                if pandas.get_option(name) != value:
                    changed[name] = value
    return changed


def set_pandas_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        import_module("pandas").set_option(name, value)


def set_states(states: Mapping[str, Any]) -> None:
    """A large library that the predictor has not loaded is left alone."""
    for name, state in states.items():
        if name in sys.modules or name not in _SLOW_TO_IMPORT:
            setter = getattr(import_module(name), _GETTERS_AND_SETTERS[name][1])
            if name in SETTINGS:
                setter(**state)
            else:
                setter(state)
