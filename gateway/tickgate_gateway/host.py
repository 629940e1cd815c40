"""What the gateway knows of the place where the predictor runs."""

from tickgate_protos.errors import LostError
from tickgate_protos.predictor_pb2 import Reply


class Host:
    """A server that someone else started, of which only the address is known."""

    def __init__(self, address: str) -> None:
        self.address = address

    def may_be_listening(self) -> bool:
        return True

    def death(self, wait: float = 0) -> LostError | None:
        """Why the predictor's process has ended, if it has within `wait` seconds."""
        return None

    def locate(self) -> str | None:
        """The predictor's stack, or `None` to ask the server."""
        return None

    def recover(self, first: int) -> list[Reply]:
        """Replies from batch number `first` on that were finished, but may not have been sent."""
        return []
