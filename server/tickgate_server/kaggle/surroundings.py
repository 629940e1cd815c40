"""What a submission finds around it on Kaggle, for this process and for every one that it starts."""

import importlib
import multiprocessing.context
import os
import runpy
import shlex
import site
import sys
import venv
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tickgate_server.kaggle import installs, package
from tickgate_server.kaggle.scratch import Scratch

VARIABLES = {
    "KAGGLE_IS_COMPETITION_RERUN": "1",
    "KAGGLE_KERNEL_RUN_TYPE": "Batch",
    "KAGGLE_URL_BASE": "https://www.kaggle.com",
}
NO_TICKGATE = (
    "it imports tickgate, which Kaggle does not have. Take the server class from kaggle_evaluation, "
    "and keep the lags in a variable of your own in place of current_lags()."
)

# Python runs a `sitecustomize` as it starts. This one lets the modules beside it win over any copy that a
# submission brings or puts on its path, and then hands over to the `sitecustomize` that it hides.
_STARTUP = """\
import os, sys
from importlib.machinery import PathFinder

HERE = os.path.dirname(__file__)

class StandIns:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "pip.__main__":
            return PathFinder.find_spec(name, [os.path.join(HERE, "_pip")])
        return None if path else PathFinder.find_spec(name, [HERE])

sys.meta_path.insert(0, StandIns)
hidden = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != HERE])
if hidden and hidden.loader:
    exec(hidden.loader.get_code(__name__), {"__name__": __name__, "__file__": hidden.origin})
"""


def offer_stand_in(scratch: Scratch, *, hide_tickgate: bool = False) -> None:
    """Make `kaggle_evaluation` importable here and in multiprocessing's workers."""
    files = package.sources() | {"sitecustomize.py": _STARTUP}
    if hide_tickgate:
        files["tickgate.py"] = f"raise ModuleNotFoundError({NO_TICKGATE!r}, name='tickgate')\n"
    _write(scratch.stand_ins, files)
    sys.path.insert(0, str(scratch.stand_ins))
    runpy.run_path(str(scratch.stand_ins / "sitecustomize.py"), run_name="stand_ins")


class StandInOnDemand:
    """An import hook for a plain predictor, which seldom needs the stand-in and starts sooner without it."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._modules = {Path(file).parts[0].removesuffix(".py") for file in package.sources()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        self._modules = set()
        offer_stand_in(self._scratch)
        return PathFinder.find_spec(name, [str(self._scratch.stand_ins)])


def imitate_kaggle(scratch: Scratch, lib: Path | None) -> None:
    """Set Kaggle's variables, offer its utility scripts, and turn package managers away from the user's."""
    _make_environment(scratch)
    scripts = [lib, *sorted(filter(Path.is_dir, lib.iterdir()))] if lib else []
    sys.path.insert(0, str(scratch.packages))
    # A script's own folder goes first: NAME/NAME.py is a module, and not a part of a package NAME.
    sys.path += map(str, reversed(scripts))
    inherited = [Path(entry).absolute() for entry in _entries("PYTHONPATH")]
    programs = [scratch.programs, Path(sys.executable).parent, *_entries("PATH")]
    os.environ.update(
        VARIABLES | {package.SCRATCH_VARIABLE: str(scratch.root)},
        PYTHONPATH=os.pathsep.join(map(str, [scratch.stand_ins, scratch.packages, *inherited, *scripts])),
        PATH=os.pathsep.join(map(str, programs)),
        MPLBACKEND="agg",  # or `show()` would wait for a window to be closed
        # For a pip that is reached by a way that we do not watch, such as `pip.main`.
        PIP_NO_INDEX="1",
        PIP_TARGET=str(scratch.packages),
    )
    if sys.platform == "linux" and sys.version_info >= (3, 14):
        # Kaggle's Python still forks. `set_start_method` would forbid the submission's own choice.
        contexts = multiprocessing.context._default_context
        contexts._default_context = multiprocessing.get_context("fork")  # type: ignore[attr-defined]
    importlib.invalidate_caches()


def _make_environment(scratch: Scratch) -> None:
    """A virtual environment that sees the user's packages. pip removes nothing outside the one it runs in."""
    venv.create(scratch.environment, symlinks=True)
    folders = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    _write(
        scratch.packages, {"users.pth": "".join(f"import site; site.addsitedir({f!a})\n" for f in folders)}
    )
    for name in installs.MANAGERS:
        command = shlex.join([sys.executable, "-m", installs.__name__, str(scratch.root), name])
        _write(scratch.programs, {name: f'#!/bin/sh\nexec {command} "$@"\n'})
        (scratch.programs / name).chmod(0o755)
    call = f"{installs.__name__}.main({str(scratch.root)!r}, 'pip', *sys.argv[1:])"
    _write(scratch.stand_ins, {"_pip/__main__.py": f"import sys, {installs.__name__}\nsys.exit({call})\n"})


def _entries(variable: str) -> list[str]:
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
