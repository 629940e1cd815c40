"""A run's outcome in the form of Kaggle's `result.json`."""

from typing import Any

from tickgate_core.errors import ErrorRecord, shorten

_NEVER_STARTED = 1, "SERVER_NEVER_STARTED"
_CONNECTION_FAILED = 2, "SERVER_CONNECTION_FAILED"
_GATEWAY_RAISED = 5, "GATEWAY_RAISED_EXCEPTION"
_DEADLINE_EXCEEDED = 7, "GRPC_DEADLINE_EXCEEDED"
_TYPES = {
    **dict.fromkeys(("startup", "startup_timeout"), _NEVER_STARTED),
    **dict.fromkeys(("connection", "refused", "crash", "exit", "out_of_memory"), _CONNECTION_FAILED),
    "exception": (3, "SERVER_RAISED_EXCEPTION"),
    "missing_endpoint": (4, "SERVER_MISSING_ENDPOINT"),
    **dict.fromkeys(("invalid_reply", "rejected"), (6, "INVALID_SUBMISSION")),
    **dict.fromkeys(("timeout", "total_timeout"), _DEADLINE_EXCEEDED),
}
_MAX_DETAILS = 8000


def kaggle_result(error: ErrorRecord | None) -> dict[str, Any]:
    if error is None:
        return {"Succeeded": True}
    number, name = _TYPES.get(error.kind, _GATEWAY_RAISED)
    if (number, name) == _CONNECTION_FAILED and error.batch is None:
        number, name = _NEVER_STARTED
    details = shorten(str(error), _MAX_DETAILS)
    return {"Succeeded": False, "ErrorType": number, "ErrorName": name, "ErrorDetails": details}
