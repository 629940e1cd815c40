"""The parts of a rerun that need no Docker."""

import io
import os
import runpy
import tarfile
from pathlib import Path

import pytest

import tickgate
from support import ROOT, linear
from tickgate.hosts.container.link import unpack


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "needs Docker"),
        ({"predictor": linear}, "Save it in a file"),
        ({"requirements": "absent.txt"}, "absent.txt"),
        ({"system_packages": "libgomp1; ls"}, "Debian packages"),
        ({"cpus": 0}, "`cpus=` must be above 0"),
        ({"pids": 0}, "`pids=` must be at least 1"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(arguments, words, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(tickgate.UsageError, match=words):
        tickgate.rerun(**arguments)
    assert not os.listdir()


def test_makes_variables_become_options():
    arguments = runpy.run_path(str(ROOT / "docker/rerun.py"))["arguments"]
    assert arguments({"CPUS": ""}) == ["--", "zero"]
    given = {"SUBMISSION": "my model/a.py:f", "MEMORY": "500m", "SYSTEM_PACKAGES": "", "ARGS": "--days '3:'"}
    assert arguments(given | {"PIDS": "9"}) == [
        *("--kaggle-input=my model", "--pids=9", "--system-packages=", "--memory-gb=0.524288"),
        *("--days", "3:", "--", "my model/a.py:f"),
    ]


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.linkname = kind, 0o4777, ".."
            member.size = 2 * (kind == tarfile.REGTYPE)
            tar.addfile(member, io.BytesIO(b"hi"))
    return io.BytesIO(stream.getvalue())


def test_only_plain_files_come_out_of_a_container_and_only_into_their_folder():
    (target := Path("working").absolute()).mkdir()
    members = [("./a", tarfile.DIRTYPE), ("./a/b", tarfile.REGTYPE), ("./link", tarfile.SYMTYPE)]
    assert unpack(archive(*members), target, 10**6)
    assert not unpack(archive(*members), target, 5000)
    assert not unpack(io.BytesIO(), target, 10**6)
    for name in ("../outside", str(Path("outside").absolute())):
        assert not unpack(archive((name, tarfile.REGTYPE)), target, 10**6)
    assert sorted(map(str, Path().rglob("*"))) == ["working", "working/a", "working/a/b"]
    assert (target / "a/b").read_text() == "hi" and not (target / "a/b").stat().st_mode & 0o7111
