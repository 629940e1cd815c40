"""Carries a callable, perhaps defined in a notebook, to a process of its own."""

import pickle
import sys
from pathlib import Path
from typing import Any

from tickgate_core.errors import UsageError
from tickgate_server.loading.callables import Function, module_fit


class Parcel:
    """A predictor as it was when it was packed. Only `open` runs any of the user's code."""

    def __init__(self, predictor: Any) -> None:
        import cloudpickle

        self.__qualname__ = getattr(predictor, "__qualname__", type(predictor).__name__)
        self._path = [str(Path(entry).absolute()) for entry in sys.path]
        try:
            # In one piece, so that `fit` and `predict` still share their globals.
            self._content = cloudpickle.dumps((predictor, module_fit(predictor)))
        except Exception as error:
            raise UsageError(
                f"{self.__qualname__} cannot be copied to a process of its own: {error}. "
                "Pass a class that creates that part itself, or the name of a file."
            ) from error

    def open(self) -> tuple[Any, Function | None]:
        """The predictor, and the `fit` that stood beside it."""
        sys.path[:] = dict.fromkeys([*self._path, *sys.path])
        predictor, fit = pickle.loads(self._content)
        return predictor, fit


def portable(predictor: Any) -> str | Parcel:
    return predictor if isinstance(predictor, str | Parcel) else Parcel(predictor)
