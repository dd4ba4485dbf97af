"""Numbers that all the workers of one server see."""

import mmap


def shared_numbers(count: int) -> "memoryview[float]":
    """Zeros, in memory that this process shares with those that it forks afterwards."""
    return memoryview(mmap.mmap(-1, count * 8)).cast("d")
