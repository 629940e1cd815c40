"""Runs docker-compose.yml from start to finish, with only Python and Docker. See docs/rerun.md.

Compose's own abort-on-exit would stop the gateway before it could report. So the predictor's container is
watched from here, and the gateway is told how it ended.
"""

import hashlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOBODY = "65534:65534"
LOG_LINES = 25


class SettingError(Exception):
    pass


def path_setting(name: str, text: str | None = None) -> Path | None:
    text = text or os.environ.get(name)
    if not text:
        return None
    path = Path(text).expanduser().resolve()
    if not path.exists():
        raise SettingError(f"{name}: {text} does not exist.")
    if ":" in str(path):
        raise SettingError(f"{name}: Docker cannot mount {path}, because of the colon.")
    return path


def require_no_labels(folder: Path, *hidden: Path | None) -> None:
    for path in filter(None, hidden):
        if path.is_relative_to(folder) or folder.is_relative_to(path):
            raise SettingError(
                f"The predictor could read the labels: its folder {folder} overlaps {path}. "
                "Keep the submission and its files in a folder of their own."
            )
    for solution in folder.rglob("solution*.parquet"):
        raise SettingError(f"The predictor could read the labels in {solution}. Move them out of {folder}.")


def predictor_settings(empty: Path, data: Path | None, out: Path) -> dict[str, str]:
    predictor, source = os.environ.get("SUBMISSION") or "zero", None
    if match := re.fullmatch(r"(.+\.(?:py|ipynb))(:[\w.]+)?", predictor):
        file = path_setting("SUBMISSION", match[1])
        assert file
        predictor, source = f"/kaggle/src/{file.name}{match[2] or ''}", file.parent
    inputs = path_setting("INPUT") or source
    for folder in filter(None, {source, inputs}):
        require_no_labels(folder, data, out)
    requirements = path_setting("REQUIREMENTS")
    extra = requirements.read_text(encoding="utf-8-sig") if requirements else ""
    packages = os.environ.get("SYSTEM_PACKAGES", "libgomp1" if extra else "")
    tag = hashlib.sha256((extra + packages).encode()).hexdigest()[:12]
    return {
        "RERUN_PREDICTOR": predictor,
        "RERUN_SOURCE": str(source or empty),
        "RERUN_INPUT": str(inputs or empty),
        "RERUN_REQUIREMENTS": extra,
        "RERUN_SYSTEM_PACKAGES": packages,
        # Named by its packages, so that reruns side by side never swap images.
        "RERUN_PREDICTOR_IMAGE": f"tickgate-predictor:{tag}",
        "RERUN_PREDICTOR_USER": f"{os.getuid()}:{os.getgid()}" if os.getuid() else NOBODY,
    }


def settings(scratch: Path, out: Path) -> dict[str, str]:
    empty, notes = scratch / "empty", scratch / "notes"
    for folder in (empty, notes):
        folder.mkdir(mode=0o755)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise SettingError(f"OUT: {out} already exists, and tickgate overwrites nothing.")
    arguments = [
        "--out=/results",
        "--obituary=/notes/obituary.json",
        *shlex.split(os.environ.get("ARGS", "")),
    ]
    data, target = path_setting("DATA"), "/data"
    if data and data.name.lower().partition(".")[0] == "test":  # its lags and solution lie beside it
        arguments.append(f"--data=/data/{data.name}")
        data = data.parent
    elif data:
        target = f"/data/{data.name}"
        arguments.append(f"--data={target}")
    if task := path_setting("TASK"):
        shutil.copyfile(task, notes / "task.toml")
        arguments.append("--task=/notes/task.toml")
    return predictor_settings(empty, data, out) | {
        "RERUN_ARGUMENTS": shlex.join(arguments),
        "RERUN_DATA": str(data or empty),
        "RERUN_DATA_TARGET": target,
        "RERUN_NOTES": str(notes),
        "RERUN_OUT": str(out),
        "RERUN_USER": f"{os.getuid()}:{os.getgid()}",
    }


def output_of(*command: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    return done.stdout.strip()


def find_compose() -> list[str]:
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    raise SettingError("The rerun needs Docker with Compose. `tickgate run --lockstep` needs neither.")


def report_end(container: str, notes: Path) -> None:
    status = output_of("docker", "wait", container)
    if not status.isdigit():
        return
    obituary = {
        "status": int(status),
        "out_of_memory": output_of("docker", "inspect", "--format={{.State.OOMKilled}}", container) == "true",
        "memory": os.environ.get("MEMORY") or "30g",
        "log": output_of("docker", "logs", f"--tail={LOG_LINES}", container)[-4000:],
    }
    (notes / "draft").write_text(json.dumps(obituary), encoding="utf-8")
    (notes / "draft").rename(notes / "obituary.json")


def rerun(scratch: Path) -> int:
    name = secrets.token_hex(3)
    out = (
        Path(os.environ.get("OUT") or f"runs/{time.strftime('%Y%m%d-%H%M%S')}-rerun-{name}")
        .expanduser()
        .resolve()
    )
    os.environ.update(settings(scratch, out))
    compose = [
        *find_compose(),
        "--file",
        str(ROOT / "docker-compose.yml"),
        "--project-name",
        f"tickgate-{name}",
    ]
    if pids := os.environ.get("PIDS"):
        if not pids.isdigit():
            raise SettingError(f"PIDS must be a whole number, not {pids}.")
        (scratch / "pids.yml").write_text(f"services: {{inference_server: {{pids_limit: {pids}}}}}")
        compose += ["--file", str(scratch / "pids.yml")]
    print("Building the images; the first time takes a minute or two.", file=sys.stderr)
    built = subprocess.run(
        [*compose, "build"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if built.returncode:
        raise SettingError(f"The images could not be built:\n{built.stdout[-4000:]}")
    out.mkdir(parents=True, exist_ok=True)
    watcher = None
    try:
        if subprocess.run([*compose, "up", "--detach"], stdout=sys.stderr).returncode:
            raise SettingError("Compose could not start the containers.")
        server, gateway = (
            output_of(
                *("docker", "ps", "--all", "--quiet"),
                f"--filter=label=com.docker.compose.project=tickgate-{name}",
                f"--filter=label=com.docker.compose.service={service}",
            )
            for service in ("inference_server", "gateway")
        )
        watcher = threading.Thread(target=report_end, args=(server, scratch / "notes"), daemon=True)
        watcher.start()
        try:
            status = output_of("docker", "wait", gateway)
        except KeyboardInterrupt:  # let the gateway save what it has
            output_of("docker", "stop", gateway)
            status = "130"
        subprocess.run(["docker", "logs", gateway])
        if any(out.iterdir()):
            (out / "predictor.log").write_text(output_of("docker", "logs", server) + "\n", encoding="utf-8")
            print(f"The run folder is {out}", file=sys.stderr)
        return int(status) if status.isdigit() else 2
    finally:
        output_of(*compose, "down", "--volumes", "--timeout=0")
        if watcher:
            watcher.join()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="tickgate-") as folder:
            sys.exit(rerun(Path(folder)))
    except SettingError as error:
        print(f"tickgate: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
