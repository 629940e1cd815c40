import os
import subprocess

import pytest


@pytest.fixture
def base_image():
    return os.environ.get("BASE_IMAGE", "python:3.12-slim")


@pytest.fixture
def docker():
    """Runs a docker command. A test that takes it must leave no container or network of ours behind."""

    def call(*arguments):
        done = subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True)
        return (done.stdout + done.stderr).strip()

    def ours():
        listing = ("ls", "--quiet", "--filter=name=tickgate-")
        return {*call("container", *listing, "--all").split(), *call("network", *listing).split()}

    before = ours()
    call.started = lambda: ours() - before
    yield call
    assert not call.started()
