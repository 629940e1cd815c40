"""What a `data` argument names. Nothing here loads a data library until the data is used."""

from __future__ import annotations

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Union

import tickgate_gateway as gateway
from tickgate_core.calendar import Span
from tickgate_core.errors import DataError, option
from tickgate_core.paths import PathArgument, full_path
from tickgate_core.task import Task

if TYPE_CHECKING:
    import polars as pl

DataArgument = Union[PathArgument, Sequence[PathArgument], "pl.DataFrame"]


def parse_data(given: DataArgument | None) -> Data:
    if given is None:
        return Synthetic()
    if isinstance(given, str | os.PathLike):
        return Files((Path(given).expanduser(),))
    if isinstance(given, tuple | list):  # Kaggle's local gateway takes `(folder,)` to mean its test files
        return Files(tuple(Path(path).expanduser() for path in given), prefer_test=True)
    return Frame(gateway.as_polars(given, "The data frame"))


class Data(ABC):
    @abstractmethod
    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        """`scratch` takes working copies, and must outlive the source."""

    def columns(self, marks: Sequence[str]) -> list[str]:
        """Its columns' names, if they can be had at once. Any of `marks` tells a header from a title."""
        return []

    def first_rows(self) -> pl.DataFrame:
        """Of data that has `columns`."""
        raise NotImplementedError

    def files(self, task: Task) -> list[Path]:
        return []

    def version(self) -> object:
        """A value that changes if other data is given. What its files hold is not in it."""
        return None

    def from_anywhere(self) -> Data:
        """The same data, for a process that has another current folder."""
        return self


@dataclass(frozen=True)
class Files(Data):
    paths: tuple[Path, ...]  # one file or folder; or test, and then its lags
    prefer_test: bool = False

    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        return gateway.open_files(self.layout(task), task, span, scratch)

    def columns(self, marks: Sequence[str]) -> list[str]:
        try:
            return gateway.column_names(self.layout(None).rows, marks)
        except DataError:  # opening the data reports it
            return []

    def first_rows(self) -> pl.DataFrame:
        return next(gateway.read_chunks(gateway.data_files(self.layout(None).rows)[0], ()))

    def files(self, task: Task) -> list[Path]:
        return [file for path in self.layout(task).paths for file in gateway.data_files(path)]

    def version(self) -> object:
        paths = list(map(os.path.abspath, self.paths))
        return paths if self.prefer_test else paths[0]

    def from_anywhere(self) -> Data:
        return replace(self, paths=tuple(map(full_path, self.paths)))

    def layout(self, task: Task | None) -> gateway.Layout:
        return gateway.find_layout(self.paths, task, prefer_test=self.prefer_test)


@dataclass(frozen=True, eq=False)
class Frame(Data):
    """The other fields are for rows that a task's `prepare` made."""

    rows: pl.DataFrame
    name: str | None = None
    made_from: tuple[Path, ...] = ()
    offsets: tuple[tuple[datetime, int], ...] = ()
    notes: tuple[str, ...] = ()
    trusted: tuple[str, ...] = ()

    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        source = gateway.open_frame(self.rows, task, span, scratch, self.offsets, self.name)
        source.files = [path for path in self.made_from if path.exists()]
        source.notes += self.notes
        source.trusted += self.trusted
        return source

    def files(self, task: Task) -> list[Path]:
        return list(self.made_from)

    def columns(self, marks: Sequence[str]) -> list[str]:
        return self.rows.columns

    def first_rows(self) -> pl.DataFrame:
        return self.rows

    def version(self) -> object:
        return self.rows.columns, hashlib.sha256(self.rows.hash_rows().to_numpy().tobytes()).hexdigest()


@dataclass(frozen=True)
class Synthetic(Data):
    """Made-up days of the task's competition."""

    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        from tickgate.inputs.made_up import competition_to_imitate, synthetic_days

        competition = competition_to_imitate(task)
        rows = synthetic_days(competition, range(competition.synthetic_days))
        source = gateway.open_frame(rows, task, span, scratch)
        source.name, source.is_synthetic = "synthetic data", True
        note = f"The data is synthetic, so the score says nothing about real markets. See {option('data')}."
        source.notes.append(note)
        return source


@dataclass(frozen=True)
class Opened(Data):
    """Data that has been read and checked, for several runs over its days."""

    given: Data
    source: gateway.TableSource

    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        if isinstance(self.source, gateway.TrainSource):
            return self.source.over(span)
        return self.given.open(task, span, scratch)

    def from_anywhere(self) -> Data:
        return self.given.from_anywhere()


@dataclass(frozen=True)
class Assembled(Data):
    """Days that tickgate itself has put together, such as a scenario's. `make` takes a scratch folder."""

    make: Callable[[Path], gateway.TableSource]

    def open(self, task: Task, span: Span, scratch: Path) -> gateway.TableSource:
        return self.make(scratch)
