"""Finds the user's lines in faulthandler's dump of a process."""

import os
import re
import traceback

import tickgate_server
from tickgate_core.workspace import Workspace
from tickgate_server.tracebacks import format_stack

_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_SHOWN_OF_DEEP_STACK = 10


def users_stack(workspace: Workspace) -> str:
    """The thread in `predict`; before serving, the one that loads."""
    dump = workspace.stacks.read_text(errors="replace") if workspace.stacks.exists() else ""
    caller = "handler.py" if workspace.socket.exists() else "hosting.py"
    ours = os.path.join(os.path.dirname(tickgate_server.__file__), caller)
    too_deep = ""
    for thread in dump.split("\n\n"):
        frames = [
            traceback.FrameSummary(file.encode().decode("unicode_escape"), int(line), name)
            for file, line, name in reversed(_FRAME.findall(thread))
        ]
        if any(frame.filename == ours for frame in frames) and (stack := format_stack(frames)):
            return stack
        if "\n  ..." in thread:  # the dump keeps 100 frames, so ours are not among them
            too_deep = "  ...\n" + "".join(traceback.format_list(frames[-_SHOWN_OF_DEEP_STACK:]))
    return too_deep
