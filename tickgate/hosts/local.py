"""A server that we started on this machine, and share a workspace with."""

from typing import TYPE_CHECKING

from tickgate_core.journal import read_journal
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

    def may_be_listening(self) -> bool:
        return self.workspace.socket.exists()

    def recover(self, first: int) -> list[bytes]:
        return read_journal(self.workspace.journal, first)
