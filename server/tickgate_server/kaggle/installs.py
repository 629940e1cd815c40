"""Answers for the package managers that a submission calls. As in a rerun, they have no internet.

Run as `python -m tickgate_server.kaggle.installs SCRATCH MANAGER ARGUMENT...`.
"""

import os
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from tickgate_server.kaggle.scratch import Scratch

_PIPS = ("pip", "pip3", f"pip3.{sys.version_info.minor}")
_OF_PYTHON = ("uv", "pipx", "conda", "mamba", "micromamba")
MANAGERS = (*_PIPS, *_OF_PYTHON, "apt", "apt-get", "dpkg", "brew", "npm", "sudo")
_READ_ONLY = {"list", "show", "freeze", "check", "--version", "-V"}
_DESTINATIONS = ("-t", "--target", "--prefix", "--root")
# A requirements file or a wheel may name an address too, so the refusal is in pip's own process.
_OFFLINE_PIP = """
import runpy, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("a rerun has no internet")
sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""


def main(folder: str, manager: str, *given: str) -> int:
    scratch, command = Scratch(Path(folder)), shlex.join([manager, *given])
    if manager == "uv" and given[:1] == ("pip",):
        manager, given = "pip", given[1:]
    arguments = [word for word in given if word not in ("--user", "--system")]
    action = next((word for word in arguments if word in _READ_ONLY or word[:1] != "-"), "")
    if manager in _PIPS and action in _READ_ONLY:
        return _pip(scratch, arguments)
    if manager in _PIPS and action == "install" and _names_a_file(arguments):
        if status := _pip(scratch, arguments):
            _tell(scratch, f"Failed without the internet, so nothing was installed: {command}")
        return status
    _tell(scratch, f"Skipped, since only pip installs, and only from files: {command}")
    return 0


def _names_a_file(arguments: list[str]) -> bool:
    for before, word in pairwise(arguments):
        if before in _DESTINATIONS or word.partition("=")[0] in _DESTINATIONS:
            continue
        path = re.sub(r"^(--[\w-]+=|-[fre])?(file://)?", "", word)
        # A bare word is a package's name even if a folder has it, unless it is an option's value.
        if "://" not in path and ("/" in path or path.endswith((".whl", ".txt", ".tar.gz")) or path == "."):
            return True
        if before in ("-f", "--find-links", "-r", "-e") and os.path.exists(path):
            return True
    return False


def _pip(scratch: Scratch, arguments: list[str]) -> int:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    path = variables.get("PYTHONPATH", "").split(os.pathsep)
    variables |= {
        "PYTHONPATH": os.pathsep.join(entry for entry in path if entry != str(scratch.stand_ins)),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_RETRIES": "0",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
        "GIT_ALLOW_PROTOCOL": "file",
    }
    return subprocess.call([scratch.programs / "python", "-c", _OFFLINE_PIP, *arguments], env=variables)


def _tell(scratch: Scratch, text: str) -> None:
    scratch.leave_notice(text)
    print(f"tickgate: {text}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
