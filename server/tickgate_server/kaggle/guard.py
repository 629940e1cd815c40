"""Without mounts, makes Python's own file operations fail where a mount would."""

import errno
import os
import sys
from typing import Any

from tickgate_core.stage import INPUT, KAGGLE, LIB, WORKING, Stage

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Where each event has the paths that it changes, and the folders that they are relative to.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.truncate": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
}


def guard(stage: Stage) -> None:
    if not stage.stand_in:
        return
    root = os.path.realpath(stage.stand_in)
    working, *read_only = (os.path.join(root, place.relative_to(KAGGLE)) for place in (WORKING, INPUT, LIB))
    inside = tuple(folder + os.sep for folder in read_only)

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CHANGES or (event == "open" and not arguments[2] & _WRITING):
            return
        for position, folder_position in _CHANGES[event]:
            given = arguments[position]
            if isinstance(given, int) or (folder_position and arguments[folder_position] not in (None, -1)):
                continue
            # Opening a link reaches the file behind it, whereas the other events change the link itself.
            folder, name = os.path.split(os.fsdecode(given).rstrip(os.sep))
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name))
            path = os.path.realpath(path) if event == "open" else path
            if (path + os.sep).startswith(inside) and not (event == "os.mkdir" and os.path.exists(path)):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), os.fspath(given))
            if event == "os.rmdir" and path == working:  # the process would be left with no current folder
                raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), os.fspath(given))

    sys.addaudithook(check)
