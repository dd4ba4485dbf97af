"""The user that PostgreSQL's programs run as: the caller, except that they refuse to run as root."""

import os
import pwd
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import ClusterError, last_lines


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def start(
        self, *command: str | Path, output: IO[str] | int | None = None, stdin: int = subprocess.DEVNULL
    ) -> subprocess.Popen[str]:
        """Start a program as this user, with its stdout and stderr both going to `output`."""
        switch = self.uid != os.geteuid()
        return subprocess.Popen(
            command,
            user=self.uid if switch else None,
            group=self.gid if switch else None,
            extra_groups=[] if switch else None,
            # The caller's folder may be closed to this user, and PGPORT and its like are for other servers.
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdin=stdin,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )

    def run(self, program: str | Path, *arguments: str | Path, stdin: str = "") -> str:
        """Run a program to its end as this user, and return what it printed."""
        try:
            with self.start(program, *arguments, output=subprocess.PIPE, stdin=subprocess.PIPE) as process:
                output, _ = process.communicate(stdin)
        except OSError as error:
            raise ClusterError(f"Cannot run {program}: {error.strerror}.") from error
        if process.returncode:
            raise ClusterError(f"{Path(program).name} failed: {last_lines(output)}")
        return output

    def take(self, folder: Path) -> None:
        """Make a folder this user's, and closed to other users."""
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        if self.uid != os.geteuid():
            os.chown(folder, self.uid, self.gid)

    def can_enter(self, folder: Path) -> bool:
        return self.start("test", "-x", folder, output=subprocess.DEVNULL).wait() == 0


def server_account(existing_cluster: Path | None = None) -> Account:
    """Root keeps to the owner of a cluster that exists, even if a `postgres` user has appeared since."""
    if os.geteuid() != 0:
        return Account(os.geteuid(), os.getegid())
    if existing_cluster and existing_cluster.exists() and (owner := existing_cluster.stat()).st_uid != 0:
        return Account(owner.st_uid, owner.st_gid)
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            user = pwd.getpwnam(name)
            return Account(user.pw_uid, user.pw_gid)
    raise ClusterError(
        "PostgreSQL won't run as root, and this machine has no user `postgres` or `nobody`. "
        "Run kernelrank as an ordinary user, or set KERNELRANK_DATABASE_URL."
    )
