"""Realises a stage as a mount namespace of this very process, which keeps its id, signals and terminal."""

from __future__ import annotations

import ctypes
import os
import shutil
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from tickgate_core.paths import is_bookkeeping
from tickgate_core.stage import KAGGLE, Stage

if TYPE_CHECKING:
    from tickgate_core.workspace import Workspace

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _MOVE, _RECURSIVE = 1, 32, 0x1000, 0x2000, 0x4000
_UNBINDABLE, _SLAVE = 1 << 17, 1 << 19
_CAPABILITIES_VERSION = 0x20080522
_SHARED_MEMORY = Path("/dev/shm")
_COPIED_BYTES = 64 << 20
_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object, about: object = "") -> None:
    if getattr(_libc, name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name} {about}".strip() + f": {os.strerror(ctypes.get_errno())}")


def _mount(source: object, place: object, flags: int, kind: str = "", options: str = "") -> None:
    texts = [os.fsencode(str(text)) for text in (source, place, kind, options)]
    _call("mount", *texts[:3], ctypes.c_ulong(flags), texts[3], about=kind or source)


def _unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(_NEW_MOUNTS):  # that takes root; anyone else needs a user namespace as well
        _call("unshare", _NEW_USERS | _NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("/", "/", _RECURSIVE | _SLAVE)  # nothing that we mount shows outside


@cache
def is_allowed() -> bool:
    """Some systems grant a user namespace and then refuse its use. There is no way back, so try in a fork."""
    if sys.platform != "linux":
        return False
    if not (trial := os.fork()):
        try:
            _unshare()
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(trial, 0)[1]


def unshare() -> int | None:
    """Get a mount namespace, and its number, if the system allows. No library may have started a thread."""
    if not is_allowed():
        return None
    try:
        _unshare()
    except OSError:  # the fork had one thread, but a `sitecustomize` may have given this process more
        return None
    with suppress(OSError):
        _own_shared_memory()
    return os.stat("/proc/self/ns/mnt").st_ino


def _own_shared_memory() -> None:
    """What is there already stays in sight, since people keep data there. What is added goes with us."""
    size = shutil.disk_usage(_SHARED_MEMORY).total
    before = os.open(_SHARED_MEMORY, os.O_PATH)
    try:
        _mount("tmpfs", _SHARED_MEMORY, 0, "tmpfs", f"mode=1777,size={size}")
        _bind_entries(Path(f"/proc/self/fd/{before}"), _SHARED_MEMORY)
    finally:
        os.close(before)


def _bind(source: Path, place: Path) -> None:
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            place.mkdir()
        else:
            place.touch()
    _mount(source, place, _BIND | _RECURSIVE)


def _bind_entries(source: Path, place: Path, but: str = "") -> None:
    for entry in source.iterdir():
        if entry.name == but:
            continue
        with suppress(FileNotFoundError, PermissionError):  # gone meanwhile, or not ours to see
            if entry.is_symlink():
                (place / entry.name).symlink_to(entry.readlink())
            else:
                _bind(entry, place / entry.name)


def _make_read_only(place: Path) -> None:
    # A user namespace may not lift these flags, whose values are the same in both calls.
    kept = os.statvfs(place).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
    _mount(place, place, _REMOUNT | _BIND | _READ_ONLY | kept)


def _copy_on_write(source: Path, place: Path, changes: Path) -> None:
    work = changes.with_suffix(".work")
    changes.mkdir(parents=True)
    changes.chmod(source.stat().st_mode & 0o7777 | 0o700)
    work.mkdir()
    _copy_foreign_entries(source, changes)
    # By descriptor, since a path may hold the commas and colons that separate these options.
    numbers = [os.open(path, os.O_PATH) for path in (source, changes, work)]
    options = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{},userxattr"
    try:
        _mount("overlay", place, 0, "overlay", options.format(*numbers))
    finally:
        for number in numbers:
            os.close(number)


def _copy_foreign_entries(source: Path, changes: Path) -> None:
    """Give the overlay its own copy of what belongs to another user or group, but may be written by us.

    A user namespace knows only one user and one group, and the overlay fails where it must copy any other.
    """
    for parent, folders, names in os.walk(source) if os.geteuid() else ():
        folders[:] = [name for name in folders if not is_bookkeeping(Path(parent, name))]
        for path in (Path(parent, name) for name in (*folders, *names)):
            with suppress(OSError):  # gone meanwhile, or not ours to read
                status, copy = path.lstat(), changes / path.relative_to(source)
                if (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid()):
                    continue
                is_small_file = stat.S_ISREG(status.st_mode) and status.st_size < _COPIED_BYTES
                if stat.S_ISDIR(status.st_mode) and os.access(path, os.R_OK | os.X_OK):
                    copy.mkdir(parents=True, exist_ok=True)
                elif is_small_file and os.access(path, os.W_OK):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(path, copy)


def _has_mounts_inside(folder: Path) -> bool:
    """An overlay would hide them."""
    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    places = (line.split()[1].decode("unicode_escape").encode("latin-1") for line in lines)
    inside = os.fsencode(os.path.join(folder, ""))
    return any(place.startswith(inside) and place != inside for place in places)


def enter(stage: Stage, workspace: Workspace) -> None:
    """Move to a new root, which has the host's folders and the stage's. A failure changes nothing."""
    root, here = workspace.root / "root", Path.cwd()

    def inside(place: Path) -> Path:
        return root / place.relative_to("/")

    root.mkdir()
    _mount("tmpfs", root, 0, "tmpfs", "mode=755")
    _mount(root, root, _UNBINDABLE)  # or it would come along with the folder that it lies in
    _bind_entries(Path("/"), root, but=KAGGLE.name if stage.kaggle_mounts else "")
    for number, folder in enumerate(stage.private_folders):
        if _has_mounts_inside(folder):
            raise OSError(f"{folder} has other file systems mounted in it")
        _copy_on_write(folder, inside(folder), workspace.changes(number))
    _bind(workspace.root, inside(workspace.root))  # it may lie in one of those
    if stage.kaggle_mounts:
        workspace.kaggle.mkdir(exist_ok=True)
        _bind(workspace.kaggle, inside(KAGGLE))
    for mount in (mount for mount in stage.mounts if mount.mode != "copy-on-write"):
        _bind(mount.source, inside(mount.place))
        if mount.mode != "writable":
            _make_read_only(inside(mount.place))
    os.chdir(root)
    try:
        _mount(".", "/", _MOVE)
        os.chroot(".")
    finally:
        os.chdir(here)


def drop_privileges() -> None:
    """In a user namespace an ordinary user has root's powers over their own files, such as read-only ones."""
    if os.geteuid():
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)())
