"""A process ends, crashes and is debugged as usual, also in a namespace."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest

import tickgate
from support import (
    TICKGATE,
    background,
    cli,
    is_gone,
    linear_score,
    wait_for,
    write_predictor,
)
from ways import AS_USER, WAYS, needs_namespaces, submission


def test_strays_and_shared_memory_end_even_if_the_gateway_is_killed(mounted, train_path, tmp_path):
    leaving = Path("/dev/shm", f"tickgate-test-{os.getpid()}")
    body = f"""
        open("{leaving}", "w").close()
        stray = subprocess.Popen(["sleep", "100"], start_new_session=True, env={{}})
        open("draft", "w").write(f"{{os.getpid()}} {{stray.pid}}")
        os.rename("draft", "pids")
        time.sleep(100)
    """
    model, data = write_predictor(body), shutil.copy(train_path, ".")
    with background(*mounted.through, *TICKGATE, "run", model, "--data", data) as gateway:
        wait_for(Path("pids").exists)
        gateway.send_signal(signal.SIGKILL)
    wait_for(lambda: all(is_gone(int(pid)) for pid in Path("pids").read_text().split()))
    assert not leaving.exists()


def test_a_crash_keeps_its_signal_its_line_and_its_files(train_path):
    needs_namespaces()
    submission("import ctypes\nopen('log.txt', 'w').write('so far')\nctypes.string_at(0)")
    error = WAYS["user"].run("submission.py", "--data", train_path, "--out", "run", status=1)["error"]
    assert "SIGSEGV" in error["message"] and "ctypes.string_at(0)" in error["message"]
    assert Path("run/working/log.txt").read_text() == "so far"


def test_a_hang_200_frames_deep_gives_its_line(train_path):
    top = """
        def descend(depth):
            if depth:
                return descend(depth - 1)
            time.sleep(100)
    """
    with pytest.raises(tickgate.PredictorError, match=r"time\.sleep\(100\)"):
        tickgate.run(write_predictor("if step: descend(200)", top), train_path, timeout=1)


def test_a_temporary_folder_may_have_any_name(train, train_path, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "a#b?%20 c"
    folder.mkdir()
    record = WAYS["no-mounts"].run(
        submission("K = -0.03"), "--data", train_path, env=os.environ | {"TMPDIR": str(folder)}
    )
    assert record["score"] == pytest.approx(linear_score(train))


@pytest.mark.parametrize("size", ["16k", "2m"])
def test_a_full_temporary_folder_is_named_as_the_cause(size, train_path, tmp_path_factory):
    needs_namespaces()
    folder = tmp_path_factory.mktemp("t")
    small = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size={size} none "$TMPDIR" && exec "$@"', "sh"]
    model = write_predictor(top="os.system('cat /dev/zero > $TMPDIR/filler')")
    done = cli("run", model, "--data", train_path, through=small, env=os.environ | {"TMPDIR": str(folder)})
    assert done.returncode and f"{folder} is full" in done.stderr + done.stdout
    assert "Traceback" not in done.stderr


def test_the_debugger_has_the_terminal(train_path):
    needs_namespaces()
    submission("K = 'forty' + '-two'")
    ours, theirs = os.openpty()
    command = [*AS_USER, *TICKGATE, "run", "submission.py", "--data", train_path, "--pdb"]
    with background(*command, stdin=theirs, stdout=theirs, stderr=theirs) as gateway:
        os.close(theirs)
        said = b""
        for awaited, answer in (
            (b"(Pdb)", b"p __import__('os').isatty(0), 6 * 7\n"),
            (b"(True, 42)", b"q\n"),
        ):
            while awaited not in said:
                said += os.read(ours, 4096)
            os.write(ours, answer)
        with contextlib.suppress(OSError):  # the terminal closes
            while os.read(ours, 4096):
                pass
        assert gateway.wait() == 1
    os.close(ours)
