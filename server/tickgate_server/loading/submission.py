"""Runs a Kaggle submission as a rerun would, and takes over when it serves."""

import os
import sys
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from tickgate_core.errors import ErrorKind, PredictorError, Raised, TickgateError, UsageError, listed, option
from tickgate_core.launch import Launch
from tickgate_core.predictor import parse_or_empty
from tickgate_core.users_code import is_users_file
from tickgate_protos.wire import KAGGLE_ENDPOINT
from tickgate_server import notices
from tickgate_server.handler import Predictor
from tickgate_server.kaggle import rules, surroundings
from tickgate_server.kaggle.package import HostedServer
from tickgate_server.kaggle.paths import KagglePaths
from tickgate_server.kaggle.scratch import Scratch
from tickgate_server.loading import files
from tickgate_server.loading.callables import find_callables, module_fit
from tickgate_server.tracebacks import format_error, load_failure


class Submission:
    """It serves from the middle of its script, whose `with` blocks must stay open meanwhile."""

    def __init__(self, launch: Launch, serve: Callable[[Predictor], None], scratch: Scratch) -> None:
        self._launch, self._serve, self._scratch = launch, serve, scratch
        self._paths = KagglePaths(launch.stage)
        self._home: Path | None = None
        self._served = False
        self._failure: TickgateError | None = None

    def import_only(self) -> ModuleType:
        """For a function that is picked out by name. A call of serve() on the way is passed over."""
        HostedServer.host = lambda server: None
        self._scratch.outcome.write_text("0")  # nor may a process that it starts serve
        return self._run(hide_tickgate=False)

    def run_and_serve(self) -> None:
        HostedServer.host, HostedServer.judged = self._take_over, True
        rules.ImportWatch.install()
        crash = None
        try:
            self._run(hide_tickgate=self._launch.kaggle_rules)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            crash = error
        if self._failure:
            raise self._failure
        if self._scratch.outcome.exists():  # a process that it started did the serving
            if status := self._scratch.outcome.read_text():
                sys.exit(int(status))
            raise self._failed("the process that it started died while serving.\n")
        if not self._served:
            self._serve_anyway(crash)

    def serve(self, server: HostedServer) -> None:
        launch, main = self._launch, sys.modules["__main__"]
        ours, theirs = launch.task.competition, server.competition and server.competition.name
        if ours and theirs and ours != theirs:
            raise UsageError(
                f"The submission is for {theirs}, but the task is {ours}. See {option('task')} and "
                f"{option('data')}."
            )
        predict, fit = find_callables(
            server.predict, launch.task, launch.settings, module_fit(server.predict, main)
        )
        self._recall_notices()
        modules = [module for module in list(sys.modules.values()) if self._is_users(module)]
        rules.judge_servers(server, launch.task)
        if launch.settings:
            rules.judge_settings(server.predict, launch.task)
        if fit:
            sources = {Path(module.__file__ or "") for module in modules}
            sources.update(self._scratch.cells.glob("*[]]"))
            rules.judge_fit(fit, [parse_or_empty(path.read_text(errors="replace")) for path in sources])
        self._note_differences([module for module in modules if module is not main])
        self._serve(Predictor(predict, None if launch.kaggle_rules else fit, submission=True))

    def _run(self, hide_tickgate: bool) -> ModuleType:
        spec = self._launch.predictor
        path, cells = Path(spec.source).resolve(), spec.cells()
        self._home, sys.argv = path.parent, [str(path)]
        sys.path[:0] = ["", str(path.parent), os.getcwd()]
        surroundings.imitate_kaggle(self._scratch, self._paths.lib)
        surroundings.offer_stand_in(self._scratch, hide_tickgate=hide_tickgate)
        os.chdir(self._paths.working or ".")
        if pasted := not spec.is_notebook and files.needs_ipython(cells[0]):
            notices.note("The script has lines that only IPython runs, so submit it as a notebook's cell.")
        if spec.is_notebook or pasted:
            return files.run_cells(path, cells, self._paths, self._scratch, self._between_cells)
        return files.run_script(path, cells[0], self._paths, as_main=not spec.attribute)

    def _between_cells(self) -> None:
        if HostedServer.judged:
            if self._served or self._scratch.outcome.exists():
                raise SystemExit
            self._share_notices()

    def _take_over(self, server: HostedServer) -> NoReturn:
        if not self._served:
            self._served = True
            try:
                self.serve(server)
            except TickgateError as error:  # kept from the script, which might swallow it
                self._failure = error
            except Exception as error:
                self._failure = PredictorError(f"serving failed:\n{format_error(error)}", ErrorKind.STARTUP)
        raise SystemExit  # in a rerun, the lines after serve() never run

    def _serve_anyway(self, crash: BaseException | None) -> None:
        """It has ended without serving. Its `predict` can still be scored, unless it failed."""
        spec = self._launch.predictor
        if crash is None:
            notices.kaggle_would_reject(rules.NEVER_SERVES)
            if listener := getattr(sys.modules["__main__"], KAGGLE_ENDPOINT, None):
                HostedServer.created = HostedServer.created or [HostedServer(listener)]
            if HostedServer.created:
                return self.serve(HostedServer.created[-1])
            message = (
                f"{spec.source} ended without serving. Call serve() when KAGGLE_IS_COMPETITION_RERUN is set, "
                f"or name the function to serve: {spec.source}:NAME. "
                "A plain file needs only a function called predict.\n"
            )
        else:
            message = self._paths.restore(load_failure(spec.source, crash))
        raise self._failed(message, crash) from crash

    def _failed(self, message: str, crash: BaseException | None = None) -> PredictorError:
        """With the notes so far, since a skipped install or a failed shell line is often the cause."""
        self._share_notices()
        notes = (text for text, kaggle_rejects in self._scratch.notices() if not kaggle_rejects)
        return PredictorError(
            message + "\n".join(notes), ErrorKind.STARTUP, Raised.of(crash) if crash else None
        )

    def _share_notices(self) -> None:
        for notice in notices.take():
            self._scratch.leave_notice(notice.text, notice.kaggle_rejects)

    def _recall_notices(self) -> None:
        """From now on, what any of the submission's processes has to say goes to the gateway."""
        self._share_notices()
        notices.forget()
        notices.also_take(
            lambda: [(self._paths.restore(text), kind) for text, kind in self._scratch.notices()]
        )

    def _is_users(self, module: object) -> bool:
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        ours = file.startswith(str(self._scratch.root))
        return file.endswith(".py") and is_users_file(file) and not ours and os.path.isfile(file)

    def _note_differences(self, modules: list[ModuleType]) -> None:
        paths = (Path(module.__file__ or "") for module in modules)
        if beside := [file.name for file in paths if file.parent == self._home]:
            notices.note(
                f"It imports {listed(beside)} from beside it. On Kaggle, add that as a utility script."
            )
        for installed in distributions(path=[str(self._scratch.packages)]):
            for name in {file.parts[0].removesuffix(".py") for file in installed.files or ()}:
                loaded = getattr(sys.modules.get(name), "__file__", None)
                if loaded and not loaded.startswith(str(self._scratch.packages)):
                    notices.note(
                        f"It installed {name} {installed.version}, but your own {name} was already imported, "
                        "and stays in use. Install that version beside tickgate."
                    )
