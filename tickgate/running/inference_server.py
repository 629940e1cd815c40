"""Kaggle's `JSInferenceServer`, for a notebook that changes one import."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tickgate.running.api import run
from tickgate_core.competitions import DEFAULT
from tickgate_core.paths import PathArgument
from tickgate_protos.wire import KAGGLE_PORT
from tickgate_server.handler import Predictor
from tickgate_server.kaggle.package import HostedServer
from tickgate_server.loading.callables import find_callables
from tickgate_server.service import Server

if TYPE_CHECKING:
    from tickgate.results.run import Run

_serving: dict[str, Server] = {}


class InferenceServer(HostedServer):
    def serve(self) -> None:
        """Listen on Kaggle's port, or at `TICKGATE_ADDRESS`. As on Kaggle, this blocks only in a rerun."""
        if HostedServer.host:
            return super().serve()
        in_rerun = "KAGGLE_IS_COMPETITION_RERUN" in os.environ
        # A rerun's gateway calls from another container.
        address = os.environ.get("TICKGATE_ADDRESS", f"{'[::]' if in_rerun else '127.0.0.1'}:{KAGGLE_PORT}")
        if address in _serving:  # the cell is being run again
            _serving.pop(address).stop()
        _serving[address] = Server(Predictor(*find_callables(self.predict, DEFAULT.task, {})), address)
        if in_rerun:
            threading.Event().wait()
        return None

    def run_local_gateway(
        self, data_paths: tuple[PathArgument, PathArgument] | None = None, **options: Any
    ) -> "Run":
        """Replay `(test, lags)`, write `submission.parquet` here, and print and return the run."""
        if HostedServer.host:
            return cast("Run", super().run_local_gateway(data_paths))
        from tickgate_gateway.output import write_frame

        folders = [Path("/kaggle/input", name) for name in DEFAULT.slugs]
        folder = next(filter(Path.exists, folders), folders[0])
        result = run(
            self.predict, data_paths or (folder / "test.parquet", folder / "lags.parquet"), **options
        )
        write_frame(Path("submission.parquet"), result.submission)
        print(result)
        return result
