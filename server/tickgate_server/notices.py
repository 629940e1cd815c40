"""What the predictor's side has to say about a run. It travels with the next response, into the record."""

from collections.abc import Callable

from tickgate_protos.predictor_pb2 import Notice

_said: set[str] = set()
_unsent: list[Notice] = []
_others: list[Callable[[], list[tuple[str, bool]]]] = []


def note(text: str) -> None:
    _add(text, kaggle_rejects=False)


def kaggle_would_reject(why: str) -> None:
    """Give the cause and the fix. A run under Kaggle's rules fails with it, and any other goes on."""
    _add(why, kaggle_rejects=True)


def also_take(read: Callable[[], list[tuple[str, bool]]]) -> None:
    """`read` gives the notices of other processes so far, each with whether Kaggle would reject for it."""
    _others.append(read)
    _gather()


def _gather() -> None:
    for read in _others:
        for notice in read():
            _add(*notice)


def take() -> list[Notice]:
    _gather()
    return [_unsent.pop(0) for _ in range(len(_unsent))]


def forget() -> None:
    """For a process that serves one run after another."""
    _said.clear()
    _unsent.clear()
    _others.clear()


def _add(text: str, kaggle_rejects: bool) -> None:
    if text not in _said:
        _said.add(text)
        _unsent.append(Notice(text=text.encode(errors="replace").decode(), kaggle_rejects=kaggle_rejects))
