"""The fast path, the strict parsers and SCIP's own reader give one model, in one order."""

import codecs
import json
import subprocess
import sys
from pathlib import Path

import pytest
from instances.descriptions import describe_canonical, describe_scip, describe_strict
from support import FIXTURES, PUBLIC, needs_public_data, read_published_optima

import branchwise
from branchwise import InputError
from branchwise.instances.canonical import scanner

CANONICAL = sorted((FIXTURES / "grammar").glob("canonical*"))
# SCIP keeps the lower bound 0 under a negative upper bound, and rejects or misparses the others.
DIFFERENT_FROM_SCIP = {
    "hsmip_test-negative-upper-bound.mps.gz", "highs_dD2e.mps.gz", "coin_conic.mps.gz",
    "hsmip_ind1.mps.gz", "glpk_alloy.mps.gz", "glpk_plan.mps.gz", "moi_model1.lp.gz",
    "highs_semi-continuous.mps.gz",
}  # fmt: skip


@pytest.mark.parametrize("path", CANONICAL, ids=lambda path: path.name)
@pytest.mark.parametrize(("mark", "line_end"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")])
def test_the_strict_parser_agrees_with_the_fast_path(tmp_path, path, mark, line_end):
    copy = tmp_path / path.name
    copy.write_bytes(mark + path.read_bytes().replace(b"\n", line_end))
    assert describe_canonical(copy) == describe_strict(copy)


@pytest.mark.parametrize("family", ["auction", "facility"])
def test_generated_instances_take_the_fast_path(tmp_path, family):
    branchwise.generate(family, tmp_path, count=1)
    (path,) = tmp_path.glob("*.lp")
    assert describe_canonical(path) == describe_scip(path)


@pytest.mark.parametrize("line", [" x7 obj 2", " rhs c7 2", " UP b x7 2", " LO b x7 0"])
def test_duplicate_entry_is_detected_across_chunks(tmp_path, monkeypatch, line):
    lines = ["NAME m", "ROWS", " N obj", *(f" L c{i}" for i in range(60)), "COLUMNS"]
    lines += [*(f" x{i} obj 1" for i in range(60)), "RHS", *(f" rhs c{i} 1" for i in range(60))]
    lines += ["BOUNDS", *(f" UP b x{i} 1" for i in range(60)), "ENDATA", ""]
    valid, invalid = tmp_path / "valid.mps", tmp_path / "invalid.mps"
    valid.write_text("\n".join(lines))
    previous = line[:-1].replace("LO", "UP") + "1"
    lines.insert(lines.index(previous) + 1, line)
    invalid.write_text("\n".join(lines))
    expected = describe_strict(valid)
    for chunk_bytes in range(160, 200):
        monkeypatch.setattr(scanner, "CHUNK_BYTES", chunk_bytes)
        assert describe_canonical(valid) == expected
        assert describe_canonical(invalid) is None


@needs_public_data
@pytest.mark.parametrize("directory", ["formats", "miplib"])
def test_the_strict_parser_agrees_with_scip_on_public_files(directory):
    names = {row["file"] for row in read_published_optima(directory)} - DIFFERENT_FROM_SCIP
    assert len(names) > 30
    for name in sorted(names):
        assert describe_strict(PUBLIC / directory / name) == describe_scip(
            PUBLIC / directory / name
        )


def test_mutated_files_are_read_or_rejected(tmp_path):
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), tmp_path, "0", "1500"]
    outcomes = json.loads(subprocess.check_output(command))
    assert min(outcomes[route] for route in ("canonical", "strict", "refused")) > 50


@pytest.mark.parametrize(
    "filler", ["v", " ", "\n", "x[", "(", "1", "1:", "+", "- x ", "a-", "\\", "$ ", "S1::"]
)
@pytest.mark.parametrize("extension", ["lp", "mps"])
def test_long_runs_neither_crash_nor_hang(tmp_path, extension, filler):
    text = (FIXTURES / "grammar" / f"extensions.{extension}").read_text()
    path = tmp_path / f"m.{extension}"
    path.write_text(
        text.replace(" cut", f" {filler * 100_000}cut").replace(" s ", f" s{filler * 9000} ")
    )
    try:
        assert describe_strict(path)[0] == "minimize"
    except InputError as error:
        assert f"{path}: line " in str(error) and len(str(error)) < 600


def test_a_name_longer_than_the_buffers_of_scip_is_kept(tmp_path):
    name = "v" * 100_000
    (tmp_path / "m.lp").write_text(f"Maximize\n {name}\nSubject To\n c: {name} <= 2\nEnd\n")
    assert branchwise.solve(tmp_path / "m.lp").values == {name: 2}
