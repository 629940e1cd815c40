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
from tickgate_server.loading.signatures import accepts

NEVER_SERVES = (
    "it never calls serve(). Hand predict to the competition's server class, and call serve() "
    "if KAGGLE_IS_COMPETITION_RERUN is set."
)
WORKER_SERVES = (
    "a worker that it spawns runs the script again, and would hang in serve(). "
    'Call serve() under `if __name__ == "__main__":`.'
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
    """Whether the source names this `fit`, and not just that of some library's model.

    Watching for a call would not do: `if TRAINING: fit(...)`, with saved weights otherwise, is sound.
    """
    nodes = [node for tree in trees for node in ast.walk(tree)]
    is_method = hasattr(fit, "__self__")
    if not is_method and any(isinstance(node, ast.Name) and node.id == "fit" for node in nodes):
        return True
    owners = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr == "fit"]
    names = {getattr(owner.func if isinstance(owner, ast.Call) else owner, "id", None) for owner in owners}
    return not names.isdisjoint(_names_of_owner(fit))


def _names_of_owner(fit: Any) -> set[str]:
    """What the script calls a method's object and its class, or a function's module."""
    if hasattr(fit, "__self__"):
        owners, names = [fit.__self__, type(fit.__self__)], {"self"}
    else:
        owners, names = [sys.modules.get(getattr(fit, "__module__", ""))], set()
    variables = vars(sys.modules["__main__"]).items()
    return names | {name for name, value in variables if any(value is owner for owner in owners)}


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
