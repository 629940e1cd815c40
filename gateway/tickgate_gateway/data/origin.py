"""Which of train's dates a file means, if it counts its own from 0."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet

from tickgate_gateway.data import files

_KEY = b"tickgate.origin"


class Origin(msgspec.Struct, frozen=True):
    """`export` keeps it in each file's Parquet metadata, so that it goes wherever the file is copied."""

    dates: list[int]  # train's
    first: int  # the position among them of the day that is numbered 0

    def metadata(self) -> dict[bytes, bytes]:
        return {_KEY: msgspec.json.encode(self)}

    @classmethod
    def read(cls, path: Path) -> "Origin | None":
        if files.format_of(path) != "parquet":
            return None
        with files.reading(path), pa.OSFile(str(path)) as file:
            metadata = pyarrow.parquet.read_schema(file).metadata or {}
        return msgspec.json.decode(metadata[_KEY], type=cls) if _KEY in metadata else None
