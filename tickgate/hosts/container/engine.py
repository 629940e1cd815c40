"""Builds the predictor's image, and starts the `inference_server` of docker-compose.yml."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tickgate.hosts.container.options import ContainerOptions
from tickgate_core.errors import UsageError
from tickgate_core.stage import Mount

_HERE = Path(__file__).parent
_SERVICE = "inference_server"
_PACKAGES = {name: f"tickgate_{name}" for name in ("protos", "core", "server", "gateway")} | {".": "tickgate"}
_NOBODY = "65534:65534"
_WITHOUT = "`tickgate run` needs no Docker."


def call(*command: str, failure: str, **options: Any) -> str:
    """The command's output. If it fails, the end of that follows `failure` in the error."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        **options,
    )
    if done.returncode:
        raise UsageError(f"{failure}\n{done.stdout[-4000:]}")
    return str(done.stdout)


class Engine:
    """This machine's Docker. `folder` gets what the two files expect of a checkout, from the package."""

    def __init__(self, options: ContainerOptions, folder: Path) -> None:
        self._options, self._folder = options, folder
        if not shutil.which("docker"):
            raise UsageError(f"A rerun needs Docker with Compose, and there is no docker command. {_WITHOUT}")
        security = call(
            "docker", "info", "--format={{.SecurityOptions}}", failure=f"Docker does not answer. {_WITHOUT}"
        )
        self._user = container_user(rootless="rootless" in security)
        self._compose = _find_compose()
        self._image = ""

    def build(self) -> None:
        options, folder = self._options, self._folder
        for root, package in _PACKAGES.items():
            found = find_spec(package)
            assert found and found.origin
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(found.origin).parent, folder / root / package, ignore=ignored)
        (folder / "requirements").mkdir()
        for name in ("Dockerfile", "docker-compose.yml", "requirements/replay.txt"):
            shutil.copyfile(_HERE / Path(name).name, folder / name)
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
        *,
        source: Path,
        mounts: Sequence[Mount],
        fresh: Sequence[Path],
        memory_bytes: int,
    ) -> None:
        """`mounts` are bound read-only, and include one at `source`. `fresh` folders are made in memory."""
        service = {
            "container_name": name,
            "image": self._image,
            "entrypoint": [*command[:1]],
            "command": [*command[1:]],
            "user": self._user,
            "network_mode": "none",
            "pids_limit": self._options.pids,
            "tmpfs": [f"{place}:exec,mode=1777" for place in fresh],
            "volumes": [
                {"type": "bind", "source": str(mount.source), "target": str(mount.place), "read_only": True}
                for mount in mounts
            ],
        }
        changes = self._folder / "changes.yml"
        # The other service does not start, but Compose would still make a network for it.
        services = {_SERVICE: service, "gateway": {"network_mode": "none"}}
        text = json.dumps({"services": services}, ensure_ascii=False)
        changes.write_text(text.replace("$", "$$"), encoding="utf-8")  # or Compose would see variables
        variables = {"MEMORY": memory_bytes, "CPUS": self._options.cpus or 0, "SOURCE_PLACE": source}
        call(
            *(*self._compose, "--file=docker-compose.yml", f"--file={changes}", f"--project-name={name}"),
            *("up", "--detach", "--no-build", _SERVICE),
            failure="The predictor's container could not be started:",
            cwd=self._folder,
            env=os.environ | {key: str(value) for key, value in variables.items()},
            start_new_session=True,  # the run has begun, and Ctrl-C is for it to handle
        )


def container_user(*, rootless: bool) -> str:
    """One who can read the user's files, and is never this machine's root."""
    if rootless:  # there, a container's root is the user
        return "0:0"
    return f"{os.getuid()}:{os.getgid()}" if os.getuid() else _NOBODY


def _find_compose() -> list[str]:
    if not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        return ["docker", "compose"]
    if shutil.which("docker-compose"):
        return ["docker-compose"]
    raise UsageError(f"A rerun needs Docker Compose, 1.29 or later. {_WITHOUT}")
