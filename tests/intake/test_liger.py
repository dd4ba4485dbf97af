import pytest

from support.intake import LIGER_TABLE, read


def test_the_median_is_ranked_and_the_percentiles_are_no_interval() -> None:
    result = read(LIGER_TABLE)
    speed, _, memory = result.primaries
    assert (speed.statistic, speed.value, speed.low) == ("median", 500_000, None)
    assert (memory.unit, memory.value) == ("bytes", 2.5 * 2**20)
    assert {each["statistic"]: each["value"] for each in result.runs[0].spec["measurements"]} == {
        "p20": 400_000,
        "p80": 700_000,
    }
    assert result.group_count == 2


def test_integers_are_axes_and_other_settings_are_in_the_expression() -> None:
    result = read(LIGER_TABLE)
    assert result.manifests("WorkloadCase")[0].spec["axes"] == {"b": 8, "t": 64}
    assert result.manifests("OperationSpec")[0].spec["semantics"]["expression"] == 'scale {"eps":0.000001}'


def test_ligers_version_is_the_revision_of_its_own_provider_only() -> None:
    revisions = [each.spec for each in read(LIGER_TABLE).manifests("ImplementationRevision")]
    named = {spec["callable"]["symbol"]: spec["projectRevision"]["version"] for spec in revisions}
    assert named == {"liger/liger": "1.0", "torch/torch": "unknown"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("full", "forward"),
        (",64,", ",128,"),
        ("H100", "H100 PCIe"),
        ("1e-06", "1e-05"),
        (": 8", ': 8, ""b"": 1'),
    ],
)
def test_passes_shapes_gpus_and_settings_never_share_a_group(old: str, new: str) -> None:
    assert read(LIGER_TABLE, LIGER_TABLE.replace(old, new)).group_count == 4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("speed,ms", "speed,s", "neither speed in ms"),
        ("1e-06}", "1e-06", "not valid JSON"),
        ("1e-06", "NaN", "not finite"),
        ("0.5,", "fast,", "not a number"),
        ("gpu_name", "card", "no column gpu_name"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(old: str, new: str, cause: str) -> None:
    assert cause in read(LIGER_TABLE.replace(old, new)).problems
