"""What the gateway knows of the place where the predictor runs."""

from typing import TYPE_CHECKING, Protocol

from tickgate_core.errors import TickgateError
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    import polars as pl


class Host(Protocol):
    address: str
    workspace: Workspace | None  # `None` for a server that someone else started
    shares_this_process: bool

    def offer_history(self, history: "pl.LazyFrame") -> None:
        """Put the history where `fit` will find it."""

    def exit_error(self, wait: float = 0) -> TickgateError | None:
        """Why the predictor's process has ended, if it has within `wait` seconds."""

    def locate(self) -> str | None:
        """The predictor's stack, or `None` to ask the server."""
