"""The private folder that a gateway shares with a server it started itself."""

from dataclasses import dataclass
from pathlib import Path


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
    def launch(self) -> Path:
        """A pickled `Launch`. It goes only from the gateway to the predictor, never back."""
        return self.root / "launch"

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
        return self.root / "startup_error"
