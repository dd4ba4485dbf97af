"""The protocol, environment, workload and run that a trace becomes. The mapping is KernelIndex's."""

import re

from ....catalog import sol
from ....catalog.digests import Json
from ....catalog.errors import Invalid
from ....catalog.manifests import Manifest, RunStatus, build_manifest
from ....catalog.names import slug_of
from ...mapping.definitions import axis_sizes
from ...mapping.hardware import hardware, names_a_model
from ...mapping.settings import named_case
from ...mapping.spelling import UNKNOWN, by_token, mean_latency, stated, token
from .fields import STATUSES, Environment, Evaluation, Performance, Tolerance, Workload

FLASHINFER = "flashinfer-bench"
_HARNESSES = {
    sol.SOURCE: ("SOL-ExecBench", "https://github.com/nvidia/sol-execbench"),
    FLASHINFER: ("FlashInfer-Bench", "https://github.com/flashinfer-ai/flashinfer-bench"),
}
# KernelIndex names this one for both harnesses.
_COMPARATOR = "sol_execbench_eval"


def harness_named(name: str) -> str | None:
    return next((harness for harness in _HARNESSES if name in (harness, harness.partition("-")[0])), None)


def protocol_of(harness: str, *, cuda_events: bool) -> Manifest:
    """CUDA events add launch overhead to a time, so falling back to them makes another protocol."""
    title, repository = _HARNESSES[harness]
    spec = {
        "harness": {"name": harness, "repository": repository},
        "measurement": {
            "timer": "cuda_events" if cuda_events else "harness_reported",
            "primaryStatistic": "mean",
        },
        "correctness": {
            "reference": "definition reference implementation",
            "comparator": f"{token(harness)}_eval",
        },
        "comparability": {"family": f"{token(harness)}_trace"},
    }
    name, title = f"{harness}-trace", f"{title} trace harness"
    if cuda_events:
        name, title = f"{name}-cuda-events", f"{title}, timed by CUDA events"
    return build_manifest("BenchmarkProtocol", spec, name=name, title=title)


def environment_of(reported: Environment) -> Manifest:
    libraries = stated(**by_token(reported.libs or {}))
    names = (reported.hardware, reported.device, libraries.pop("device_name", None))
    gpu = next((name for name in names if name and names_a_model(name)), None)
    if gpu is None:
        raise Invalid("the trace doesn't name its GPU. Add `hardware`.", field="evaluation.environment")
    device = hardware(gpu)
    capability = re.fullmatch(r"\(?(\d+)[.,] ?(\d)\)?", libraries.get("compute_capability", ""), re.ASCII)
    if capability and device["vendor"] == "nvidia":
        device["architecture"] = f"sm_{capability[1]}{capability[2]}"
        del libraries["compute_capability"]
    torch, cuda, driver = (libraries.pop(name, None) for name in ("torch", "cuda", "driver_version"))
    framework = torch and {"name": "pytorch", "version": torch}
    software = stated(framework=framework, cudaToolkit=cuda, driver=driver, libraries=libraries)
    return build_manifest(
        "ExecutionEnvironment",
        {"hardware": device, "software": software},
        name=slug_of(" ".join(filter(None, ("trace", gpu, torch, cuda)))),
        title=f"{device['product']} (trace-reported software)",
    )


def case_of(workload: Workload, operation: Manifest, *, defined: bool) -> Manifest:
    axes, inputs = by_token(workload.axes), by_token(workload.inputs or {})
    size_of = axis_sizes(operation, axes)
    arguments = {argument["name"]: argument for argument in operation.spec["inputs"]} if defined else {}
    tensors, scalars = {}, {}
    for name in {**arguments, **inputs}:
        given, argument = inputs.get(name), arguments.get(name, {})
        dtype = (argument.get("tensor") or argument.get("scalar") or {}).get("dtype", UNKNOWN)
        if given and given.type == "scalar" and given.value is not None:
            scalars[name] = {"dtype": dtype, "value": given.value}
        elif "tensor" in argument:
            shape = [size if isinstance(size, int) else size_of(size) for size in argument["tensor"]["shape"]]
            tensors[name] = stated(shape=shape, dtype=dtype, data=given and {"generator": token(given.type)})
    spec = {
        "operationSpecDigest": operation.digest,
        "axes": axes,
        "tensors": tensors,
        "correctness": _correctness(workload.tolerance or Tolerance()),
        **stated(scalars=scalars),
    }
    return named_case(spec, operation, workload.axes)


def _correctness(tolerance: Tolerance) -> Json:
    """Two rules have no field of their own, so the comparator's name carries them."""
    cap = "" if tolerance.max_error_cap is None else "_" + token(f"capped at {tolerance.max_error_cap}")
    infinity = "_allowing_negative_inf" if tolerance.allow_negative_inf else ""
    return stated(
        comparator=_COMPARATOR + cap + infinity,
        maxAbsoluteError=tolerance.max_atol,
        maxRelativeError=tolerance.max_rtol,
        requiredMatchedRatio=tolerance.required_matched_ratio,
    )


def outcome_of(evaluation: Evaluation, source: str, benchmark: str) -> Json:
    """What the evaluation alone decides of a run. Harnesses write 0.0 for what they didn't measure."""
    status, errors = STATUSES[evaluation.status], evaluation.correctness
    timed = evaluation.performance or Performance(latency_ms=None)
    latency = timed.latency_ms if status is RunStatus.PASSED else timed.latency_ms or None
    metrics = stated(
        latency_ms=latency,
        reference_latency_ms=timed.reference_latency_ms or None,
        speedup_factor=timed.speedup_factor or None,
    )
    correctness = errors and stated(
        comparator=_COMPARATOR,
        maximumAbsoluteError=errors.max_absolute_error,
        maximumRelativeError=errors.max_relative_error,
    )
    return stated(
        status=status.value,
        correctness=correctness,
        timing=mean_latency(latency),
        sourceNative=stated(source=source, benchmark=benchmark, metrics=metrics),
    )
