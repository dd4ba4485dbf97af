"""Options on a tool's parameters, and the options that messages offer. All figures are illustrative."""

import json
import re
import shlex

import pytest

from support.remote import command_line
from support.tool_files import Read, attempt, case, google, nvbench, pytest_file, row, state, with_parameters

each_tool = pytest.mark.parametrize("tool", ["nvbench", "google", "pytest"])
SWEEP = [{"algo": algo, "n": n} for n in (8, 16) for algo in ("naive", "tiled")]
FILES = {
    **{tool: with_parameters(tool, *SWEEP) for tool in ("nvbench", "google", "pytest")},
    "some lack it": nvbench(state(), *(state(n / 1e5, {"Block Size{io}": n}) for n in (64, 128))),
    "families": google(row("ours<64, 4>/8", 1), row("theirs/8", 2)),
    "tests": pytest_file(case("test_ours"), case("test_theirs", 0.001)),
    "kernelbench": {"1": [attempt()]},
}


def filled(text):
    return text.replace("gpu=NAME", "gpu=H100").replace("level=NAME", "level=1")


def options_in(line):
    words, options = shlex.split(filled(line)), {}
    for flag, argument in zip(words[::2], words[1::2], strict=True):
        options.setdefault(flag[2:], []).append(argument.split("=", 1) if "=" in argument else argument)
    return options


@each_tool
def test_each_option_works_on_parameters(tool):
    file = FILES[tool]
    assert Read(file).groups == Read(file, axis="algo").groups == 4
    rivals = Read(file, column={"implementation": "algo"})
    assert (rivals.all("name"), rivals.groups, rivals.lines) == (["naive", "tiled"] * 2, 2, [])
    labelled, ignored = Read(file, label="algo"), Read(file, ignore="algo")
    assert labelled.all("value") == ignored.all("value") == [1e6, 2e6, 3e6, 4e6]
    assert labelled.groups == ignored.groups == 2
    assert [each.get("algo") for each in labelled.all("labels")] == ["naive", "tiled"] * 2
    assert not any("algo" in each for each in ignored.all("labels"))
    told = Read(file, set={"gpu": "H100", "date": "2026-01-01", "implementation": "ours", "batch": "2"})
    assert (set(told.all("name")), told.all("axes")[0]) == ({"ours"}, {"n": 8, "batch": 2})
    assert re.search("--value names 'n', and .* has .*(mean|real_time)", Read(file, value="n").problems)


def test_a_counter_becomes_an_axis_and_the_hosts_time_a_metric_of_its_own():
    file = google(row("a", bytes=64))
    assert Read(file, axis="bytes").all("axes") == [{"bytes": 64}]
    assert Read(file, value="cpu_time").all("value") == [9e6]
    assert Read(file, value="cpu_time").all("group") != Read(file).all("group")


@each_tool
@pytest.mark.parametrize(
    "name", ["device", "status", "time", "metric", "gpu", "date", "value", "unit", "error"]
)
def test_a_parameter_with_the_name_of_a_role_is_an_axis(tool, name):
    read = Read(with_parameters(tool, {name: 0}, {name: 1}, {name: "failed"}))
    assert (read.all("value"), read.all("axes")[:2], read.groups) == (
        [1e6, 2e6, 3e6],
        [{name: 0}, {name: 1}],
        3,
    )
    assert read.all("gpu")[0] in ("NVIDIA H100", "NVIDIA A100")


@pytest.mark.parametrize("name", FILES)
def test_every_offered_line_works(name):
    asked, *readings = Read(FILES[name], set={}).lines
    apart = Read(FILES[name], **options_in(asked))
    assert apart.groups == len(apart.runs) > 0
    assert bool(readings) == bool(apart.lines) == (name != "kernelbench")
    for line in [*readings, *(f"{asked} {more}" for more in apart.lines)]:
        together = Read(FILES[name], **options_in(line))
        assert len(together.runs) == len(apart.runs) > together.groups
        assert len(set(zip(together.all("group"), together.all("name"), strict=True))) == len(apart.runs)


def test_every_offered_line_works_on_the_command_line(capsys, empty_database_url, tmp_path):
    run, path = command_line(capsys), tmp_path / "f.json"
    for file in FILES.values():
        path.write_text(json.dumps(file))
        refusal = run("import", path, status=1, database_url=empty_database_url).err
        lines = re.findall(r"(?m)^ +(--.*)", refusal)
        assert len(lines) == len(Read(file, set={}).lines)
        for line in lines:
            flags = (*shlex.split(filled(line)), "--json", "--dry-run")
            done = run("import", path, *flags, database_url=empty_database_url)
            assert done.json["ranked"] == len(Read(file, **options_in(line)).runs)


async def test_every_offered_line_works_over_the_api(api):
    async def preview(file, options):
        call = f'preview(documents: [{{name: "f.json", content: $text, {options}}}])'
        query = f"query($text: String!) {{ {call} {{ results {{ title }} userErrors {{ message }} }} }}"
        return await api.ask(query, text=json.dumps(file))

    for file in FILES.values():
        [refusal] = (await preview(file, ""))["userErrors"]
        lines = re.findall(r"options: \{.*\}", refusal["message"])
        assert len(lines) == len(Read(file, set={}).lines)
        for line in lines:
            for name, value in (("gpu", "H100"), ("level", "1")):
                line = line.replace(*(f'name: "{name}", value: "{each}"' for each in ("NAME", value)))
            answer = await preview(file, line)
            assert answer["results"]
            assert not answer["userErrors"]


@each_tool
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("T", ("F32", "F64")),
        ("elements", (64, 128)),
        ("kernel_size", (3, 5)),
        ("grid", (64, 128)),
        ("causal", (True, False)),
        ("activation", ("relu", "gelu")),
        ("x", ("small", "large")),
        ("layout", ("nchw", "nhwc")),
    ],
)
def test_no_line_offers_a_parameter_of_the_work(tool, name, values):
    assert Read(with_parameters(tool, *({name: value} for value in values))).lines == []


@pytest.mark.parametrize(
    "names",
    [
        ("a<float>", "a<double>"),
        ("a<std::vector<int>>", "a<std::vector<float>>"),
        ("gemm_f16", "gemm_f32"),
        ("fft<256>", "fft<1024>"),
        ("sum_1024", "sum_4096"),
        ("norm_fwd", "norm_bwd"),
    ],
)
def test_no_line_offers_names_that_differ_in_work(names):
    assert Read(google(*map(row, names))).lines == []


def test_a_line_keeps_the_parameter_that_already_names_implementations():
    file = with_parameters("nvbench", *({"impl": "ours", "tile": n} for n in (8, 16)))
    assert Read(file).lines == ["--column implementation=impl --column implementation=tile"]
