"""What the gateway knows of the place where the predictor runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from tickgate_core.errors import BaseTickgateError, LostError
from tickgate_core.record import Record

if TYPE_CHECKING:
    from tickgate_gateway.data.source import Source


class Host:
    """A server that someone else started, of which only the address is known."""

    def __init__(self, address: str) -> None:
        self.address = address

    def prepare(self, source: "Source", folder: Path, record: Record) -> None:
        """Lay out what the predictor may see, now that the days and the run folder are known."""

    def offer_history(self, source: "Source") -> bool:
        """Put the history where `fit` will find it. False if this server cannot be given any."""
        return False

    def explain(self, error: BaseTickgateError) -> None:
        """Add to a failure what only the host knows of its cause."""

    def accept_score(self, score: float | None) -> None:
        """Raise if the score of a whole run cannot be trusted."""

    def finish(self, folder: Path, record: Record) -> None:
        """Add to the run what only the host knows. The replay is over, whole or not; an error fails it."""

    def may_be_listening(self) -> bool:
        return True

    def exit_error(self, wait: float = 0) -> LostError | None:
        """Why the predictor's process has ended, if it has within `wait` seconds."""
        return None

    def locate(self) -> str | None:
        """The predictor's stack, or `None` to ask the server."""
        return None

    def paused_seconds(self) -> float:
        """How long the predictor has stood in a debugger so far. No limit counts that time."""
        return 0.0

    def recover(self, first: int) -> list[bytes]:
        """Replies from batch number `first` on that were finished, but may not have been sent."""
        return []
