"""What a `predictor` argument names, and how a callable gets to a process of its own."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tickgate_server as server
from tickgate_core.errors import UsageError, option
from tickgate_core.predictor import PredictorSpec


def parse_predictor(given: Any) -> PredictorSpec:
    if given is None or isinstance(given, str | os.PathLike):
        return PredictorSpec.parse("zero" if given is None else os.fspath(given))
    name = getattr(given, "__qualname__", type(given).__name__)
    return PredictorSpec("callable", name.rpartition("<locals>.")[2], content=given)


def copied(predictor: PredictorSpec, settings: Mapping[str, Any], *, seeded: bool = False) -> PredictorSpec:
    """A callable as it is now, with its settings. A predictor that has a name is returned as it is.

    With `seeded`, its process also gets the global random generators as they stand here.
    """
    if predictor.kind != "callable":
        return predictor
    from tickgate_core import library_state, pickling

    try:
        # In one piece, so that whatever the three share, they still share.
        parts = predictor.content, server.module_fit(predictor.content), dict(settings)
        states = library_state.read_states(library_state.SETTINGS + library_state.SEEDS * seeded)
        content = pickling.dumps((*parts, states))
    except Exception as error:
        raise UsageError(
            f"{predictor.name} cannot be copied to a process of its own: {error}. Pass a class that creates "
            f"that part itself, or the name of a file. A single run also takes {option('keep_state', True)}, "
            "which runs it in place."
        ) from error
    return replace(predictor, kind="copy", content=content)
