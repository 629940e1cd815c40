"""A digest of each piece of state that a predictor can reach, to tell later which of them changed."""

import inspect
import pickle
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from tickgate_server.kaggle.paths import is_users_file

_SAMPLED_ROWS = 1000  # of a long frame or list
_SAMPLED_VALUES = 1 << 22  # of a large array


class Print(NamedTuple):
    """A value and where it is kept. It names no object, so that a copy of a predictor has the same prints."""

    holder: str
    name: str
    digest: int


def fingerprints(*roots: Any, ignoring: Callable[[Any], bool] = lambda value: False) -> set[Print]:
    """Follows the user's own functions and objects, through globals, closures and attributes.

    Args:
        ignoring: Says which values to leave out.
    """
    found: set[Print] = set()
    seen: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        if id(owner := waiting.pop()) in seen:
            continue
        seen[id(owner)] = owner
        kept = (part for part in _contents(owner) if not ignoring(part[2]))
        found |= {Print(holder, name, _digest(value, waiting)) for holder, name, value in kept}
    return found


def _is_users(thing: Any) -> bool:
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", ""))
    file = getattr(module, "__file__", None)
    name = getattr(module, "__name__", "")
    return name.partition(".")[0] not in sys.stdlib_module_names and (not file or is_users_file(file))


def _contents(owner: Any) -> Iterator[tuple[str, str, Any]]:
    if inspect.isfunction(owner):
        holder = owner.__qualname__
        parts = vars(owner) | {"defaults": (owner.__defaults__, owner.__kwdefaults__)}
        for name, cell in zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                parts[name] = cell.cell_contents
        if is_users_file(owner.__code__.co_filename):
            yield from _globals_used(owner.__globals__, _names(owner.__code__), set())
    elif inspect.ismethod(owner):
        holder, parts = owner.__qualname__, {"self": owner.__self__, "function": owner.__func__}
    elif inspect.isclass(owner):
        holder = owner.__qualname__
        parts = {name: getattr(value, "__func__", value) for name, value in vars(owner).items()}
        parts = {
            name: value for name, value in parts.items() if inspect.isfunction(value) or name[:2] != "__"
        }
        parts["bases"] = owner.__bases__
    elif _is_users(type(owner)):
        holder = type(owner).__qualname__
        slots = getattr(type(owner), "__slots__", ())
        parts = {name: getattr(owner, name, None) for name in slots} | getattr(owner, "__dict__", {})
        parts["class"] = type(owner)
        if isinstance(owner, dict | list | set | tuple):
            parts["items"] = list(owner.items() if isinstance(owner, dict) else owner)
    else:
        holder, parts = type(owner).__qualname__, {"its state": owner}
    yield from ((holder, name, value) for name, value in list(parts.items()))


def _globals_used(space: dict[str, Any], names: set[str], seen: set[int]) -> Iterator[tuple[str, str, Any]]:
    seen.add(id(space))
    for name in sorted(names & set(space)):
        value = space[name]
        if not isinstance(value, ModuleType):
            yield space.get("__name__", ""), name, value
        elif _is_users(value) and id(vars(value)) not in seen:
            yield from _globals_used(vars(value), names, seen)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(
        *(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


class _Digester(pickle.Pickler):
    """Nothing is ever unpickled: pickling is only a way to visit the state of any library's model."""

    def __init__(self, elsewhere: list[Any]) -> None:
        super().__init__(self, pickle.HIGHEST_PROTOCOL)
        self.value, self._elsewhere = 0, elsewhere

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if value is str or isinstance(value, ModuleType):
            return NotImplemented if value is str else (str, (value.__name__,))
        is_code = inspect.isfunction(value) or inspect.ismethod(value) or inspect.isclass(value)
        if is_code or _is_users(kind):
            if not is_code or inspect.ismethod(value) or _is_users(value):
                self._elsewhere.append(value)
            return str, (getattr(value, "__qualname__", kind.__qualname__) if is_code else kind.__qualname__,)
        library = kind.__module__.partition(".")[0]
        if library == "polars" and hasattr(value, "gather_every") and hasattr(value, "shape"):
            sample = value.gather_every(len(value) // _SAMPLED_ROWS + 1)
            return str, (value.shape, (sample if len(value.shape) == 2 else sample.to_frame()).rows())
        if library == "pandas" and hasattr(value, "iloc") and len(value) > 2 * _SAMPLED_ROWS:
            return str, (value.shape, value.iloc[:: len(value) // _SAMPLED_ROWS + 1])
        if kind.__name__ == "ndarray" and value.size > 2 * _SAMPLED_VALUES:
            return str, (value.shape, value.flat[:: value.size // _SAMPLED_VALUES + 1])
        with suppress(Exception):  # a lock, a file, or a model that lives in compiled code
            reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
            # Of the recipe to rebuild it, only the data matters.
            if not isinstance(reduced, str):
                return str, reduced[1], *reduced[2:5]
        return str, (kind.__qualname__,), getattr(value, "__dict__", None)


def _digest(value: Any, elsewhere: list[Any]) -> int:
    """The user's own functions and objects count only by name here, and are added to `elsewhere`."""
    if type(value) in (list, deque) and len(value) > 2 * _SAMPLED_ROWS:
        value = len(value), list(value)[:: -(len(value) // _SAMPLED_ROWS)]
    digester = _Digester(elsewhere)
    with suppress(Exception):  # what was digested up to there still tells much
        digester.dump(value)
    return digester.value
