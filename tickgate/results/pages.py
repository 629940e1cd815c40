"""HTML for pages and notebooks. Whatever fills a template is escaped."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickgate import wording

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).parent / "templates")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters.update(number=wording.number, interval=wording.interval)
    templates.globals.update(resampling=wording.resampling)
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def notebook_table(rows: Sequence[Sequence[str]], notes: Sequence[str] = (), *, heading: bool = False) -> str:
    """What `wording.table` prints, for `_repr_html_`. With `heading`, the first row names the columns."""
    return render("table.html", rows=rows, notes=notes, heading=heading)
