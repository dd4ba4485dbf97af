"""A check of too many results is refused before they are built."""

import pytest

from kernelrank.catalog.errors import Invalid
from kernelrank.ingest.options import ReadOptions
from kernelrank.ingest.results.runs import Runs
from kernelrank.ingest.stream import Stream
from kernelrank.ingest.trial import offered_results
from support.intake import documents, trace

HEADER = "operation,implementation,gpu,date,m,latency_us\n"


@pytest.fixture
def offered(monkeypatch):
    monkeypatch.setattr(offered_results, "MOST_CHECKED", 4)

    def read(*contents, **options):
        stream = Stream(documents(*contents), ReadOptions(**options))
        return [each for some in offered_results.offered_in(stream) for each in some]

    return read


def table(sizes):
    return HEADER + "".join(f"gemm,tuned,H100,2026-03-04,{size},{10 + n}\n" for n, size in enumerate(sizes))


def test_the_results_of_tables_are_counted_before_they_are_built(offered, monkeypatch):
    monkeypatch.setattr(Runs, "items_of", lambda *given: pytest.fail("A result was built."))
    with pytest.raises(Invalid, match="at most 4 results"):
        offered(table([1, 2, 3]), table([4, 5]), axes=("m",))


def test_repeats_count_as_one_result(offered):
    assert len(offered(table([1, 2, 3, 4] * 5), axes=("m",))) == 4


def test_other_formats_have_the_same_limit(offered):
    with pytest.raises(Invalid, match="at most 4 results"):
        offered([trace({"axes": {"M": size}}) for size in range(1, 6)])
