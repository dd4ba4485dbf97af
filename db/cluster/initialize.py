"""Making a new cluster. It appears under its name only once it is whole."""

import shutil
from pathlib import Path

from .account import Account
from .errors import ClusterError

SUPERUSER = "postgres"

# Search needs to know which characters are letters. Linux has the first; macOS has only the second.
LOCALES = ("C.UTF-8", "en_US.UTF-8")

TUNING = """
# kernelrank's tuning, for an SSD and a few server processes
max_connections = 200
shared_buffers = 256MB
work_mem = 16MB
maintenance_work_mem = 256MB
max_wal_size = 2GB
random_page_cost = 1.1
log_checkpoints = off
"""
NO_DURABILITY = """
fsync = off
full_page_writes = off
"""


def initialize_cluster(target: Path, binaries: Path, account: Account, *, disposable: bool) -> None:
    staging = target.with_suffix(".new")
    shutil.rmtree(staging, ignore_errors=True)
    account.take(staging)
    # No password: the only way in is a socket in a folder that other users can't enter.
    options = [f"--username={SUPERUSER}", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8"]
    if disposable:
        options.append("--no-sync")
    for locale in LOCALES:
        try:
            account.run(binaries / "initdb", *options, f"--locale={locale}", staging)
            break
        except ClusterError as error:
            if "invalid locale" not in str(error) or locale == LOCALES[-1]:
                raise
    with (staging / "postgresql.conf").open("a") as configuration:
        configuration.write(TUNING + (NO_DURABILITY if disposable else ""))
    staging.rename(target)
