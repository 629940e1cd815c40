"""The rerun on a real Docker engine. `make test-containers` runs these."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tickgate
from support import EXAMPLES, ROOT, background, linear_score, wait_for, write, write_predictor

pytestmark = pytest.mark.containers
RERUN = [sys.executable, ROOT / "docker/rerun.py"]
AT_THE_BATCH = "if (date, step) == (1, 7): "
STALL = AT_THE_BATCH + "print('stalled'); time.sleep(1000)"


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout.strip()


def ours(kind):
    return set(
        docker(kind, "ls", "--quiet", "--filter=name=tickgate-", *["--all"] * (kind == "container")).split()
    )


@pytest.fixture(autouse=True)
def earlier():
    """What other reruns have on this engine. Each test must leave just that."""
    before = {kind: ours(kind) for kind in ("container", "network")}
    yield before
    assert {kind: ours(kind) for kind in before} == before


def environment(**settings):
    return os.environ | {name: str(value) for name, value in ({"OUT": "out"} | settings).items()}


def rerun(**settings):
    return subprocess.run(RERUN, env=environment(**settings), capture_output=True, text=True, timeout=1200)


def stalled_server(process, earlier):
    def find():
        assert process.poll() is None, "the rerun ended"
        for container in ours("container") - earlier["container"]:
            if (
                "stalled"
                in subprocess.run(["docker", "logs", container], capture_output=True, text=True).stdout
            ):
                return json.loads(docker("inspect", container))[0]
        return None

    return wait_for(find)


@contextlib.contextmanager
def own_listener(image):
    """A container of the test's own on another network, standing for the world outside."""
    listen = "import socket, time; kept = socket.create_server(('', 8000)); print('up'); time.sleep(600)"
    container = docker("run", "--detach", "--entrypoint=python", image, "-c", listen)
    try:
        wait_for(lambda: docker("logs", container))
        yield docker(
            "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container
        )
    finally:
        docker("rm", "--force", container)


def can_connect(address, *where):
    probe = f"import socket; s = socket.socket(); s.settimeout(5); print(s.connect_ex(({address!r}, 8000)))"
    return docker(*where, "python", "-c", probe) == "0"


def assert_failed(kind, words, kaggle_type, batch=(101, 7)):
    error = tickgate.Run("out").error
    assert (error["kind"], error["date_id"], error["time_id"]) == (kind, *batch), error
    assert words in error["message"]
    result = json.loads(Path("out/result.json").read_text())
    assert (result["Succeeded"], result["ErrorType"]) == (False, kaggle_type)


