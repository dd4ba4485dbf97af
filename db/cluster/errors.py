"""What goes wrong with the private cluster."""

from ...catalog.errors import KernelrankError


class ClusterError(KernelrankError):
    code = "CLUSTER_FAILED"


def last_lines(output: str, count: int = 3) -> str:
    """The end of a program's output, where it says why it failed."""
    return "\n".join(output.strip().splitlines()[-count:])
