"""Runs the user's code until it yields a predictor."""

import ast
import builtins
import importlib
import os
import re
import sys
import tokenize
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from tickgate_core.errors import ErrorKind, PredictorError, TickgateError
from tickgate_core.launch import Launch
from tickgate_protos.wire import KAGGLE_ENDPOINT
from tickgate_server.baselines import BASELINES
from tickgate_server.handler import Predictor
from tickgate_server.kaggle import package as kaggle_package
from tickgate_server.kaggle.paths import KagglePaths
from tickgate_server.loading import notebook
from tickgate_server.loading.callables import construct, find_callables, module_fit
from tickgate_server.loading.sending import Parcel, portable
from tickgate_server.loading.spec import Spec
from tickgate_server.tracebacks import format_error


class Loader:
    """Loads a predictor and calls `serve` with it.

    It takes a callback because a submission serves from the middle of its script, whose `with` blocks must
    stay open meanwhile.
    """

    def __init__(self, serve: Callable[[Predictor], None], scratch: Path, launch: Launch) -> None:
        self._serve = serve
        self._launch = launch
        self._scratch = scratch
        self._stage = launch.stage
        self._served = False

    def run(self) -> None:
        named = portable(self._launch.predictor)
        spec = Spec("callable", named.__qualname__, None) if isinstance(named, Parcel) else Spec.parse(named)
        try:
            if isinstance(named, Parcel):
                return self._serve(self._predictor(*named.open()))
            self._load_and_serve(spec)
        except (TickgateError, KeyboardInterrupt):
            raise
        except BaseException as error:
            if not self._served:
                raise PredictorError(self._explain(spec, error), ErrorKind.STARTUP) from None

    def _explain(self, spec: Spec, error: BaseException) -> str:
        verb = "exited without serving" if isinstance(error, SystemExit) else "failed to load"
        text = format_error(error).replace(str(self._scratch), "")
        return f"{spec.source} {verb}:\n{text}"

    def _load_and_serve(self, spec: Spec) -> None:
        if spec.kind == "built-in":
            numbers = [float(spec.name)] if spec.name else []
            return self._serve(Predictor(construct(BASELINES[spec.source], self._launch.settings, *numbers)))
        os.environ["KAGGLE_IS_COMPETITION_RERUN"] = "1"
        vars(builtins).setdefault("display", lambda *values, **_: print(*values))
        # With a name given, the script's own call of serve() is passed over.
        kaggle_package.install((lambda _: None) if spec.name else self._serve_submission)
        paths = KagglePaths(self._stage)
        sys.path.insert(0, os.getcwd())
        if spec.kind == "module":
            module, is_submission = importlib.import_module(spec.source), False
        else:
            module, is_submission = _run_file(Path(spec.source).resolve(), spec.name, paths)
        if self._served:  # the script caught the exit that ends serving
            return None
        if not spec.name and (is_submission or not hasattr(module, "predict")):
            raise PredictorError(
                f"{spec.source} ended without serving. Call JSInferenceServer(predict).serve() when "
                f"KAGGLE_IS_COMPETITION_RERUN is set, or name the function to serve: {spec.source}:NAME. "
                "A plain file needs only a function called predict.",
                ErrorKind.STARTUP,
            )
        try:
            target = attrgetter(spec.name or "predict")(module)
        except AttributeError:
            raise PredictorError(f"{spec.source} defines no {spec.name!r}.", ErrorKind.STARTUP) from None
        return self._serve(self._predictor(target, module_fit(target, module)))

    def _predictor(self, target: Any, fit: Any, submission: bool = False) -> Predictor:
        return Predictor(*find_callables(target, self._launch.task, self._launch.settings, fit), submission)

    def _serve_submission(self, predict: Any) -> None:
        predictor = self._predictor(predict, module_fit(predict, sys.modules["__main__"]), True)
        if getattr(predict, "__name__", None) != KAGGLE_ENDPOINT:
            print(
                "tickgate: Kaggle would fail here: it calls only a function named predict.", file=sys.stderr
            )
        self._served = True
        self._serve(predictor)
        raise SystemExit  # in a rerun, the lines after serve() never run


def _run_file(path: Path, name: str | None, paths: KagglePaths) -> tuple[ModuleType, bool]:
    """Run a script or notebook. Returns its module, and whether it is written to serve by itself."""
    is_notebook = path.suffix.lower() == ".ipynb"
    if is_notebook:
        cells = list(notebook.read_cells(path))
    else:
        with tokenize.open(path) as file:
            cells = [(str(path), file.read())]
    trees = [notebook.parse_cell(*cell) for cell in cells]
    names = set().union(*map(_names_used, trees))
    is_submission = any(re.fullmatch("(JS)?InferenceServer", used) for used in names)
    # A plain file is imported, so that training code under a main guard stays put.
    as_main = is_notebook or (not name and (is_submission or not names & {"predict", "*"}))
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType("__main__" if as_main else f"_{path.stem}_" if taken else path.stem)
    sys.modules[module.__name__] = module

    def execute(filename: str, source: str) -> None:
        notebook.remember_source(filename, source)
        exec(paths.compile(notebook.parse_cell(filename, source), filename), vars(module))

    shell = notebook.Shell(execute, paths.translate)
    vars(module).update(get_ipython=lambda: shell)
    if not is_notebook:  # multiprocessing would try to run a notebook's `__file__` as Python
        module.__file__ = str(path)
    if (is_submission or is_notebook) and paths.working:
        os.chdir(paths.working)
        sys.path.insert(0, str(paths.working))
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    for cell in cells:
        importlib.invalidate_caches()  # an earlier cell may have written a module
        execute(*cell)
    return module, is_submission


def _names_used(tree: ast.Module) -> set[str]:
    fields = ("id", "attr", "name", "asname")
    return {name for node in ast.walk(tree) for field in fields if (name := getattr(node, field, None))}
