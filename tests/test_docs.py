import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tickgate
from support import EXAMPLES, PATIENCE, ROOT, write
from tickgate_core.task_file import read_task

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Python blocks that follow each other are joined, as cells of one notebook."""
    joined = []
    for language, code in re.findall(
        r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        kind = "file" if re.match(r"# \w+\.py\n", code) else language
        if kind == "python" and joined and joined[-1][0] == kind:
            code = joined.pop()[1] + code
        joined.append((kind, code))
    return joined


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page):
    Path("examples").symlink_to(EXAMPLES)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page):
        if name := re.match(r"# (\w+\.py)\n", code):
            Path(name[1]).write_text(code)
        elif language == "toml":
            Path("task.toml").write_text(code)
            assert read_task(Path("task.toml")).features
        else:
            command = ["sh", "-ec", code] if language == "sh" else [sys.executable, write("cells.py", code)]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / path
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_api_is_whole():
    page = (ROOT / "docs/api.md").read_text()
    for name in tickgate.__all__:
        thing = getattr(tickgate, name)
        assert name.lower() in page.lower()
        if inspect.isfunction(thing) or thing in (tickgate.Task, tickgate.Limits):
            for parameter in inspect.signature(thing).parameters:
                assert re.search(rf"^ +\*?\*?(\w+, )*{parameter}(, \w+)*:", thing.__doc__, re.MULTILINE), (
                    name,
                    parameter,
                )
