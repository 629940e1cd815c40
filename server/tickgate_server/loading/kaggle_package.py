"""Stands in for `kaggle_evaluation` in the predictor's process."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ClassVar

PACKAGE = "kaggle_evaluation"
MODULE = "jane_street_inference_server"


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
    package, module = ModuleType(PACKAGE), ModuleType(f"{PACKAGE}.{MODULE}")
    vars(module).update(JSInferenceServer=HostedServer, __spec__=ModuleSpec(module.__name__, None))
    vars(package).update({MODULE: module}, __path__=[], __spec__=ModuleSpec(PACKAGE, None, is_package=True))
    # Kaggle's package puts its own folder on the path, so the module also imports by its bare name.
    sys.modules.update({PACKAGE: package, module.__name__: module, MODULE: module})
