import subprocess

from kernelrank import __version__
from support.server import KERNELRANK, environment


def test_the_version_is_printed_without_loading_any_command():
    settings = environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([KERNELRANK, "--version"], env=settings, capture_output=True, text=True)
    assert done.stdout == f"kernelrank {__version__}\n"
    assert "typer" in done.stderr
    assert not any(library in done.stderr for library in ("asyncpg", "pydantic", "strawberry"))
