"""Where results come from, and whom to credit for them."""

from dataclasses import dataclass

from . import sol


@dataclass(frozen=True, slots=True)
class Source:
    slug: str
    name: str
    url: str | None = None
    license: str | None = None
    attribution: str | None = None
    illustrative: bool = False


LOCAL = "local"
LIGER = "liger-kernel"

_KNOWN = (
    Source(LOCAL, "Local results"),
    Source(
        sol.SOURCE,
        "NVIDIA SOL-ExecBench",
        "https://research.nvidia.com/benchmarks/sol-execbench",
        attribution="NVIDIA SOL-ExecBench",
    ),
    Source("flashinfer-bench", "FlashInfer-Bench"),
    Source(
        LIGER,
        "Liger-Kernel benchmarks",
        "https://github.com/linkedin/Liger-Kernel",
        "BSD-2-Clause",
        "Liger-Kernel (linkedin/Liger-Kernel)",
    ),
    Source("gpumode-kernelbot", "GPU MODE KernelBot"),
)


def source_named(slug: str) -> Source:
    """What can be said of a source that a run names and no file describes."""
    return next((source for source in _KNOWN if source.slug == slug), Source(slug, slug))


def is_public(slug: str) -> bool:
    """Anybody can run the harness of such a source, and the files that it writes then name the source."""
    return slug != LOCAL and any(source.slug == slug for source in _KNOWN)
