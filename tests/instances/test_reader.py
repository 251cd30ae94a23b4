import gzip
import os
import re
import subprocess
import sys

import pytest
from instances.descriptions import describe_canonical, describe_strict
from support import INPUTS, PUBLIC, needs_public_data, read_published_optima

import branchwise
from branchwise import InputError
from branchwise.storage.text import MAX_MODEL_BYTES

CLEAN = (INPUTS / "clean.lp").read_text()
PULP = (INPUTS / "pulp_maximise.mps").read_text()
REJECTED_FILES = {"coin_conic.mps.gz", "highs_semi-continuous.mps.gz"}


def solve_text(tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return branchwise.solve(path)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("clean.lp", "b"),
        ("UPPER_CASE.LP", "b"),
        ("accented_names.lp", "café"),
        ("pulp_maximise.mps", "b"),
        ("byte_order_mark.lp", "b"),
        ("bracket_names.lp", "x[1,1]"),
    ],
)
def test_every_encoding_of_the_knapsack_has_the_same_optimum(name, variable):
    result = branchwise.solve(INPUTS / name)
    assert (result.status, result.objective) == ("optimal", 21)
    assert variable in result.values


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut_short.lp", "file is incomplete"),
        ("cut_short.lp.gz", "archive is incomplete"),
        ("empty.lp", "no model in the file"),
        ("prose.lp", "no model in the file"),
        ("model.txt", r"\.lp, \.mps, \.lp\.gz"),
        ("missing.lp", "No such file"),
    ],
)
def test_invalid_file_error_names_the_file_and_cause(name, cause):
    with pytest.raises(InputError, match=f"{re.escape(name)}.*{cause}"):
        branchwise.solve(INPUTS / name)


@pytest.mark.parametrize(("name", "text"), [("m.lp", CLEAN), ("m.mps", PULP)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("*SENSE:Maximize", "OBJSENSE\n MAX"),
        lambda text: text.replace("Maximize", "Maximise"),
        lambda text: text.replace("weight", "größe ").encode("cp1252"),
    ],
)
def test_line_endings_and_encodings_do_not_change_the_optimum(tmp_path, name, text, save):
    assert solve_text(tmp_path, name, save(text)).objective == 21


@pytest.mark.parametrize(("name", "text"), [("m.lp", CLEAN), ("m.mps", PULP)])
def test_every_truncation_is_rejected(tmp_path, name, text):
    path = tmp_path / name
    for length in range(len(text.rstrip())):
        path.write_text(text[:length])
        assert describe_canonical(path) is None
        with pytest.raises(InputError):
            describe_strict(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.lp", CLEAN.replace("<= 14", "<= <= 14"), "line 4"),
        ("m.lp", CLEAN.replace("Maximize", "Maxmize"), "line 1.*Maxmize"),
        ("m.lp", CLEAN.replace("Binaries", "End\nBinaries"), "line 6.*after End"),
        ("m.lp", CLEAN.replace("5 a", "5,5 a"), "line 4.*5,5"),
        ("m.lp", CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("m.lp.gz", CLEAN, "archive is damaged"),
        ("m.mps", PULP.replace("1.400000000000e+01", "14,5"), "line 24.*14,5"),
        ("m.mps", PULP.replace("RHS       weight", "RHS       wieght"), "line 24.*wieght"),
        ("m.mps", PULP + "QUADOBJ\n a a -100\nENDATA\n", "line 31.*QUADOBJ follows ENDATA"),
        (
            "m.mps",
            PULP.replace("ENDATA", "QUADOBJ\n a a -1\nQMATRIX\n b b -9\nENDATA"),
            "line 32.*two quadratic sections",
        ),
    ],
)
def test_a_malformed_file_is_an_error(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        solve_text(tmp_path, name, text)


def test_brackets_in_names_and_of_quadratic_terms(tmp_path):
    text = "Minimize\n o: -4 x[a-1,2] + [ 2 x[a-1,2]^2 ] / 2\nSubject To\n c[0]: x[a-1,2] <= 9\nEnd"
    result = solve_text(tmp_path, "q.lp", text)
    assert result.values["x[a-1,2]"] == pytest.approx(2, abs=1e-2)


def test_oversized_archive_is_rejected_without_loading_it(tmp_path):
    path = tmp_path / "huge.lp.gz"
    path.write_bytes(gzip.compress(b" " * (1 << 24)) * (MAX_MODEL_BYTES // (1 << 24) + 1))
    script = f"""
import resource, psutil, branchwise
solve = branchwise.solve
limit = psutil.Process().memory_info().vms + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
solve({str(path)!r})
"""
    assert (
        "over the limit"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("name", ["clean.lp", "bracket_names.lp", "pulp_maximise.mps"])
def test_reading_needs_no_space_in_the_temporary_directory(tmp_path, name):
    script = f"""
import resource, branchwise
solve = branchwise.solve
resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
print(solve({str(INPUTS / name)!r}).objective)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert float(output) == 21
    assert not list(tmp_path.iterdir())


@needs_public_data
@pytest.mark.parametrize("row", read_published_optima("formats"), ids=lambda row: row["file"])
def test_public_dialects(row):
    path = PUBLIC / "formats" / row["file"]
    if row["file"] in REJECTED_FILES:
        with pytest.raises(InputError, match=rf"{row['file']}: line \d+"):
            branchwise.solve(path)
        return
    result = branchwise.solve(path, time_limit=2 if row["status"] == "unknown" else None)
    if row["status"] == "optimal":
        assert result.objective == pytest.approx(float(row["objective"]), rel=1e-5, abs=1e-9)
    elif row["status"] != "unknown":
        assert result.status in (row["status"], "inforunbd")
