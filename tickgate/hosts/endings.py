"""Says why a predictor's process ended, and where it stood."""

import signal

import msgspec

import tickgate_server as server
from tickgate_core.errors import ErrorKind, LostError, UsageError
from tickgate_core.workspace import Ending, Workspace


def why_it_ended(status: int, workspace: Workspace) -> LostError | UsageError:
    if workspace.startup_error.exists():
        return as_error(msgspec.json.decode(workspace.startup_error.read_bytes(), type=Ending))
    if status >= 0:
        return LostError(f"the predictor's process exited with status {status}.", ErrorKind.EXIT)
    message = f"the predictor's process was killed by {signal_name(-status)}."
    if -status == signal.SIGKILL:
        message += " Running out of memory is the usual cause."
    stack = users_stack(workspace)
    return LostError(f"{message} It was at:\n{stack}" if stack else message, ErrorKind.CRASH)


def as_error(failure: Ending) -> LostError | UsageError:
    if failure.kind == ErrorKind.USAGE:
        return UsageError(failure.message)
    kind = failure.kind if failure.kind in (ErrorKind.EXIT, ErrorKind.CRASH) else ErrorKind.STARTUP
    return LostError(failure.message, kind, failure.raised)


def users_stack(workspace: Workspace) -> str:
    dump = workspace.stacks.read_text(errors="replace") if workspace.stacks.exists() else ""
    return server.stack_in_dump(dump, serving=workspace.socket.exists())


def signal_name(number: int) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"
