"""A predictor in a process of its own."""

from __future__ import annotations

import pickle
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.hosts.changes import Stamps, differing, keep_files, stamps
from tickgate.hosts.cleanup import guarded, guarded_namespace, lack_of_room
from tickgate.hosts.local import LocalHost
from tickgate.hosts.stacks import users_stack
from tickgate.hosts.stage import Staging, build_stage
from tickgate.running.spec import RunSpec
from tickgate.terminal import terminal_restored
from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    LostError,
    OutputError,
    PredictorError,
    UsageError,
    listed,
    printable,
)
from tickgate_core.record import WORKING, Record
from tickgate_core.stage import KAGGLE, Stage
from tickgate_core.workspace import Workspace
from tickgate_gateway.host import Host
from tickgate_server.loading.sending import portable
from tickgate_server.loading.spec import BUILT_IN

if TYPE_CHECKING:
    from tickgate_gateway.data.source import Source

_EXIT_SECONDS = 10  # for the predictor to flush its files after a whole run
_STACK_SECONDS = 1


class ProcessHost(LocalHost):
    """Starts the process at once. It loads its libraries, and then waits for `prepare`."""

    def __init__(self, spec: RunSpec, workspace: Workspace, cleanup: ExitStack) -> None:
        super().__init__(workspace)
        self._spec = spec
        self._predictor = portable(spec.predictor)
        self._is_built_in = isinstance(spec.predictor, str) and bool(BUILT_IN.fullmatch(spec.predictor))
        self._staging: Staging | None = None
        self._stage = Stage()
        self._shared: Stamps | None = None  # the user's files, where they cannot be kept private
        self._failed = False
        self._running = cleanup.enter_context(ExitStack())
        self._channel, theirs = socket.socketpair()
        cleanup.enter_context(self._channel)
        self._answers = cleanup.enter_context(self._channel.makefile(encoding="ascii"))
        command = [sys.executable, "-m", "tickgate_server", str(workspace.root), str(theirs.fileno())]
        command += ["mounts"] * (spec.stage.mounts and not self._is_built_in)
        output = subprocess.DEVNULL if spec.quiet else None
        with theirs:
            self._process = self._running.enter_context(
                guarded(command, stdin=output, stdout=output, stderr=output, pass_fds=[theirs.fileno()])
            )

    def prepare(self, source: Source, folder: Path, record: Record) -> None:
        try:
            if not self._is_built_in:
                self._set_stage(build_stage(self._spec, source, self.workspace.root, folder), record)
            launch = replace(self._spec.launch(source.task), predictor=self._predictor, stage=self._stage)
            self.workspace.write_launch(launch)
        except OSError as error:
            raise OutputError(f"The predictor's files cannot be laid out: {error}") from error
        self._send(None)

    def _set_stage(self, staging: Staging, record: Record) -> None:
        self._staging, self._stage = staging, staging.stage
        record.notes += staging.notes
        refusal = self._mount(staging.stage)
        record.stage = "rewritten paths" if refusal else "mounts"
        if refusal and staging.stage.mounts:
            self._stage = staging.without_mounts()
            if self._stage.private_folders:
                self._shared = stamps(self._stage.private_folders, staging.ours)
            if self._stage.stand_in:
                record.notes.append(
                    f"There are no mounts ({refusal}), so /kaggle works only where the predictor's source "
                    "spells it out, and not in configuration files or installed packages."
                )

    def _mount(self, stage: Stage) -> str:
        """Have the process enter the stage. Returns why it has not, if so."""
        if not self._spec.stage.mounts:
            return "`mounts=False`"
        if not (namespace := self._answer()):
            return "this system refuses a mount namespace"
        self._running.enter_context(guarded_namespace(self._process.pid, int(namespace)))
        if not stage.mounts:
            return ""
        if stage.kaggle_mounts and (Path.cwd() / self._spec.name).resolve().is_relative_to(KAGGLE):
            return "they would hide the predictor, which lies in /kaggle"
        self._send(stage)
        return self._answer()

    def _send(self, stage: Stage | None) -> None:
        with suppress(ConnectionError):  # it has died, which the replay will report
            self._channel.sendall(pickle.dumps(stage))

    def _answer(self) -> str:
        with suppress(ConnectionError):
            return self._answers.readline().strip()
        return ""

    def explain(self, error: BaseTickgateError) -> None:
        self._failed = True
        message = error.message.replace(str(self.workspace.stand_in), str(KAGGLE))
        hint = lack_of_room(self.workspace.root.parent)
        if self._staging and isinstance(error, PredictorError):
            hint = hint or self._staging.hint(message)
        error.message = printable(f"{message}\n{hint}".rstrip())

    def finish(self, folder: Path, record: Record) -> None:
        """End the process, so that its files are whole, and bring them to the run folder."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._failed else _EXIT_SECONDS)
        self._running.close()
        super().finish(folder, record)
        try:
            if self._stage.stand_in and (working := self._stage.stand_in / WORKING).is_dir():
                shutil.move(working, folder / WORKING)
            for number in range(len(self._stage.private_folders)):
                keep_files(self.workspace.changes(number), folder / WORKING)
        except OSError as error:
            raise OutputError(f"What the predictor wrote cannot be kept: {error}") from error
        if (
            self._staging
            and self._shared is not None
            and (changed := differing(self._shared, stamps(self._stage.private_folders, self._staging.ours)))
        ):
            raise PredictorError(
                f"{listed(changed)} changed during this run. Without mounts, folds and scenarios share that "
                "folder, and one could load what another has learned. Write to tempfile.mkdtemp() instead.",
                ErrorKind.SHARED_FILES,
            )

    def exit_error(self, wait: float = 0) -> LostError | None:
        try:
            status = self._process.wait(wait)
        except subprocess.TimeoutExpired:
            return None
        if isinstance(error := why_it_ended(status, self.workspace), UsageError):
            raise error
        return error

    def locate(self) -> str:
        if not self.workspace.stacks.exists():  # too early: the signal would kill it
            return ""
        self._process.send_signal(signal.SIGUSR2)
        deadline, size = time.monotonic() + _STACK_SECONDS, 0
        while time.monotonic() < deadline:
            time.sleep(0.05)
            previous, size = size, self.workspace.stacks.stat().st_size
            if size and size == previous:
                break
        return users_stack(self.workspace)


def why_it_ended(status: int, workspace: Workspace) -> LostError | UsageError:
    if workspace.startup_error.exists():
        message = workspace.startup_error.read_text(encoding="utf-8")
        return (
            UsageError(message) if status == UsageError.exit_status else LostError(message, ErrorKind.STARTUP)
        )
    if status >= 0:
        return LostError(f"the predictor's process exited with status {status}.", ErrorKind.EXIT)
    message = f"the predictor's process was killed by {signal_name(-status)}."
    if -status == signal.SIGKILL:
        message += " Running out of memory is the usual cause."
    stack = users_stack(workspace)
    return LostError(f"{message} It was at:\n{stack}" if stack else message, ErrorKind.CRASH)


def signal_name(number: int) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"


@contextmanager
def in_own_process(spec: RunSpec, workspace: Workspace) -> Iterator[Host]:
    with terminal_restored(workspace), ExitStack() as cleanup:
        yield ProcessHost(spec, workspace, cleanup)
