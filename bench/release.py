"""The last release or another commit, taken from the repository's history, to compare with or upgrade from."""

import subprocess
from pathlib import Path

from .serving import CHECKOUT, Program

RELEASE_COMMIT = "4e873f8"
LAST_RELEASE_COMMIT = "7364a74"


def commit_in(folder: Path, revision: str) -> Program:
    """It runs with this checkout's Python and libraries."""
    command = ["git", "rev-parse", "--quiet", "--verify", "--short=7", f"{revision}^{{commit}}"]
    if not (commit := subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()):
        raise SystemExit(f"This benchmark needs a clone whose history has commit {revision}.")
    package = folder / f"commit-{commit}" / "kernelrank"
    if not (complete := package.with_name("complete")).exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
        package.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", package], input=archive, check=True)
        complete.touch()
    return Program(package.parent)
