"""Builds the predictor's image, and starts its container."""

import csv
import hashlib
import io
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tickgate.hosts.container.options import ContainerOptions
from tickgate_core.errors import UsageError
from tickgate_core.stage import Mount

_PACKAGES = {name: f"tickgate_{name}" for name in ("protos", "core", "server", "gateway")} | {".": "tickgate"}
_NOBODY = "65534:65534"
_WITHOUT = "`tickgate run` needs no Docker."
_CONFINED = (
    *("--init", "--read-only", "--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges:true"),
    *("--log-driver=json-file", "--log-opt=max-size=10m", "--workdir=/tmp"),
)


def call(*command: str, failure: str, **options: Any) -> str:
    """The command's output. If it fails, the end of what it printed follows `failure` in the error."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", **options)
    if done.returncode:
        raise UsageError(f"{failure}\n{(done.stdout + done.stderr)[-4000:]}")
    return str(done.stdout)


class Engine:
    """This machine's Docker. `folder` gets what the Dockerfile expects of a checkout, from the package."""

    def __init__(self, options: ContainerOptions, folder: Path) -> None:
        self._options, self._folder = options, folder
        if not shutil.which("docker"):
            raise UsageError(f"A rerun needs Docker, and there is no docker command. {_WITHOUT}")
        answer = call("docker", "info", "--format={{json .}}", failure=f"Docker does not answer. {_WITHOUT}")
        info: dict[str, Any] = {}
        with suppress(ValueError):
            info = json.loads(answer)
        _require_usable(info, folder)
        self._identity = identity_flags(rootless="name=rootless" in (info["SecurityOptions"] or ()))
        self._image = ""

    def build(self) -> None:
        options, folder = self._options, self._folder
        for root, package in _PACKAGES.items():
            found = find_spec(package)
            assert found and found.origin
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(found.origin).parent, folder / root / package, ignore=ignored)
        shutil.copyfile(Path(__file__).with_name("Dockerfile"), folder / "Dockerfile")
        arguments = [
            f"--build-arg=BASE_IMAGE={options.base_image}",
            f"--build-arg=REQUIREMENTS={options.requirements}",
            f"--build-arg=SYSTEM_PACKAGES={' '.join(options.system_packages)}",
        ]
        # The name keeps the layers from being pruned. Runs go by the id, so that they never swap images.
        name = f"tickgate-predictor:{hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]}"
        id_file = folder.with_name("image")
        call(
            *("docker", "build", "--target=predictor", "--force-rm", f"--tag={name}", f"--iidfile={id_file}"),
            *(*arguments, str(folder)),
            failure="The predictor's image could not be built:",
        )
        self._image = id_file.read_text(encoding="ascii")

    def start(
        self,
        name: str,
        command: Sequence[str],
        mounts: Sequence[Mount],
        fresh: Sequence[Path],
        memory_bytes: int,
    ) -> None:
        """`mounts` are bound read-only, and `fresh` folders are made in memory."""
        options = self._options
        flags = [f"--name={name}", *_CONFINED, *self._identity, f"--pids-limit={options.pids}"]
        # The same figure for swap means none. PyTorch's loaders need more shared memory than Docker's 64 MB.
        flags += [f"--{limit}={memory_bytes}" for limit in ("memory", "memory-swap", "shm-size")]
        flags += [f"--{key}={value}" for key in ("cpus", "gpus") if (value := getattr(options, key))]
        flags += [f"--tmpfs={place}:exec,mode=1777" for place in ("/tmp", *fresh)]
        flags += [f"--mount={_bind(mount)}" for mount in mounts]
        call(
            *("docker", "run", "--detach", *flags, f"--entrypoint={command[0]}", self._image, *command[1:]),
            failure="The predictor's container could not be started:",
            start_new_session=True,  # the run has begun, and Ctrl-C is for it to handle
        )


def identity_flags(*, rootless: bool) -> list[str]:
    """A user who can read all that the caller can, and who is never this machine's root."""
    if rootless:  # there, a container's root is the caller
        return ["--user=0:0"]
    if not os.getuid():
        return [f"--user={_NOBODY}"]
    return [
        f"--user={os.getuid()}:{os.getgid()}",
        *(f"--group-add={group}" for group in os.getgroups() if group),
    ]


def _require_usable(info: dict[str, Any], folder: Path) -> None:
    if "SecurityOptions" not in info:
        raise UsageError(f"The docker command here is not Docker's own; podman is not supported. {_WITHOUT}")
    is_snap, is_colima = info["DockerRootDir"].startswith("/var/snap/"), info["Name"].startswith("colima")
    if (is_snap or is_colima) and not folder.resolve().is_relative_to(Path.home().resolve()):
        raise UsageError(
            f"{'Docker from Snap' if is_snap else 'Colima'} sees only your home folder, and the run's files "
            f"are in {folder.parent}. Set TMPDIR to a folder in your home that is not hidden, and keep the "
            "predictor and its input there too."
        )


def _bind(mount: Mount) -> str:
    """Docker reads this option as a line of CSV."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.place}", "readonly"]
    csv.writer(line := io.StringIO()).writerow(fields)
    return line.getvalue().removesuffix("\r\n")
