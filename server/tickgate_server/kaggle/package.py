"""The classes of the stand-in for `kaggle_evaluation`, and the source of its modules."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from importlib import import_module
from typing import Any, ClassVar

from tickgate_core.competitions import COMPETITIONS, Competition
from tickgate_protos.wire import KAGGLE_ENDPOINT
from tickgate_server import notices

PACKAGE = "kaggle_evaluation"
SCRATCH_VARIABLE = "TICKGATE_SUBMISSION"  # how a process that a submission starts finds the run
_JOINING = f"""
import importlib, os
if {SCRATCH_VARIABLE!r} in os.environ and not _ours.HostedServer.host:
    _ours.HostedServer.judged = True
    _ours.HostedServer.host = lambda it: importlib.import_module("tickgate_server.hosting").host_in_child(it)
"""


class HostedServer:
    """Kaggle's server class, for a script that tickgate runs: serving hands the predictor to tickgate."""

    host: ClassVar[Callable[["HostedServer"], None] | None] = None
    judged: ClassVar[bool] = False  # whether Kaggle's rules apply to this process
    created: ClassVar[list["HostedServer"]] = []
    competition: Competition | None = None

    def __init__(self, *listeners: Any, **named: Any) -> None:
        given = [*listeners, *named.values()]
        flat = [one for item in given for one in (item if isinstance(item, list | tuple) else [item])]
        if not flat:
            raise TypeError(f"{type(self).__name__} needs the function to serve.")
        self.predict = next((one for one in flat if getattr(one, "__name__", "") == KAGGLE_ENDPOINT), flat[0])
        self.given_alone = len(listeners) == len(flat) == 1 and listeners[0] is self.predict
        if HostedServer.judged:
            HostedServer.created.append(self)

    def serve(self) -> None:
        if HostedServer.host:
            HostedServer.host(self)

    def run_local_gateway(self, data_paths: Any = None, *args: Any, **options: Any) -> Any:
        _object_to("run_local_gateway()")
        HostedServer.serve(self)


class ServerTemplate(HostedServer, ABC):
    @abstractmethod
    def _get_gateway_for_test(self, data_paths: Any, *args: Any, **options: Any) -> Any: ...


class HostedGateway:
    """Kaggle's gateway class. Submissions extend it for trials of their own, which a rerun leaves out."""

    def __init__(self, data_paths: Any = None, *args: Any, **options: Any) -> None:
        self.data_paths = data_paths

    def set_response_timeout_seconds(self, timeout_seconds: float) -> None:
        """The run's own limits apply."""

    def run(self) -> None:
        _object_to("a gateway's run()")


class GatewayRuntimeErrorType(Enum):
    UNSPECIFIED = 0
    SERVER_NEVER_STARTED = 1
    SERVER_CONNECTION_FAILED = 2
    SERVER_RAISED_EXCEPTION = 3
    SERVER_MISSING_ENDPOINT = 4
    GATEWAY_RAISED_EXCEPTION = 5
    INVALID_SUBMISSION = 6
    GRPC_DEADLINE_EXCEEDED = 7


class GatewayRuntimeError(Exception):
    def __init__(self, error_type: GatewayRuntimeErrorType, error_details: str | None = None) -> None:
        self.error_type, self.error_details = error_type, error_details


def _object_to(call: str) -> None:
    if HostedServer.judged:
        notices.kaggle_would_reject(
            f"it calls {call} even in a rerun. Call serve() if KAGGLE_IS_COMPETITION_RERUN is set, "
            f"and {call} only if it is not."
        )


def import_bare(module: str) -> None:
    """Kaggle's package puts its own folder on the path, so its modules import by their bare names too."""
    if PACKAGE not in sys.modules and not any(
        os.path.normpath(entry).endswith(PACKAGE) for entry in sys.path
    ):
        raise ModuleNotFoundError(f"No module named {module!r}. Import {PACKAGE} first.", name=module)
    sys.modules[module] = import_module(f"{PACKAGE}.{module}")


def sources() -> dict[str, str]:
    """The stand-in's files, by path."""
    ours = f"import {__name__} as _ours\n"
    files = {
        f"{PACKAGE}/__init__.py": f"{ours}__version__ = '0.9.0'\n{_JOINING}",
        f"{PACKAGE}/core/__init__.py": "from . import base_gateway, relay, templates\n",
        f"{PACKAGE}/core/templates.py": (
            f"{ours}Gateway, InferenceServer = _ours.HostedGateway, _ours.ServerTemplate\n"
        ),
        f"{PACKAGE}/core/base_gateway.py": (
            f"import os\nfrom {__name__} import GatewayRuntimeError, GatewayRuntimeErrorType\n"
            f"{ours}BaseGateway = _ours.HostedGateway\n"
            "IS_RERUN = 'KAGGLE_IS_COMPETITION_RERUN' in os.environ\n"
        ),
        f"{PACKAGE}/core/relay.py": (
            "STARTUP_LIMIT_SECONDS, DEFAULT_DEADLINE_SECONDS = 900, 3600\n"
            "class GRPCDeadlineError(Exception): pass\n"
        ),
    }
    for entry in COMPETITIONS.values():
        for (module, name), base in ((entry.server, "HostedServer"), (entry.gateway, "HostedGateway")):
            files[f"{PACKAGE}/{module}.py"] = (
                f"{ours}import {PACKAGE}.core, {PACKAGE}.{entry.gateway[0]}\n"
                f"class {name}(_ours.{base}):\n    competition = _ours.COMPETITIONS[{entry.name!r}]\n"
            )
            files[f"{module}.py"] = f"{ours}_ours.import_bare({module!r})\n"
    return files
