"""The private folder that a gateway shares with a server it started itself."""

from pathlib import Path

import msgspec

from tickgate_core.errors import ErrorKind, Raised
from tickgate_core.launch import Launch


class Ending(msgspec.Struct, frozen=True):
    """Why a predictor's process ended, as it tells the gateway."""

    kind: ErrorKind
    message: str
    raised: Raised | None = None


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.socket = root / "socket"
        self.address = f"unix:{self.socket}"
        self.listening = root / "listening"  # exists once a server listens at an address of its own
        self.launch = root / "launch"  # pickled. It goes only from the gateway to the predictor, never back
        self.kaggle = root / "mounted"  # what a mount namespace has at /kaggle
        self.stand_in = root / "kaggle"  # what /kaggle is rewritten to without one
        self.journal = root / "journal"
        # The query plan for `fit`. A plan can run code, so a server never takes one off the network.
        self.history = root / "history"
        self.stacks = root / "stacks"  # where faulthandler writes, on a crash or on request
        self.startup_error = root / "startup_error"  # an `Ending`, as JSON
        self.paused = root / "paused"  # the seconds that the predictor has stood in a debugger
        self.samples = root / "samples"  # the profiler's

    def write_launch(self, launch: Launch) -> None:
        import cloudpickle  # a setting may be something that a notebook defines

        self.launch.write_bytes(cloudpickle.dumps(launch))

    def changes(self, number: int) -> Path:
        """What the predictor wrote in one of the stage's private folders."""
        return self.root / "changes" / str(number)
