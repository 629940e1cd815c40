"""A copy of a callable that waits, in a process of its own, for whichever gateway comes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tickgate.hosts.endings import why_it_ended
from tickgate.system.cleanup import guarded, private_folder, python_calling
from tickgate_core.launch import Launch
from tickgate_core.workspace import Workspace

_POLL_SECONDS = 0.01


@contextmanager
def serving_copy(launch: Launch, address: str) -> Iterator[None]:
    """It listens from the start of the block to its end."""
    with private_folder() as scratch:
        workspace = Workspace(scratch)
        workspace.write_launch(launch)
        with guarded(python_calling("tickgate_server.hosting", "host_copy", scratch, address)) as process:
            while not workspace.listening.exists():
                if (status := process.poll()) is not None:
                    raise why_it_ended(status, workspace)
                time.sleep(_POLL_SECONDS)
            yield
