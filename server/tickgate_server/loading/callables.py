"""Finds `predict` and `fit` on whatever the user handed over, and gives it its settings."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

from tickgate_core.errors import ErrorKind, PredictorError, UsageError, listed, option
from tickgate_core.task import Task
from tickgate_server import notices
from tickgate_server.loading.signatures import Function, accepts


def find_callables(
    target: Any, task: Task, settings: Mapping[str, Any], beside: Function | None = None
) -> tuple[Function, Function | None]:
    """`predict` and `fit`, if there is one.

    Args:
        target: A function, a bound method, an object or a class.
        task: Says how many arguments `predict` takes.
        settings: Keywords for a class's constructor, or else for `predict` and `fit`.
        beside: The `fit` of the module that `target` was found in.
    """
    if inspect.isclass(target):
        target, settings = construct(target, settings), {}
    if model := _adapted(target, task, settings):
        return model.predict, model.fit
    predict = target if callable(target) else getattr(target, "predict", None)
    if not callable(predict):
        raise PredictorError(
            f"the predictor must be callable, but is a {type(target).__name__}.", ErrorKind.STARTUP
        )
    fit = _find_fit(target, predict, beside)
    arguments = 1 + task.lag_frames
    for_predict = _taken(predict, settings, arguments)
    for_fit = _taken(fit, settings, 1) if fit else {}
    if unknown := [name for name in settings if name not in for_predict | for_fit]:
        raise _unknown_setting(predict, unknown[0], arguments)
    lags = ["lags"] if arguments == 2 else [f"lags_{number}" for number in range(1, arguments)]
    expected = f"a predictor that takes ({', '.join(['test', *lags])})"
    predict = _checked(predict, arguments, for_predict, expected)
    return predict, fit and _checked(fit, 1, for_fit, "fit(history)")


def _adapted(target: Any, task: Task, settings: Mapping[str, Any]) -> Any:
    """A predictor around a model of river or scikit-learn, if that is what `target` is."""
    if hasattr(target, "learn_one") and hasattr(target, "predict_one"):
        from tickgate_server.estimators.online import OnlineModel

        return OnlineModel(target, task, settings)
    fit, predict = (getattr(target, name, None) for name in ("fit", "predict"))
    is_like_scikit = hasattr(target, "get_params") and fit and not _takes_history(fit)
    if is_like_scikit and (not predict or (accepts(predict, 1) and "lags" not in _keywords(predict, 0))):
        from tickgate_server.estimators.scikit import Estimator

        return Estimator(target, task, settings)
    return None


def _find_fit(target: Any, predict: Function, beside: Function | None) -> Function | None:
    inner = _unwrapped(predict)
    methods = [getattr(owner, "fit", None) for owner in (target, inner, getattr(inner, "__self__", None))]
    if fit := next(filter(_takes_history, [*methods, beside or module_fit(target)]), None):
        return fit
    others = [*methods, inner.__globals__.get("fit") if inspect.isfunction(inner) else None]
    if any(inspect.isroutine(other) and accepts(other, 1) for other in others):
        notices.note("Its `fit` was not called. To have it called, name its parameter `history`.")
    return None


def _checked(function: Function, arguments: int, settings: Mapping[str, Any], expected: str) -> Function:
    """The function with its settings, once it is known to take them and so many arguments."""
    if not accepts(function, arguments, settings):
        raise PredictorError(f"expected {expected}, but found {_spell(function)}.", ErrorKind.STARTUP)
    return functools.partial(function, **settings) if settings else function


def construct(factory: Function, settings: Mapping[str, Any], *arguments: Any) -> Any:
    taken = _taken(factory, settings, len(arguments))
    if unknown := [name for name in settings if name not in taken]:
        raise _unknown_setting(factory, unknown[0], len(arguments))
    if not accepts(factory, len(arguments), settings):
        raise UsageError(f"{_spell(factory)} needs more arguments. Give them with {option('settings')}.")
    return factory(*arguments, **settings)


def module_fit(target: Any, module: object = None) -> Function | None:
    """The `fit(history)` that stands beside a function: in `module`, or where it was defined."""
    function = _unwrapped(target)
    home = getattr(function, "__globals__", {}) if inspect.isfunction(function) else {}
    return next(filter(_takes_history, [getattr(module, "fit", None), home.get("fit")]), None)


def _unwrapped(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(function) if inspect.isfunction(function) else function


def _parameters(function: Function) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled functions may have no signature to read
        return []


def _takes_history(fit: Any) -> bool:
    """Models have other methods called `fit`, which must be left alone."""
    return callable(fit) and [parameter.name for parameter in _parameters(fit)[:1]] == ["history"]


def _keywords(function: Function, positional: int) -> list[str]:
    """The names that it takes after so many positional arguments."""
    return [
        parameter.name
        for index, parameter in enumerate(_parameters(function))
        if parameter.kind is parameter.KEYWORD_ONLY
        or (parameter.kind is parameter.POSITIONAL_OR_KEYWORD and index >= positional)
    ]


def _taken(function: Function, settings: Mapping[str, Any], positional: int) -> dict[str, Any]:
    parameters, keywords = _parameters(function), _keywords(function, positional)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        keywords += list(set(settings) - {parameter.name for parameter in parameters[:positional]})
    return {name: value for name, value in settings.items() if name in keywords}


def _unknown_setting(function: Function, name: str, positional: int) -> UsageError:
    known = _keywords(function, positional)
    choice = f"It takes {listed(known, 12)}." if known else "Add it as a keyword, to a function or a class."
    return UsageError(f"The predictor takes no setting called {name!r}. {choice}")


def _spell(function: Function) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}{inspect.signature(function)}"
