"""The process that a gateway starts: python -m tickgate_server WORKSPACE PREDICTOR KAGGLE_INPUT."""

import sys

if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # a `random.py` in the user's folder must not stand in for the library's

    from tickgate_server.hosting import host_for_gateway

    host_for_gateway(*sys.argv[1:])
