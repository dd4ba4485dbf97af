"""Starting, watching and stopping the cluster's server process."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .account import server_account
from .data_dir import DataDir
from .sockets import PORT, SOCKET_NAME, socket_dir

FAST_SHUTDOWN = signal.SIGINT
ORPHAN_STOP_SECONDS = 60


def launch(data: DataDir, binaries: Path) -> subprocess.Popen[str]:
    """The server logs to this process's stdout."""
    address = ("-h", "", "-k", socket_dir(data), "-p", str(PORT))
    return server_account(data.cluster).start(binaries / "postgres", "-D", data.cluster, *address)


def is_listening(data: DataDir) -> bool:
    """The socket tells the truth where a process id, reused after a crash or a reboot, would not."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(5)
        try:
            probe.connect(str(socket_dir(data) / SOCKET_NAME))
        except OSError:
            return False
        return True


def is_ready(data: DataDir) -> bool:
    return is_listening(data) and _pid_file(data)[-1:] == ["ready"]


def stop_orphan(data: DataDir) -> None:
    """Stop a server whose keeper was killed, if there is one."""
    if not is_listening(data) or not (lines := _pid_file(data)):
        return
    with suppress(ProcessLookupError):
        os.kill(int(lines[0]), FAST_SHUTDOWN)
    deadline = time.monotonic() + ORPHAN_STOP_SECONDS
    while _pid_file(data) and time.monotonic() < deadline:
        time.sleep(0.02)


def _pid_file(data: DataDir) -> list[str]:
    """The first line is the server's process id, and the last is its state."""
    try:
        return [
            line.strip()
            for line in (data.cluster / "postmaster.pid").read_text(errors="replace").splitlines()
        ]
    except FileNotFoundError:
        return []
