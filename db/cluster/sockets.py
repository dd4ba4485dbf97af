"""The folder of the cluster's Unix socket. `socket` in the data folder is that folder, or a link to it."""

import re
import shutil
import tempfile
from pathlib import Path

from .account import Account
from .data_dir import DataDir

PORT = 5432
SOCKET_NAME = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103  # on macOS; Linux allows 107


def socket_dir(data: DataDir) -> Path:
    return (data.root / "socket").resolve()


def prepare_socket_dir(data: DataDir, account: Account) -> None:
    """Keep the present folder if it is still ours, for other processes may hold URLs that name it."""
    entry, present = data.root / "socket", socket_dir(data)
    if _can_hold_socket(present) and _is_private(present, account):
        return
    if entry.is_symlink():
        entry.unlink()
    elif entry.exists():
        shutil.rmtree(entry)
    if not _can_hold_socket(entry):
        # Not TMPDIR, which may be as long, or closed to the server's user.
        entry.symlink_to(tempfile.mkdtemp(prefix="kernelrank-", dir="/tmp"))
    account.take(socket_dir(data))


def remove_socket_dir(data: DataDir) -> None:
    shutil.rmtree(socket_dir(data), ignore_errors=True)
    (data.root / "socket").unlink(missing_ok=True)


def _can_hold_socket(folder: Path) -> bool:
    """PostgreSQL and its clients read commas and quotes in the path as a list's punctuation."""
    path = str(folder / SOCKET_NAME)
    return len(path) <= LONGEST_SOCKET_PATH and re.fullmatch(r"[\w ./-]+", path, re.ASCII) is not None


def _is_private(folder: Path, account: Account) -> bool:
    return folder.is_dir() and folder.stat().st_uid == account.uid and not folder.stat().st_mode & 0o077
