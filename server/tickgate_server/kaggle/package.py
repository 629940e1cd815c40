"""Stands in for `kaggle_evaluation` in the predictor's process."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ClassVar

PACKAGE = "kaggle_evaluation"
SERVER_MODULE = "jane_street_inference_server"
GATEWAY_MODULE = "jane_street_gateway"


class HostedServer:
    """Kaggle's server class, for a script that tickgate runs: serving hands the predictor to tickgate."""

    host: ClassVar[Callable[[Any], None] | None] = None

    def __init__(self, predict: Callable[..., Any]) -> None:
        self.predict = predict

    def serve(self) -> None:
        assert HostedServer.host
        HostedServer.host(self.predict)

    def run_local_gateway(self, data_paths: Any = None) -> Any:
        print(
            "tickgate: the script calls run_local_gateway() even in a rerun, where Kaggle needs serve(). "
            "Serving it anyway, on tickgate's data.",
            file=sys.stderr,
        )
        self.serve()


def install(host: Callable[[Any], None]) -> None:
    """Entries in `sys.modules` win over any copy of the package on the path."""
    HostedServer.host = host
    package = _module(PACKAGE, __path__=[])
    # Some scripts import the gateway's module too. A rerun has no use for it, so it is empty.
    for name, contents in ((SERVER_MODULE, {"JSInferenceServer": HostedServer}), (GATEWAY_MODULE, {})):
        # Kaggle's package puts its own folder on the path, so its modules also import by their bare names.
        sys.modules[name] = vars(package)[name] = _module(f"{PACKAGE}.{name}", **contents)


def _module(name: str, **contents: object) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents, __spec__=ModuleSpec(name, None))
    return module
