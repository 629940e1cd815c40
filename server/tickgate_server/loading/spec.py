"""What a PREDICTOR argument names, worked out without running it."""

import re
from dataclasses import dataclass
from pathlib import Path

from tickgate_core.errors import UsageError

BUILT_IN = re.compile(r"zero|(constant|noise|ridge)(:[-+]?[\d.]+(e[-+]?\d+)?)?")
_FILE = re.compile(r"(?P<source>.+\.(py|ipynb))(:(?P<name>[\w.]+))?", re.IGNORECASE)
_MODULE = re.compile(r"(?P<source>\w+(\.\w+)*):(?P<name>[\w.]+)")


@dataclass(frozen=True)
class Spec:
    kind: str  # "built-in", "file" or "module"
    source: str
    name: str | None  # the attribute to serve, or a built-in's number

    @classmethod
    def parse(cls, text: str) -> "Spec":
        if BUILT_IN.fullmatch(text):
            source, _, number = text.partition(":")
            return cls("built-in", source, number or None)
        if match := _FILE.fullmatch(text):
            if not Path(match["source"]).is_file():
                raise UsageError(f"There is no predictor file {match['source']}.")
            return cls("file", match["source"], match["name"])
        if match := _MODULE.fullmatch(text):
            return cls("module", match["source"], match["name"])
        raise UsageError(
            f"{text!r} is not a predictor. Write model.py, model.py:name, package.module:name, "
            "notebook.ipynb, or one of zero, constant, noise and ridge."
        )
