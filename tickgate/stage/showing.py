"""Carries the rulings out: makes the cut and the withheld files, and notes them for the record."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tickgate.stage.cache import Cache
from tickgate.stage.request import StageRequest
from tickgate.stage.rewriting import rewrite
from tickgate.stage.rules import FAULTS_OF_A_FILE, RAW, UNREADABLE, Rules, Ruling
from tickgate_core.errors import listed, option
from tickgate_core.record import Record
from tickgate_gateway import TableSource

# No reader of tables takes this for one: it is not UTF-8, and its quote is never closed.
_PLACEHOLDER = b'tickgate withholds this file, as it may hold labels that are not known yet.\n\xff\xfe\0,"\n'
_NAMED_FILES = 3  # of one folder


class Showing:
    """What one run's predictor is shown in place of the user's files."""

    def __init__(self, source: TableSource, request: StageRequest, scratch: Path) -> None:
        self._rules, self._cache = Rules(source, request), Cache(scratch)
        self._folder = Path(tempfile.mkdtemp(prefix="cut-", dir=scratch))
        self._made: dict[Path, Path] = {}  # by the user's real path
        self.shown: dict[Path, tuple[Path, Ruling]] = {}  # by place on the stage: the user's path, its ruling
        self.own_data: dict[Path, Ruling] = {}  # by real path, less those that are on the stage too

    def replacements(self, places: Mapping[Path, Path]) -> dict[Path, Path]:
        """Given each file's place on the stage, the file to show instead, for those that must change."""
        replaced = {}
        for path, ruling in self._rules.apply(list(places)).items():
            if ruling.kind in ("cut", "withheld"):
                replaced[path], ruling = self._make(path, ruling)
            self.shown[places[path]] = path, ruling
        return replaced

    def judge_the_data(self) -> None:
        """Call it once the stage's folders have been shown."""
        on_stage = {path.resolve() for path, _ in self.shown.values()}
        rulings = {path.resolve(): ruling for path, ruling in self._rules.apply_to_the_data().items()}
        self.own_data = {path: ruling for path, ruling in rulings.items() if path not in on_stage}

    def changed(self) -> dict[Path, Ruling]:
        """The real path of each file that must not be read as it is."""
        rulings = {path.resolve(): ruling for path, ruling in self.shown.values()} | self.own_data
        return {path: ruling for path, ruling in rulings.items() if ruling.kind in ("cut", "withheld")}

    def covers(self) -> dict[Path, Path]:
        """For each of those, the file to mount over it."""
        for path in self.own_data.keys() & self.changed().keys():
            self.own_data[path] = self._make(path, self.own_data[path])[1]
        return self._made

    def withhold_the_data(self) -> None:
        """Without mounts, nothing can take the place of the data's own files."""
        for path, ruling in self.own_data.items():
            if ruling.kind == "cut":
                self.own_data[path] = Ruling("withheld", "without mounts it cannot be cut where it lies")

    def report(self, record: Record) -> None:
        groups: dict[tuple[str, str, Path], list[Path]] = defaultdict(list)
        rulings = {place: ruling for place, (_, ruling) in self.shown.items()} | self.own_data
        for place, ruling in rulings.items():
            folder = next(parent for parent in place.parents if "=" not in parent.name)
            groups[ruling.kind, ruling.detail, folder].append(place)
        lists = {"cut": record.cut, "withheld": record.withheld, "trusted": record.trusted}
        for (kind, detail, folder), places in groups.items():
            names = list(map(str, places))
            if len(places) > _NAMED_FILES:
                names = [f"{len(places):,} files in {folder}"]
            suffix = f" ({detail})" if kind == "withheld" else f" {detail}".rstrip()
            lists.get(kind, []).extend(name + suffix for name in names)
        if self._rules.believes_other_dates:
            record.trusted.append("that other tables count their dates as the data does")

    def hints(self) -> dict[str, str]:
        """For a predictor that has failed: the files of the stage that it could not use."""
        emptied = [_short(path) for path, ruling in self.shown.values() if ruling.leaves_no_rows]
        withheld = [_short(path) for path, ruling in self.shown.values() if ruling.kind == "withheld"]
        hints = {}
        if emptied:
            hints["emptied"] = f"Cut to no rows, since the replay begins before them: {listed(emptied, 3)}."
            hints["start later"] = f"To give it more days to learn from, start later with {option('days')}."
        if withheld:
            hints["withheld"] = f"Withheld, since they cannot be cut by date: {listed(withheld, 3)}."
        if hints:
            trust = option("trust", "PATH")
            hints["trust"] = f"If it needs such a file whole, and learns no label from it, pass {trust}."
        return hints

    def _make(self, path: Path, ruling: Ruling) -> tuple[Path, Ruling]:
        """The file that takes its place. One that turns out to be damaged is withheld."""
        real = path.resolve()
        if real not in self._made:
            self._made[real] = target = self._folder / str(len(self._made))
            if edit := ruling.edit:
                try:
                    self._cache.make(path, target, partial(rewrite, path, edit=edit), edit.digest())
                    return target, ruling
                except FAULTS_OF_A_FILE:
                    ruling = UNREADABLE
            target.write_bytes(_PLACEHOLDER)
            target.chmod(0o644)
        return self._made[real], ruling


def refusal(path: Path, ruling: Ruling) -> str:
    """What a predictor is told when it opens a file that it may not read."""
    why = ruling.detail if ruling.kind == "withheld" else "only its copy under /kaggle is cut"
    ways = "in fit(history)" if ruling is RAW else "in fit(history), or from /kaggle/input"
    return (
        f"{_short(path)} is withheld: it may hold labels that are not known yet, and {why}. Learn {ways}. "
        f"To show the file as it is, pass {option('trust', _short(path))}"
    )


def _short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
