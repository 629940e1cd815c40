"""What every place that a predictor runs in can do."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import tickgate_gateway as gateway
from tickgate_core.errors import BaseTickgateError
from tickgate_core.launch import Launch
from tickgate_core.record import Record

if TYPE_CHECKING:
    from tickgate.stage.staging import Staging


class Host(gateway.Host):
    """A run calls `start` and `finish`, and the gateway the rest. This one is a server of someone else's."""

    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        """Have the predictor served on its stage, and record what its score takes on trust."""
        record.trusted.append("the server's state and files")

    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        """Add what only the host knows to the run, and to its failure. Raising fails the run."""
