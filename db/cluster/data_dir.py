"""Where the data folder is, and what the private cluster keeps in it."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from .account import Account
from .errors import ClusterError


def default_data_dir() -> Path:
    # Root's home is closed to the server's user, and a fixed name in /tmp is anyone's to claim.
    return Path("/var/lib/kernelrank") if os.geteuid() == 0 else platformdirs.user_data_path("kernelrank")


@dataclass(frozen=True)
class DataDir:
    root: Path

    @property
    def cluster(self) -> Path:
        return self.root / "postgres"

    @property
    def log(self) -> Path:
        return self.root / "postgres.log"

    @property
    def holders_lock(self) -> Path:
        """Shared by the processes that use the cluster; the keeper waits to hold it alone."""
        return self.root / "holders.lock"

    @property
    def setup_lock(self) -> Path:
        """Held while installing, starting, or creating a database."""
        return self.root / "setup.lock"

    @property
    def keeper_lock(self) -> Path:
        """Held by the keeper for as long as it lives."""
        return self.root / "keeper.lock"

    def major_version(self) -> int | None:
        """The PostgreSQL version that made the cluster, or None when there is no cluster yet."""
        if not self.cluster.exists():
            return None
        try:
            return int((self.cluster / "PG_VERSION").read_text())
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise ClusterError(
                f"{self.cluster} is not a PostgreSQL cluster. "
                "Move it away, or choose another KERNELRANK_DATA_DIR."
            ) from error

    def open_to(self, account: Account) -> None:
        """Let the server's user pass through the data folder. The folders above it are not ours to change."""
        if account.uid == os.geteuid() or account.can_enter(self.root):
            return
        if not account.can_enter(self.root.parent):
            raise ClusterError(
                f"PostgreSQL won't run as root, and no other user can enter {self.root.parent}. "
                f"Set KERNELRANK_DATA_DIR to a folder outside it, such as {default_data_dir()}."
            )
        self.root.chmod(self.root.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)
