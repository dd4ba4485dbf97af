"""`/kernels/{id}`, which describes a kernel and its suite, and `/kernels`, which only lists them."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import Any

from ....catalog import sol
from ....catalog.errors import Invalid
from ....catalog.references import ReferenceKind
from ...files.documents import Document
from ...items import Benchmark, Item, Skipped
from ...reading import COMMON_OPTIONS, KernelReferences, KnownSuite, Reader, Reading
from ..definitions import distinct_operation
from .manifests import BOUND, Board, suite_of
from .replies import Kernel, data_of, each_reply

KNOWN_STACKS = ("v1.0", "v1.1")


def known_suite(reading: Reading, benchmark: str, kernel_id: int | None) -> KnownSuite:
    if suite := reading.suites.get((sol.SOURCE, benchmark)):
        return suite
    number = "ID" if kernel_id is None else kernel_id
    raise Invalid(
        f"the kernel {benchmark} is described neither in this import nor in the catalog. Add the reply of "
        f"/kernels/{number} (kernel-{number}.json), or run `kernelrank sync sol-execbench --kernel {number}`."
    )


def _items(data: dict[str, Any], reading: Reading) -> list[Item]:
    if isinstance(listed := data.get("kernels"), list):
        return [
            Skipped(
                "entries of a kernel list, which describe nothing; add each kernel's own reply", len(listed)
            )
        ]
    kernel, items = Kernel.read(data, "A SOL-ExecBench kernel")
    operation = distinct_operation(kernel, reading)
    suite = KnownSuite(suite_of(kernel, operation.manifest), operation.manifest)
    if reading.suites.get((sol.SOURCE, kernel.name), suite).workload.digest != suite.workload.digest:
        raise Invalid(f"this import describes {kernel.name} in two different ways. Keep one of them.")
    kernel_references = _references_of(kernel)
    items += [operation, suite.workload, Benchmark(sol.SOURCE, kernel.name, suite.workload.digest)]
    for gpu in kernel.gpu_types or ():
        # A bound belongs to the GPU and not to the stack, so it is stored for submissions that come later.
        for stack in KNOWN_STACKS:
            board = Board.of(kernel.name, suite, gpu, stack)
            items += board.references(ReferenceKind.PHYSICAL_BOUND, BOUND, kernel_references.bound)
    reading.suites[sol.SOURCE, kernel.name], reading.yardsticks[kernel.name] = suite, kernel_references
    return items


def _references_of(kernel: Kernel) -> KernelReferences:
    # The cases' bounds are rounded, some of them to zero, so the site's own mean of them comes first.
    bound = kernel.baseline_latency_ms or _mean([case.sol_ms for case in kernel.workloads])
    baseline = _mean([case.baseline_latency_ms for case in kernel.workloads])
    # A reply that lists several GPUs doesn't say whose bound it gives.
    usable = not kernel.sol_is_dummy and len(kernel.gpu_types or ()) <= 1
    return KernelReferences(bound if usable else None, baseline, bool(kernel.sol_is_dummy))


def _mean(values: Sequence[float | None]) -> float | None:
    positive = [value for value in values if value and value > 0]
    return geometric_mean(positive) if len(positive) == len(values) else None


def _recognises(document: Document, first: Any) -> bool:
    data = data_of(first)
    return isinstance(data.get("kernels"), list) or {"workloads", "axes"} <= data.keys()


def _read(document: Document, reading: Reading) -> Iterator[Item]:
    return each_reply(document, lambda data, place: _items(data, reading))


READER = Reader("a SOL-ExecBench kernel", _recognises, _read, options=COMMON_OPTIONS | {"keep_apart"})
