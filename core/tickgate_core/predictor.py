"""What a `predictor` argument names, worked out once and without running it."""

import ast
import json
import re
import tokenize
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from tickgate_core.errors import ErrorKind, PredictorError, UsageError

_BUILT_IN = re.compile(r"zero|last|(constant|noise|ridge)(:[-+]?[\d.]+(e[-+]?\d+)?)?")
_FILE = re.compile(r"(?P<source>.+\.(py|ipynb))(:(?P<name>[\w.]+))?", re.IGNORECASE)
_MODULE = re.compile(r"(?P<source>\w+(\.\w+)*):(?P<name>[\w.]+)")
_MAGIC_LINE = re.compile(r"^([ \t]*)(\w+ *= *)?[!%](.*\\\n)*.*", re.MULTILINE)


@dataclass(frozen=True)
class PredictorSpec:
    """A "callable" is the user's own object, and a "copy" is one that was pickled for another process."""

    kind: Literal["built-in", "file", "module", "callable", "copy", "server"]
    name: str  # for people
    source: str = ""  # a built-in's name, a file, a module, or a server's address
    attribute: str | None = None  # the name to serve, or a built-in's number
    content: Any = field(default=None, repr=False)  # the callable, or the bytes of its copy

    @classmethod
    def parse(cls, text: str) -> "PredictorSpec":
        if _BUILT_IN.fullmatch(text):
            source, _, number = text.partition(":")
            return cls("built-in", text, source, number or None)
        if match := _FILE.fullmatch(text):
            if not Path(match["source"]).is_file():
                raise UsageError(f"There is no predictor file {match['source']}.")
            return cls("file", text, match["source"], match["name"])
        if match := _MODULE.fullmatch(text):
            return cls("module", text, match["source"], match["name"])
        raise UsageError(
            f"{text!r} is not a predictor. Write model.py, model.py:name, package.module:name, "
            "notebook.ipynb, or one of zero, constant, noise, last and ridge."
        )

    @property
    def path(self) -> Path | None:
        return Path(self.source) if self.kind == "file" else None

    @property
    def is_notebook(self) -> bool:
        return self.kind == "file" and self.source.lower().endswith(".ipynb")

    def cells(self) -> list[str]:
        """A notebook's code cells, or a script as one cell."""
        try:
            if self.is_notebook:
                cells = json.loads(Path(self.source).read_bytes())["cells"]
                return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
            with tokenize.open(self.source) as file:
                return [file.read()]
        except (ValueError, KeyError, TypeError, SyntaxError, OSError) as error:
            what = "a Jupyter notebook" if self.is_notebook else "Python"
            raise PredictorError(f"{self.source} is not {what}: {error!r}", ErrorKind.STARTUP) from error

    @cached_property
    def is_submission(self) -> bool:
        """Whether it is a notebook, or a script that uses Kaggle's server class. These run as on Kaggle."""
        if self.kind != "file" or self.is_notebook:
            return self.is_notebook
        tree = parse_or_empty(self.cells()[0])
        fields = ("id", "attr", "name", "asname", "value", "module")
        values = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
        words = {value for value in values if isinstance(value, str)}
        return (
            any(re.fullmatch(r"\w*InferenceServer|kaggle_evaluation\.[\w.]+", word) for word in words)
            or {"KAGGLE_IS_COMPETITION_RERUN", "serve"} <= words
            # With nothing to serve by name, it can only be a script that has another module serve.
            or not (self.attribute or words & {"predict", "*"} or not words)
        )

    @property
    def is_judged_by_kaggle(self) -> bool:
        """Whether it is a submission as Kaggle would get it, and not one function picked out of it."""
        return self.is_submission and not self.attribute


def parse_or_empty(source: str) -> ast.Module:
    """Source to look into, less any magics. A syntax error is left for the run to report."""
    for attempt in (source, _MAGIC_LINE.sub(r"\1pass", source)):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(attempt)
    return ast.parse("")
