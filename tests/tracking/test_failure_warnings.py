"""An import warns that a kernel has lost its current rank just when the current board says so."""

import pytest

from support.nights import row, table


@pytest.mark.parametrize(
    ("later", "loses_its_rank"),
    [
        ([("gemm", None, "main")], True),
        ([("GEMM", None, "")], True),
        ([("gemm", None, "topic")], False),
        ([("gemm", None, ""), ("GEMM", 11, "")], False),
        ([("gemm", None, ""), ("gemm", 11, "topic")], True),
    ],
)
async def test_the_warning_follows_the_mainline_and_ignores_letter_case(api, later, loses_its_rank):
    await api.load(table(row("gemm", 10, 1, project="ours")))
    rows = [
        row(name, value, night, branch=branch, project="ours")
        for night, (name, value, branch) in enumerate(later, 2)
    ]
    summary = await api.load(table(*rows, row("other", 12, 2, n=8)))
    [group] = await api.all_of(
        "comparisonGroups", "currentLeader { digest }", 'filter: {axes: [{name: "n", min: 1024}]}'
    )
    assert (group["currentLeader"] is None) == loses_its_rank
    assert any("It has no current rank" in warning for warning in summary.warnings) == loses_its_rank
