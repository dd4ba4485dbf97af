"""The last release, taken from the repository's history, to compare with and to upgrade from."""

import subprocess
from pathlib import Path

from .serving import CHECKOUT, Program

RELEASE_COMMIT = "4e873f8"


def release_in(folder: Path) -> Program:
    """It runs with this checkout's Python and libraries."""
    package = folder / f"release-{RELEASE_COMMIT}" / "kernelrank"
    if not (complete := package.with_name("complete")).exists():
        archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=CHECKOUT, stdout=subprocess.PIPE)
        if archive.returncode:
            raise SystemExit(f"This benchmark needs a clone whose history has commit {RELEASE_COMMIT}.")
        package.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", package], input=archive.stdout, check=True)
        complete.touch()
    return Program(package.parent)
