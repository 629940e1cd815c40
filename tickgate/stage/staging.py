"""Builds a run's stage: which folder is mounted where."""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tickgate.stage.cache import Cache
from tickgate.stage.copying import copy_mounts
from tickgate.stage.request import StageRequest
from tickgate.stage.showing import Showing, refusal
from tickgate.stage.view import View
from tickgate.stage.watching import users_folders
from tickgate_core import record as run_folder
from tickgate_core.competitions import competition_of
from tickgate_core.errors import BaseTickgateError, ErrorKind, option
from tickgate_core.predictor import PredictorSpec
from tickgate_core.record import Record
from tickgate_core.stage import INPUT, KAGGLE, LIB, WORKING, Mount, Stage
from tickgate_core.task import Task
from tickgate_core.workspace import Workspace
from tickgate_gateway import TableSource

_COMPETITIONS = "competitions"


class Staging:
    """A stage for a run into `folder`, and what there is to tell the user about it.

    Take the stage from one of `with_mounts`, `without_mounts` and `in_container`. With no `source` the days
    are not known, and nothing is cut. Nor need anything be for synthetic days, or data that gets no score.
    """

    def __init__(
        self,
        request: StageRequest,
        predictor: PredictorSpec,
        task: Task,
        source: TableSource | None,
        scratch: Path,
        folder: Path,
    ) -> None:
        self._task, self._scratch, self._is_submission = task, scratch, predictor.is_submission
        self._history_links = source and source.history_links
        is_scored = source and source.truth and not source.is_synthetic
        self._showing = Showing(source, request, scratch) if source and is_scored else None
        self.our_folders = [path.resolve() for path in (folder, scratch, request.shared_out) if path]
        self.private_folders = users_folders(predictor.path) if request.shared_out else []
        self._input = request.kaggle_input or self._machines_own(INPUT)
        self.kaggle_mounts = self._kaggle_mounts(request, folder / run_folder.WORKING)

    def _machines_own(self, place: Path) -> Path | None:
        """A machine that has Kaggle's folders itself need not be told where they are."""
        return place if self._is_submission and os.path.isdir(place) else None

    def _kaggle_mounts(self, request: StageRequest, working: Path) -> list[Mount]:
        mounts = []
        if self._input:
            mounts += self._show_input(self._input)
        elif self._is_submission:
            mounts.append(Mount(self._new_folder(), INPUT))
        if library := request.kaggle_lib or self._machines_own(LIB):
            mounts += self.show(library, LIB)
        if self._is_submission or self._input or request.working:
            working.mkdir()
            if request.working:
                copy_mounts(self.show(request.working, WORKING), WORKING, working)
            mounts.append(Mount(working, WORKING, "writable"))
        return mounts

    def with_mounts(self) -> Stage:
        """Files that are cut or withheld are covered at their own paths too."""
        mounts = [Mount(path, path, "copy-on-write") for path in self.private_folders]
        withheld = self._withheld_on_stage()
        if showing := self._showing:
            showing.judge_the_data()
            covers = {
                path: shown
                for path, shown in showing.covers().items()
                if not (self.kaggle_mounts and path.is_relative_to(KAGGLE))  # our /kaggle hides the machine's
            }
            mounts += [Mount(shown, path, "cover") for path, shown in covers.items()]
            for path, ruling in showing.changed().items():
                withheld |= {path: refusal(path, ruling)} if path in covers and not ruling.edit else {}
            if self._history_links and showing.changed():
                view, skeleton = View(self._history_links, ()), self._new_folder()
                links = [Mount(skeleton, view.folder), *view.mounts(view.folder, {}, skeleton)]
                mounts += [replace(mount, mode="cover") for mount in links]
        return Stage((*mounts, *self.kaggle_mounts), self._is_submission, withheld=withheld)

    def without_mounts(self) -> Stage:
        """Lay /kaggle out in the scratch folder, for paths to be rewritten to. `working` moves there."""
        root = Workspace(self._scratch).stand_in
        read_only = [mount for mount in self.kaggle_mounts if mount.mode == "read-only"]
        copy_mounts(read_only, KAGGLE, root, Cache(self._scratch))
        for mount in set(self.kaggle_mounts) - set(read_only):
            root.mkdir(exist_ok=True)
            shutil.move(mount.source, root / mount.place.relative_to(KAGGLE))
        withheld = {root / place.relative_to(KAGGLE): why for place, why in self._withheld_on_stage().items()}
        if showing := self._showing:
            showing.judge_the_data()
            showing.withhold_the_data()
            withheld |= {path: refusal(path, ruling) for path, ruling in showing.changed().items()}
        stand_in = root if self.kaggle_mounts else None
        return Stage(tuple(self.kaggle_mounts), self._is_submission, stand_in, withheld)

    def in_container(self) -> Stage:
        """A container sees no file at its own path."""
        return Stage(tuple(self.kaggle_mounts), self._is_submission, withheld=self._withheld_on_stage())

    def show(self, folder: Path, place: Path) -> list[Mount]:
        """Read-only mounts that put a folder at `place`, with its files as the rules leave them."""
        view, skeleton = View(folder, self.our_folders), self._new_folder()
        mounts = view.mounts(place, self._replacements(view, place), skeleton)
        return mounts if mounts and mounts[0].place == place else [Mount(skeleton, place), *mounts]

    def report(self, record: Record) -> None:
        """Add what was cut, withheld and taken on trust."""
        if self._showing:
            self._showing.report(record)

    def hints(self, error: BaseTickgateError) -> dict[str, str]:
        """Advice for a predictor that raised, if its files may be the cause."""
        if not (raised := error.raised):
            return {}
        is_missing = raised.type == "FileNotFoundError"
        named = raised.subject.replace(str(Workspace(self._scratch).stand_in), str(KAGGLE))
        # Compiled code does not say which file it missed, and may raise an exception of its own.
        path = Path(os.path.normpath(WORKING / named)) if is_missing and named else None
        may_be_missing = is_missing or (self._is_submission and error.kind == ErrorKind.STARTUP)
        hints = []
        if may_be_missing and not self._input and (not path or path.is_relative_to(INPUT)):
            hints.append(
                f"If it reads /kaggle/input, give it that folder with {option('kaggle_input', 'DIR')}."
            )
        if is_missing and self._is_submission and (not path or path.is_relative_to(WORKING)):
            absent = f", and {path.relative_to(WORKING)} is not there" if path else ""
            hints.append(
                f"A submission starts in an empty /kaggle/working, as on Kaggle{absent}. "
                f"To start it with a copy of a folder, pass {option('working', 'DIR')}."
            )
        return {"files": "\n".join(hints)} | (self._showing.hints() if self._showing else {})

    def _withheld_on_stage(self) -> dict[Path, str]:
        shown = self._showing.shown if self._showing else {}
        return {place: refusal(*entry) for place, entry in shown.items() if entry[1].kind == "withheld"}

    def _show_input(self, folder: Path) -> list[Mount]:
        """The competition's folder goes by all its names, and may be `folder` itself."""
        competition = competition_of(self._task)
        slugs = competition.slugs if competition else ()
        names = [Path(parent, slug) for parent in ("", _COMPETITIONS) for slug in slugs]
        data = next((name for name in names if (folder / name).is_dir()), None)
        has_tables = any(any(folder.glob(f"{stem}.*")) for stem in ("train", "test"))
        is_itself = bool(names) and not data and has_tables
        if not (data or is_itself):
            return self.show(folder, INPUT)
        data = data or names[0]
        inner = data if is_itself else Path()
        view, skeleton = View(folder, self.our_folders), self._new_folder()
        view.rebuild(folder / _COMPETITIONS)
        mounts = view.mounts(INPUT / inner, self._replacements(view, INPUT / inner), skeleton / inner)
        links = dict.fromkeys(names, data)
        if is_itself:
            links |= {Path(entry.name): data / entry.name for entry in (skeleton / data).iterdir()}
        _make_links(skeleton, links)
        return [Mount(skeleton, INPUT), *mounts]

    def _replacements(self, view: View, place: Path) -> dict[Path, Path]:
        if not self._showing:
            return {}
        return self._showing.replacements(
            {path: place / path.relative_to(view.folder) for path in view.files}
        )

    def _new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="skeleton-", dir=self._scratch))
        folder.chmod(0o755)  # a container's user may be another
        return folder


def _make_links(folder: Path, targets: dict[Path, Path]) -> None:
    """Each name and its target are relative to `folder`."""
    for name, target in targets.items():
        (link := folder / name).parent.mkdir(exist_ok=True)
        if not link.exists():
            link.symlink_to(os.path.relpath(folder / target, link.parent))
