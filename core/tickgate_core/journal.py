"""A flight recorder for replies.

A server that is sent batches ahead answers several at once. If it dies or hangs in between, its journal
tells the gateway which batch that was, and saves the replies before it.
"""

import struct
from pathlib import Path

_HEADER = struct.Struct("<QI")  # the batch's number in the run, the record's length


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._number = 0

    def append(self, record: bytes) -> None:
        self._file.write(_HEADER.pack(self._number, len(record)) + record)
        self._number += 1

    def forget(self) -> None:
        """Drop the records so far, once the gateway is known to have them."""
        self._file.truncate(0)

    def close(self) -> None:
        self._file.close()


def read_journal(path: Path, first: int) -> list[bytes]:
    """The whole records from batch number `first` on."""
    data = path.read_bytes() if path.exists() else b""
    replies = []
    end = 0
    while end + _HEADER.size <= len(data):
        number, length = _HEADER.unpack_from(data, end)
        end += _HEADER.size + length
        if number >= first and end <= len(data):
            replies.append(data[end - length : end])
    return replies
