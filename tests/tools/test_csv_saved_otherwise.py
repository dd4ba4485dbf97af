"""The tools' CSV as people save it, and as accidents leave it."""

import csv
import random
import re

import pytest

from support.csv_tools import GEMM, LAUNCHES, REPORT, STATED, in_a_folder, quoted, read_with

FILES = {
    "CUTLASS": (GEMM, STATED),
    "Nsight Compute": (LAUNCHES, STATED),
    "Triton": (REPORT, f"{STATED} --wide --axis N --set harness=triton --set operation=scan"),
}
each_file = pytest.mark.parametrize(("text", "line"), FILES.values(), ids=FILES)


def rows_of(text):
    return list(csv.reader(text.splitlines()))


def with_cells(text, change, separator=","):
    return quoted([list(map(change, row)) for row in rows_of(text)], separator)


def in_german(cell):
    cell = re.sub(r"^(\d)(\d{3})(?=$|\.)", r"\1,\2", cell)
    return cell.translate(str.maketrans(".,", ",.")) if re.fullmatch(r"[\d.,]+", cell) else cell


SAVED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: with_cells(text, str, "\t"),
    "decimal commas and thousands points": lambda text: with_cells(text, in_german, ";"),
    "no trailing zeros": lambda text: with_cells(text, lambda cell: re.sub(r"^(\d+)\.0+$", r"\1", cell)),
    "capitals": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "a title": lambda text: f"Results of March\n\n{text}",
    "row numbers": lambda text: quoted([[n or "", *row] for n, row in enumerate(rows_of(text))]),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "sorted": lambda text: quoted([rows_of(text)[0], *sorted(rows_of(text)[1:], key=lambda row: row[-3:])]),
}


@each_file
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_it_gives_the_same_runs_however_it_was_saved(text, line, save):
    assert sorted(read_with(save(text), line).digests) == sorted(read_with(text, line).digests) != []


@each_file
def test_a_mutated_file_ends_in_a_result_or_a_located_error(text, line):
    chance = random.Random(15)
    pieces = ["", *',;"\n\0-.(²٣', "nan", "1e999", "9" * 400, "0." + "1" * 5000, "-1", "ID", "Runtime", "()"]
    for _ in range(200):
        parts = re.split(r'([,"\n])', text)
        for _ in range(chance.randint(1, 3)):
            parts[chance.randrange(len(parts))] = chance.choice([*pieces, chance.choice(parts)])
        mutated = "".join(parts)
        mutated = mutated[: chance.randrange(len(mutated))] if chance.random() < 0.2 else mutated
        result = read_with(mutated, chance.choice([line, line, ""]))
        assert result.items or result.summary.problems or result.summary.skipped, mutated
        assert all(problem.place.document == "file1" for problem in result.summary.problems), mutated


@pytest.mark.parametrize(
    "text",
    [
        "We ran cutlass_profiler, ncu --csv and Triton's perf_report.\nSee CSV Results: in the log, 2 pages on.\n",
        "==PROF== Connected to process 77\n==PROF== Disconnected from process 77\n",
        f"The header is\n{GEMM.splitlines()[0]}\nand the rows follow.\n",
        *(f"# Results\n\n```csv\n{table}```\n" for table in (GEMM, LAUNCHES, REPORT)),
        f'EXPECTED = 1\nOUTPUT = """\nCSV Results:\n\n{GEMM}"""\n',
        f'OUTPUT = """\n{GEMM}"""\n',
        "For example:\n\n" + re.sub("(?m)^", "    ", GEMM),
    ],
)
def test_a_file_that_only_mentions_or_quotes_a_tool_is_skipped_in_a_folder(text):
    result = read_with(in_a_folder(text))
    assert (result.runs, list(result.summary.skipped)) == ([], ["file of no known format, found"])


@pytest.mark.parametrize("text", [GEMM, LAUNCHES])
def test_a_log_with_a_table_is_read_in_a_folder(text):
    assert read_with(in_a_folder(f"Starting, please wait\n{text}Done\n")).digests == read_with(text).digests
