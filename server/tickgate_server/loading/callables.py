"""Finds `predict` and `fit` on whatever the user handed over."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from tickgate_core.errors import ErrorKind, PredictorError
from tickgate_server.handler import Predictor


def as_predictor(target: Any, module: object = None, *, submission: bool = False) -> Predictor:
    """`target` is a function, a bound method, an object, or a class that takes no arguments."""
    if inspect.isclass(target):
        target = target()
    predict = target if callable(target) else getattr(target, "predict", None)
    if not callable(predict):
        raise PredictorError(
            f"the predictor must be callable, but is a {type(target).__name__}.", ErrorKind.STARTUP
        )
    if not _accepts(predict, 2):
        found = f"{getattr(predict, '__name__', 'it')}{inspect.signature(predict)}"
        raise PredictorError(
            f"expected a predictor that takes (test, lags), but found {found}.", ErrorKind.STARTUP
        )

    owners = [target, getattr(predict, "__self__", None)]
    if inspect.isfunction(predict) and module is not None:
        owners += [module, sys.modules.get(predict.__module__)]
    fits: list[Any] = [getattr(owner, "fit", None) for owner in owners]
    return Predictor(predict, next((fit for fit in fits if _takes_history(fit, submission)), None))


def _takes_history(fit: Any, submission: bool) -> bool:
    """Models have other methods called `fit`, and on Kaggle nothing calls one that a submission has."""
    if not (inspect.isfunction(fit) or inspect.ismethod(fit)) or not _accepts(fit, 1):
        return False
    names = list(inspect.signature(fit).parameters)
    return names[0] == "history" or (len(names) == 1 and not submission)


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # compiled functions may have no signature to read
        pass
    return True
