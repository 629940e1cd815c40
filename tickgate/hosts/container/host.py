"""Realises the stage as a container's mounts. The gateway, and so every label, stays in this process."""

from __future__ import annotations

import math
import pickle
import secrets
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from tickgate.hosts.cleanup import at_exit
from tickgate.hosts.container import inside
from tickgate.hosts.container.engine import Engine
from tickgate.hosts.container.link import Link
from tickgate.hosts.stage import Staging, build_stage
from tickgate_core.errors import (
    BaseTickgateError,
    LostError,
    PredictorError,
    UsageError,
    listed,
    printable,
)
from tickgate_core.record import WORKING, Record
from tickgate_core.stage import KAGGLE, Mount
from tickgate_core.task import Task
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host
from tickgate_server.loading.spec import Spec

if TYPE_CHECKING:
    from tickgate.running.spec import RunSpec
    from tickgate_gateway.data.source import Source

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
    def __init__(self, spec: RunSpec, workspace: Workspace, engine: Engine, cleanup: ExitStack) -> None:
        super().__init__(workspace.address)
        self._spec, self._workspace, self._engine, self._cleanup = spec, workspace, engine, cleanup
        self._given = workspace.root / "given"
        self._staging: Staging | None = None
        self._link: Link | None = None
        self._failed = False

    def prepare(self, source: Source, folder: Path, record: Record) -> None:
        from tickgate_gateway.output import writing

        record.stage = "containers"
        with writing(self._workspace.root):
            staging = self._staging = build_stage(self._spec, source, self._workspace.root, folder)
            # A plain predictor with no Kaggle input is not told that it is on Kaggle.
            place = KAGGLE / "src" if staging.stage.mounts else Path("/predictor")
            predictor, mounts = self._own_files(staging, place, record)
            self._given.mkdir()
            self._given.chmod(0o755)
            with (self._given / inside.LAUNCH).open("wb") as file:
                launch = replace(self._spec.launch(source.task), predictor=predictor, stage=staging.stage)
                _Portable(file, protocol=4).dump(launch)
            (self._given / inside.LAUNCH).chmod(0o644)
            mounts.append(Mount(self._given, inside.GIVEN))
            fresh = [inside.WORKSPACE.root]
            for mount in staging.stage.mounts:
                if mount.mode == "read-only":
                    mounts.append(mount)
                else:
                    fresh.append(mount.place)
                    (self._given / inside.FIRST_FILES).mkdir()
                    mounts.append(Mount(mount.source, inside.GIVEN / inside.FIRST_FILES))
        record.notes += staging.notes
        gigabytes = self._spec.limits.get("memory_gb") or source.task.limits.memory_gb or _MEMORY_GB
        memory = psutil.virtual_memory().total if gigabytes == math.inf else round(gigabytes * 1e9)
        name = f"tickgate-{secrets.token_hex(6)}"
        self._cleanup.enter_context(at_exit('docker rm --force --volumes "$1"', name))
        command = [*inside.COMMAND, "serve", str(place)]
        self._engine.start(name, command, source=place, mounts=mounts, fresh=fresh, memory_bytes=memory)
        listener = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(self._workspace.socket))
        listener.listen()
        self._link = Link(name, memory, listener)

    def _own_files(self, staging: Staging, place: Path, record: Record) -> tuple[str, list[Mount]]:
        """The predictor's name in the container, and the mounts that show its folder there."""
        scratch, spec = self._workspace.root, Spec.parse(self._spec.predictor)
        if spec.kind != "file":
            (scratch / "empty").mkdir()
            return self._spec.predictor, [Mount(scratch / "empty", place)]
        path = Path(spec.source).resolve()
        mounts = staging.show(path.parent, place)
        # Someone else's folder may hold a link to any file of this machine.
        ours = (path.parent, scratch.resolve())
        links = [mount for mount in mounts if not any(map(mount.source.resolve().is_relative_to, ours))]
        for mount in links:
            placeholder = mounts[0].source / mount.place.relative_to(place)
            placeholder.rmdir() if placeholder.is_dir() else placeholder.unlink()
        if links:
            names = listed([mount.place.relative_to(place) for mount in links])
            record.notes.append(f"Links lead out of the predictor's folder, so it does not see {names}.")
        name = f"{place / path.name}{f':{spec.name}' if spec.name else ''}"
        return name, [mount for mount in mounts if mount not in links]

    def offer_history(self, source: Source) -> bool:
        """As rows, since a query plan would name files that hold the future too."""
        from tickgate_gateway.output import staged

        assert self._link
        with staged(self._given / inside.HISTORY) as draft:
            source.history().sink_parquet(draft)
            draft.chmod(0o644)
        self._link.ask("plan_history")
        return True

    def may_be_listening(self) -> bool:
        return bool(self._link and self._link.listening)

    def exit_error(self, wait: float = 0) -> LostError | None:
        assert self._link
        if isinstance(error := self._link.why_it_ended(wait), UsageError):
            raise error
        return error

    def explain(self, error: BaseTickgateError) -> None:
        self._failed = True
        if self._staging and isinstance(error, PredictorError):
            hint = self._staging.hint(error.message)
            if "ModuleNotFoundError" in error.message and "'tickgate" not in error.message:
                hint = "The container has only tickgate's libraries and those listed in `requirements=FILE`."
            error.message = printable(f"{error.message}\n{hint}".rstrip())

    def finish(self, folder: Path, record: Record) -> None:
        from tickgate_gateway.output import writing

        if not self._link:
            return
        with writing(folder):
            if (working := folder / WORKING).is_dir():
                draft = folder / f".{WORKING}"
                draft.mkdir()
                if not self._link.fetch_working(draft, 0 if self._failed else _EXIT_SECONDS):
                    record.notes.append("Not all of /kaggle/working could be copied out of the container.")
                shutil.rmtree(working)
                draft.rename(working)
            self._link.save_log(folder / LOG)


@contextmanager
def in_container(spec: RunSpec, workspace: Workspace) -> Iterator[Host]:
    assert spec.container
    if not isinstance(spec.predictor, str):
        raise UsageError("A rerun needs a predictor given by name, such as 'model.py'. Save it in a file.")
    engine = Engine(spec.container, workspace.root / "context")
    if spec.progress:
        print("Preparing the image. With new requirements this takes a minute or two.", file=sys.stderr)
    engine.build()
    with ExitStack() as cleanup:
        yield ContainerHost(spec, workspace, engine, cleanup)
