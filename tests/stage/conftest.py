import tempfile
from pathlib import Path

import pytest

from ways import WAYS, needs_namespaces


@pytest.fixture(params=WAYS)
def way(request):
    if WAYS[request.param].mounts:
        needs_namespaces()
    return WAYS[request.param]


@pytest.fixture(params=["root", "user"])
def mounted(request):
    needs_namespaces()
    return WAYS[request.param]


@pytest.fixture
def short_tmp():
    """A folder for TMPDIR. tickgate passes over one whose path is as long as pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
