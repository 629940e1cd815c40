"""A server that we started on this machine, and share a workspace with."""

from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.results.profile import keep_profile
from tickgate_core.journal import read_journal
from tickgate_core.observations import read_paused
from tickgate_core.record import Record
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host

if TYPE_CHECKING:
    from tickgate_gateway.data.source import Source


class LocalHost(Host):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.address)
        self.workspace = workspace

    def offer_history(self, source: "Source") -> bool:
        source.history().serialize(self.workspace.history)
        return True

    def finish(self, folder: Path, record: Record) -> None:
        keep_profile(self.workspace, folder)

    def paused_seconds(self) -> float:
        return read_paused(self.workspace)

    def may_be_listening(self) -> bool:
        return self.workspace.socket.exists()

    def recover(self, first: int) -> list[bytes]:
        return read_journal(self.workspace.journal, first)
