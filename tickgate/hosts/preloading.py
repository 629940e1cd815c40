"""Which libraries may be loaded before a predictor's process is forked."""

import ast
import re
import sys
from pathlib import Path

from tickgate_core.library_state import SETTINGS
from tickgate_core.predictor import PredictorSpec, parse_or_empty

# Importing these starts nothing that a fork would break. Any other library is imported after the fork.
_SAFE = ("numpy", "polars", "pandas", "pyarrow", "scipy", "sklearn", "lightgbm", "xgboost", "river")
_ESTIMATORS = ("sklearn", "lightgbm", "xgboost")
# In a pickle, an opcode and a length come before a name.
_PICKLED_NAME = re.compile(rb"(?s)\x8c.((?:%s)[\w.]*)" % "|".join(_SAFE).encode())


def libraries_of(predictor: PredictorSpec) -> list[str] | None:
    """The modules that it is going to import, of those that are safe to load before a fork.

    `None` if libraries that are loaded already could change what it does: if its source touches the
    environment, or has a module of its own with a library's name.
    """
    if predictor.kind == "copy":
        pickled = map(bytes.decode, _PICKLED_NAME.findall(predictor.content))
        names = [name for name in pickled if name in sys.modules and name not in SETTINGS]
    else:
        code = _OwnCode(predictor)
        if code.needs_a_fresh_process:
            return None
        names = code.libraries
    safe = [name for name in dict.fromkeys(names) if name.partition(".")[0] in _SAFE]
    safe = [name for name in safe if "experimental" not in name]  # importing one of those changes the library
    return safe + ["pandas"] * any(name.startswith(_ESTIMATORS) for name in safe)


class _OwnCode:
    """A named predictor, with the modules and packages that it imports from its folder or the current one."""

    def __init__(self, predictor: PredictorSpec) -> None:
        self.libraries: list[str] = []  # those that are imported at the top of a file
        self.needs_a_fresh_process = False
        self._folders = {Path.cwd(), *([predictor.path.resolve().parent] if predictor.path else [])}
        self._own: set[str] = set()
        if predictor.path:
            self._read(predictor.path)
        elif predictor.kind == "module":
            self._follow(predictor.source, at_top=True)

    def _follow(self, name: str, *, at_top: bool) -> None:
        package = name.partition(".")[0]
        if package in self._own:
            return
        patterns = f"{package}.py", f"{package}/**/*.py"
        found = (path for folder in self._folders for pattern in patterns for path in folder.glob(pattern))
        files = list(filter(Path.is_file, found))  # an editor's lock is a link that leads nowhere
        if not files and at_top:
            self.libraries.append(name)
        if files and (package in _SAFE or package in sys.stdlib_module_names):
            self.needs_a_fresh_process = True
        for file in files:
            self._own.add(package)
            self._read(file)

    def _read(self, file: Path) -> None:
        source = file.read_text(encoding="utf-8", errors="replace")
        self.needs_a_fresh_process |= bool(re.search(r"\b(environ|putenv|load_dotenv)\b", source))
        tree = parse_or_empty(source)
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names = [node.module]
            for name in names:
                self._follow(name, at_top=node in tree.body)
