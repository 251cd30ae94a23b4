"""Files as modelling tools write them. Each tool runs apart, since several bundle the same solver."""

import importlib.util
import os
import subprocess
import sys

import pytest
from instances import random_models

import branchwise

MODEL_COUNT = int(os.environ.get("BRANCHWISE_TEST_MODELS", "12"))


def require_package(name):
    """Like `importorskip`, without loading another copy of a solver into this process."""
    if importlib.util.find_spec(name) is None:
        pytest.skip(f"needs {name}")


@pytest.mark.parametrize(
    "tool", ["pyscipopt", "pulp", "pyomo", "highspy", "mip", "ortools", "linopy"]
)
def test_files_of_random_models_give_their_optimum(tool, tmp_path):
    require_package(tool)
    command = [sys.executable, random_models.__file__, tool, tmp_path, str(MODEL_COUNT)]
    subprocess.run(command, check=True)
    for seed in range(MODEL_COUNT):
        expected = random_models.generate_for_writer(tool, seed).compute_optimum()
        paths = list(tmp_path.glob(f"{seed}.*"))
        assert len(paths) >= 2
        for path in paths:
            assert branchwise.solve(path).objective == pytest.approx(expected, abs=1e-4), path


def test_kernels_call_the_scip_of_pyscipopt_when_ortools_is_imported_first(models):
    require_package("ortools")
    script = f"""
from ortools.linear_solver import pywraplp
pywraplp.Solver.CreateSolver("SCIP")
import branchwise
print(branchwise.solve({str(models / "k0.lp")!r}, "auction", force=True).decisions)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert int(done.stdout) > 0
