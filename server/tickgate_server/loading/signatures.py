"""What a function can be called with."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

Function = Callable[..., Any]


def accepts(function: Function, arguments: int, keywords: Mapping[str, Any] | None = None) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments, **(keywords or {}))
    except TypeError:
        return False
    except ValueError:
        pass
    return True
