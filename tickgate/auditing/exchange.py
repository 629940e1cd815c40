"""What passes between the caller and the process of `prepare`, as files in a private folder."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tickgate.auditing.results import Audit
from tickgate_core.errors import ErrorRecord
from tickgate_core.task import Task

ORDER, RAW, ANSWER, ROWS = "order", "raw.arrow", "answer.json", "rows.arrow"


@dataclass(frozen=True)
class Order:
    task: Task
    function: str | bytes  # "FILE.py:FUNCTION", or a copy
    path: Path | None  # of the raw data, unless that is in `RAW`
    cuts: int | str | None
    progress: bool
    wants_rows: bool


@dataclass(frozen=True)
class Answer:
    audit: Audit
    error: ErrorRecord | None = None
    offsets: list[tuple[datetime, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
