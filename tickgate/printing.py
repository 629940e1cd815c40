"""What every result that is printed has in common."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from tickgate import wording
from tickgate_core.errors import printable

if TYPE_CHECKING:
    from jinja2 import Environment

Rows = Sequence[Sequence[str]]


class Printable(ABC):
    """Shows as its text in a terminal and in a notebook. Users' own words in that text stay text."""

    @abstractmethod
    def _text(self) -> str: ...

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dict(msgspec.to_builtins(self, enc_hook=str))

    def __str__(self) -> str:
        return printable(self._text())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


class PrintableTable(Printable):
    """Rows of cells, each named by its first cell unless the first row holds headings."""

    _has_headings = False

    @abstractmethod
    def cells(self) -> Rows: ...

    def _footnotes(self) -> list[str]:
        return []

    def _text(self) -> str:
        return "\n".join([wording.table(self.cells()), *self._footnotes()])

    def _repr_html_(self) -> str:
        return render("table.html", rows=self.cells(), notes=self._footnotes(), heading=self._has_headings)


def render(template: str, **values: Any) -> str:
    """HTML for a page or a notebook. Whatever fills the template is escaped."""
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).parent / "results" / "templates")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters.update(number=wording.number, interval=wording.interval)
    templates.globals.update(resampling=wording.resampling, estimate=wording.estimate)
    return templates
