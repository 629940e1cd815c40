"""What a user may ask of the predictor's container."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tickgate_core.errors import UsageError, option, require_at_least
from tickgate_core.paths import PathArgument

_OPENMP = "libgomp1"  # LightGBM, XGBoost and their kind link against it
_PACKAGE = re.compile(r"[a-z0-9][\w.+:=~/-]*")


@dataclass(frozen=True)
class ContainerOptions:
    requirements: str  # the text of a pip file
    system_packages: tuple[str, ...]
    base_image: str
    cpus: float | None
    gpus: str | None
    pids: int
    memory_gb: float | None  # in place of the task's limit

    @classmethod
    def of(
        cls,
        requirements: PathArgument | None,
        system_packages: str | Sequence[str] | None,
        base_image: str,
        cpus: float | None,
        gpus: str | None,
        pids: int,
        memory_gb: float | None,
    ) -> "ContainerOptions":
        """From the keywords that `tickgate.rerun` documents, which are checked here."""
        require_at_least(1, pids=pids)
        if cpus is not None and not cpus > 0:
            raise UsageError(f"{option('cpus')} must be above 0, not {cpus}.")
        try:
            text = Path(requirements).read_text(encoding="utf-8-sig") if requirements else ""
        except (OSError, UnicodeError) as error:
            raise UsageError(f"{option('requirements')} must be a pip file in UTF-8: {error}") from error
        if system_packages is None:
            system_packages = _OPENMP if text else ""
        packages = tuple(system_packages.split() if isinstance(system_packages, str) else system_packages)
        for name in packages:
            if not _PACKAGE.fullmatch(name):
                raise UsageError(
                    f"{option('system_packages')} takes the names of Debian packages, not {name!r}."
                )
        return cls(text, packages, base_image, cpus, gpus, pids, memory_gb)
