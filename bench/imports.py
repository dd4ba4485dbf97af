"""`make bench-import`: the time and peak memory of `kernelrank import`, each into an empty database."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from .catalogs import write_catalog
from .serving import KERNELRANK, environment, real_export, temporary_cluster

MEGABYTE = 10**6
_SAMPLE_SECONDS = 0.02


class Import(NamedTuple):
    runs: int
    seconds: float
    start_up_seconds: float
    peak_bytes: int

    @property
    def seconds_per_run(self) -> float:
        """Without the start-up, which would make a small import look slow and so flatter a large one."""
        return (self.seconds - self.start_up_seconds) / self.runs

    def __str__(self) -> str:
        return (
            f"{self.runs:>9,} runs in {self.seconds:6.1f} s, {self.seconds_per_run * 1e6:4.0f} µs a run "
            f"after {self.start_up_seconds:.1f} s of start-up, peak memory {self.peak_bytes / MEGABYTE:.0f} MB"
        )


def _watched(database_url: str, *arguments: str | Path) -> tuple[float, int, bytes]:
    """A command's seconds, peak memory and output. Sampled, as a child's `ru_maxrss` starts at its parent's."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([KERNELRANK, *arguments], env=environment(database_url), stdout=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(_SAMPLE_SECONDS)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return time.perf_counter() - began, peak, output.read()


def timed_import(database_url: str, file: Path) -> Import:
    start_up, _, _ = _watched(database_url, "migrate")
    seconds, peak, summary = _watched(database_url, "import", "--json", file)
    return Import(json.loads(summary)["added"]["runs"], seconds, start_up, peak)


def import_generated(database_url: str, runs: int) -> Import:
    with tempfile.TemporaryDirectory(prefix="kernelrank-bench-catalog-") as folder:
        file = Path(folder) / "illustrative.jsonl"
        write_catalog(file, runs)
        return timed_import(database_url, file)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.imports", description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000, help="the larger size; the other is a tenth")
    parser.add_argument("--generated-only", action="store_true", help="leave out the real export")
    options = parser.parse_args(arguments)
    export = None if options.generated_only else real_export()
    with temporary_cluster() as cluster:
        real = timed_import(cluster.url("real"), export) if export else None
        absence = "left out" if options.generated_only else "skipped, for ../shared/data is absent"
        print(f"Real export   {real or absence}", flush=True)
        imports = []
        for runs in (options.runs // 10, options.runs):
            imports.append(import_generated(cluster.url(f"runs_{runs}"), runs))
            print(f"Illustrative  {imports[-1]}", flush=True)
    small, large = imports
    figures = {
        "export_seconds": real and round(real.seconds, 1),
        "export_megabytes": real and round(real.peak_bytes / MEGABYTE),
        "time_growth": round(large.seconds_per_run / small.seconds_per_run, 2),
        "memory_growth": round(large.peak_bytes / small.peak_bytes, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
