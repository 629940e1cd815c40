"""Copies an object to another process, together with the user's own modules as they stand in memory.

cloudpickle alone would have that process import each module from its file, and lose `model.K = 2`. Told to
copy a module, it would give the module and its functions separate globals. Here they keep sharing them.
"""

import functools
import io
import linecache
import marshal
import os
import pickle
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from tickgate_core import library_state
from tickgate_core.users_code import is_users_file

_IDENTITY = ("__file__", "__package__", "__path__")
_OF_PYTHON = re.compile(r"__(name|doc|loader|spec|cached|builtins?|\w*annotat\w*|warningregistry|)__|__|___")
_REFERENCE = re.compile(r"@\w+")  # as in pandas' `query`
_registry_lock = threading.Lock()
_received: dict[str, ModuleType] = {}


def dumps(value: Any) -> bytes:
    """A module that the code names goes whole, less what cannot be pickled and is not mentioned."""
    modules = {name: module for name, module in list(sys.modules.items()) if _is_users(name, module)}
    with _registry_lock, ExitStack() as registered:
        for name in modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        left_out: set[tuple[str, str]] = set()
        while True:
            try:
                return _Pickler(modules, left_out).pickled(value)
            except _SpareVariableError as error:
                left_out.add(error.args)


def loads(data: bytes) -> Any:
    """For a fresh process, in which the copied modules then stand for those of the same names."""
    unpickler = pickle.Unpickler(io.BytesIO(data))
    sys.path[:] = dict.fromkeys([*unpickler.load(), *sys.path])
    library_state.set_pandas_options(unpickler.load())
    value = unpickler.load()
    for namespace, name, content in iter(unpickler.load, None):
        namespace[name] = content
    linecache.cache.update(unpickler.load())
    return value


def _is_users(name: str, module: object) -> bool:
    if type(module) is not ModuleType or module.__name__ != name:
        return False
    if file := vars(module).get("__file__"):
        return bool(file.endswith(".py") and is_users_file(file))
    folders = list(vars(module).get("__path__", ()))  # a folder with no __init__.py
    return name == "__main__" or (bool(folders) and all(is_users_file(f"{one}/") for one in folders))


class _SpareVariableError(Exception):
    """A variable that the predictor's code does not mention, such as an open log file, cannot be pickled."""


class _Globals(NamedTuple):
    """Stands for a module's globals while pickling."""

    module: ModuleType


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, modules: dict[str, ModuleType], left_out: set[tuple[str, str]]) -> None:
        self._buffer = io.BytesIO()
        super().__init__(self._buffer)
        self._modules, self._left_out = modules, left_out
        self.globals_ref.update({id(vars(module)): _Globals(module) for module in modules.values()})
        self._homes: set[str] = set()  # modules whose functions are copied
        self._named: set[str] = set()  # modules that the code uses by name
        self._mentioned: set[str] = set()
        self._sources: dict[str, Any] = {}  # of a notebook's cells, for tracebacks

    def pickled(self, value: Any) -> bytes:
        self.dump([os.path.abspath(entry) for entry in sys.path])
        self.dump(library_state.read_pandas_options())
        self.dump(value)
        needed, done = set(self._mentioned), set(self._left_out)
        # Each variable may lead to more code, which names more modules.
        while new := sorted(set(self._wanted_variables()) - done):
            done.update(new)
            for module, name in new:
                try:
                    self.dump((_Globals(self._modules[module]), name, vars(self._modules[module])[name]))
                except Exception as error:
                    if name in needed:
                        raise
                    raise _SpareVariableError(module, name) from error
        self.dump(None)
        self.dump(self._sources)
        return self._buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Globals):
            self._homes.add(value.module.__name__)
            return _globals_of, (self._outline(value.module.__name__),)
        if isinstance(value, ModuleType) and self._modules.get(value.__name__) is value:
            self._named.add(value.__name__)
            return _module, (self._outline(value.__name__),)
        if isinstance(value, FunctionType) and is_users_file(file := value.__code__.co_filename):
            self._mentioned.update(_names(value.__code__))
            if not os.path.exists(file) and (lines := linecache.getlines(file)):
                self._sources[file] = (0, None, lines, file)
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        # These two would be looked up in the module's file, or hold a lock.
        if isinstance(value, functools._lru_cache_wrapper) and value.__module__ in self._modules:
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)

    def _outline(self, name: str) -> list[tuple[str, dict[str, Any], set[str]]]:
        """What `_module` needs of a module and of the packages above it, outermost first."""
        parent, space = name.rpartition(".")[0], vars(self._modules[name])
        above = self._outline(parent) if parent in self._modules else []
        self._named.update(package for package, _, _ in above)
        identity = {key: space[key] for key in _IDENTITY if key in space}
        identity |= {"__path__": list(space["__path__"])} if "__path__" in space else {}
        return [*above, (name, identity, set(self._variables(name)))]

    def _variables(self, module: str) -> list[str]:
        """A package's own modules are left out, since each is copied only if the code needs it."""
        return [
            name
            for name, value in vars(self._modules[module]).items()
            if name.isidentifier()
            and not (name in _IDENTITY or _OF_PYTHON.fullmatch(name))
            and value is not sys.modules.get(f"{module}.{name}", ...)
        ]

    def _wanted_variables(self) -> Iterator[tuple[str, str]]:
        mentioned = self._mentioned
        for module, content in self._modules.items():
            is_home = module in self._homes
            # A function may import a module when it is called, or reach its own through globals().
            is_whole = module in self._named or bool(mentioned & {module, module.rpartition(".")[2]})
            is_whole |= is_home and "globals" in mentioned
            # A file of weights may name a class, although no code does.
            needs_classes = is_home or "__subclasses__" in mentioned
            for name in self._variables(module) if is_whole or needs_classes else ():
                value = vars(content)[name]
                is_own_class = isinstance(value, type) and value.__module__ == module
                if is_whole or is_own_class or f"@{name}" in mentioned:
                    yield module, name


def _names(code: CodeType) -> Iterator[str]:
    """Those that the code uses, and those that its strings may stand for."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):
            yield from _REFERENCE.findall(constant)
            if "import_module" in code.co_names:
                yield constant.rpartition(".")[2]


def _module(outline: list[tuple[str, dict[str, Any], set[str]]]) -> ModuleType:
    """The module that stands for the user's in this process. Its variables come later."""
    *above, (name, identity, variables) = outline
    if name not in _received:
        module = _received[name] = sys.modules[name] = ModuleType(name)
        vars(module).update(identity, __getattr__=functools.partial(_missing, name, variables))
        if name != "__main__":
            module.__spec__ = ModuleSpec(name, None, origin=identity.get("__file__"))
            module.__spec__.submodule_search_locations = identity.get("__path__")
        if above:
            setattr(_module(above), name.rpartition(".")[2], module)
    return _received[name]


def _globals_of(outline: list[tuple[str, dict[str, Any], set[str]]]) -> dict[str, Any]:
    return vars(_module(outline))


def _missing(module: str, variables: set[str], name: str) -> Any:
    if name in variables:  # no AttributeError, which would let a default take its place
        raise RuntimeError(
            f"{module}.{name} was not copied to this process. Pass the name of the file instead."
        )
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
