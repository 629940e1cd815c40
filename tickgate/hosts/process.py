"""A predictor in a process of its own."""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate.hosts.endings import users_stack, why_it_ended
from tickgate.hosts.forking import Fork, ask_warm_process
from tickgate.hosts.host import Host
from tickgate.results.profile import keep_profile
from tickgate.stage.watching import Watcher, keep_changes
from tickgate.system.cleanup import guarded, guarded_group, guarded_namespace, lack_of_room
from tickgate.system.terminal import terminal_restored
from tickgate_core.errors import (
    BaseTickgateError,
    ErrorKind,
    OutputError,
    PredictorError,
    TickgateError,
    UsageError,
    listed,
    option,
)
from tickgate_core.launch import Launch
from tickgate_core.predictor import PredictorSpec
from tickgate_core.record import WORKING, Record
from tickgate_core.stage import KAGGLE, Stage
from tickgate_core.workspace import Workspace

if TYPE_CHECKING:
    from tickgate.stage.staging import Staging

_EXIT_SECONDS = 10  # for the predictor to flush its files after a whole run
_STACK_SECONDS = 1


@dataclass(frozen=True)
class ProcessOptions:
    mounts: bool
    output: Path | None  # a file for what it prints, in place of our own terminal
    variables: Mapping[str, str]  # for its environment, unless that sets them already
    libraries: list[str] | None  # to fork it from a process that has these loaded. `None` starts a fresh one


