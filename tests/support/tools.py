"""Programs that some tests need and a machine may lack."""

import os
import shutil
from typing import NoReturn

import pytest


def skip_outside_ci(reason: str) -> NoReturn:
    """CI installs every tool, so there a test that can't run is a failure."""
    if os.environ.get("REQUIRE_TEST_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_tool(*names: str) -> str:
    """The path of the first of these programs that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    skip_outside_ci(f"{names[0]} is not installed")
