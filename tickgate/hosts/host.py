"""What every place that a predictor runs in can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate_core.errors import BaseTickgateError, TickgateError
from tickgate_core.launch import Launch
from tickgate_core.record import Record
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    import polars as pl

    from tickgate.stage.staging import Staging


class Host(ABC):
    """A run calls `start` and `finish`. In between, the gateway calls the other three."""

    shares_this_process = False

    def __init__(self, address: str, workspace: Workspace | None) -> None:
        self.address, self.workspace = address, workspace

    @abstractmethod
    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        """Have the predictor served on its stage, and record what its score takes on trust."""

    @abstractmethod
    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        """Add what only the host knows to the run, and to its failure. Raising fails the run."""

    def offer_history(self, history: pl.LazyFrame) -> None:
        if self.workspace:
            history.serialize(self.workspace.history)

    def exit_error(self, wait: float = 0) -> TickgateError | None:
        return None

    def locate(self) -> str | None:
        return None


class RemoteHost(Host):
    """A server that someone else started, of which only the address is known."""

    def __init__(self, address: str) -> None:
        super().__init__(address, None)

    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        record.trusted.append("the server's state and files")

    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        pass