class ProcessHost(Host):
    """Starts the process at once. It loads its libraries, and then waits for `start`."""

    workspace: Workspace

    def __init__(self, workspace: Workspace, cleanup: ExitStack, options: ProcessOptions) -> None:
        super().__init__(workspace.address, workspace)
        self._wants_mounts = options.mounts
        self._staging: Staging | None = None
        self._stage = Stage()
        self._is_copy = False
        self._shared_files: Watcher | None = None  # the user's, where they cannot be kept private
        cleanup.enter_context(terminal_restored(workspace))
        self._running = cleanup.enter_context(ExitStack())
        self._channel, theirs = socket.socketpair()
        cleanup.enter_context(self._channel)
        self._answers = cleanup.enter_context(self._channel.makefile(encoding="ascii"))
        with theirs, ExitStack() as files:
            names = [Path(os.devnull), options.output, options.output] if options.output else []
            streams = [files.enter_context(name.open("a+b")).fileno() for name in names] or [0, 1, 2]
            self._process = self._launch(options, streams, theirs.fileno())

    def _launch(
        self, options: ProcessOptions, streams: list[int], channel: int
    ) -> subprocess.Popen[bytes] | Fork:
        root, mounts = str(self.workspace.root), "mounts" * options.mounts
        if options.libraries is not None:
            report, theirs = socket.socketpair()
            self._running.enter_context(report)
            # It fails if a standard stream is closed, say, which a fresh process allows.
            with theirs, suppress(OSError):
                arguments, descriptors = (os.getcwd(), root, mounts), [*streams, channel, theirs.fileno()]
                ask_warm_process(options.libraries, options.variables, arguments, descriptors)
                return Fork(report)
        command = [sys.executable, "-m", "tickgate_server", root, str(channel), mounts]
        stdin, stdout, stderr = streams if options.output else [None] * 3
        environment = {**options.variables, **os.environ}
        fresh = guarded(
            command, stdin=stdin, stdout=stdout, stderr=stderr, pass_fds=[channel], env=environment
        )
        return self._running.enter_context(fresh)

    def start(self, launch: Launch, staging: Staging | None, record: Record) -> None:
        self._staging, self._is_copy = staging, launch.predictor.kind == "copy"
        if isinstance(self._process, Fork):  # until now, closing the channel would have ended it
            self._running.enter_context(guarded_group(self._process.pid))
        if staging:
            refusal = self._mount(staging, launch.predictor)
            record.stage = "rewritten paths" if refusal else "mounts"
            if refusal:
                self._do_without_mounts(staging, refusal, record)
            staging.report(record)
            held = "what the callable already holds, and " if self._is_copy else ""
            record.trusted.append(f"{held}the predictor's own code and files")
            if refusal and self._stage.withheld:
                record.trusted.append(
                    "that it reads data only in its own process, with open or the usual readers of pandas, "
                    "polars and pyarrow"
                )
        self.workspace.write_launch(replace(launch, stage=self._stage))
        self._send(None)

    def _mount(self, staging: Staging, predictor: PredictorSpec) -> str:
        """Have the process enter the stage. Returns why it has not, if so."""
        if not self._wants_mounts:
            return option("mounts", False)
        if not (namespace := self._answer()):
            return "this system refuses a mount namespace"
        self._running.enter_context(guarded_namespace(self._process.pid, int(namespace)))
        if staging.kaggle_mounts and (predictor.path or Path.cwd()).resolve().is_relative_to(KAGGLE):
            return "they would hide the predictor, which lies in /kaggle"
        self._stage = staging.with_mounts()
        if not self._stage.mounts:
            return ""
        self._send(self._stage)
        return self._answer()

    def _do_without_mounts(self, staging: Staging, refusal: str, record: Record) -> None:
        if staging.kaggle_mounts and self._is_copy:
            raise UsageError(
                f"There are no mounts ({refusal}), so only a predictor in a file can have /kaggle."
            )
        self._stage = staging.without_mounts()
        if staging.private_folders:
            self._shared_files = Watcher(staging.private_folders, skip=staging.our_folders)
        if self._stage.stand_in:
            record.notes.append(
                f"There are no mounts ({refusal}), so /kaggle works only where the predictor's source "
                "spells it out, and not in configuration files or installed packages."
            )

    def _send(self, stage: Stage | None) -> None:
        with suppress(ConnectionError):  # it has died, which the replay will report
            self._channel.sendall(pickle.dumps(stage))

    def _answer(self) -> str:
        with suppress(ConnectionError):
            return self._answers.readline().strip()
        return ""

    def finish(self, folder: Path, record: Record, error: BaseTickgateError | None) -> None:
        """End the process, so that its files are whole, and bring them to the run folder."""
        if error:
            self._explain(error)
        elif not self.exit_error(_EXIT_SECONDS):
            record.notes.append(
                f"The predictor was stopped, as it still ran {_EXIT_SECONDS} s after the last batch. "
                "Any file that it was writing is incomplete."
            )
        self._running.close()
        keep_profile(self.workspace, folder)
        try:
            if self._stage.stand_in and (working := self._stage.stand_in / WORKING).is_dir():
                shutil.move(working, folder / WORKING)
            for number, private in enumerate(self._stage.private_folders):
                keep_changes(self.workspace.changes(number), private, folder / WORKING)
        except OSError as failure:
            raise OutputError(f"What the predictor wrote cannot be kept: {failure}") from failure
        if self._shared_files and (changed := self._shared_files.changed()):
            raise PredictorError(
                f"{listed(changed)} changed during this run. Without mounts, folds and scenarios share that "
                "folder, and one could load what another has learned. Write to tempfile.mkdtemp() instead.",
                ErrorKind.SHARED_FILES,
            )

    def _explain(self, error: BaseTickgateError) -> None:
        error.cause = error.cause.replace(str(self.workspace.stand_in), str(KAGGLE))
        if full := lack_of_room(self.workspace.root.parent):
            error.hints["room"] = full
        elif self._staging:
            error.hints |= self._staging.hints(error)
        if self._is_copy and error.raised:
            error.hints["copy"] = (
                "This was a copy, in a process of its own. To run the callable itself, pass "
                f"{option('pdb', True)} or {option('keep_state', True)} to tickgate.run."
            )

    def exit_error(self, wait: float = 0) -> TickgateError | None:
        try:
            return why_it_ended(self._process.wait(wait), self.workspace)
        except subprocess.TimeoutExpired:
            return None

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
