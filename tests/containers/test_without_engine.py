"""The parts of a rerun that need no Docker."""

import io
import json
import os
import tarfile
from pathlib import Path

import pytest

import tickgate
from support import ROOT, linear, write
from tickgate.hosts.container.running import unpack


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


@pytest.mark.parametrize(
    ("info", "words"),
    [
        ({"host": {"arch": "amd64"}}, "podman is not supported"),
        ({"SecurityOptions": [], "DockerRootDir": "/var/snap/docker/common", "Name": "pc"}, "Snap.*TMPDIR"),
        ({"SecurityOptions": [], "DockerRootDir": "/var/lib/docker", "Name": "colima"}, "Colima.*TMPDIR"),
    ],
)
def test_an_engine_that_cannot_work_is_named_with_the_fix(info, words, monkeypatch):
    Path(write("bin/docker", f"#!/bin/sh\necho '{json.dumps(info)}'")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", os.getcwd())
    with pytest.raises(tickgate.UsageError, match=words):
        tickgate.rerun()


def test_a_checkout_needs_no_symbolic_links():
    folders = ("core", "gateway", "protos", "server", "tickgate", "requirements", "docker")
    assert not [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_symlink()]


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
