"""Loads a predictor, holds the day's lags, and answers a gateway's calls."""

from typing import TYPE_CHECKING

from tickgate_core.lazy import lazy_imports

if TYPE_CHECKING:
    from tickgate_server.hosting import host, host_in_child, host_in_place, serve_here
    from tickgate_server.kaggle.package import SCRATCH_VARIABLE, HostedServer
    from tickgate_server.loading.callables import module_fit
    from tickgate_server.loading.signatures import accepts
    from tickgate_server.service import Server
    from tickgate_server.state import current_lags, current_task
    from tickgate_server.tracebacks import format_error, stack_in_dump
    from tickgate_server.withholding import withhold
else:
    __getattr__, __all__ = lazy_imports(__name__, __file__)
