"""Tracebacks and stacks that begin in the user's own code."""

import os
import re
import traceback
from collections.abc import Iterable

_OURS = os.path.dirname(__file__) + os.sep
_RUNNERS = re.compile("/IPython/|/stand-ins/")
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_SHOWN_OF_DEEP_STACK = 10
_CELL_FOLDER = re.compile(r'(?<=File ")[^"\n]*/cells/(?=[^"/\n]* \[cell \d+\]")')


def _is_plumbing(frame: traceback.FrameSummary) -> bool:
    importer = frame.filename.startswith("<frozen ") or frame.name == "import_module"
    return importer or frame.filename.startswith(_OURS) or bool(_RUNNERS.search(frame.filename))


def format_error(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    theirs = [frame for frame in report.stack if not _is_plumbing(frame)]
    if isinstance(error, SyntaxError):  # the parser's own frame says nothing
        theirs = [frame for frame in theirs if os.path.basename(frame.filename) != "ast.py"]
    report.stack[:] = theirs
    return _CELL_FOLDER.sub("", "".join(report.format()))


def format_stack(frames: Iterable[traceback.FrameSummary]) -> str:
    """The frames, outermost first, from where our code called the user's; empty if it had not."""
    frames = list(frames)
    ours = [index for index, frame in enumerate(frames) if frame.filename.startswith(_OURS)]
    theirs = [frame for frame in frames[ours[-1] :] if not _is_plumbing(frame)] if ours else []
    return _CELL_FOLDER.sub("", "".join(traceback.format_list(theirs)))


def stack_in_dump(dump: str, *, serving: bool) -> str:
    """From faulthandler's dump: the thread in `predict`, or before serving the one that loads."""
    caller = _OURS + ("handler.py" if serving else "hosting.py")
    too_deep = ""
    for thread in dump.split("\n\n"):
        frames = [
            traceback.FrameSummary(file.encode().decode("unicode_escape"), int(line), name)
            for file, line, name in reversed(_DUMPED_FRAME.findall(thread))
        ]
        if any(frame.filename == caller for frame in frames) and (stack := format_stack(frames)):
            return stack
        if "\n  ..." in thread:  # the dump keeps 100 frames, so ours are not among them
            too_deep = "  ...\n" + "".join(traceback.format_list(frames[-_SHOWN_OF_DEEP_STACK:]))
    return too_deep


def load_failure(name: str, error: BaseException) -> str:
    verb = "exited without serving" if isinstance(error, SystemExit) else "failed to load"
    return f"{name} {verb}:\n{format_error(error)}"
