"""A flight recorder for replies.

A server that is sent batches ahead answers several at once. If it dies or hangs in between, its journal
tells the gateway which batch that was, and saves the replies before it.
"""

import mmap
import struct
from pathlib import Path

_HEADER = struct.Struct("<QQ")  # the first record's number in the run, and where the last one ends
_LENGTH = struct.Struct("<I")
_FIRST_BYTES = 1 << 16


class Journal:
    """The file is mapped, so that a record costs no system call."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._map = self._grown(_FIRST_BYTES)
        self._first = self._next = 0
        self._end = _HEADER.size

    def append(self, record: bytes) -> None:
        end = self._end + _LENGTH.size + len(record)
        if end > len(self._map):
            self._map = self._grown(end)
        self._map[self._end : end] = _LENGTH.pack(len(record)) + record
        _HEADER.pack_into(self._map, 0, self._first, end)  # last, so that half a record never counts
        self._end = end
        self._next += 1

    def forget(self) -> None:
        """Drop the records so far, once the gateway is known to have them."""
        self._first, self._end = self._next, _HEADER.size
        _HEADER.pack_into(self._map, 0, self._first, self._end)

    def close(self) -> None:
        self._map.close()
        self._file.close()

    def _grown(self, more: int) -> mmap.mmap:
        # Real bytes, since a hole would turn a full disk into SIGBUS.
        with open(self._file.fileno(), "ab", closefd=False) as whole:
            whole.write(bytes(more))
        return mmap.mmap(self._file.fileno(), 0)


def read_journal(path: Path, first: int) -> list[bytes]:
    """The whole records from number `first` on."""
    data = path.read_bytes() if path.exists() else b""
    number, end = _HEADER.unpack_from(data) if len(data) >= _HEADER.size else (0, 0)
    records, start = [], _HEADER.size
    while start + _LENGTH.size <= min(end, len(data)):
        stop = start + _LENGTH.size + _LENGTH.unpack_from(data, start)[0]
        records.append(data[start + _LENGTH.size : stop])
        start = stop
    return records[first - number :] if first >= number else []
