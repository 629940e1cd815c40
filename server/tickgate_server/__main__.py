"""The process that a gateway starts: python -m tickgate_server WORKSPACE."""

import gc
import sys

if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # a `random.py` in the user's folder must not stand in for the library's

    # The libraries' objects live to the end, and collecting among them slows both start and exit.
    gc.disable()
    from tickgate_server.hosting import host_for_gateway

    gc.freeze()
    gc.enable()
    host_for_gateway(*sys.argv[1:])
