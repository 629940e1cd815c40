"""What Kaggle would hold against a submission by the time that it serves."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from tickgate_core.competitions import competition_of
from tickgate_core.predictor import parse_or_empty
from tickgate_core.task import Task
from tickgate_core.users_code import is_users_file
from tickgate_protos.wire import KAGGLE_ENDPOINT
from tickgate_server import notices
from tickgate_server.kaggle.package import HostedServer
from tickgate_server.kaggle.surroundings import NO_TICKGATE
from tickgate_server.loading.callables import accepts

NEVER_SERVES = (
    "it never calls serve(). Hand predict to the competition's server class, and call serve() "
    "if KAGGLE_IS_COMPETITION_RERUN is set."
)
_WRAP = f"Hand the server a plain function named {KAGGLE_ENDPOINT} that calls it."


def judge_servers(serving: HostedServer, task: Task) -> None:
    """Kaggle's class looks at a listener when it is given one, and its gateway asks for one by name."""
    competition = competition_of(task)
    for server in HostedServer.created:
        listener, kind = server.predict, type(server.predict).__name__
        name = getattr(listener, "__name__", None)
        if not server.given_alone:
            why = f"its server is given more than a bare function. Write {type(server).__name__}(predict)."
        elif name is None or (
            competition and competition.functions_only and not inspect.isfunction(listener)
        ):
            why = f"its listener is a {kind} object, which this competition's server refuses. {_WRAP}"
        elif name == "<lambda>" or (server is serving and name != KAGGLE_ENDPOINT):
            why = f"its listener is named {name}, and only one named {KAGGLE_ENDPOINT} is called. {_WRAP}"
        else:
            continue
        notices.kaggle_would_reject(why)


def judge_settings(listener: Any, task: Task) -> None:
    if accepts(listener, 1 + task.lag_frames):
        notices.note("Kaggle passes no settings. Make these the defaults before you submit.")
    else:
        notices.kaggle_would_reject("its predict needs a setting, and Kaggle passes none. Give it a default.")


def judge_fit(fit: Callable[..., Any], trees: Sequence[ast.Module]) -> None:
    if _is_used(getattr(fit, "func", fit), trees):
        notices.note("On Kaggle, fit(history) runs only where the submission itself calls it.")
    else:
        notices.kaggle_would_reject(
            "nothing there calls fit(history), so the model would be scored untrained. "
            "Train it before serve(), or load its weights from /kaggle/input."
        )


def _is_used(fit: Any, trees: Sequence[ast.Module]) -> bool:
    """Whether the source names this `fit`, and not just that of some library's model."""
    owner, home = getattr(fit, "__self__", None), sys.modules.get(getattr(fit, "__module__", ""))
    holders = {"self"} if owner else set()
    for name, value in vars(sys.modules["__main__"]).items():
        if value is (home if owner is None else owner) or (owner is not None and value is type(owner)):
            holders.add(name)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Name) and node.id == "fit" and owner is None:
            return True
        if isinstance(node, ast.Attribute) and node.attr == "fit":
            holder = node.value.func if isinstance(node.value, ast.Call) else node.value
            if getattr(holder, "id", None) in holders:
                return True
    return False


def judge_workers(trees: Sequence[ast.Module]) -> None:
    """A worker that is spawned runs the script again. Call this from within `serve()`."""
    words = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    script = getattr(sys.modules["__main__"], "__file__", None)
    frames = [frame for frame in _callers() if frame.f_code.co_filename == script]
    tests = [node.test for frame in frames for node in _enclosing(frame) if isinstance(node, ast.If)]
    if words & {"spawn", "forkserver"} and frames and not any("__name__" in ast.dump(test) for test in tests):
        notices.kaggle_would_reject(
            "a worker that it spawns would run the script again, and hang in serve(). "
            'Call serve() under `if __name__ == "__main__":`.'
        )


class ImportWatch:
    """An import hook that finds nothing, but sees who asks for tickgate."""

    @classmethod
    def install(cls) -> None:
        sys.modules.pop("tickgate", None)  # `tickgate serve` has imported it
        sys.meta_path.insert(0, cls)

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == "tickgate" and not any(map(_survives_failed_import, _callers())):
            notices.kaggle_would_reject(NO_TICKGATE)


def _survives_failed_import(frame: FrameType) -> bool:
    if frame.f_code.co_name == "find_spec":  # it only asks whether tickgate is there
        return "importlib" in frame.f_code.co_filename
    tries = _enclosing(frame) if is_users_file(frame.f_code.co_filename) else []
    return any(
        isinstance(node, ast.Try) and node.handlers and frame.f_lineno < node.handlers[0].lineno
        for node in tries
    )


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _enclosing(frame: FrameType) -> list[ast.stmt]:
    """The statements around the line that a frame is at."""
    tree = parse_or_empty("".join(linecache.getlines(frame.f_code.co_filename)))
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return [node for node in statements if node.lineno <= frame.f_lineno <= (node.end_lineno or 0)]
