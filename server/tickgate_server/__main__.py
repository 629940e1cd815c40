"""The process that a gateway starts: python -m tickgate_server WORKSPACE [DESCRIPTOR [mounts]].

With the descriptor of a socket, it waits for the gateway to lay out its files. It says one line as it starts,
the number of its mount namespace, and one for each stage that it is then sent, which is empty unless the
mounts failed. `None` in place of a stage lets it go on.
"""

import gc
import os
import sys


def main(folder: str, descriptor: str = "", mounts: str = "") -> None:
    from contextlib import suppress

    from tickgate_server import namespace

    def say(line: object) -> None:
        with suppress(ConnectionError):  # the gateway has given up, as the next read shows
            os.write(int(descriptor), f"{line}\n".encode())

    number = namespace.unshare() if mounts else None
    if descriptor:
        say(number or "")

    # The libraries' objects live to the end, and collecting among them slows both start and exit.
    gc.disable()
    import pickle
    from pathlib import Path

    from tickgate_core.workspace import Workspace
    from tickgate_server.hosting import host_for_gateway

    gc.freeze()
    gc.enable()
    if descriptor:
        try:
            with open(int(descriptor), "rb") as gateway:
                while stage := pickle.load(gateway):
                    try:
                        namespace.enter(stage, Workspace(Path(folder)))
                        say("")
                    except OSError as error:
                        say(ascii(error.strerror or str(error))[1:-1])
        except (EOFError, ConnectionError):
            return
    if number:
        namespace.drop_privileges()
    host_for_gateway(folder)


if __name__ == "__main__":
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # a `random.py` in the user's folder must not stand in for the library's
    main(*sys.argv[1:])
