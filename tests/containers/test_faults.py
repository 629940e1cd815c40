"""How a predictor's container is confined, and how it fails, on a real engine."""

import json
import os
import signal
from pathlib import Path

import pytest

import tickgate
from support import TICKGATE, background, cli, linear_score, wait_for, write_predictor

pytestmark = [pytest.mark.containers, pytest.mark.usefixtures("docker"), pytest.mark.timeout(900)]
AT_THE_BATCH = "if (date, step) == (1, 7): "
STALL = AT_THE_BATCH + "print('stalled'); time.sleep(1000)"


@pytest.fixture
def rerun(train_path, base_image):
    def arguments(body, top=""):
        model = write_predictor(body, top, "src/model.py")
        return ["rerun", model, "--data", train_path, "--out=out", f"--base-image={base_image}"]

    return arguments


def stalled_container(docker, process):
    def find():
        assert process.poll() is None, "the rerun ended"
        return [container for container in docker.started() if "stalled" in docker("logs", container)]

    return json.loads(docker("inspect", *wait_for(find)))[0]


def assert_failed(kind, words, kaggle_type, batch=(101, 7)):
    error = json.loads(Path("out/run.json").read_text())["error"]
    assert (error["kind"], error["date_id"], error["time_id"]) == (kind, *batch), error
    assert words in error["message"]
    result = json.loads(Path("out/result.json").read_text())
    assert (result["Succeeded"], result["ErrorType"]) == (False, kaggle_type)


@pytest.mark.parametrize(
    ("top", "fault", "options", "expected"),
    [
        ("import no_such_module", "pass", [], ("startup", "--requirements FILE", 1, (None, None))),
        ("time.sleep(1000)", "pass", ["--startup-timeout=3"], ("startup_timeout", "3 s", 1, (None, None))),
        ("", "1 / 0", [], ("exception", "ZeroDivisionError", 3)),
        ("", "time.sleep(1000)", ["--timeout=3"], ("timeout", "time.sleep(1000)", 7)),
        ("", "np.ones(10**9)", ["--memory-gb=0.5"], ("out_of_memory", "out of memory (limit: 500 MB)", 2)),
        ("", "ctypes.string_at(0)", [], ("crash", "string_at(0)", 2)),
        ("", "print('last words'); os._exit(3)", [], ("exit", "status 3.\nIts last output:\nlast words", 2)),
    ],
    ids=["import error", "never starts", "raises", "hangs", "out of memory", "segfault", "exits"],
)
def test_a_fault_yields_a_result_with_its_cause_and_batch(top, fault, options, expected, rerun):
    done = cli(*rerun(AT_THE_BATCH + fault, top), *options)
    assert done.returncode == 1, done.stderr
    assert_failed(*expected)


def test_a_container_that_is_killed_does_too(rerun, docker):
    with background(*TICKGATE, *rerun(STALL), "--timeout=1000") as process:
        docker("kill", stalled_container(docker, process)["Id"])
        assert process.wait(120) == 1
    assert_failed("crash", "SIGKILL", 2)


def test_the_container_does_not_outlive_a_rerun_that_is_killed(rerun, docker):
    with background(*TICKGATE, *rerun(STALL), "--timeout=1000") as process:
        stalled_container(docker, process)
        process.kill()
    wait_for(lambda: not docker.started())


def test_the_predictor_is_confined_and_an_interrupt_saves_the_run(rerun, docker):
    inside = """
    import socket
    assert os.getuid() != 0 and not os.listdir("/kaggle/working")
    open("/kaggle/working/scratch", "w").close()
    assert all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", "/kaggle/input", "/kaggle/src"))
    shared_memory = os.statvfs("/dev/shm")
    assert shared_memory.f_blocks * shared_memory.f_frsize > 1.9e9
    assert len(open("/proc/net/route").readlines()) <= 1  # the heading
    """
    options = ["--kaggle-input=src", "--memory-gb=2", "--cpus=1.5", "--pids=200", "--timeout=1000"]
    with background(*TICKGATE, *rerun(STALL, inside), *options) as process:
        container = stalled_container(docker, process)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert_failed("interrupted", "", 5)
    assert os.listdir("out/working") == ["scratch"]
    assert Path("out/predictor.log").read_text() == "stalled\n"
    assert not any(mount["RW"] for mount in container["Mounts"])
    host = container["HostConfig"]
    assert [host[name] for name in ("Memory", "MemorySwap", "NanoCpus", "PidsLimit")] == [
        2e9,
        2e9,
        1.5e9,
        200,
    ]
    assert (host["NetworkMode"], host["CapDrop"], host["ReadonlyRootfs"]) == ("none", ["ALL"], True)
    assert "no-new-privileges:true" in host["SecurityOpt"]


def test_a_user_whom_the_image_does_not_know(monkeypatch, train, train_path, base_image):
    monkeypatch.setattr(
        "tickgate.hosts.container.engine.identity_flags", lambda rootless: ["--user=54321:54321"]
    )
    top = "import getpass, pathlib\nassert os.getuid() == 54321 and getpass.getuser()\n"
    model = write_predictor(
        top=top + "(pathlib.Path.home() / '.cache').mkdir(exist_ok=True)", name="src/a.py"
    )
    assert tickgate.rerun(model, train_path, base_image=base_image).score == pytest.approx(
        linear_score(train)
    )
