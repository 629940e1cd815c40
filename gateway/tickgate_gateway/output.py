"""Writes results whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from tickgate_core.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The boundary where a full disk, or any other failure to write, becomes our error."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise OutputError(f"{path} could not be written: {error}") from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden path to write a file or folder to, which becomes `path` only if all goes well."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, document: Any) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(document)).decode() + "\n")


def write_frame(path: Path, frame: pl.DataFrame) -> None:
    with staged(path) as draft:
        (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(draft)


class GrowingParquet:
    """A Parquet file written a frame at a time, so that a run of any length needs little memory."""

    def __init__(self, path: Path, metadata: dict[bytes, bytes] | None = None) -> None:
        self.path, self._metadata = path, metadata
        self._writer: Any = None

    def append(self, frame: pl.DataFrame) -> None:
        import pyarrow.parquet as pq

        table = frame.to_arrow().replace_schema_metadata(self._metadata)
        with writing(self.path):
            self._writer = self._writer or pq.ParquetWriter(self.path, table.schema, use_dictionary=False)
            self._writer.write_table(table)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with writing(self.path):
                writer.close()


class GrowingCsv:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, frame: pl.DataFrame) -> None:
        with writing(self.path), self.path.open("ab") as file:
            frame.write_csv(file, include_header=not file.tell())

    def close(self) -> None:
        pass
