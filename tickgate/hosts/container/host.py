"""Realises the stage as a container's mounts. The gateway, and so every label, stays in this process."""

import math
import pickle
import secrets
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from tickgate.hosts.container import inside
from tickgate.hosts.container.engine import Engine
from tickgate.hosts.container.options import ContainerOptions
from tickgate.hosts.container.running import RunningContainer
from tickgate.hosts.host import Host
from tickgate.stage.staging import Staging
from tickgate.system.cleanup import at_exit
from tickgate_core.errors import BaseTickgateError, TickgateError, listed, option
from tickgate_core.launch import Launch
from tickgate_core.predictor import PredictorSpec
from tickgate_core.record import WORKING, Record
from tickgate_core.stage import KAGGLE, Mount
from tickgate_core.task import Task
from tickgate_core.workspace import Workspace
from tickgate_gateway import staged, writing

LOG = "predictor.log"
_MEMORY_GB = 30  # for a task that sets no limit
_EXIT_SECONDS = 10  # for the predictor to flush its files after a whole run


class _Portable(pickle.Pickler):
    """For another Python, which has none of the user's modules, such as a task's metric."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Task):
            return Task.from_dict, (value.to_dict(),)
        return (inside.as_path, (str(value),)) if isinstance(value, Path) else NotImplemented


class ContainerHost(Host):
    """Builds the image at once. The container starts when its files are known."""

    workspace: Workspace

    def __init__(
        self, workspace: Workspace, cleanup: ExitStack, options: ContainerOptions, *, progress: bool
    ) -> None:
        super().__init__(workspace.address, workspace)
        self._cleanup, self._options, self._given = cleanup, options, workspace.root / "given"
        self._staging: Staging | None = None
        self._container: RunningContainer | None = None
        self._engine = Engine(options, workspace.root / "context")
        if progress:
            print("Preparing the image. With new requirements this takes a minute or two.", file=sys.stderr)
        self._engine.build()

    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        assert staging
        self._staging, record.stage = staging, "containers"
        # A plain predictor with no Kaggle input is not told that it is on Kaggle.
        place = KAGGLE / "src" if staging.kaggle_mounts else Path("/predictor")
        predictor, mounts = self._own_files(launch.predictor, staging, place, record)
        stage = staging.in_container()
        staging.report(record)
        self._write_launch(replace(launch, predictor=predictor, stage=stage))
        mounts.append(Mount(self._given, inside.GIVEN))
        fresh = [inside.WORKSPACE.root]
        for mount in stage.mounts:
            if mount.mode == "read-only":
                mounts.append(mount)
            else:
                fresh.append(mount.place)
                (self._given / inside.FIRST_FILES).mkdir()
                mounts.append(Mount(mount.source, inside.GIVEN / inside.FIRST_FILES))
        if not self._options.gpus and Path("/dev/nvidiactl").exists():
            record.notes.append(
                f"The container has no GPU. For this machine's, pass {option('gpus', 'all')}."
            )
        gigabytes = self._options.memory_gb or launch.task.limits.memory_gb or _MEMORY_GB
        memory = psutil.virtual_memory().total if gigabytes == math.inf else round(gigabytes * 1e9)
        name = f"tickgate-{secrets.token_hex(6)}"
        self._cleanup.enter_context(at_exit('docker rm --force --volumes "$1"', name))
        self._engine.start(name, [*inside.COMMAND, "serve", str(place)], mounts, fresh, memory)
        self._container = RunningContainer(name, memory, self.workspace.socket, self._cleanup)

    def _write_launch(self, launch: Launch) -> None:
        self._given.mkdir()
        self._given.chmod(0o755)
        with (self._given / inside.LAUNCH).open("wb") as file:
            _Portable(file, protocol=4).dump(launch)
        (self._given / inside.LAUNCH).chmod(0o644)

    def _own_files(
        self, predictor: PredictorSpec, staging: Staging, place: Path, record: Record
    ) -> tuple[PredictorSpec, list[Mount]]:
        """The predictor as the container finds it, and the mounts that show its folder there."""
        if not predictor.path:
            (self.workspace.root / "empty").mkdir()
            return predictor, [Mount(self.workspace.root / "empty", place)]
        path = predictor.path.resolve()
        mounts = staging.show(path.parent, place)
        # Someone else's folder may hold a link to any file of this machine.
        outside = [
            mount
            for mount in mounts
            if not (path.parent / mount.place.relative_to(place)).resolve().is_relative_to(path.parent)
        ]
        for mount in outside:
            placeholder = mounts[0].source / mount.place.relative_to(place)
            if placeholder.is_dir():
                placeholder.rmdir()
            else:
                placeholder.unlink()
        if outside:
            names = listed([mount.place.relative_to(place) for mount in outside])
            record.notes.append(f"Links lead out of the predictor's folder, so it does not see {names}.")
        within = [mount for mount in mounts if mount not in outside]
        return replace(predictor, source=str(place / path.name)), within

    def offer_history(self, history: pl.LazyFrame) -> None:
        """As rows, since a query plan would name files that hold the future too."""
        assert self._container
        with staged(self._given / inside.HISTORY) as draft:
            history.sink_parquet(draft)
            draft.chmod(0o644)
        self._container.ask("plan_history")

    def exit_error(self, wait: float = 0) -> TickgateError | None:
        assert self._container
        return self._container.why_it_ended(wait)

    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        if not (self._container and self._staging):
            return
        if error and error.raised:
            error.hints |= self._staging.hints(error)
            if error.raised.type == "ModuleNotFoundError" and error.raised.subject != "tickgate":
                file = option("requirements", "FILE")
                error.hints["files"] = (
                    f"The container has only tickgate's libraries and those listed in {file}."
                )
        with writing(folder):
            if (working := folder / WORKING).is_dir():
                draft = folder / f".{WORKING}"
                draft.mkdir()
                if not self._container.fetch_working(draft, 0 if error else _EXIT_SECONDS):
                    record.notes.append("Not all of /kaggle/working could be copied out of the container.")
                shutil.rmtree(working)
                draft.rename(working)
            self._container.save_log(folder / LOG)
