"""The dtypes and axes of operations and workloads, by which people filter."""

from .digests import Json


def operation_dtypes(operation: Json) -> list[str]:
    """Those of its input tensors. A scalar such as epsilon says nothing of a kernel's precision."""
    return sorted({argument["tensor"]["dtype"] for argument in operation["inputs"] if "tensor" in argument})


def constant_axes(operation: Json) -> dict[str, int]:
    return {name: axis["value"] for name, axis in operation["axes"].items() if "value" in axis}


def is_suite(kind: str) -> bool:
    return kind == "WorkloadSuite"


def workload_dtypes(kind: str, workload: Json) -> list[str]:
    """Empty for a suite, which leaves them to its operation."""
    return [] if is_suite(kind) else sorted({tensor["dtype"] for tensor in workload["tensors"].values()})


def case_axes(kind: str, workload: Json) -> list[dict[str, int]]:
    return [case["axes"] for case in workload["cases"]] if is_suite(kind) else [workload["axes"]]
