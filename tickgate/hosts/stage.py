"""Decides which files a run's predictor sees."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.stage.cache import Cache
from tickgate.stage.copying import copy_mounts
from tickgate.stage.view import View, is_bookkeeping
from tickgate_core import record
from tickgate_core.competitions import competition_of
from tickgate_core.stage import INPUT, KAGGLE, LIB, WORKING, Mount, Stage
from tickgate_core.workspace import Workspace
from tickgate_server.loading.spec import Spec, is_submission

if TYPE_CHECKING:
    from tickgate.hosts.cutting.cutter import Cutter
    from tickgate.running.spec import RunSpec
    from tickgate_gateway.data.source import Source

_COMPETITIONS = "competitions"
_MISSING_FILE = re.compile(
    r"No such file|FileNotFoundError|not exist|(not|n't) open|Failed to open", re.IGNORECASE
)
_QUOTED_OR_LAST = re.compile(r"""['"]([^'"\n]+)['"]|(\S+?)[.:]?(?=\s|$)""")


def build_stage(spec: RunSpec, source: Source | None, scratch: Path, folder: Path) -> Staging:
    """The stage for a run into `folder`. With no `source` the days are not known, and nothing is cut."""
    return Staging(spec, source, scratch, folder)


class Staging:
    """A stage, and what there is to tell the user about it."""

    def __init__(self, spec: RunSpec, source: Source | None, scratch: Path, folder: Path) -> None:
        self._spec, self._source, self._scratch = spec, source, scratch
        options, submission = spec.stage, is_submission(spec.predictor)
        self.ours = [path.resolve() for path in (folder, scratch, options.outputs, options.cut_cache) if path]
        self._cutter: Cutter | None = None
        mounts = [Mount(path, path, "copy-on-write") for path in _users_folders(spec) if options.private]
        # A machine that has Kaggle's folders itself need not be told where they are.
        own = {place: place for place in (INPUT, LIB) if submission and os.path.isdir(place)}
        if inputs := options.kaggle_input or own.get(INPUT):
            mounts += self._input(inputs)
        elif submission:
            mounts.append(Mount(self._new_folder(), INPUT))
        if library := options.kaggle_lib or own.get(LIB):
            mounts += self.show(library, LIB)
        if submission or inputs or options.working:
            working = folder / record.WORKING
            working.mkdir()
            if options.working:
                copy_mounts(self.show(options.working, WORKING), WORKING, working)
            mounts.append(Mount(working, WORKING, "writable"))
        self._has_input = bool(inputs)
        self.stage = Stage(tuple(mounts), submission)

    @property
    def notes(self) -> list[str]:
        return self._cutter.notes if self._cutter else []

    def show(self, folder: Path, place: Path) -> list[Mount]:
        """Read-only mounts that put a folder at `place`, with its tables cut where the replay begins."""
        view, skeleton = View(folder, self.ours), self._new_folder()
        mounts = view.mounts(place, self._cut(view, place), skeleton)
        return mounts if mounts and mounts[0].place == place else [Mount(skeleton, place), *mounts]

    def without_mounts(self) -> Stage:
        """Lay the stage out in the scratch folder, for paths to be rewritten to. `working` moves there."""
        if not self.stage.kaggle_mounts:
            return self.stage
        root = Workspace(self._scratch).stand_in
        read_only = [mount for mount in self.stage.mounts if mount.mode == "read-only"]
        copy_mounts(read_only, KAGGLE, root, Cache(self._scratch))
        for mount in self.stage.mounts:
            if mount.mode == "writable":
                root.mkdir(exist_ok=True)
                shutil.move(mount.source, root / mount.place.relative_to(KAGGLE))
        return replace(self.stage, stand_in=root)

    def hint(self, failure: str) -> str:
        """Advice for a predictor that failed with this message, if its files may be the cause."""
        if str(INPUT) in failure and not self._has_input:
            return "To give it a folder that stands for /kaggle/input, pass `kaggle_input=DIR`."
        if self.stage.submission and (name := self._missing_working_file(failure)):
            return (
                f"A submission starts in an empty /kaggle/working, as on Kaggle, and {name} is not there. "
                "To start it with a copy of a folder, pass `working=DIR`."
            )
        if self._cutter and (emptied := self._cutter.emptied):
            return (
                f"{emptied} is cut where the replay begins, which leaves it no rows. "
                "If the predictor learns from it, start the replay later with `days=`."
            )
        return ""

    def _missing_working_file(self, failure: str) -> str | None:
        for line in failure.splitlines():
            if not line.startswith(" ") and _MISSING_FILE.search(line):
                for quoted, word in _QUOTED_OR_LAST.findall(line):
                    name = (quoted or word).removeprefix(f"{WORKING}/")
                    if not name.startswith(("/", "..")) and (quoted or re.search(r"[\w-]\.[a-z]\w*$", name)):
                        return str(name)
        return None

    def _input(self, folder: Path) -> list[Mount]:
        """The competition's folder goes by all its names, and may be `folder` itself."""
        competition = competition_of(self._source.task if self._source else self._spec.task)
        slugs = competition.slugs if competition else ()
        names = [Path(parent, slug) for parent in ("", _COMPETITIONS) for slug in slugs]
        data = next((name for name in names if (folder / name).is_dir()), None)
        is_itself = (
            bool(names) and not data and any(any(folder.glob(f"{stem}.*")) for stem in ("train", "test"))
        )
        if not (data or is_itself):
            return self.show(folder, INPUT)
        data = data or names[0]
        inner = data if is_itself else Path()
        view, skeleton = View(folder, self.ours), self._new_folder()
        view.rebuild(folder / _COMPETITIONS)
        mounts = view.mounts(INPUT / inner, self._cut(view, INPUT / inner), skeleton / inner)
        links = dict.fromkeys(names, data)
        if is_itself:
            links |= {Path(entry.name): data / entry.name for entry in (skeleton / data).iterdir()}
        for name, target in links.items():
            (link := skeleton / name).parent.mkdir(exist_ok=True)
            if not link.exists():
                link.symlink_to(os.path.relpath(skeleton / target, link.parent))
        return [Mount(skeleton, INPUT), *mounts]

    def _cut(self, view: View, place: Path) -> Mapping[Path, Path | None]:
        if not self._source:
            return {}
        from tickgate.hosts.cutting.cutter import Cutter

        cache = self._spec.stage.cut_cache or self._scratch / "cut"
        made_up = self._spec.data is None or callable(self._spec.data)
        self._cutter = self._cutter or Cutter(self._source, cache.resolve(), made_up)
        return self._cutter.cut(view.files, lambda path: place / path.relative_to(view.folder))

    def _new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="skeleton-", dir=self._scratch))
        folder.chmod(0o755)  # a container's user may be another
        return folder


def _users_folders(spec: RunSpec) -> list[Path]:
    """The current folder, the predictor's and those that they link to, less any that lies in another."""
    folders = [Path.cwd()]
    if isinstance(spec.predictor, str) and (parsed := Spec.parse(spec.predictor)).kind == "file":
        folders.append(Path(parsed.source).resolve().parent)
    links = [path for folder in folders for path in folder.iterdir() if path.is_symlink()]
    folders += [link.resolve() for link in links if os.path.isdir(link) and not is_bookkeeping(link)]
    return [one for one in dict.fromkeys(folders) if not any(other in one.parents for other in folders)]
