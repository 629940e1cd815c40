"""`make rerun`: turns its variables into the options of `tickgate rerun`. See docs/rerun.md."""

import os
import re
import shlex
import sys

PATHS = {
    "DATA": "data",
    "INPUT": "kaggle-input",
    "OUT": "out",
    "REQUIREMENTS": "requirements",
    "TASK": "task",
}
WORDS = {"BASE_IMAGE": "base-image", "CPUS": "cpus", "PIDS": "pids"}


def gigabytes(size: str) -> float:
    """From a size as Docker spells it."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([kmg]?)b?", size.lower())):
        print(f"tickgate: MEMORY must be a size such as 16g or 500m, not {size!r}.", file=sys.stderr)
        sys.exit(2)
    return float(match[1]) * (1 << 10 * " kmg".index(match[2] or " ")) / 1e9


def arguments(given: dict[str, str]) -> list[str]:
    predictor = os.path.expanduser(given.get("SUBMISSION") or "zero")
    if not given.get("INPUT") and (file := re.fullmatch(r"(.+\.(?:py|ipynb))(:[\w.]+)?", predictor)):
        given = given | {"INPUT": os.path.dirname(file[1]) or "."}
    options = [
        f"--{flag}={os.path.expanduser(given[name])}" for name, flag in PATHS.items() if given.get(name)
    ]
    options += [f"--{flag}={given[name]}" for name, flag in WORDS.items() if given.get(name)]
    if "SYSTEM_PACKAGES" in given:  # empty means none
        options.append(f"--system-packages={given['SYSTEM_PACKAGES']}")
    if given.get("MEMORY"):
        options.append(f"--memory-gb={gigabytes(given['MEMORY'])}")
    return [*options, *shlex.split(given.get("ARGS", "")), "--", predictor]


if __name__ == "__main__":
    os.execv(sys.executable, [sys.executable, "-m", "tickgate", "rerun", *arguments(dict(os.environ))])