def test_the_default_rerun():
    done = subprocess.run(
        ["make", "-C", ROOT, "rerun", f"OUT={Path('out').absolute()}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "score      0 (weighted" in done.stdout
    assert json.loads(Path("out/result.json").read_text()) == {"Succeeded": True}
    assert {path.stat().st_uid for path in Path("out").iterdir()} == {os.getuid()}


def test_a_submission_with_its_files_and_requirements_scores_as_it_does_locally(train, exported):
    write("inputs/weights/scale.txt", "1")
    write(
        "src/neighbour.py", "import cachetools\nSCALE = float(open('/kaggle/input/weights/scale.txt').read())"
    )
    script = write(
        "src/submission.py",
        "import neighbour\nassert neighbour.SCALE == 1\n" + (EXAMPLES / "submission.py").read_text(),
    )
    requirements = write("requirements.txt", "# for the test\ncachetools>=5\n")
    done = rerun(
        SUBMISSION=script,
        INPUT="inputs",
        REQUIREMENTS=requirements,
        DATA=exported / "test.parquet",
        ARGS="--days 1:",
    )
    assert done.returncode == 0, done.stderr
    local = tickgate.run(EXAMPLES / "submission.py", exported, days="1:", lockstep=True)
    assert tickgate.Run("out").submission.equals(local.submission)
    assert tickgate.Run("out").score == pytest.approx(local.score, rel=1e-12)


@pytest.mark.parametrize(
    ("top", "fault", "settings", "expected"),
    [
        ("import no_such_module", "pass", {}, ("exit", "ModuleNotFoundError", 1, (None, None))),
        (
            "time.sleep(1000)",
            "pass",
            {"ARGS": "--startup-timeout 3"},
            ("startup_timeout", "within 3 s", 1, (None, None)),
        ),
        ("", "1 / 0", {}, ("exception", "ZeroDivisionError", 3)),
        ("", "time.sleep(1000)", {"ARGS": "--timeout 3"}, ("timeout", "time.sleep(1000)", 7)),
        ("", "np.ones(10**9)", {"MEMORY": "500m"}, ("out_of_memory", "out of memory (limit: 500m)", 2)),
        ("", "ctypes.string_at(0)", {}, ("crash", "SIGSEGV", 2)),
    ],
    ids=["import error", "never starts", "raises", "hangs", "out of memory", "segfault"],
)
def test_a_fault_yields_a_result_with_its_cause_and_batch(top, fault, settings, expected, train_path):
    done = rerun(
        SUBMISSION=write_predictor(AT_THE_BATCH + fault, top, "src/model.py"), DATA=train_path, **settings
    )
    assert done.returncode == 1, done.stderr
    assert_failed(*expected)


@pytest.mark.parametrize("fault", ["killed", "cut off", "interrupted"])
def test_a_fault_from_outside_does_too(fault, train_path, earlier):
    settings = environment(
        SUBMISSION=write_predictor(STALL, name="src/model.py"), DATA=train_path, ARGS="--timeout 1000"
    )
    with background(*RERUN, env=settings) as process:
        server = stalled_server(process, earlier)
        if fault == "killed":
            docker("kill", server["Id"])
        elif fault == "cut off":
            docker("network", "disconnect", *server["NetworkSettings"]["Networks"], server["Id"])
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait(120) == (130 if fault == "interrupted" else 1)
    assert_failed(
        *{
            "killed": ("crash", "SIGKILL", 2),
            "cut off": ("connection", "was lost", 2),
            "interrupted": ("interrupted", "", 5),
        }[fault]
    )


def test_the_predictor_cannot_read_the_labels_and_has_no_route_out(train_path, earlier):
    inside = """
    import pathlib
    assert os.environ["KAGGLE_IS_COMPETITION_RERUN"] and os.getuid() != 0 and os.getcwd() == "/kaggle/working"
    assert not os.listdir("/kaggle/working")
    open("/kaggle/working/scratch", "w").close()
    assert all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", "/kaggle/input", "/kaggle/src"))
    assert not any(map(os.path.exists, ("/data", "/results", "/notes")))
    assert not any("eth" in path.read_text() for path in pathlib.Path("/proc/net").glob("if_inet6"))
    """
    model = write_predictor(STALL, inside, "src/model.py")
    with background(
        *RERUN, env=environment(SUBMISSION=model, DATA=train_path, MEMORY="2g", CPUS="1.5", PIDS=200)
    ) as process:
        server = stalled_server(process, earlier)
        (network,) = json.loads(docker("network", "inspect", *server["NetworkSettings"]["Networks"]))
        host_routes = Path("/proc/net/route").read_text()
        with own_listener(server["Image"]) as address:
            assert can_connect(address, "run", "--rm", "--entrypoint=", server["Image"])
            assert not can_connect(address, "exec", server["Id"])
        process.send_signal(signal.SIGINT)
        process.wait(120)
    assert {(mount["Source"], mount["RW"]) for mount in server["Mounts"]} == {
        (str(Path("src").resolve()), False)
    }
    host = server["HostConfig"]
    assert (host["Memory"], host["MemorySwap"], host["NanoCpus"], host["PidsLimit"]) == (
        2 << 30,
        2 << 30,
        1.5e9,
        200,
    )
    assert (host["CapDrop"], host["Dns"], network["Internal"]) == (["ALL"], ["127.0.0.1"], True)
    assert not host["PortBindings"]
    assert f"br-{network['Id'][:12]}" not in host_routes  # the host is not on that network


def test_a_folder_that_would_show_the_labels_is_refused(train, train_path):
    model = write_predictor(name="src/model.py")
    train.write_parquet("src/train.parquet")
    assert "could read the labels" in rerun(SUBMISSION=model, DATA="src/train.parquet").stderr
    assert "could read the labels" in rerun(SUBMISSION=model, OUT="src/out").stderr
    assert tickgate.run(model, train_path, out="src/earlier").score == pytest.approx(linear_score(train))
    assert "could read the labels" in rerun(SUBMISSION=model).stderr
