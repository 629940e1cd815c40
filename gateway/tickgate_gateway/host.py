"""What the gateway knows of the place where the predictor runs."""

from typing import TYPE_CHECKING

from tickgate_core.errors import TickgateError
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    import polars as pl


class Host:
    """As it stands, a server of which only the address is known. Then there is no `workspace`."""

    shares_this_process = False

    def __init__(self, address: str, workspace: Workspace | None = None) -> None:
        self.address, self.workspace = address, workspace

    def offer_history(self, history: "pl.LazyFrame") -> None:
        """Put the history where `fit` will find it."""
        if self.workspace:
            history.serialize(self.workspace.history)

    def exit_error(self, wait: float = 0) -> TickgateError | None:
        """Why the predictor's process has ended, if it has within `wait` seconds."""
        return None

    def locate(self) -> str | None:
        """The predictor's stack, or `None` to ask the server."""
        return None
