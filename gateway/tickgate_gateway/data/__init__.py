"""From users' files to the days that a replay sends."""

from tickgate_core.errors import UsageError

try:
    import pyarrow  # noqa: F401
except ImportError as error:  # pip does not know that pyarrow 26 and later refuse NumPy 1
    raise UsageError(
        f"pyarrow cannot be imported: {error}. Beside NumPy 1: pip install 'pyarrow<26'"
    ) from error
