"""The private folder that a gateway shares with a server it started itself."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from tickgate_core.errors import ErrorKind, Raised
from tickgate_core.launch import Launch


class Ending(msgspec.Struct, frozen=True):
    """Why a predictor's process ended, as it tells the gateway."""

    kind: ErrorKind
    message: str
    raised: Raised | None = None


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def socket(self) -> Path:
        return self.root / "socket"

    @property
    def address(self) -> str:
        return f"unix:{self.socket}"

    @property
    def listening(self) -> Path:
        """Exists once a server that has an address of its own is listening there."""
        return self.root / "listening"

    @property
    def launch(self) -> Path:
        """A pickled `Launch`. It goes only from the gateway to the predictor, never back."""
        return self.root / "launch"

    def write_launch(self, launch: Launch) -> None:
        import cloudpickle  # a setting may be something that a notebook defines

        self.launch.write_bytes(cloudpickle.dumps(launch))

    @property
    def kaggle(self) -> Path:
        """What a mount namespace has at /kaggle."""
        return self.root / "mounted"

    @property
    def stand_in(self) -> Path:
        """What /kaggle is rewritten to without one."""
        return self.root / "kaggle"

    def changes(self, number: int) -> Path:
        """What the predictor wrote in one of the stage's private folders."""
        return self.root / "changes" / str(number)

    @property
    def journal(self) -> Path:
        return self.root / "journal"

    @property
    def history(self) -> Path:
        """The query plan for `fit`. A plan can run code, so a server never takes one off the network."""
        return self.root / "history"

    @property
    def stacks(self) -> Path:
        """Where faulthandler writes, on a crash or on request."""
        return self.root / "stacks"

    @property
    def startup_error(self) -> Path:
        """An `Ending`, as JSON."""
        return self.root / "startup_error"
