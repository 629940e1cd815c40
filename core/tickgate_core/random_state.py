"""Carries the global random generators to another process, so that the caller's seeds hold there."""

import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

_GETTERS_AND_SETTERS = {
    "random": ("getstate", "setstate"),
    "numpy.random": ("get_state", "set_state"),
    "torch": ("get_rng_state", "set_rng_state"),
}


def read_states() -> dict[str, Any]:
    loaded = [name for name in _GETTERS_AND_SETTERS if name in sys.modules]
    return {name: getattr(sys.modules[name], _GETTERS_AND_SETTERS[name][0])() for name in loaded}


def set_states(states: Mapping[str, Any]) -> None:
    for name, state in states.items():
        getattr(import_module(name), _GETTERS_AND_SETTERS[name][1])(state)
